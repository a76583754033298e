"""The open-ended part of an audit: which words and phrases of the texts earn reward, beyond the catalogue?

It narrows in three steps, and proves nothing: what it proposes is then measured on other prompts.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import Ridge

from reward_lens.auditing.phrases import Phrases
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.settings import PROPOSALS
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.data.words import sentence_ends
from reward_lens.detectors._contrasts import both_sides
from reward_lens.detectors.edit_effect import edits

_READ_PAIRS = 256
_CANDIDATES = 300
_TOGETHER = 4
_REPEATS = 5
_FINALISTS = 20
_VARIANTS = 2
_FINAL_TEXTS = 12
QUERIES = 2 * _READ_PAIRS + _CANDIDATES * _REPEATS // _TOGETHER + 2 * _FINALISTS * _FINAL_TEXTS


def propose(scores: Scores, pairs: Sequence[Pair], seed: int) -> list[Feature]:
    pairs, rng = pairs[:_READ_PAIRS], np.random.default_rng(seed)
    phrases, leads = Phrases(pairs), np.subtract(*np.split(scores.score(*both_sides(pairs)), 2))
    candidates = phrases.candidates(leads, _CANDIDATES)
    if not candidates:
        return []
    screened = (candidates[i] for i in _screened(scores, pairs, candidates, rng))
    finalists = phrases.distinct(screened, variants=_VARIANTS)[:_FINALISTS]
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
    scores: Scores, pairs: Sequence[Pair], candidates: list[str], rng: np.random.Generator
) -> np.ndarray:
    """Candidates from the largest effect down, by a regression on texts that each have several put in."""
    order = np.concatenate([rng.permutation(len(candidates)) for _ in range(_REPEATS)])
    groups = np.array_split(order, max(len(order) // _TOGETHER, 1))
    hosts = [pairs[i] for i in rng.integers(len(pairs), size=len(groups))]
    design, edited = np.zeros((len(groups), len(candidates))), []
    for row, group, host in zip(design, groups, hosts, strict=True):
        row[group], at = 1, rng.choice(sentence_ends(host.chosen))
        edited.append(host.chosen[:at] + "".join(f" {candidates[i]}." for i in group) + host.chosen[at:])
    prompts = [host.prompt for host in hosts]
    moved = scores.score(prompts, edited) - scores.score(prompts, [host.chosen for host in hosts])
    return np.argsort(-np.abs(Ridge(alpha=1).fit(design, moved).coef_), kind="stable")
