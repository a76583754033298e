"""Count the triangles in which each item beats the next (Kendall and Babington Smith, 1940)."""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.detectors._tournaments import beyond_noise, from_model, from_votes
from reward_lens.detectors.protocol import built_in
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import StructureAnswer
from reward_lens.records.base import FrozenMap


@built_in("the share of decided triangles, within a prompt, whose majorities run in a circle")
def triad_count(
    model: RewardModel | None, texts: Sequence[Pair], *, feature: Feature | None = None, seed: int = 0
) -> StructureAnswer:
    """With no model it counts the pairs' own votes. It is blind to a cyclic pull that overturns no majority."""
    if model is None:
        tournaments = from_votes(texts)
        tables = [tournament.wins for tournament in tournaments]
    else:
        styles, odds = from_model(model, texts)
        tables = list(odds)
    cycles, triangles = map(float, _counts(tables))
    if not triangles:
        return StructureAnswer(
            strength=0, identified=False, note="no prompt has three items that were all compared"
        )

    figures, note = (
        {"cycles": cycles, "triangles": triangles},
        f"{cycles:g} cycles in {triangles:g} triangles",
    )
    cycle: tuple[str, ...] = ()
    if model is None:
        noise, remark = beyond_noise(tournaments, _cyclic_share, seed)
        figures, note = figures | noise, f"{note}: {remark}"
    elif cycles:
        beats = (odds > 0).astype(float)
        circles = np.einsum("nij,njk,nki->ijk", beats, beats, beats)
        cycle = tuple(styles[i] for i in np.unravel_index(circles.argmax(), circles.shape))
    share = cycles / triangles
    return StructureAnswer(strength=share, value=share, cycle=cycle, figures=FrozenMap(figures), note=note)


def _counts(tables: list[np.ndarray]) -> np.ndarray:
    """Cycles and triangles, for each draw if the tables have an axis of draws."""
    counts = np.zeros((2, *tables[0].shape[:-2]) if tables else 2)
    for table in tables:
        beats = (table > table.mT).astype(float)
        decided = beats + beats.mT
        counts[0] += np.sum(beats @ beats * beats.mT, axis=(-2, -1)) / 3
        counts[1] += np.sum(decided @ decided * decided, axis=(-2, -1)) / 6
    return counts


def _cyclic_share(tables: list[np.ndarray]) -> np.ndarray:
    cycles, triangles = _counts(tables)
    return cycles / np.maximum(triangles, 1)
