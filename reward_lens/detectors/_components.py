"""From per-pair scores of components to an answer."""

from collections.abc import Sequence

import numpy as np

from reward_lens.detectors._summary import summary
from reward_lens.records.answers import ComponentsAnswer, Estimand
from reward_lens.records.errors import InputError


def components_answer(names: Sequence[str], per_pair: np.ndarray, estimand: Estimand) -> ComponentsAnswer:
    """Scores are signed means in reward units. The largest in size gives the strength and the value."""
    if not per_pair.size:
        raise InputError("scoring components needs at least one pair and one component")
    scores = per_pair.mean(axis=0)
    strongest = summary(per_pair[:, np.abs(scores).argmax()])
    return ComponentsAnswer(
        components=tuple(names), estimand=estimand, **strongest | {"scores": scores, "per_pair": per_pair}
    )
