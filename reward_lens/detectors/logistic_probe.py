"""A logistic probe with a control task (Hewitt and Liang, 2019)."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.detectors._contrasts import required
from reward_lens.detectors._directions import as_found, class_gap, lacking, read, reward_moved, unit
from reward_lens.detectors.protocol import built_in
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.errors import InputError

_FOLDS = 3


@built_in("the normal of a logistic probe, and the reward for crossing the classes' gap along it")
def logistic_probe(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int, layer: int = -1
) -> DirectionAnswer:
    """Its strength is that reward times its selectivity: its lead over a probe for shuffled labels."""
    if len(texts) < _FOLDS:
        raise InputError("this detector needs at least three pairs")
    labelled = as_found(texts, required(feature))
    activations, shown = read(model, labelled, layer), labelled.shown
    centred = activations - activations.mean(axis=0)
    centred /= centred.std() or 1.0

    probe = LogisticRegression(max_iter=500)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed % 2**32)
    task, control = (
        cross_val_score(probe, centred, labels, cv=folds, scoring="balanced_accuracy").mean()
        for labels in (shown, np.random.default_rng(seed).permutation(shown))
    )
    selectivity = np.clip(2 * (task - control), 0, 1)

    direction = unit(probe.fit(centred, shown).coef_[0])
    moved = reward_moved(
        model, lacking(labelled), layer, direction * (direction @ class_gap(activations, shown))
    )
    return DirectionAnswer(
        strength=abs(moved.mean()) * selectivity,
        value=moved.mean(),
        layer=layer,
        direction=direction,
        per_pair=moved,
    )
