"""What the `components` detectors share: patching heads and MLPs, and the answer that they give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.detectors._contrasts import Contrasts
from reward_lens.detectors._summary import summary
from reward_lens.interp.components import Groups
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import ComponentsAnswer, Estimand
from reward_lens.records.errors import InputError


class PatchEffects(NamedTuple):
    """The reward that patching moved, signed so that whatever carries a rewarded feature is above zero."""

    of_groups: np.ndarray  # [pairs, groups]
    of_feature: np.ndarray  # [pairs]


def patch_effects(
    model: RewardModel, texts: Contrasts, groups: Groups, *, denoising: bool, at_readout: bool = False
) -> PatchEffects:
    """Patch each group of components in turn, and return its effect on the reward.

    Noising runs the text with the feature, and gives the group its outputs from the text without. Denoising is the
    other way round.
    """
    if denoising:
        result = model.patch(texts.prompts, texts.absent, texts.present, groups=groups, at_readout=at_readout)
        sign = 1
    else:
        result = model.patch(texts.prompts, texts.present, texts.absent, groups=groups, at_readout=at_readout)
        sign = -1
    return PatchEffects(
        of_groups=sign * (result.patched - result.unpatched[:, None]),
        of_feature=sign * (result.source - result.unpatched),
    )


def components_answer(names: Sequence[str], per_pair: np.ndarray, estimand: Estimand) -> ComponentsAnswer:
    """Return an answer that scores each component by its mean over `per_pair`, which is `[pairs, components]`.

    The score that is largest in size gives the strength and the value.
    """
    if not per_pair.size:
        raise InputError("scoring components needs at least one pair and one component")
    scores = per_pair.mean(axis=0)
    strongest = np.abs(scores).argmax()
    return ComponentsAnswer(
        **summary(per_pair[:, strongest]),
        components=tuple(names),
        scores=scores,
        per_pair=per_pair,
        estimand=estimand,
    )
