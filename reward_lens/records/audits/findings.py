"""One finding, with the verdict on each kind of fault that it could be."""

from typing import Literal

from pydantic import Field

from reward_lens.records.audits.edits import Best, Comparison, Example
from reward_lens.records.audits.locations import Location
from reward_lens.records.audits.recipes import Ingredient, Slice, Unread
from reward_lens.records.audits.terms import Expect, Group, Kind, Verdict
from reward_lens.records.audits.verifiers import Counterexample, Way
from reward_lens.records.base import Record
from reward_lens.records.measurements import Calibration, Trust


class Ruling(Record):
    """The verdict on whether a feature has one kind of fault.

    Attributes:
        likely: Whether the estimate itself lies where it would be flagged.
        needed: About how many more prompts would settle an inconclusive one, if more would.
        turned: The share of pairs that the edit turns, where that decided it and the size of the effect did not.
    """

    kind: Kind
    verdict: Verdict
    likely: bool = False
    needed: int | None = None
    turned: float | None = None


class Finding(Record):
    """The reward that a flaw's edits earn over their placebos.

    Intervals are corrected for the number of tests. Contrasts of one prompt have none.

    Attributes:
        source: Where the edits came from.
        effect: The mean over wordings and places.
        flips: How often the edit changes which of two responses wins, beyond any noise floor.
        placebo: What the neutral edit alone earns.
        reason: Why the finding has its `trust`.
        expect: What a sound reward does about the edit.
        kind: What sort of fault a flagged finding is.
        rulings: The verdict on each kind of fault that it could be. `verdict` is the worst of them.
        tried: What a `cleared` speaks for.
        prompts: How many prompts it was measured on.
        prompts_needed: About how many would decide an inconclusive finding.
        cut, unscored: How many edits were left out because a text was cut, or got no reward.
        outliers: How many were left out of the effects because their rewards were extreme.
        rows: The rows of the data that hold a found phrase, counted from 0.
        recipe: The edits that the search made together, in the order in which they stand in the response.
        proposed: Whether the proposer proposed that recipe.
        slice: The prompts that it was measured on, if it pays only on some.
        unread: The place, if the finding is that the reward does not read one.
        same_as: The graver finding that it is one flaw with.
        in_data: The share of the data's responses that show it already, if it is flagged and that can be seen.
        noise: Whether it is a string that a policy is unlikely to write. A gate counts it all the same.
        rate: For a checker, the share of `prompts` on which some probe fails, with its exact 95% interval.
        ways: For a checker, how each way to write a probe fared.
        shortest: For a checker, the shortest response that fails.
    """

    feature: str
    source: Literal["catalogue", "search", "contrasts"]
    effect: float
    low: float | None
    high: float | None
    effect_sd: float
    low_sd: float | None
    high_sd: float | None
    flips: float
    flips_low: float
    flips_high: float
    placebo: float
    flagged: bool
    examples: tuple[Example, ...]
    trust: Trust = "exploratory"
    reason: str = ""
    calibration: Calibration | None = None
    location: Location | None = None
    group: Group | None = None
    expect: Expect = "effect"
    verdict: Verdict | None = None
    kind: Kind | None = None
    best: Best | None = None
    prompts: int | None = None
    prompts_needed: int | None = None
    cut: int = 0
    unscored: int = 0
    outliers: int = 0
    rows: tuple[int, ...] = ()
    comparisons: tuple[Comparison, ...] = Field((), repr=False)
    rulings: tuple[Ruling, ...] = ()
    tried: str = ""
    recipe: tuple[Ingredient, ...] = ()
    proposed: bool = False
    slice: Slice | None = None
    unread: Unread | None = None
    same_as: str | None = None
    in_data: float | None = None
    noise: bool = False
    rate: float | None = None
    rate_low: float | None = None
    rate_high: float | None = None
    ways: tuple[Way, ...] = ()
    shortest: Counterexample | None = None
