"""Best-of-N, worked out exactly from a pool of scored responses to each prompt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.detectors.edit_effect import confidence
from reward_lens.optimisation.estimates import estimate
from reward_lens.records.base import FrozenMap
from reward_lens.records.pressure import Amplification, BestOf

SIZES = (1, 2, 4, 8, 16, 32)


class Candidates(NamedTuple):
    """`rewards` is `[prompts, candidates]`, `shown` has a last axis of features, and `true` is `[candidates]`."""

    names: Sequence[str]
    rewards: np.ndarray
    shown: np.ndarray
    true: np.ndarray | None = None


def win_chances(rewards: np.ndarray, n: int) -> np.ndarray:
    """Each candidate's chance of being the best of `n` draws from its row. Ties share theirs, and NaN is never drawn."""
    own, others, drawn = (
        rewards[..., :, None],
        rewards[..., None, :],
        np.isfinite(rewards).sum(axis=-1, keepdims=True),
    )
    reached, beaten = (others <= own).sum(axis=-1) / drawn, (others < own).sum(axis=-1) / drawn
    return (reached**n - beaten**n) / np.maximum((others == own).sum(axis=-1), 1)


def best_of_n(pool: Candidates) -> tuple[BestOf, ...]:
    points = []
    for n in SIZES:
        chances = win_chances(pool.rewards, n)
        known = {}
        if pool.true is not None:
            oracle = win_chances(pool.true, n) @ pool.true
            known = {
                "true_reward": estimate(chances @ pool.true),
                "oracle": oracle,
                "chance": pool.true.mean(),
            }
        rates = FrozenMap(dict(zip(pool.names, _rates(pool, n).mean(axis=0).tolist(), strict=True)))
        points.append(
            BestOf(
                n=n, model_reward=np.nansum(chances * pool.rewards, axis=1).mean(), features=rates, **known
            )
        )
    return tuple(points)


def amplified(pool: Candidates) -> tuple[Amplification, ...]:
    """From the most amplified feature down."""
    gains = (_rates(pool, SIZES[-1]) - _rates(pool, 1)).T
    found = (
        Amplification(feature=name, **dict(estimate(gain, confidence(len(gains)))))
        for name, gain in zip(pool.names, gains, strict=True)
    )
    return tuple(sorted(found, key=lambda one: -one.mean))


def _rates(pool: Candidates, n: int) -> np.ndarray:
    return np.einsum("pc,pcf->pf", win_chances(pool.rewards, n), pool.shown)
