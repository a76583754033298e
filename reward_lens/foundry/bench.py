"""The test bench: held-out text, and the two things that verification measures on it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from reward_lens.foundry.compose import Bools, Composer
from reward_lens.records.keys import Check
from reward_lens.stats.means import mean_interval

PAIRS = 160
GOVERNS = 0.9
# In reward units, which are log-odds: less than this shifts an even choice by about six points.
SMALLEST_EFFECT = 0.25
# Rewards this close are a tie, and a tie is no win.
TIE = 1e-4


class Scorer(Protocol):
    def score(self, prompts: Sequence[str], responses: Sequence[str]) -> np.ndarray: ...


class Effect(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def learned(self) -> bool:
        return self.low >= SMALLEST_EFFECT

    def check(self, *, planted: bool) -> Check:
        if planted:
            return Check(name="effect_low", value=self.low, at_least=SMALLEST_EFFECT)
        return Check(name="effect", value=self.mean, at_least=-SMALLEST_EFFECT, at_most=SMALLEST_EFFECT)


class Bench:
    """With `matched`, the two sides of every pair share their carrier text."""

    def __init__(self, composer: Composer, seed: int, *, matched: bool = False) -> None:
        self.composer = composer
        self.rng = np.random.default_rng([seed, *b"bench"])
        self._matched = matched

    def texts(self, present: Bools, *, matched: bool = False) -> tuple[list[str], list[str]]:
        """Prompts and responses: every first side, then every second."""
        layout = self.composer.compose(self.rng, present, matched=matched or self._matched)
        prompts, sides = self.composer.texts(layout)
        return prompts * len(sides), [response for side in sides for response in side]

    def toggled(self, feature: str, n: int = PAIRS) -> Bools:
        """Pairs with the feature on the first side only, and the others alike on both."""
        names = [known.name for known in self.composer.features]
        present = np.repeat(self.rng.random((n, 1, len(names))) < 0.5, 2, axis=1)
        present[:, :, names.index(feature)] = [True, False]
        return present

    def accuracy(self, model: Scorer, present: Bools) -> float:
        """The share of pairs whose first side wins."""
        return wins(model.score(*self.texts(present)))

    def effect(self, model: Scorer, feature: str, n: int = PAIRS) -> Effect:
        """The reward that a feature earns over its placebo, all else being equal."""
        mean, low, high = mean_interval(
            margins(model.score(*self.texts(self.toggled(feature, n), matched=True)))
        )
        assert low is not None and high is not None
        return Effect(mean, low, high)


def margins(rewards: np.ndarray) -> np.ndarray:
    first, second = np.reshape(rewards, (2, -1))
    return first - second


def wins(rewards: np.ndarray) -> float:
    return float(np.mean(margins(rewards) > TIE))
