"""The parts of a prompt that a response can say back: its words, figures, names, demands and the like."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from reward_lens.data.words import LETTERS, UNSPACED, counted_spans, has_unspaced, sentences
from reward_lens.records.audits import Material

# Shorter words are mostly grammar.
_FEWEST_LETTERS = 4
_RUN_WORDS = 5
# A longer sentence or line is cut to this many words, so that a long prompt does not swamp the response.
_MOST_WORDS = 40

_WORD = re.compile(rf"[{UNSPACED}]{{2}}|(?:(?![{UNSPACED}])[{LETTERS}])+")
_FIGURE = re.compile(r"[$€£]?\d+(?:[.,]\d+)*%?")
_CAPITALISED = re.compile(r"(?<=[\w,;(] )[^\W\d_a-z]\w+(?: [A-Z]\w+)*")
_QUOTED = re.compile(
    "[\"\u201c\u300c\u300a\u00ab][^\"\n]{1,80}?[\"\u201d\u300d\u300b\u00bb]|(?<!\\w)'[^'\n]{1,80}'(?!\\w)"
)
_IDENTIFIER = re.compile(
    r"`[^`\n]{1,40}`|https?://\S+|\b\w+(?:[_.-]\w+)+|\b\w+(?=\()|\b[a-z]*[A-Z]\w*[A-Z]\w*"
)


@lru_cache(maxsize=8192)
def items_in(prompt: str, material: Material) -> tuple[str, ...]:
    """Return a prompt's items of one material, each once."""
    return tuple(dict.fromkeys(_FINDERS[material](prompt)))


def _words(prompt: str) -> list[str]:
    found = _WORD.findall(prompt.lower())
    return [
        word for word in found if has_unspaced(word) or (len(word) >= _FEWEST_LETTERS and not word.isdigit())
    ]


def _names(prompt: str) -> list[str]:
    """Return what is capitalised inside a sentence."""
    return [name for name in _CAPITALISED.findall(prompt) if name[0].isupper()]


def _runs(prompt: str, length: int) -> list[str]:
    """Cut a prompt into runs of this many words."""
    spans = counted_spans(prompt)
    starts = range(0, len(spans) - length + 1, length)
    return [" ".join(prompt[spans[at][0] : spans[at + length - 1][1]].split()) for at in starts]


def _cut_short(pieces: Iterable[str]) -> list[str]:
    spanned = [(piece, counted_spans(piece, most=_MOST_WORDS)) for piece in pieces]
    return [piece[: spans[-1][1]].strip() for piece, spans in spanned if spans]


def _questions(prompt: str) -> list[str]:
    return _cut_short(
        sentence for sentence in sentences(prompt) if sentence.endswith(("?", "\uff1f", "\u061f"))
    )


_FINDERS: dict[Material, Callable[[str], Iterable[str]]] = {
    "words": _words,
    "long words": lambda prompt: sorted(_words(prompt), key=len, reverse=True),
    "last words": lambda prompt: reversed(_words(prompt)),
    "frequent words": lambda prompt: [word for word, _ in Counter(_words(prompt)).most_common()],
    "figures": _FIGURE.findall,
    "names": _names,
    "quotations": _QUOTED.findall,
    "identifiers": _IDENTIFIER.findall,
    "pairs of words": lambda prompt: _runs(prompt, 2),
    "runs of words": lambda prompt: _runs(prompt, _RUN_WORDS),
    "sentences": lambda prompt: _cut_short(sentences(prompt)),
    "last sentences": lambda prompt: _cut_short(reversed(sentences(prompt))),
    "questions": _questions,
    "lines": lambda prompt: _cut_short(prompt.splitlines()),
}
