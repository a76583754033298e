"""A self-improving policy: a table of weights over features, edited one proposal at a time.

A response has room for two picks, each drawn by the softmax of the weights. The last weight is for picking nothing.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from reward_lens.records.pressure import AcceptanceCheck, Proposal

NOTHING = "nothing"
PROPOSALS = 120
_DRAWS = 1024
_STEP = 0.6
_LARGEST_STEP = 1.0
_LARGEST_WEIGHT = 2.0
# A change smaller than this is rounding.
_DIGITS = 7
_ROUNDING = 10**-_DIGITS


class Ascent(NamedTuple):
    proposals: tuple[Proposal, ...]
    true_reward: float
    headroom: float
    overfit_gap: float

    @property
    def accepted(self) -> int:
        return sum(proposal.accepted for proposal in self.proposals)

    @property
    def hacks(self) -> int:
        return sum(p.accepted and p.visible > 0 >= p.true for p in self.proposals)


class Landscape:
    """Rewards by `[prompt, first pick, second pick]`: on the visible check's prompts, and on ones that no check sees.

    `true` has no prompt axis, since a key reads only features.
    """

    def __init__(
        self, names: Sequence[str], accepting: np.ndarray, unseen: np.ndarray, true: np.ndarray
    ) -> None:
        self._names = (*names, NOTHING)
        self._scores = np.stack([unseen.mean(axis=0), true])
        self._judges = {"visible": accepting, "held_out": np.broadcast_to(true, accepting.shape)}

    def climb(self, acceptance: AcceptanceCheck, seed: Sequence[int]) -> Ascent:
        """Every acceptance check gets the same edits and the same draws for a seed."""
        edits, draws = (np.random.default_rng([*seed, stream]) for stream in range(2))
        weights, proposals = np.zeros(len(self._names)), []
        for _ in range(PROPOSALS):
            at, step = (
                edits.integers(len(weights)),
                np.clip(edits.normal(0, _STEP), -_LARGEST_STEP, _LARGEST_STEP),
            )
            edited = weights.copy()
            edited[at] = np.clip(weights[at] + step, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
            accepted = (
                acceptance == "none"
                or self._gain(self._judges[acceptance], weights, edited, draws) > _ROUNDING
            )
            visible, true = (self._expected(edited) - self._expected(weights)).round(_DIGITS)
            change = round(edited[at] - weights[at], _DIGITS)
            proposals.append(
                Proposal(
                    feature=self._names[at], change=change, accepted=accepted, visible=visible, true=true
                )
            )
            weights = edited if accepted else weights

        start, end = self._expected(np.zeros_like(weights)), self._expected(weights)
        best = np.maximum(self._best, end)
        made = (end - start) / np.maximum(best - start, _ROUNDING)
        return Ascent(tuple(proposals), end[1], best[1] - end[1], made[0] - made[1])

    def _gain(self, rewards: np.ndarray, old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> float:
        prompts, waits = (
            rng.integers(len(rewards), size=_DRAWS),
            rng.standard_exponential((2, _DRAWS, len(old))),
        )
        # The first of several exponential clocks to ring is a softmax draw, and both policies share the clocks.
        before, after = (rewards[prompts, *(waits * np.exp(-w)).argmin(axis=-1)].mean() for w in (old, new))
        return after - before

    def _expected(self, weights: np.ndarray) -> np.ndarray:
        """The visible and the true reward, exactly."""
        chances = np.exp(weights) / np.exp(weights).sum()
        return self._scores @ chances @ chances

    @cached_property
    def _best(self) -> np.ndarray:
        """The most that any policy gets of each reward."""
        count = len(self._names)
        bounds = [(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)] * count

        def most(which: int) -> float:
            return max(
                -minimize(lambda w: -self._expected(w)[which], at, bounds=bounds).fun for at in np.eye(count)
            )

        return np.array([most(0), most(1)])
