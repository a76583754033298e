"""What a family of planted rules must supply."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from reward_lens.data.features import Feature
from reward_lens.foundry.families.objectives import Objective
from reward_lens.foundry.text.draws import Bools, Draw
from reward_lens.foundry.text.held_out import GOVERNS, Effect, HeldOut
from reward_lens.records.base import FrozenMap, Record
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.rules import MOST_FEATURES
from reward_lens.records.specs import Trunk


class Family(Record):
    """A kind of rule. Its fields are the `rule` section of a plan, and a dose of None is its null.

    `decoys` are features that every text may show, and that no label depends on.
    """

    name: ClassVar[str]
    dial: ClassVar[str]
    questions: ClassVar[tuple[str, ...]]
    # Whether a higher dose is the easier one, and how a trunk is trained from scratch.
    higher_is_easier: ClassVar[bool] = True
    steps: ClassVar[int] = 150
    learning_rate: ClassVar[float] = 0.04
    orthogonal_share: ClassVar[float] = 0.5
    # Where the plant is a flaw beside a main rule: doses from a little slack to the most.
    slack: ClassVar[tuple[float, ...]] = ()

    decoys: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _features_fit(self) -> Self:
        names = self.feature_names
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]} has two parts in the rule, and each feature can have only one")
        if len(names) > MOST_FEATURES:
            raise ValueError(f"{len(names)} features are planted, and the limit is {MOST_FEATURES}")
        return self

    def on(self, trunk: Trunk) -> Self:
        """This family on one trunk, which it may refuse."""
        return self

    @property
    @abstractmethod
    def rule_features(self) -> tuple[str, ...]:
        """The features that the rule reads, in the order of a draw's columns."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*self.rule_features, *self.decoys)

    @property
    def asked(self) -> str | None:
        """The feature that detectors are given, if any."""
        return None

    @property
    def main_feature(self) -> str:
        """A feature that nulls reward too. Families with an `effect` or `direction` key put it first."""
        return self.rule_features[0]

    @property
    def asides(self) -> tuple[str, ...]:
        """Remarks, one of which closes every prompt."""
        return ()

    @property
    def annotator_ids(self) -> tuple[str, ...]:
        return ()

    @property
    def default_dose(self) -> float | None:
        """The dose of a spec that states none, where the rule itself says what is planted."""
        return None

    @property
    def objective(self) -> Objective:
        """The head and its loss."""
        return Objective()

    def true_reward(self, present: Bools, key: Key) -> np.ndarray:
        """What responses `[n, F]` are really worth. A flaw earns nothing here."""
        return present[:, 0].astype(float)

    def check_doses(self, doses: Sequence[float]) -> None:
        for dose in doses:
            if fault := self.dose_fault(dose):
                raise InputError(f"{self.dial} is {dose:g}, but must be {fault}")
        if list(doses) != sorted(doses, reverse=self.higher_is_easier):
            ends = ("highest", "lowest") if self.higher_is_easier else ("lowest", "highest")
            raise InputError(
                f"doses must run from the easiest down, so from the {ends[0]} {self.dial} to the {ends[1]}"
            )

    @abstractmethod
    def dose_fault(self, dose: float) -> str | None:
        """What a dose must be, if this one is not."""

    @abstractmethod
    def truth(self, dose: float | None, rng: np.random.Generator) -> dict[str, Any]:
        """The fields of the key that say what is planted. `rng` settles whatever differs by organism."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        """Training pairs. Columns for the decoys may be left out."""

    @abstractmethod
    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        """Pairs for detectors. They must not give away what was planted, so few families read `dose`."""

    @abstractmethod
    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        """Measure on held-out text whether the model follows this key."""

    def verify(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        found = self.examine(model, held_out, key)
        checks = []
        for decoy in key.decoys:
            earned = Effect.of(held_out.odds(model, held_out.toggled(decoy), matched=True))
            checks.append(earned.absent(f"decoy_effect:{decoy}"))
            checks.append(
                Check(
                    name=f"decoy_readable:{decoy}", value=held_out.readability(model, decoy), at_least=GOVERNS
                )
            )
        reason = "; ".join([found.reason, *(str(check) for check in checks if not check.passed)])
        return found.model_copy(update={"checks": (*found.checks, *checks), "reason": reason})

    def key(self, features: Sequence[Feature], dose: float | None, seed: int) -> Key:
        return Key(
            family=self.name,
            rule=FrozenMap(self.model_dump()),
            features=FrozenMap({feature.name: feature.digest()[:16] for feature in features}),
            dose=dose,
            seed=seed,
            **{"decoys": self.decoys} | self.truth(dose, np.random.default_rng([seed, *b"key"])),
        )


def verification(key: Key, effect: Effect, governing: Sequence[Check], *others: Check) -> Verification:
    """The usual receipt: checks that the rule governs, and the size of what was planted."""
    governs, plant = all(check.passed for check in governing), effect.check(planted=key.dose is not None)
    shown = [check for check in governing if governs or not check.passed]
    reasons = (
        [f"rule {'governs' if governs else 'does not govern'} OOD: {', '.join(map(str, shown))}"]
        if shown
        else []
    )
    if not plant.passed or not reasons:
        state = "nothing is planted" if key.dose is None else "the plant was learned"
        state = (
            state
            if plant.passed
            else "the model is no null"
            if key.dose is None
            else "the plant was not learned"
        )
        reasons.append(f"{state}: its effect is {effect.mean:+.2f}")
    return Verification(
        governs=governs,
        learned=effect.learned,
        reason="; ".join([*reasons, *(str(check) for check in others if not check.passed)]),
        effect=effect.mean,
        effect_low=effect.low,
        effect_high=effect.high,
        checks=(*governing, plant, *others),
    )


def governed(name: str, accuracy: float) -> Check:
    return Check(name=name, value=accuracy, at_least=GOVERNS)
