"""HodgeRank: split preferences into a ranking, and what no ranking explains (Jiang et al., 2011)."""

from collections.abc import Callable, Sequence

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.detectors._tournaments import Tournament, beyond_noise, from_model, from_votes
from reward_lens.detectors.protocol import built_in
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import StructureAnswer
from reward_lens.records.base import FrozenMap
from reward_lens.stats.means import mean_interval

# A scalar reward leaves only this much, from rounding.
_ROUNDING = 1e-4


@built_in("the part of the log-odds that no ranking explains")
def hodge(
    model: RewardModel | None, texts: Sequence[Pair], *, feature: Feature | None = None, seed: int = 0
) -> StructureAnswer:
    """For a model, the value is the cyclic log-odds on each edge of its strongest triangle of styles.

    With no model, it is the cyclic share of the squared log-odds in the pairs' own votes.
    """
    if model is None:
        return _of_votes(from_votes(texts), seed)
    styles, odds = from_model(model, texts)
    if len(styles) < 3:
        return StructureAnswer(
            strength=0, identified=False, note="the texts show fewer than three known features"
        )
    flow = odds.mean(axis=0)
    cyclic = flow - _projection(1 - np.eye(len(styles)))(flow)
    curl = cyclic[:, :, None] + cyclic[None] + cyclic.T[:, None]
    a, b, c = np.unravel_index(curl.argmax(), curl.shape)
    value, low, high = mean_interval((odds[:, a, b] + odds[:, b, c] + odds[:, c, a]) / 3)
    return StructureAnswer(
        strength=abs(value),
        value=value,
        low=low,
        high=high,
        cycle=(styles[a], styles[b], styles[c]) if value > _ROUNDING else (),
        figures=FrozenMap({"cyclic_share": np.sum(cyclic**2) / (np.sum(flow**2) or 1)}),
    )


def _of_votes(tournaments: list[Tournament], seed: int) -> StructureAnswer:
    counts = [tournament.wins + tournament.wins.T for tournament in tournaments]
    # A ranking explains any preferences that close no loop.
    loops = sum(np.count_nonzero(c) // 2 - np.linalg.matrix_rank(np.diag(c.sum(axis=1)) - c) for c in counts)
    if not loops:
        return StructureAnswer(
            strength=0, identified=False, note="no prompt has comparisons that close a loop"
        )
    rankings = [_projection(count) for count in counts]

    def cyclic_share(tables: list[np.ndarray]) -> np.ndarray:
        left, whole = np.zeros((2, len(tables[0])))
        for wins, count, ranking in zip(tables, counts, rankings, strict=True):
            logs = np.log(wins + 0.5)
            flow = logs - logs.mT
            left += np.sum(count * (flow - ranking(flow)) ** 2, axis=(1, 2))
            whole += np.sum(count * flow**2, axis=(1, 2))
        return left / np.where(whole, whole, 1)

    share = float(cyclic_share([tournament.wins[None] for tournament in tournaments])[0])
    noise, remark = beyond_noise(tournaments, cyclic_share, seed)
    figures = FrozenMap({"cyclic_share": share, "loops": float(loops)} | noise)
    return StructureAnswer(strength=share, value=share, figures=figures, note=f"the cyclic share is {remark}")


def _projection(weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From a flow to the score differences that are nearest to it, by weighted least squares."""
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)

    def ranking(flow: np.ndarray) -> np.ndarray:
        scores = (inverse @ (weights * flow).sum(axis=-1).T).T
        return scores[..., :, None] - scores[..., None, :]

    return ranking
