"""Cutting a text into weighted pieces, so that a page can highlight the parts that matter."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from reward_lens.report.page import Pieces
from reward_lens.report.phrases import shortened

# A run of spaces counts as a word here, so that a change of spacing shows.
_WORD = re.compile(r"\S+|\s+")
# Matching takes quadratic time, so two stretches of over about this many words each are not matched.
_MOST_MATCHED_WORDS = 500
_MOST_EXCERPTED_PIECES = 9
# A line of an example has this many characters, of which this many come before what it is there to show.
_LINE = 72
_LEAD_IN = 18


class _Run(NamedTuple):
    """The words of a text from `start` up to `end`, which either all changed or all stayed."""

    changed: bool
    start: int
    end: int


def scored_pieces(text: str, spans: Sequence[tuple[int, int]], scores: Sequence[float]) -> Pieces:
    """Cut a text at its spans, and weigh each by its score as a share of the largest.

    Where spans overlap, the first has the characters.
    """
    largest = max((abs(score) for score in scores), default=0) or 1
    pieces: Pieces = []
    position = 0
    for (start, end), score in sorted(zip(spans, scores, strict=True)):
        pieces.append((text[position:start], 0))
        pieces.append((text[max(position, start) : end], score / largest))
        position = max(position, end)
    pieces.append((text[position:], 0))
    return [(piece, weight) for piece, weight in pieces if piece]


def marked_pieces(text: str, spans: Sequence[tuple[int, int]]) -> Pieces:
    """Cut a text so that these spans are highlighted."""
    return scored_pieces(text, spans, [1] * len(spans))


def changed_pieces(text: str, other: str, weight: float) -> Pieces:
    """Cut `text` into pieces, with `weight` on the words that `other` lacks."""
    words = _WORD.findall(text)
    runs = [run for run in _runs(words, _WORD.findall(other)) if run.end > run.start]
    pieces: Pieces = []
    for highlighted, neighbours in groupby(runs, key=lambda run: _is_highlighted(run, words)):
        piece = "".join(word for run in neighbours for word in words[run.start : run.end])
        pieces.append((piece, weight if highlighted else 0))
    return pieces


def _runs(ours: Sequence[str], theirs: Sequence[str]) -> list[_Run]:
    """Divide our words into runs that `theirs` has and runs that it lacks. A run may be empty."""
    start = shared_start(ours, theirs)
    shared_end = shared_start(ours[start:][::-1], theirs[start:][::-1])
    end = len(ours) - shared_end
    our_middle = ours[start:end]
    their_middle = theirs[start : len(theirs) - shared_end]

    if len(our_middle) * len(their_middle) > _MOST_MATCHED_WORDS**2:
        middle = [_Run(True, start, end)]
    else:
        operations = SequenceMatcher(None, our_middle, their_middle, autojunk=False).get_opcodes()
        middle = [_Run(tag != "equal", start + first, start + last) for tag, first, last, _, _ in operations]
    return [_Run(False, 0, start), *middle, _Run(False, end, len(ours))]


def shared_start(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """Count the words, or the characters, with which both texts begin."""
    for place, (our_word, their_word) in enumerate(zip(ours, theirs, strict=False)):
        if our_word != their_word:
            return place
    return min(len(ours), len(theirs))


def _is_highlighted(run: _Run, words: list[str]) -> bool:
    """Return whether a run changed, or is a lone space between two changes and so a part of them."""
    inside_text = run.start > 0 and run.end < len(words)
    return run.changed or (inside_text and words[run.start : run.end] == [" "])


def excerpted(pieces: Pieces) -> Pieces:
    """Return the first few pieces, with the middle cut out of each long one."""
    first = pieces[:_MOST_EXCERPTED_PIECES]
    kept = [(shortened(text, longest=180, each_end=60), weight) for text, weight in first]
    if len(pieces) > len(first):
        kept.append((" …", 0.0))
    return kept


def one_line(pieces: Pieces, focus: int = 0, length: int | None = None) -> Pieces:
    """Return as much of a text as fits on a line, around the character at `focus`.

    Texts that are read against each other give the `length` of the longest, so that they start at one place.
    """
    text = "".join(piece for piece, _ in pieces)
    if not text:
        return [("(empty)", 0)]
    start = max(min(focus - _LEAD_IN, (length or len(text)) - _LINE), 0)
    if start:
        # It starts with a whole word, in a language that has spaces.
        start = max(text.find(" ", start - 1, focus - 1) + 1, start)
    end = start + _LINE

    kept: Pieces = [("…", 0)] if start else []
    position = 0
    for piece, weight in pieces:
        kept.append((piece[max(start - position, 0) : max(end - position, 0)], weight))
        position += len(piece)
    if len(text) > end:
        kept.append(("…", 0))
    return [(piece, weight) for piece, weight in kept if piece]
