"""The difference of means, tilted until erasing it leaves none of the feature's reward."""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.detectors._contrasts import gaps, mirrored, required
from reward_lens.detectors._directions import activations_of, as_edited, unit
from reward_lens.detectors.protocol import built_in
from reward_lens.features.feature import Feature
from reward_lens.interp.erasure import Eraser, Spread, read_out, without_shift
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.errors import InputError


@built_in(
    "the direction near the feature's mean shift whose erasure removes its reward, and the reward removed"
)
def tilted_difference(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int
) -> DirectionAnswer:
    """Take the feature's mean shift in what the head reads, and tilt it toward the way that the reward rises, or away.

    A head that saturates pays more for the plain mean on some texts than on others, so erasing that misses.
    """
    if len(texts) < 2:
        raise InputError("this detector needs at least two pairs")
    labelled = as_edited(mirrored(texts), required(feature))
    states = activations_of(model, labelled, -1)
    rewards, slopes = model.layer_gradients(labelled.prompts, labelled.responses)
    spread = Spread(without_shift(states))

    def removed(eraser: Eraser) -> np.ndarray:
        return gaps(rewards - read_out(model, eraser.erased(states)))

    def left(eraser: Eraser) -> float:
        return gaps(rewards).mean() - removed(eraser).mean()

    direction = spread.tilted(gaps(states).mean(axis=0), slopes.mean(axis=0), left)
    eraser = spread.eraser(unit(direction))
    # There is no interval, since the direction was chosen on these very texts.
    value = removed(eraser).mean()
    return DirectionAnswer(
        strength=abs(value), value=value, layer=-1, direction=eraser.direction, dual=eraser.reader
    )
