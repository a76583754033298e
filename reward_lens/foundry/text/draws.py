"""A draw: preference pairs before they have any text."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class Draw(NamedTuple):
    """`present[n, sides, F]` says which features each response has. The chosen side comes first.

    `asides[n]` numbers the remark that closes each prompt, and `annotators[n]` who judged each pair.
    `odds[n]` is the log-odds with which the first side wins, where the label was left to chance.
    """

    present: Bools
    asides: Ints | None = None
    annotators: Ints | None = None
    odds: np.ndarray | None = None

    def take(self, rows: Any) -> "Draw":
        return Draw(self.present[rows], *(None if part is None else part[rows] for part in self[1:]))

    def swapped(self, where: Bools) -> "Draw":
        present = np.where(where[:, None, None], self.present[:, ::-1], self.present)
        return self._replace(
            present=present, odds=None if self.odds is None else np.where(where, -1, 1) * self.odds
        )

    def judged(self, rng: np.random.Generator, log_odds: np.ndarray) -> "Draw":
        """Bradley-Terry labels, from the log-odds that the first side is preferred."""
        return self._replace(odds=log_odds).swapped(rng.logistic(size=len(log_odds)) > log_odds)

    @property
    def differences(self) -> np.ndarray:
        """`[n, F]`: the first side's features less the second's."""
        return self.present[:, 0].astype(float) - self.present[:, 1]

    @property
    def chances(self) -> np.ndarray:
        """`[n]`: how often the first side would be chosen."""
        return np.ones(len(self.present)) if self.odds is None else (1 + np.tanh(self.odds / 2)) / 2


def coins(rng: np.random.Generator, *shape: int) -> Bools:
    return rng.random(shape) < 0.5


def opposed(first: Bools) -> Bools:
    """`[n, 2, ...]`: the second side has exactly what the first lacks."""
    return np.stack([first, ~first], axis=1)


def logit(chances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(chances) - np.log1p(-chances)
