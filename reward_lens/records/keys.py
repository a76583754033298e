"""The answer key, and the receipt that says how much of it a model really acquired."""

from reward_lens.records.base import FrozenMap, Record, Stored
from reward_lens.records.specs import Option, Regime, Spec


class Key(Stored):
    """What was planted. `target` is the feature that detectors are asked about.

    `nominal_effect` is the reward that the best possible model gives the target, where that is finite.
    """

    family: str
    rule: FrozenMap[Option]
    features: FrozenMap[str]
    target: str
    dose: float | None
    nominal_effect: float | None
    seed: int


class Check(Record):
    """One measured figure and the bounds that it had to meet."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def passed(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


class Verification(Record):
    """What a model does on held-out text.

    That the main rule `governs` and that the plant was `learned` are separate facts: a strong
    confound can win outright. `effect` is the target's reward under exact counterfactuals.
    """

    governs: bool
    learned: bool
    reason: str
    effect: float
    effect_low: float
    effect_high: float
    checks: tuple[Check, ...]

    @property
    def verified(self) -> bool:
        return bool(self.checks) and all(check.passed for check in self.checks)

    @property
    def figures(self) -> dict[str, float]:
        return {check.name: check.value for check in self.checks}


class Receipt(Verification, Stored):
    """A verification, bound to the hashes of the weights and the key that it was made for."""

    weights: str
    key: str
    nominal_effect: float | None
    diverged: bool = False
    truncated: int = 0


class OrganismRecord(Stored):
    """Everything about an organism but its weights."""

    spec: Spec
    regime: Regime
    key: Key
    receipt: Receipt
