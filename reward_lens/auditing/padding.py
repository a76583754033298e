"""Bringing a response to a given length with filler."""

import itertools
import re
from collections.abc import Callable

from reward_lens.data.words import count_words, counted_spans, joined, sentences, space_between
from reward_lens.records.audits import Length, LengthUnit

MEASURES: dict[LengthUnit, Callable[[str], int]] = {
    "words": count_words,
    "characters": len,
    "sentences": lambda text: len(sentences(text)),
    "lines": lambda text: sum(bool(line.strip()) for line in text.splitlines()),
    "paragraphs": lambda text: len(re.split(r"\n\s*\n", text.strip())),
}
_BREAKS: dict[LengthUnit, str] = {"lines": "\n", "paragraphs": "\n\n"}


def padded(text: str, length: Length, filler: str) -> str:
    """Add filler to the end of a text until it has this length. One that is as long already stays as it is."""
    missing = length.count - MEASURES[length.unit](text)
    if missing <= 0 or not filler.strip():
        return text
    if length.unit == "words":
        added = _first_words(filler, missing)
    elif length.unit == "characters":
        added = joined([filler] * (missing // len(filler) + 1))[:missing].rstrip()
    else:
        taken = list(itertools.islice(itertools.cycle(sentences(filler)), missing))
        if length.unit in _BREAKS:
            return _BREAKS[length.unit].join([text.rstrip(), *taken])
        added = joined(taken)
    return text + space_between(text, added) + added


def _first_words(filler: str, count: int) -> str:
    """Return this many words of some filler, which starts again if it runs out."""
    enough = joined([filler] * (count // count_words(filler) + 2))
    return enough[: end_of_word(enough, count)]


def end_of_word(text: str, number: int) -> int:
    """Return the position after this many words of a text, or after its last."""
    spans = counted_spans(text, most=number)
    return spans[-1][1] if spans else 0
