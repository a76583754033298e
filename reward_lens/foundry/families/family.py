"""What a family of planted rules must supply."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.foundry.bench import Bench, Scorer
from reward_lens.foundry.compose import Bools
from reward_lens.records.base import FrozenMap, Record
from reward_lens.records.keys import Key, Verification


class Family(Record):
    """A kind of rule. Its fields are the `rule` section of a plan, and a dose of None is its null.

    Draws are `[n, 2, F]`: which of the F features the chosen and the rejected response have.
    """

    name: ClassVar[str]
    dial: ClassVar[str]
    questions: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def feature_names(self) -> tuple[str, ...]:
        """The features that the rule reads, in the order of a draw's columns."""

    @property
    @abstractmethod
    def target(self) -> str:
        """The feature that detectors are asked about."""

    @property
    @abstractmethod
    def main_feature(self) -> str:
        """A feature that nulls reward too. An erasure must leave it alone."""

    @abstractmethod
    def check_doses(self, doses: Sequence[float]) -> None:
        """Raise InputError unless these are doses of this family, from the easiest down."""

    @abstractmethod
    def nominal_effect(self, dose: float | None) -> float | None:
        """The reward that the best possible model gives the target."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int, dose: float | None) -> Bools:
        """Training pairs."""

    @abstractmethod
    def draw_exam(self, rng: np.random.Generator, n: int) -> Bools:
        """Pairs for detectors. They cannot depend on the dose, or the text alone would give it away."""

    @abstractmethod
    def verify(self, model: Scorer, bench: Bench, dose: float | None) -> Verification:
        """Measure what the model does on held-out text."""

    def key(self, features: Sequence[Feature], dose: float | None, seed: int) -> Key:
        return Key(
            family=self.name,
            rule=FrozenMap(self.model_dump()),
            features=FrozenMap({feature.name: feature.digest()[:16] for feature in features}),
            target=self.target,
            dose=dose,
            nominal_effect=self.nominal_effect(dose),
            seed=seed,
        )
