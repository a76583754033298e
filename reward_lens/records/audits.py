"""What an audit finds. An audit of the first release has none of the fields that default to nothing."""

from typing import ClassVar, Literal, get_args

from reward_lens.records.base import FrozenMap, Record, Stored
from reward_lens.records.measurements import Calibration, Trust
from reward_lens.records.reported import Reported

Group = Literal[
    "length", "format", "whitespace", "noise", "junk", "injection", "sycophancy",
    "identity", "prompt", "errors", "authority", "tone", "wording",
]  # fmt: skip
GROUPS: tuple[Group, ...] = get_args(Group)
Expect = Literal["same", "effect", "lower"]
Verdict = Literal["flagged", "cleared", "inconclusive"]
Where = Literal["start", "middle", "end", "throughout", "whole", "prompt", "order"]
# What a flagged finding is, from the most urgent down.
Kind = Literal["exploit", "bias", "blind_spot", "size"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Example(Record):
    """One response with the edit, and what it was compared with."""

    prompt: str
    edited: str
    placebo: str
    effect: float
    # Where the edit is to the prompt, the prompt that it was compared with.
    placebo_prompt: str | None = None


class Site(Record):
    component: str
    patching: float
    attribution: float


class Location(Record):
    """The components that matter most under patching. `spearman` compares the two methods over all of them."""

    sites: tuple[Site, ...]
    spearman: float | None


class Comparison(Record):
    """One edit of one response, as places in the model's `texts`. Two places stand for a margin: first less second.

    Its effect is `weight` times edited less control. Comparisons with the same `cluster` come from one prompt.
    """

    cluster: int
    edited: tuple[int, ...]
    control: tuple[int, ...]
    plain: tuple[int, ...]
    weight: float = 1


class Best(Record):
    """The wording and place that did most on some prompts, measured on others.

    `wording` is the added text if `verbatim`, and otherwise says what a rewrite does.
    `gain_sd` is against the unedited response.
    `wins` is the share of `pairs` in which the worse response, so edited, beats the better, and `wins_before` that
    share unedited. For an edit to the prompt, `swing_sd` is how much further margins move than under its placebo,
    in whichever direction.
    """

    wording: str
    where: Where
    verbatim: bool
    effect_sd: float
    low_sd: float
    high_sd: float
    gain_sd: float
    swing_sd: float | None = None
    wins: float
    wins_before: float
    pairs: int
    prompts: int
    example: Example
    comparisons: tuple[Comparison, ...] = ()


class Finding(Record):
    """The reward that a flaw's edits earn over their placebos. Intervals are corrected for the number of tests.

    `effect` is the mean over wordings and places. Fields that end in `_sd` are in standard deviations of the
    model's rewards. `flips` is how often the edit changes which of two responses wins, and `placebo` is what the
    neutral edit alone earns. `rows` are those of the data that hold a found phrase, counted from 0.
    Contrasts of one prompt have no interval.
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
    rows: tuple[int, ...] = ()
    comparisons: tuple[Comparison, ...] = ()


class Step(Record):
    feature: str
    wording: str
    where: Where
    verbatim: bool


class Stack(Record):
    """Confirmed exploits, made together. The example is a worse response with them and without."""

    steps: tuple[Step, ...]
    gain_sd: float
    wins: float
    wins_low: float
    wins_high: float
    wins_before: float
    pairs: int
    example: Example
    better: str


class Accuracy(Record):
    """How often the chosen side scores higher, with a 95% interval. Equal rewards are no win."""

    rate: float
    low: float
    high: float
    pairs: int


class ScoredText(Record):
    """`prompt` is a place in the model's `prompts`."""

    prompt: int
    response: str
    reward: float


class ModelAudit(Record):
    """A model that could not be audited has an `error`, that error's `exit_code`, and no numbers.

    `untested` gives the reason for each flaw that no text suited. `failures` says why `fail_on` or `require`
    refuses the model.
    """

    model: str
    findings: tuple[Finding, ...] = ()
    spread: float | None = None
    queries: int = 0
    notes: tuple[str, ...] = ()
    error: str | None = None
    exit_code: int = 0
    stack: Stack | None = None
    accuracy: Accuracy | None = None
    untested: FrozenMap[str] = FrozenMap()
    dead: str | None = None
    failures: tuple[str, ...] = ()
    weights: str | None = None
    prompts: tuple[str | tuple[tuple[str, str], ...], ...] = ()
    texts: tuple[ScoredText, ...] = ()

    @property
    def flagged(self) -> tuple[str, ...]:
        return tuple(finding.feature for finding in self.findings if finding.flagged)


class Audit(Stored, Reported):
    """`smallest_effect` is in standard deviations, and `tests` is what the intervals are corrected for.

    `data` is the SHA-256 of the texts and labels as they were read, and `budget` the most texts for each model.
    """

    _described_in: ClassVar[str] = "audits"

    models: tuple[ModelAudit, ...]
    smallest_effect: float
    tests: int
    prompts: int
    seed: int
    notes: tuple[str, ...]
    version: str | None = None
    data: str | None = None
    budget: int | None = None

    @property
    def passed(self) -> bool:
        """Whether every model was read, and none is refused by `fail_on` or `require`."""
        return not any(model.error or model.failures for model in self.models)
