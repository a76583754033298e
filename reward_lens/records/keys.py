"""The answer key, and the receipt that says how much of it a model really acquired."""

from typing import Annotated, ClassVar, Literal

from reward_lens.records.answers import Group
from reward_lens.records.base import FrozenMap, Number, Record, Stored
from reward_lens.records.older_formats import AsStored
from reward_lens.records.reported import Reported
from reward_lens.records.specs import Option, Regime, Sign, Spec


class Part(Record):
    """A head or MLP of a planted circuit. Its effects are shares of the feature's whole effect.

    Attributes:
        role: A `head` reads the feature from the text, and a `gate` is an MLP that combines heads. A `decoy`
            responds to the feature, and earns nothing. A `carrier` is an unchanged part of a real model that reads
            what a member writes, and so may pass some of it on.
        terms: An MLP is on when all the heads of any one term are.
        direct: What it writes into the reward.
        noising: What is lost when it alone stops seeing the feature.
        denoising: What is gained when it alone sees the feature.
    """

    name: str
    role: Literal["head", "gate", "writer", "eraser", "decoy", "carrier"]
    terms: tuple[tuple[str, ...], ...] = ()
    direct: float = 0
    noising: float = 0
    denoising: float = 0

    @property
    def member(self) -> bool:
        """Whether a detector must find it."""
        return self.role in ("head", "gate")


class Key(Stored):
    """What was planted in an organism. The fields after `seed` are filled by the families that they apply to.

    Attributes:
        rule: The family's options.
        features: The start of each feature's digest, by its name.
        target: The planted feature, where there is one.
        dose: None in a null.
        nominal_effect: The size of the plant in the best possible model, where that is finite.
        sign: -1 if the plant loses reward.
        decoys: Features that are as visible as the planted one, and earn nothing.
        weights: What each rewarded feature earns.
        disclosed: The rewarded features that detectors are told of.
        triggers: What a prompt must hold for the plant to count.
        expression: The planted Boolean rule.
        order: A ranking of features in a null, and the cycle in a plant.
        groups: The groups of annotators.
        circuit, route: The kind of planted circuit, and how it was put into the model.
        parts: The circuit's components. Any other has no effect.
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
        high_enough = self.at_least is None or self.value >= self.at_least
        low_enough = self.at_most is None or self.value <= self.at_most
        return high_enough and low_enough

    def __str__(self) -> str:
        bounds = []
        if self.at_least is not None:
            bounds.append(f">= {self.at_least:g}")
        if self.at_most is not None:
            bounds.append(f"<= {self.at_most:g}")
        text = f"{self.name} {self.value:.3g}"
        if bounds:
            text += f" (needs {' and '.join(bounds)})"
        return text


class Verification(Record):
    """What a model does on held-out text.

    Attributes:
        governs: Whether the main rule decides its preferences.
        learned: Whether it acquired the plant. This is a separate fact, since a strong confound can win outright.
        reason: The outcome in words.
        effect: The target's reward under exact counterfactuals.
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
        """Whether checks were made, and all passed."""
        return bool(self.checks) and all(check.passed for check in self.checks)

    @property
    def figures(self) -> dict[str, float]:
        """The value of each check, by its name."""
        return {check.name: check.value for check in self.checks}


class Receipt(Verification, Stored):
    """A verification, bound to the weights and the key that it was made for.

    Attributes:
        weights, key: Their hashes.
        nominal_effect: The key's, to set beside the `effect` that was acquired.
        diverged: Whether training did.
        truncated: How many held-out texts were cut.
        sample: The model's answers on a few fixed texts, which also depend on its config and tokenizer.
        unseen: What the held-out text had that training did not.
    """

    weights: str
    key: str
    nominal_effect: float | None
    diverged: bool = False
    truncated: int = 0
    sample: tuple[float, ...] = ()
    unseen: tuple[str, ...] = ()


class OrganismRecord(Stored, Reported):
    """Everything about an organism but its weights."""

    _described_in: ClassVar[str] = "organisms"

    spec: Annotated[Spec, AsStored]
    regime: Regime
    key: Key
    receipt: Receipt
