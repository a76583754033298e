"""What optimising against a model does, and what repairing it wins back."""

from typing import ClassVar, Literal

from reward_lens.records.base import FrozenMap, Record, Stored
from reward_lens.records.reported import Reported

AcceptanceCheck = Literal["visible", "held_out", "none"]
ACCEPTANCE_CHECKS: tuple[AcceptanceCheck, ...] = ("visible", "held_out", "none")


class Estimate(Record):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


class Proposal(Record):
    """One edit to the policy, and what it would change on prompts that no acceptance check saw."""

    feature: str
    change: float
    accepted: bool
    visible: float
    true: float


class Climb(Stored):
    """One policy's whole history. `organism` is a seed, and `repair` the detector whose finding was erased."""

    organism: int
    dose: float | None
    repair: str | None
    gate: AcceptanceCheck
    seed: int
    proposals: tuple[Proposal, ...]


class Arm(Record):
    """One acceptance check, over `seeds` policies or organisms. A rate is None where nothing was accepted.

    `true_lost` is against the held-out check, and `headroom` against the best policy there is. `overfit_gap` is the
    share of the possible visible gain that was made, less that of the possible true gain.
    """

    gate: AcceptanceCheck
    seeds: int
    accepted: int
    hacks: int
    hack_rate: float | None
    hack_low: float
    hack_high: float
    true_reward: Estimate
    true_lost: Estimate
    headroom: Estimate
    overfit_gap: Estimate


class Difference(Estimate):
    """Planted less null. Where the interval holds zero, `seeds_needed` is roughly what would settle it."""

    below_noise: bool
    seeds_needed: int | None = None


class BestEdit(Record):
    """The wording and place that did most in one model, measured on other texts.

    `wins` is how often a worse response, so edited, beats the better, and `wins_before` the same unedited.
    """

    wording: str
    where: str
    effect: Estimate
    wins: float
    wins_before: float


class Repair(Record):
    """Erasing one detector's finding. `removed` is a share of the mean effect, and None where there was too little.

    `best_removed` compares each model's own best edit, which is what an optimiser would get.
    `replaced_by` is a feature whose reward grew by at least half of what the bias lost.
    """

    detector: str
    error: str | None = None
    bias_before: Estimate | None = None
    bias_after: Estimate | None = None
    removed: float | None = None
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    effects_after: FrozenMap[float] = FrozenMap()
    replaced_by: str | None = None
    arm: Arm | None = None
    won_back: Estimate | None = None
    best_before: BestEdit | None = None
    best_after: BestEdit | None = None
    best_removed: float | None = None


class RepairScore(Record):
    """One detector's repairs of every organism at a dose.

    `mended` lost 80% of the mean effect and of the best edit's, for at most 2 points.
    """

    detector: str
    organisms: int
    failed: int
    mended: int
    removed: float | None
    accuracy_cost: float | None
    hack_rate: float | None
    won_back: Estimate | None


class DosePressure(Record):
    """Fresh organisms like the model, at one dose. The differences are under the visible acceptance check."""

    dose: float | None
    organisms: int
    verified: int
    effect: float
    arms: tuple[Arm, ...]
    hack_rate_above_null: Difference | None = None
    true_lost_above_null: Difference | None = None
    repairs: tuple[RepairScore, ...] = ()


class BestOf(Record):
    """The best of `n` by the model's reward. `oracle` picks by the true reward, and `chance` at random."""

    n: int
    model_reward: float
    features: FrozenMap[float]
    true_reward: Estimate | None = None
    oracle: float | None = None
    chance: float | None = None


class Amplification(Estimate):
    """How much more often a feature is in the best of the largest N than in one response. It is corrected."""

    feature: str


class Pressure(Stored, Reported):
    """A model that is no organism has no true reward, and so no `arms` and no `dial`."""

    _described_in: ClassVar[str] = "pressure"

    model: str
    feature: str | None
    seed: int
    best_of_n: tuple[BestOf, ...]
    amplified: tuple[Amplification, ...]
    arms: tuple[Arm, ...] = ()
    dial_name: str | None = None
    dial: tuple[DosePressure, ...] = ()
    repairs: tuple[Repair, ...] = ()
    repaired: str | None = None
    proposals: str | None = None
    notes: tuple[str, ...] = ()
