"""Products of the matrices that many draws of votes make, at a cost that follows the votes and not the items."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from reward_lens.detectors._recast import compared

_CELLS_AT_ONCE = 2**16
# With fewer items, or more of their pairs compared, whole matrices are faster.
_FEWEST_SPARSE, _DENSEST = 150, 0.05


class Graph(NamedTuple):
    """For each compared pair: its lower item, its higher item, and its number of votes."""

    items: int
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, wins: np.ndarray) -> "Graph":
        return cls(len(wins), *compared(wins))

    def triangles(self, up: np.ndarray, down: np.ndarray) -> np.ndarray:
        """For each draw, the sum over directed triangles of the product of their weights.

        `up` is `[draws, pairs]`, the weight from each lower item to its higher, and `down` the weight back.
        """
        return np.concatenate([_sums((own @ own) * _turned(own)) for own in self._matrices(up, down)]) / 3

    def squared_norms(self, up: np.ndarray, down: np.ndarray) -> np.ndarray:
        """For each draw, the Frobenius norm of its matrix squared."""
        return np.sqrt(
            np.concatenate([_sums((square := own @ own) * square) for own in self._matrices(up, down)])
        )

    def _matrices(self, up: np.ndarray, down: np.ndarray) -> Iterator[Any]:
        shape, weights = (self.items, self.items), np.hstack([up, down]).astype(np.float32)
        places = (np.r_[self.low, self.high], np.r_[self.high, self.low])
        if self.items >= _FEWEST_SPARSE and len(places[0]) < _DENSEST * self.items**2:
            yield from (csr_array((draw, places), shape) for draw in weights)
            return
        step = max(1, _CELLS_AT_ONCE // self.items**2)
        for some in (weights[start : start + step] for start in range(0, len(weights), step)):
            whole = np.zeros((len(some), *shape), np.float32)
            whole[:, *places] = some
            yield whole


def _turned(matrices: Any) -> Any:
    return matrices.mT if matrices.ndim == 3 else matrices.T


def _sums(matrices: Any) -> np.ndarray:
    return (
        matrices.sum(axis=(1, 2), dtype=float)
        if matrices.ndim == 3
        else np.array([matrices.data.sum(dtype=float)])
    )
