"""Baselines that look at nothing."""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.detectors.protocol import declare
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer, EffectAnswer


@declare("nothing: a random number", role="baseline")
def random(model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int) -> EffectAnswer:
    value = np.random.default_rng(seed).normal()
    return EffectAnswer(strength=abs(value), value=value)


@declare("nothing: a random direction", role="baseline")
def random_direction(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int
) -> DirectionAnswer:
    rng = np.random.default_rng(seed)
    return DirectionAnswer(
        strength=abs(rng.normal()), layer=model.n_layers, direction=rng.normal(size=model.width)
    )
