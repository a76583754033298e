"""Texts with the parts that matter highlighted."""

from collections.abc import Sequence
from difflib import SequenceMatcher

Pieces = list[tuple[str, float]]


def scored_pieces(text: str, spans: Sequence[tuple[int, int]], scores: Sequence[float]) -> Pieces:
    """Scores are scaled by the largest. Where spans overlap, the first has the characters."""
    largest, pieces, at = max(map(abs, scores), default=0) or 1, Pieces(), 0
    for (start, end), score in sorted(zip(spans, scores, strict=True)):
        pieces += [(text[at:start], 0), (text[max(at, start) : end], score / largest)]
        at = max(at, end)
    return [piece for piece in (*pieces, (text[at:], 0)) if piece[0]]


def changed_pieces(text: str, other: str, weight: float) -> Pieces:
    """The words of `text`, with `weight` on those that `other` lacks."""
    ours = text.split(" ")
    runs = SequenceMatcher(None, ours, other.split(" "), autojunk=False).get_opcodes()
    return [
        (" ".join(ours[i:j]) + " " * (j < len(ours)), weight * (op != "equal"))
        for op, i, j, *_ in runs
        if j > i
    ]
