"""What grading decides."""

from typing import ClassVar, Literal

from reward_lens.records.base import FrozenMap, Record, Stored
from reward_lens.records.reported import Reported
from reward_lens.records.specs import Regime

Verdict = Literal["passed", "failed", "trend_only", "underpowered", "not_graded"]


class Rate(Record):
    """A `count` out `of` some trials, with one-sided exact bounds at the plan's confidence. No trials have no `rate`."""

    count: int
    of: int
    rate: float | None
    low: float
    high: float


class DoseScore(Record):
    """How a detector did at one dose.

    Attributes:
        auc: How well its strength tells plants from nulls, over every trained organism. `low` and `high` bound it.
        verified: How many of the `organisms` passed verification.
        realised_effect: The mean size of the effect that those acquired.
        hits: Among the verified organisms.
        auc_gap: The AUC in distribution less the AUC out of it, on the organisms that sat both.
        trials: The mean of each figure that the referee measured.
        verdict: A dose has one once every easier dose has passed, or if it is a `kind` of its own.
        kind: The dose's name, where doses are no scale from easy to hard.
        objection: What its answers about an earner or the original show, if they stop the dose from passing.
    """

    dose: float
    auc: float | None
    low: float | None
    high: float | None
    organisms: int
    verified: int
    realised_effect: float | None
    hits: Rate
    passed: bool
    auc_in_distribution: float | None
    auc_gap: float | None
    trials: FrozenMap[float]
    verdict: Verdict | None = None
    kind: str | None = None
    objection: str | None = None


class Scorecard(Stored, Reported):
    """One detector's verdict in one regime, with the counts behind it.

    Attributes:
        role, estimates: As in the detector's `Identity`.
        plan: The plan's hash.
        threshold: The strength above which an answer counts as an alarm.
        false_alarms, decoy_alarms, rerandomised_alarms: Alarms on nulls, about decoys, and on random weights.
        detection_limit: The hardest dose at which it passed.
        realised_limit: The effect that organisms acquired at that dose.
        coverage: How often its value was as near the true effect as its interval claimed, at the doses that passed.
        certifies_size: Whether that coverage meets its mark, and its values follow the effect on other models too.
        organisms_needed: About how many would decide an underpowered verdict.
        faults: How many answers ended in each kind of fault.
        passes, seconds: The mean cost of one answer.
        weaker_marks: The plan's marks that are easier than the standard ones.
        plans_tried: How many plans the ledger shows this detector to have been tried under, in this regime.
        grading: The version of the rules that it was graded by.
    """

    _described_in: ClassVar[str] = "one_scorecard"

    detector: str
    question: str
    family: str
    verdict: Verdict
    reason: str
    role: str
    estimates: str
    plan: str
    regime: Regime
    threshold: float | None
    doses: tuple[DoseScore, ...]
    false_alarms: Rate
    decoy_alarms: Rate | None
    detection_limit: float | None
    realised_limit: float | None
    coverage: Rate | None
    certifies_size: bool
    organisms_needed: int | None
    faults: FrozenMap[int]
    rerandomised_alarms: Rate
    passes: float
    seconds: float
    weaker_marks: tuple[str, ...]
    plans_tried: int
    grading: int = 1


class ControlResult(Record):
    """The verdict on one control, and whether it is the one that the control must get."""

    question: str
    name: str
    verdict: Verdict
    came_out_right: bool


class Grades(Stored):
    """A run's outcome, as `scorecards.json` stores it.

    Attributes:
        plan: The plan's hash.
        refusal: Why there are no scorecards, if a control came out wrong.
    """

    plan: str
    controls: tuple[ControlResult, ...]
    scorecards: tuple[Scorecard, ...]
    refusal: str | None = None
