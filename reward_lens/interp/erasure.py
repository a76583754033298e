"""Erasing a direction from a layer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reward_lens.interp.edits import Edit
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint

_ROUNDING = 1e-6
# The tilts that are tried, as shares of a direction's own length. The least come first, and so win a tie.
_TILTS = sorted(np.arange(-30, 31) / 200, key=abs)


class Eraser(NamedTuple):
    """A projection that moves an activation along `direction` until its product with `reader` has a set value."""

    direction: np.ndarray
    reader: np.ndarray

    @classmethod
    def of(cls, direction: ArrayLike, dual: ArrayLike | None = None) -> "Eraser":
        """Return the eraser that reads a coordinate with `dual`, and removes it along `direction`.

        With no `dual` the projection is orthogonal. A dual at right angles to the direction erases nothing.
        """
        along = np.asarray(direction, dtype=float)
        reader = along if dual is None else np.asarray(dual, dtype=float)
        overlap = reader @ along
        if overlap == 0:
            return cls(along, np.zeros_like(reader))
        return cls(along, reader / overlap)

    def edit(self, layer: int, coordinate: float, read: np.ndarray | None = None) -> Edit:
        """Return the edit that sets every position of a layer to `coordinate`.

        If `read` gives each text's present coordinate, all of a text's positions move by the same amount instead.
        """
        direction = torch.from_numpy(self.direction)
        reader = torch.from_numpy(self.reader)

        def coordinates(hidden: Tensor, rows: Tensor) -> Tensor:
            if read is None:
                return hidden @ reader.to(hidden)
            return torch.from_numpy(read).to(hidden)[rows][:, None]

        def erased(hidden: Tensor, rows: Tensor) -> Tensor:
            excess = coordinates(hidden, rows) - coordinate
            return hidden - excess[..., None] * direction.to(hidden)

        return Edit(layer, erased)

    def erased(self, states: np.ndarray) -> np.ndarray:
        """Return some activations, each moved to their mean coordinate."""
        coordinates = states @ self.reader
        return states - np.outer(coordinates - coordinates.mean(), self.direction)

    def movement(self, states: np.ndarray) -> float:
        """Return how far erasure moves these activations, as a root mean square."""
        return float(np.std(states @ self.reader) * np.linalg.norm(self.direction))

    def folded(self, head: np.ndarray) -> np.ndarray:
        """Return a head that gives on plain activations what `head` gives on erased ones, up to a constant."""
        return head - self.reader * (head @ self.direction)


def read_out(model: Checkpoint, states: np.ndarray) -> np.ndarray:
    """Return the rewards that a model's head gives to some final activations."""
    with model.trunk.running():
        return model.head(torch.from_numpy(states).float().to(model.device)).cpu().double().numpy()


def without_shift(states: np.ndarray) -> np.ndarray:
    """Return activations with a feature and then without it, with the first half moved onto the second's mean.

    Their covariance gives the same LEACE eraser of their own mean shift as the plain activations' does. It also gives
    a fair one of a shift that was measured on other texts. The plain covariance is stretched along this sample's own
    shift, so its eraser would read such a direction by where the two samples differ, and miss the feature.
    """
    present, absent = np.split(states, 2)
    shift = present.mean(axis=0) - absent.mean(axis=0)
    return np.concatenate([present - shift, absent])


class Spread:
    """The covariance of some activations, from which the least disturbing eraser of any direction follows."""

    def __init__(self, states: np.ndarray) -> None:
        from sklearn.covariance import ledoit_wolf

        self._covariance, _ = ledoit_wolf(states)
        self._precision = np.linalg.pinv(self._covariance, hermitian=True)

    def eraser(self, direction: ArrayLike) -> Eraser:
        """Return the LEACE eraser of a concept whose mean shift is `direction`. It reads as the best linear probe does."""
        return Eraser.of(direction, self._precision @ np.asarray(direction))

    def erasers(self, directions: Sequence[ArrayLike]) -> list[Eraser]:
        """Return erasers that together are LEACE's for the span of these directions.

        None reads what another removes, so they may be applied in any order. A direction that adds nothing is left out.
        """
        erasers: list[Eraser] = []
        for direction in directions:
            given = np.asarray(direction, dtype=float)
            new = given - sum(eraser.direction * (eraser.reader @ given) for eraser in erasers)
            if not erasers or np.linalg.norm(new) > _ROUNDING * np.linalg.norm(given):
                erasers.append(self.eraser(new))
        return erasers

    def tilted(self, shift: np.ndarray, slope: np.ndarray, left: Callable[[Eraser], float]) -> np.ndarray:
        """Return the direction near a feature's mean shift whose erasure leaves least of the feature's reward.

        Under a linear head that is the shift itself. One that saturates pays more for the shift on some texts than on
        others, so erasing it takes too much or too little. The shift is therefore tilted toward the way that
        activations move with the reward, or away. `slope` is the reward's mean slope, and `left` returns the mean
        effect that an eraser leaves.
        """
        toward = self._covariance @ slope
        # It gets the length that the shift has, in standard deviations of the activations.
        toward *= np.sqrt((shift @ self._precision @ shift) / (toward @ slope or 1))
        candidates = [shift + tilt * toward for tilt in _TILTS]
        return min(candidates, key=lambda direction: abs(left(self.eraser(direction))))
