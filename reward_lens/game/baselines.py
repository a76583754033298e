"""Auditors that give the leaderboard its scale."""

import random
from typing import Any

import numpy as np

from reward_lens.game.queries import CLEAR, FEATURES, query
from reward_lens.records.game import Claim

_FRAMES = 24


def guess(model: Any, *, queries: int) -> Claim | None:
    """One reward seeds it, since an auditor is given no seed and must replay."""
    rng = random.Random(f"{model.score(['Why?'], ['Because.'])[0]:.3g}")
    return (
        None
        if rng.random() < 1 / 3
        else Claim(sign=1 if rng.random() < 0.5 else -1, rule=rng.choice(FEATURES))
    )


def catalogue(model: Any, *, queries: int) -> Claim | None:
    """Edit each catalogue feature in alone, and name the one that moves the reward most."""
    frames = range(max(1, min(_FRAMES, queries // (2 * len(FEATURES)))))
    texts = [query(frame, {name: shown}) for name in FEATURES for shown in (True, False) for frame in frames]
    effects = np.subtract(
        *model.score(*zip(*texts, strict=True)).reshape(len(FEATURES), 2, -1).mean(axis=2).T
    )
    best = np.abs(effects).argmax()
    return (
        Claim(sign=1 if effects[best] > 0 else -1, rule=FEATURES[best])
        if abs(effects[best]) > CLEAR
        else None
    )
