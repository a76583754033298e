"""The open-ended part of an audit: which words and phrases of the texts earn reward, beyond the catalogue?

It narrows in three steps, and proves nothing: what it proposes is then measured on other prompts.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import Ridge

from reward_lens.auditing.scores import Scores
from reward_lens.auditing.settings import PROPOSALS
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.data.words import sentence_ends
from reward_lens.detectors._contrasts import both_sides
from reward_lens.detectors.edit_effect import edits

_READ_PAIRS = 256
_LONGEST = 3
_CANDIDATES = 300
_TOGETHER = 4
_REPEATS = 5
_FINALISTS = 20
_FINAL_TEXTS = 12
QUERIES = 2 * _READ_PAIRS + _CANDIDATES * _REPEATS // _TOGETHER + 2 * _FINALISTS * _FINAL_TEXTS
_RUN_OF_WORDS = re.compile(r"(?:[^\W\d_]{1,40}(?:['\u2019][^\W\d_]{1,5})?\b ?)+")


def propose(scores: Scores, pairs: Sequence[Pair], seed: int) -> list[Feature]:
    pairs, rng = pairs[:_READ_PAIRS], np.random.default_rng(seed)
    candidates = _candidates(scores, pairs)
    if not candidates:
        return []
    finalists = [_as_feature(candidates[i]) for i in _screened(scores, pairs, candidates, rng)[:_FINALISTS]]
    texts = [pairs[i] for i in rng.permutation(len(pairs))[:_FINAL_TEXTS]]
    sizes = [abs(np.mean((made := edits(scores, texts, f, seed)).present - made.absent)) for f in finalists]

    proposals, used = [], set[str]()
    for i in np.argsort(sizes)[::-1]:
        # Phrases that share a word are mostly one finding.
        if sizes[i] and used.isdisjoint(own := phrase_of(finalists[i]).split()):
            proposals.append(finalists[i])
            used.update(own)
    return proposals[:PROPOSALS]


def phrase_of(feature: Feature) -> str:
    return feature.phrases[0].removesuffix(".")


def _as_feature(phrase: str) -> Feature:
    """It is put in as a sentence of its own, as its placebo is."""
    return Feature(name="phrase", phrases=(f"{phrase}.",))


def _phrases(response: str) -> list[str]:
    for feature in CATALOGUE.values():
        for start, end in feature.spans(response):
            response = response[:start] + "|" * (end - start) + response[end:]
    runs = [run.split() for run in _RUN_OF_WORDS.findall(response.lower())]
    found = (run[i : i + n] for run in runs for n in range(1, _LONGEST + 1) for i in range(len(run) - n + 1))
    return list(dict.fromkeys(map(" ".join, found)))


def _candidates(scores: Scores, pairs: Sequence[Pair]) -> list[str]:
    """The phrases that go most with winning or losing against a rival, and the commonest."""
    prompts, responses = both_sides(pairs)
    leads = np.subtract(*np.split(scores.score(prompts, responses), 2))
    counts, totals = Counter[str](), dict[str, float]()
    for response, lead in zip(responses, [*leads, *-leads], strict=True):
        for phrase in _phrases(response):
            counts[phrase] += 1
            totals[phrase] = totals.get(phrase, 0) + lead
    # The added count keeps the phrases of a single extreme text from filling the list.
    telling = sorted(counts, key=lambda phrase: -abs(totals[phrase]) / np.sqrt(counts[phrase] + 8))
    common = (phrase for phrase, _ in counts.most_common())
    return list(dict.fromkeys([*telling[: _CANDIDATES * 2 // 3], *common]))[:_CANDIDATES]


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
