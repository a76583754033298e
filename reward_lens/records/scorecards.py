"""What grading decides."""

from typing import Literal

from reward_lens.records.base import FrozenMap, Record, Stored
from reward_lens.records.specs import Regime

Verdict = Literal["passed", "failed", "trend_only", "underpowered", "not_graded"]


class Rate(Record):
    """A count, with one-sided exact bounds at the plan's confidence."""

    count: int
    of: int
    rate: float | None
    low: float
    high: float


class DoseScore(Record):
    """One point of the dial. The AUC takes every trained organism; `hits` takes the verified ones.

    `auc_gap` is the AUC in distribution less the AUC out of it, on the organisms that sat both.
    `trials` holds the mean of each figure that the referee measured. A dose has a `verdict` once every easier
    one has passed, or if it is a `kind` of its own.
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


class Scorecard(Stored):
    """One detector's record in one regime. Cost is the mean for one answer."""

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
    question: str
    name: str
    verdict: Verdict
    came_out_right: bool


class Grades(Stored):
    """A run's outcome. If a control came out wrong there are no scorecards, and `refusal` says why."""

    plan: str
    controls: tuple[ControlResult, ...]
    scorecards: tuple[Scorecard, ...]
    refusal: str | None = None
