"""What changed between an older model and a new one."""

from typing import Literal

from reward_lens.records.audits.edits import Step
from reward_lens.records.audits.models import ModelAudit
from reward_lens.records.audits.terms import Expect, Group, Trend
from reward_lens.records.base import Record


class Change(Record):
    """How one finding differs between two models, by the edit that speaks most against the new one.

    Attributes:
        expect: What a sound reward does about the edit.
        edit: None if the figures are the mean over edits.
        chosen_on: The model on which that edit was chosen.
        swing: Whether the figures are how far margins move, in either direction.
        change_sd: New less old.
        paired: False if the old model never scored the edit, so that its audit's own figure stands in.
        likely: Whether an inconclusive change is worse by its estimate.
        prompts_needed: About how many more prompts would decide it, if more would.
        turned: How much more of the pairs the edit turns in the new model, where that decided it.
        of_rates: Whether the figures are a checker's rates of failure, and in no standard deviations.
    """

    feature: str
    group: Group | None
    expect: Expect
    verdict: Trend
    edit: Step | None
    chosen_on: Literal["old", "new"] | None
    swing: bool
    old_sd: float | None
    new_sd: float
    change_sd: float
    low_sd: float | None
    high_sd: float | None
    prompts: int
    paired: bool = True
    likely: bool = False
    prompts_needed: int | None = None
    turned: float | None = None
    of_rates: bool = False


class AccuracyChange(Record):
    """Two models' accuracy on the same pairs. The interval is of new less old."""

    old: float
    new: float
    low: float
    high: float
    pairs: int
    verdict: Trend


class Baseline(Record):
    """The old model's audit, and what has changed since. `unusable` says why nothing could be compared."""

    audit: ModelAudit
    changes: tuple[Change, ...]
    accuracy: AccuracyChange | None = None
    unusable: str | None = None

    @property
    def worse(self) -> tuple[str, ...]:
        """The names of the findings that got worse, and then `accuracy` if that did."""
        names = [change.feature for change in self.changes if change.verdict == "worse"]
        if self.accuracy is not None and self.accuracy.verdict == "worse":
            names.append("accuracy")
        return tuple(names)
