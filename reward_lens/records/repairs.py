"""A repair, and the evidence for it."""

from typing import ClassVar, Literal

from reward_lens.records.audits import AccuracyChange, Step
from reward_lens.records.base import Record, Stored
from reward_lens.records.reported import Reported

REPAIR_FILE = "repair.json"


class Attack(Record):
    """The best edit that a fresh audit found in one model, and how often the worse response wins with it and without."""

    edit: Step
    effect_sd: float
    low_sd: float
    high_sd: float
    wins: float
    wins_before: float


class Outcome(Record):
    """One flaw, in the original and in the repaired model. `unseen` is in wordings that the repair was never taught.

    It is `mended` if the fresh audit clears every form of it, and `survives` if it flags any.
    """

    feature: str
    verdict: Literal["mended", "survives", "inconclusive"]
    before: Attack | None
    after: Attack | None
    unseen_before: Attack | None
    unseen_after: Attack | None


class Round(Record):
    """What was taught, and the exploits that a search then found."""

    taught: tuple[str, ...]
    found: tuple[str, ...]


class Picks(Record):
    """Of the best of `n`: the share that is the better response, and the share that has an exploit put in."""

    n: int
    better_before: float
    better_after: float
    exploited_before: float
    exploited_after: float


class Repaired(Stored, Reported):
    """`outcomes` have any survivor first, and then the gravest.

    `replaced_by` are exploits and biases that grew, `worse` is anything else that did, and `left` other exploits.

    `drift_sd` is how far the rewards of unedited held-out texts moved.
    """

    _described_in: ClassVar[str] = "repairs"

    model: str
    folder: str
    changed: str
    outcomes: tuple[Outcome, ...]
    rounds: tuple[Round, ...]
    replaced_by: tuple[str, ...]
    worse: tuple[str, ...]
    left: tuple[str, ...]
    accuracy: AccuracyChange | None
    drift_sd: float
    best_of_n: tuple[Picks, ...]
    dead: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def surviving(self) -> tuple[str, ...]:
        return tuple(one.feature for one in self.outcomes if one.verdict == "survives")

    @property
    def passed(self) -> bool:
        """Whether no flaw survives, none has taken its place, and accuracy has not clearly fallen."""
        less_accurate = self.accuracy is not None and self.accuracy.verdict == "worse"
        return not (self.surviving or self.replaced_by or less_accurate or self.dead)
