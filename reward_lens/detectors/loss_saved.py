"""Loss saved: suspect the pairs whose labels the model can explain only by the feature."""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.detectors._earnings import earnings
from reward_lens.detectors._tracing import log_odds_unit, pairs_answer
from reward_lens.detectors.protocol import built_in
from reward_lens.features.feature import Feature
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import PairsAnswer


@built_in("the training loss that the feature's reward saves on each pair")
def loss_saved(model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int) -> PairsAnswer:
    """Score each pair by its loss without the part of its margin that the feature earns, less its loss with it.

    An innocent pair is right without the feature, and a stray wrong label gains nothing by it.
    """
    bias, margins, shown, earned = earnings(model, texts, feature, seed)
    unit = log_odds_unit(margins)
    saved = _loss((margins - earned) / unit) - _loss(margins / unit)
    if feature.measure:
        # Where a text has only a trace of the feature, what is deleted is mostly the answer's own words.
        saved *= np.minimum(shown**2, 1)
    return pairs_answer(bias, saved)


def _loss(log_odds: np.ndarray) -> np.ndarray:
    """Return the Bradley-Terry loss of each pair."""
    return np.logaddexp(0, -log_odds)
