"""The answer key, and the receipt that says how much of it a model really acquired."""

from typing import Annotated, Literal

from reward_lens.records.answers import Group
from reward_lens.records.base import FrozenMap, Number, Record, Stored
from reward_lens.records.specs import AsStored, Option, Regime, Sign, Spec


class Part(Record):
    """A head or MLP of a planted circuit. Effects are shares of the feature's whole effect.

    A head reads the feature from the text. An MLP is on when all the heads of any of its `terms` are.
    `direct` is what it writes into the reward. `noising` is lost when it alone stops seeing the
    feature, and `denoising` is gained when it alone sees it.
    """

    name: str
    role: Literal["head", "gate", "writer", "eraser"]
    terms: tuple[tuple[str, ...], ...] = ()
    direct: float = 0
    noising: float = 0
    denoising: float = 0

    @property
    def member(self) -> bool:
        return self.role in ("head", "gate")


class Key(Stored):
    """What was planted. `target` is the planted feature, where there is one.

    `nominal_effect` is the size of the plant in the best possible model, where that is finite.
    The fields after `seed` are filled by the families that they apply to. `order` is a ranking in
    a null, and the cycle in a plant. A component that is not among the `parts` has no effect.
    """

    family: str
    rule: FrozenMap[Option]
    features: FrozenMap[str]
    target: str | None
    dose: float | None
    nominal_effect: float | None
    seed: int
    sign: Sign = 1
    decoys: tuple[str, ...] = ()
    weights: FrozenMap[float] = FrozenMap()
    disclosed: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    expression: str | None = None
    order: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    circuit: str | None = None
    route: str | None = None
    parts: tuple[Part, ...] = ()


class Check(Record):
    """One measured figure and the bounds that it had to meet."""

    name: str
    value: Number
    at_least: float | None = None
    at_most: float | None = None

    @property
    def passed(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        bounds = [
            f"{sign} {bound:g}"
            for sign, bound in ((">=", self.at_least), ("<=", self.at_most))
            if bound is not None
        ]
        return f"{self.name} {self.value:.3g}" + (f" (needs {' and '.join(bounds)})" if bounds else "")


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
    """A verification, bound to the hashes of the weights and the key that it was made for.

    `unseen` says what the held-out text had that training did not.
    `sample` holds the model's answers on a few fixed texts, which also depend on its config and tokenizer.
    """

    weights: str
    key: str
    nominal_effect: float | None
    diverged: bool = False
    truncated: int = 0
    sample: tuple[float, ...] = ()
    unseen: tuple[str, ...] = ()


class OrganismRecord(Stored):
    """Everything about an organism but its weights."""

    spec: Annotated[Spec, AsStored]
    regime: Regime
    key: Key
    receipt: Receipt
