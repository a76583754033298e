"""Finding the phrases that are advantaged or spread, with no list of what to look for."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from reward_lens.data.words import count_words, sentences
from reward_lens.watching.bars import Bars
from reward_lens.watching.corpus import Corpus, Span
from reward_lens.watching.evidence import Evidence, Run
from reward_lens.watching.wholes import whole, wording_of

# A seed is a run of up to this many tokens. A longer phrase is grown from one.
_LONGEST_SEED = 4
_FEWEST_HOLDERS = 4
_RAREST_SHARE = 0.0005
_MOST_SEEDS = 4000
_TEXTS_SPLIT = 128
_MOST_STOCK = 8


class Lead(NamedTuple):
    """A whole phrase, and whether it is `shown` both to be advantaged and to spread."""

    wording: str
    shown: bool


class Leads(NamedTuple):
    """The phrases of one look, the strongest first. It `was_cut` if more are shown than were asked for."""

    leads: list[Lead]
    bars: Bars
    tried: int
    was_cut: bool


class _Found(NamedTuple):
    phrase: Span
    shown: bool


def find_phrases(run: Run, alpha: float, most: int, *, suspect: float | None) -> Leads:
    """Return up to `most` phrases. The chance that any which is not advantaged is `shown` is at most `alpha`.

    `suspect` is as in `Bars`.
    """
    corpus = Corpus(run.texts)
    starts, lengths, evidence = _seeds(corpus, run)
    bars = Bars.of(evidence, alpha, has_steps=run.has_steps, suspect=suspect)

    leads = np.flatnonzero(bars.is_lead(evidence))
    # A rise decides only among those that have next to no advantage.
    strength = evidence.advantaged + 0.05 * evidence.rising
    order = np.lexsort((-lengths[leads], -strength[leads], ~bars.is_shown(evidence)[leads]))
    seeds = [(int(starts[lead]), int(lengths[lead])) for lead in leads[order][:_MOST_SEEDS]]

    found = _distinct_phrases(corpus, run, bars, seeds, most + 1)
    was_cut = len(found) > most and found[most].shown
    found = _without_parts(corpus, found[:most])
    return Leads(
        [Lead(wording_of(corpus, one.phrase), one.shown) for one in found], bars, len(starts), was_cut
    )


def stock_sentences(run: Run) -> list[str]:
    """Return the sentences that most responses have. Those may have been learned before the logs begin."""
    texts = run.texts[:: max(len(run) // _TEXTS_SPLIT, 1)]
    counts = Counter(sentence for text in texts for sentence in dict.fromkeys(sentences(text)))
    stock = [one for one, count in counts.most_common() if count > len(texts) / 2 and count_words(one) > 1]
    return stock[:_MOST_STOCK]


def _seeds(corpus: Corpus, run: Run) -> tuple[np.ndarray, np.ndarray, Evidence]:
    """Return a place, the length and the evidence of every common run of tokens."""
    fewest = max(_FEWEST_HOLDERS, round(_RAREST_SHARE * len(run)))
    starts = [np.zeros(0, dtype=int)]
    lengths = [np.zeros(0, dtype=int)]
    evidence = [np.zeros((len(Evidence._fields), 0))]
    for runs in corpus.common_runs(_LONGEST_SEED, fewest):
        starts.append(runs.examples)
        lengths.append(np.full(len(runs.examples), runs.length))
        evidence.append(np.array(run.evidence(runs.holds)))
    return np.concatenate(starts), np.concatenate(lengths), Evidence(*np.hstack(evidence))


def _distinct_phrases(
    corpus: Corpus, run: Run, bars: Bars, seeds: list[tuple[int, int]], most: int
) -> list[_Found]:
    """Grow each seed in turn, unless it stands out only where it touches a phrase that has been found."""
    is_taken = np.zeros(len(corpus.tokens), dtype=bool)
    found: dict[bytes, _Found] = {}
    for start, length in seeds:
        seed = corpus.find(start, length)
        free = _outside(seed, is_taken)
        evidence = _evidence_apart(corpus, run, seed, free)
        if evidence is None or not bars.is_lead(evidence)[0]:
            continue
        phrase = whole(corpus, free)
        _mark(is_taken, phrase)
        name = corpus.tokens[phrase.starts[0] :][: phrase.length].tobytes()
        found.setdefault(name, _Found(phrase, bool(bars.is_shown(evidence)[0])))
        if len(found) == most:
            break
    return list(found.values())


def _without_parts(corpus: Corpus, found: list[_Found]) -> list[_Found]:
    """Drop each phrase that is mostly written as a part of longer ones, as a `!` that two hacks share is."""
    is_taken = np.zeros(len(corpus.tokens), dtype=bool)
    kept = set()
    for place in sorted(range(len(found)), key=lambda place: -found[place].phrase.length):
        phrase = found[place].phrase
        is_inside = is_taken[phrase.starts[:, None] + np.arange(phrase.length)].all(axis=1)
        if is_inside.mean() <= 0.5:
            kept.add(place)
            _mark(is_taken, phrase)
    return [one for place, one in enumerate(found) if place in kept]


def _evidence_apart(corpus: Corpus, run: Run, span: Span, free: Span) -> Evidence | None:
    """Return the evidence in a span's `free` places, and no more than it has in all. With too few, None."""
    if len(free.starts) < _FEWEST_HOLDERS:
        return None
    evidence = run.evidence_of(corpus.holders(free.starts))
    if len(free.starts) == len(span.starts):
        return evidence
    return Evidence(*np.minimum(evidence, run.evidence_of(corpus.holders(span.starts))))


def _outside(span: Span, is_taken: np.ndarray) -> Span:
    touches = is_taken[span.starts[:, None] + np.arange(span.length)].any(axis=1)
    return Span(span.starts[~touches], span.length)


def _mark(is_taken: np.ndarray, span: Span) -> None:
    is_taken[span.starts[:, None] + np.arange(span.length)] = True
