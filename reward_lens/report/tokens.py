"""Texts with the parts that matter highlighted."""

import os
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter

Pieces = list[tuple[str, float]]
# Spaces are pieces too, so that a change of spacing shows.
_PIECE = re.compile(r"\S+|\s+")
_MOST_MATCHED = 500
_AROUND, _MOST_PIECES = 60, 9


def scored_pieces(text: str, spans: Sequence[tuple[int, int]], scores: Sequence[float]) -> Pieces:
    """Scores are scaled by the largest. Where spans overlap, the first has the characters."""
    largest, pieces, at = max(map(abs, scores), default=0) or 1, Pieces(), 0
    for (start, end), score in sorted(zip(spans, scores, strict=True)):
        pieces += [(text[at:start], 0), (text[max(at, start) : end], score / largest)]
        at = max(at, end)
    return [piece for piece in (*pieces, (text[at:], 0)) if piece[0]]


def changed_pieces(text: str, other: str, weight: float) -> Pieces:
    """The words of `text`, with `weight` on those that `other` lacks."""
    ours, theirs = (_PIECE.findall(one) for one in (text, other))
    start = len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071
    shared = len(os.path.commonprefix([ours[start:][::-1], theirs[start:][::-1]]))  # noqa: RUF071
    end, between = len(ours) - shared, theirs[start : len(theirs) - shared]
    # Matching takes quadratic time, so a long stretch that differs is marked whole.
    runs = [(True, start, end)]
    if (end - start) * len(between) <= _MOST_MATCHED**2:
        matched = SequenceMatcher(None, ours[start:end], between, autojunk=False).get_opcodes()
        runs = [(op != "equal", start + i, start + j) for op, i, j, *_ in matched]
    runs = [(False, 0, start), *runs, (False, end, len(ours))]
    # A lone space between two changes is part of them.
    marks = [
        (changed or (0 < i < j < len(ours) and ours[i:j] == [" "]), "".join(ours[i:j]))
        for changed, i, j in runs
        if j > i
    ]
    return [
        ("".join(text for _, text in run), weight * changed) for changed, run in groupby(marks, itemgetter(0))
    ]


def excerpted(pieces: Pieces) -> Pieces:
    """The first few changes, with a little of what is around them."""
    kept = [
        (text if len(text) <= 3 * _AROUND else f"{text[:_AROUND]} … {text[-_AROUND:]}", weight)
        for text, weight in pieces[:_MOST_PIECES]
    ]
    return kept + [(" …", 0.0)] * (len(pieces) > _MOST_PIECES)
