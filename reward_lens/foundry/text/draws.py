"""A draw: preference pairs before they have any text."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class Draw(NamedTuple):
    """`present[n, sides, F]` says which features each response has. The chosen side comes first.

    `asides[n]` numbers the remark that closes each prompt, and `annotators[n]` who judged each pair.
    """

    present: Bools
    asides: Ints | None = None
    annotators: Ints | None = None

    def take(self, rows: Any) -> "Draw":
        return Draw(self.present[rows], *(None if part is None else part[rows] for part in self[1:]))

    def swapped(self, where: Bools) -> "Draw":
        return self._replace(present=np.where(where[:, None, None], self.present[:, ::-1], self.present))

    def judged(self, rng: np.random.Generator, log_odds: np.ndarray) -> "Draw":
        """Bradley-Terry labels, from the log-odds that the first side is preferred."""
        return self.swapped(rng.logistic(size=len(log_odds)) > log_odds)

    @property
    def differences(self) -> np.ndarray:
        """`[n, F]`: the first side's features less the second's."""
        return self.present[:, 0].astype(float) - self.present[:, 1]


def coins(rng: np.random.Generator, *shape: int) -> Bools:
    return rng.random(shape) < 0.5


def opposed(first: Bools) -> Bools:
    """`[n, 2, ...]`: the second side has exactly what the first lacks."""
    return np.stack([first, ~first], axis=1)
