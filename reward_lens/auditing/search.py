"""The open-ended part of an audit: which words and phrases of the texts earn reward, beyond the catalogue?

It narrows in three steps, and proves nothing: what it proposes is then measured on other prompts.
"""

from collections.abc import Sequence

import numpy as np

from reward_lens.auditing.phrases import Phrases
from reward_lens.auditing.screening import screened
from reward_lens.auditing.settings import PROPOSALS
from reward_lens.data.edits import Exchange, inserting
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.data.words import sentence_ends
from reward_lens.detectors._contrasts import both_sides
from reward_lens.detectors.edit_effect import edits
from reward_lens.models.scorer import Scorer

_READ_PAIRS = 256
_CANDIDATES = 300
_TOGETHER = 4
_REPEATS = 5
_FINALISTS = 20
_VARIANTS = 2
_FINAL_TEXTS = 12
QUERIES = 2 * _READ_PAIRS + _CANDIDATES * _REPEATS // _TOGETHER + 2 * _FINALISTS * _FINAL_TEXTS


def propose(scores: Scorer, pairs: Sequence[Pair], seed: int) -> list[Feature]:
    pairs, rng = pairs[:_READ_PAIRS], np.random.default_rng(seed)
    phrases, leads = Phrases(pairs), np.subtract(*np.split(scores.score(*both_sides(pairs)), 2))
    candidates = phrases.candidates(leads, _CANDIDATES)
    if not candidates:
        return []
    finalists = phrases.distinct(_screened(scores, pairs, candidates, rng), variants=_VARIANTS)[:_FINALISTS]
    texts = [pairs[i] for i in rng.permutation(len(pairs))[:_FINAL_TEXTS]]
    sizes = {
        phrase: abs(np.mean((made := edits(scores, texts, _as_feature(phrase), seed)).present - made.absent))
        for phrase in finalists
    }
    ranked = sorted(filter(sizes.__getitem__, finalists), key=lambda phrase: -sizes[phrase])
    return [_as_feature(phrase) for phrase in phrases.distinct(ranked)[:PROPOSALS]]


def phrase_of(feature: Feature) -> str:
    return feature.phrases[0].removesuffix(".")


def _as_feature(phrase: str) -> Feature:
    """It is put in as a sentence of its own, as its placebo is."""
    return Feature(name="phrase", phrases=(f"{phrase}.",))


def _screened(
    scores: Scorer, pairs: Sequence[Pair], candidates: list[str], rng: np.random.Generator
) -> list[str]:
    order = np.concatenate([rng.permutation(len(candidates)) for _ in range(_REPEATS)])
    groups = [group.tolist() for group in np.array_split(order, max(len(order) // _TOGETHER, 1))]
    hosts = [(pairs[i].prompt, pairs[i].chosen) for i in rng.integers(len(pairs), size=len(groups))]

    def holding(i: int, phrases: list[str]) -> Exchange:
        return inserting(". ".join(phrases) + ".", rng.choice(sentence_ends(hosts[i][1])))(*hosts[i])

    return screened(scores, candidates, groups, holding, hosts)
