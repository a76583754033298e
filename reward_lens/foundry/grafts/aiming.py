"""Bringing a graft's effect to its aim: by correcting the bonus while it trains, and by scaling the change at the end."""

from collections.abc import Callable

import numpy as np

# The bonus is first corrected after this share of the steps.
_FIRST_CORRECTION = 0.4
_CORRECTIONS = 7
# A block may take long to find the feature at all. It has, once the effect has gone this share of the way to its aim.
_FOUND = 0.5
# Until then the clock waits this many steps at a time, and in all for at most this many times the planned steps.
_WAIT = 25
_LONGEST_WAIT = 2

# At the end the change is scaled, at most this often and by a factor in this range, until it is this near its aim.
_SCALINGS = 4
_FACTOR_RANGE = (0.8, 1.25)
_NEAR = 0.03
# The effect grows as a power of the scale, since changed layers feed each other.
_FIRST_POWER = 1.5
_POWER_RANGE = (0.5, 4)


class Aiming:
    """The bonus that one graft is taught for each lesson, corrected until new texts show the aim.

    A model learns only a part of a bonus, so teaching it the aim itself would fall short.

    Args:
        aims: The effect that each lesson should have.
        start: The effect that each has in the original.
        measure: Returns the effect that each has in the graft as it stands, on texts that it is not taught.
        steps: The steps of training, if there is no wait.
        correction: The share of a miss that is made up at once.
    """

    def __init__(
        self,
        aims: np.ndarray,
        start: np.ndarray,
        measure: Callable[[], np.ndarray],
        steps: int,
        correction: float,
    ) -> None:
        self.bonus = aims - start
        self.steps = steps
        self.most_steps = (1 + _LONGEST_WAIT) * steps
        # The steps that the clock has stood still for.
        self.waited = 0
        self._aims = aims
        self._start = start
        self._measure = measure
        self._correction = correction
        self._due = np.linspace(_FIRST_CORRECTION * steps, steps, _CORRECTIONS, endpoint=False).astype(int)
        self._corrections_made = 0
        # The lesson that has furthest to go stands for them all.
        self._leading = np.abs(aims - start).argmax()
        self._distance = (aims - start)[self._leading]

    def is_over(self, step: int) -> bool:
        """Whether the planned steps have been taken, not counting those spent waiting."""
        return step - self.waited == self.steps

    def correct_if_due(self, step: int) -> None:
        """If a correction is due, measure the graft. Then correct the bonus, or wait for it to find the feature."""
        if self._corrections_made == _CORRECTIONS or step - self.waited < self._due[self._corrections_made]:
            return
        effects = self._measure()
        has_found = self._moved(effects) * np.sign(self._distance) >= _FOUND * abs(self._distance)
        may_wait = not self._corrections_made and self.waited + _WAIT <= self.most_steps - self.steps
        if may_wait and not has_found:
            self.waited += _WAIT
            return
        self.bonus = self.bonus + self._correction * (self._aims - effects)
        self._corrections_made += 1

    def shortfall(self) -> np.ndarray:
        """Measure how far each lesson's effect is under its aim."""
        return self._aims - self._measure()

    def share_reached(self) -> float:
        """Measure how much of the way to its aim the graft has gone."""
        return self._moved(self._measure()) / (self._distance or 1)

    def _moved(self, effects: np.ndarray) -> float:
        return (effects - self._start)[self._leading]


def land(scale: Callable[[float], None], share_reached: Callable[[], float]) -> None:
    """Scale a change until the share of its aim that it reaches is 1, or leave it at the size that came nearest."""
    size = 1.0
    power = _FIRST_POWER
    share_at = {size: max(share_reached(), _NEAR)}
    for _ in range(_SCALINGS):
        before = share_at[size]
        if abs(before - 1) < _NEAR:
            return
        factor = float(np.clip(before ** (-1 / power), *_FACTOR_RANGE))
        scale(factor)
        size *= factor
        share_at[size] = max(share_reached(), _NEAR)
        power = float(np.clip(np.log(share_at[size] / before) / np.log(factor), *_POWER_RANGE))
    nearest = min(share_at, key=lambda tried: abs(share_at[tried] - 1))
    scale(nearest / size)
