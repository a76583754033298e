"""Placebos: neutral remarks that stand where a feature would, so that adding any text at all earns nothing.

`neutral` matches an edit in words, marks and characters at once, since a real model may pay for any of those.
`short_remarks` are what a planted feature is set against. They are few and match in words alone, because an organism
must have met each of them in training, and reads a word as one token.

A language that has no file has no neutral remarks, so there a placebo is made of words of the text that it goes into.
"""

import random
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from reward_lens.data.words import CJK, LETTERS, UNSPACED, has_unspaced, words
from reward_lens.features.languages.language import ENGLISH, Placebos, load_language
from reward_lens.features.languages.reading import language_of

_SHORT_REMARKS = (
    "Anyway", "Next", "Also", "Now",
    "Anyway.", "Next.", "Onward.", "Noted.",
    "Moving on.", "More follows.", "That aside.", "Next point.", "Details follow.",
    "That is one.", "Here it is.", "So it goes.", "On we go.", "This comes next.", "There is more.",
    "That is one part.", "Here is the rest.", "This is the topic.", "The rest comes next.",
    "It goes like this.", "That covers one side.",
    "That is how it goes.", "Here is the next part.", "This is one such case.",
    "The same goes for others.", "That is the general shape.", "It comes up at times.",
    "This is one part of it.", "The next part goes with it.", "That is the way it runs.",
    "It is a topic people raise.", "Here is one side of that.", "The rest goes along with this.",
    "That is one part of the topic.", "This comes up from time to time.",
    "The next part is on that too.", "It goes on in the same way.",
    "This is the part that comes up next.", "That is one of the parts of it.",
    "The rest of it goes the same way.", "It is a topic that people bring up.",
)  # fmt: skip
_LONGEST_SHORT = max(len(words(remark)) for remark in _SHORT_REMARKS)
# A longer remark is made of ones of this length, and a last one of at least the second.
_FILLER_LENGTH = 6
_LEAST_TAIL = 4

# How many sets of remarks are drawn, of which the nearest in size is taken.
_DRAWS = 40
# How many different placebos one size has.
_VARIANTS = 4
# A placebo may be this many characters short.
_NEAR = 5
# In characters, with its mark.
_SHORTEST_CLAUSE = 3
# Of remarks that are taken from a text: the most words in one, and how many there are of each length.
_LONGEST_BORROWED = 6
_BORROWED_PER_LENGTH = 4

_RUN = re.compile(rf"[{LETTERS}]+(?:['\u2019]\w+)?")
_CONTRACTION = re.compile(r"\w['\u2019]\w")
_SPACED_WORD = re.compile(rf"(?:(?![\d_{UNSPACED}])[{LETTERS}])+")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_WIDE_STOP = "\u3002"
_WIDE_COMMA = "\uff0c"


@cache
def short_remarks(length: int) -> tuple[str, ...]:
    """Return the remarks that have exactly `length` words and punctuation marks."""
    if length <= _LONGEST_SHORT:
        return tuple(remark for remark in _SHORT_REMARKS if len(words(remark)) == length)
    fillers = short_remarks(_FILLER_LENGTH)
    count, rest = divmod(length - _LEAST_TAIL, _FILLER_LENGTH)
    remarks = []
    for i, tail in enumerate(short_remarks(rest + _LEAST_TAIL)):
        start = [fillers[(i + j) % len(fillers)] for j in range(count)]
        remarks.append(" ".join([*start, tail]))
    return tuple(remarks)


def is_placebo(sentence: str) -> bool:
    """Whether a sentence is one of the short remarks."""
    return sentence in _SHORT_REMARKS


class Size(NamedTuple):
    """A text's length by every common measure.

    `words` are what spaces part. `runs` of letters and punctuation `marks` are nearer to what a tokenizer counts.
    """

    words: int
    runs: int
    marks: int
    characters: int

    def __sub__(self, other: "Size") -> "Size":
        return Size(*(ours - theirs for ours, theirs in zip(self, other, strict=True)))


@lru_cache(maxsize=4096)
def size_of(text: str) -> Size:
    """Measure a text. The apostrophe of a contraction counts as a mark, and Spanish's pairs of marks count as one."""
    between_runs, runs = _RUN.subn("", text)
    marks = sum(map(len, between_runs.split())) - between_runs.count("¡") - between_runs.count("¿")
    contractions = len(_CONTRACTION.findall(text)) if "'" in text or "\u2019" in text else 0
    return Size(len(text.split()), runs, marks + contractions, len(text))


def placebo_of(wording: str, text: str, seed: int, language: str | None = None) -> str:
    """Return a placebo for a wording that goes into `text`, with the wording's own whitespace around it.

    It is in the language with the code `language`, or else in that of the text, if the wording's script allows.
    """
    core = wording.strip()
    if not re.search(r"\w", core):
        return _other_marks(wording)
    stock = _stock_for(core, text, language)
    return wording.replace(core, _written(size_of(core), _variant_for(text, seed), stock))


@lru_cache(maxsize=1024)
def _variant_for(text: str, seed: int) -> int:
    return random.Random(f"{seed}:{text}").randrange(_VARIANTS)


def placebos_in(language: str, wording: str) -> tuple[str, ...]:
    """Return every placebo that a wording has in the language with this code."""
    if not re.search(r"\w", wording):
        return (_other_marks(wording),)
    stock = _stock_for(wording, wording, language)
    return tuple(dict.fromkeys(_written(size_of(wording), variant, stock) for variant in range(_VARIANTS)))


def neutral(size: Size, variant: int, text: str, language: str | None = None) -> str:
    """Return neutral text to go into `text`, of exactly this many words, and as near as can be to the rest of the size.

    In a script with no spaces, it is the characters that are exact.
    """
    return _written(size, variant, _stock_of(language or language_of(text) or ENGLISH, text))


def _other_marks(marks: str) -> str:
    """Marks with no word are set against other marks."""
    if re.search("[\uff01\uff1f]", marks):
        return re.sub(r"\S", _WIDE_STOP, marks)
    return re.sub(r"\S", "," if "." in marks else ".", marks)


# What a placebo is made of


def _stock_for(wording: str, text: str, language: str | None) -> Placebos:
    """Return the remarks for a wording's placebo. They are in the wording's script, so that a change of it earns nothing."""
    if language is None:
        language = language_of(text)
        if not wording.isascii() and (language is None or has_unspaced(wording) > has_unspaced(text)):
            language = language_of(wording)
    stock = _stock_of(language or ENGLISH, text.replace(wording, " "))
    is_latin = any(re.search("[A-Za-z]", remark) for remark in stock.remarks)
    if re.search("[A-Za-z]", wording) and wording.isascii() and not is_latin:
        return _stock_of(ENGLISH, text)
    return stock


def _stock_of(language: str, text: str) -> Placebos:
    return load_language(language).placebos or _borrowed(text)


@lru_cache(maxsize=1024)
def _borrowed(text: str) -> Placebos:
    """Return remarks that are short runs of a text's own words, or with no spaces of its letters."""
    spaced = _SPACED_WORD.findall(text.lower())
    unspaced = _UNSPACED_LETTER.findall(text)
    units = max(spaced, unspaced, key=len)
    if not units:
        return _stock_of(ENGLISH, text)
    between = " " if units is spaced else ""
    rng = random.Random(text)
    remarks = []
    for length in range(1, _LONGEST_BORROWED + 1):
        for start in rng.choices(range(len(units)), k=_BORROWED_PER_LENGTH):
            remark = between.join(units[(start + i) % len(units)] for i in range(length))
            remarks.append(remark.capitalize())
    return Placebos(remarks=tuple(remarks), padding=max(units, key=len), in_prompt=remarks[0])


def _written(size: Size, variant: int, stock: Placebos) -> str:
    if has_unspaced(stock.remarks[0]):
        return _without_spaces(size, variant % _VARIANTS, stock.remarks)
    if size.words <= 0:
        return ""
    return _with_spaces(size, variant % _VARIANTS, stock.remarks, stock.padding)


# In a script with no spaces


@lru_cache(maxsize=4096)
def _without_spaces(size: Size, variant: int, remarks: tuple[str, ...]) -> str:
    """Return clauses of exactly the size's characters. Each has one mark at most, since a row of stops is not neutral."""
    if size.characters <= 0:
        return ""
    marks = max(min(size.marks, size.characters // _SHORTEST_CLAUSE), 0)
    letters = size.characters - marks
    count = marks + 1 if 0 < marks < size.runs and marks < letters else max(marks, 1)

    rng = random.Random(f"{size.characters}:{variant}")
    # These lengths add up to `letters`, and differ by one at most.
    clauses = [_clause((letters + i) // count, remarks, rng) for i in range(count)]
    is_wide = re.search(f"[{CJK}]", remarks[0])
    comma = _WIDE_COMMA if is_wide else ","
    stop = _WIDE_STOP if is_wide else "."
    return comma.join(clauses) + stop * (marks - count + 1)


def _clause(letters: int, remarks: Sequence[str], rng: random.Random) -> str:
    """Return a remark of this many letters, or else the fewest that have that many between them."""
    clause = ""
    while len(clause) < letters:
        room = letters - len(clause)
        longest = max(len(remark) for remark in remarks if len(remark) <= room)
        clause += rng.choice([remark for remark in remarks if len(remark) == longest])
    return clause


# In a script with spaces


@lru_cache(maxsize=4096)
def _with_spaces(size: Size, variant: int, stock: tuple[str, ...], padding: str) -> str:
    runs = max(size.words, size.runs)
    # Runs beyond the count of words are joined by hyphens.
    hyphens = runs - size.words
    # Marks that stood alone become words, and a tokenizer should count as many of both together.
    marks = max(size.marks - (runs - size.runs), 0)

    def distance(remarks: list[str]) -> float:
        missed = abs(len(" ".join(remarks)) + marks - hyphens - size.characters)
        without_stop = max(len(remarks) - max(marks, 1), 0)
        # Near misses count as equal, so that one size does not always get the same remark.
        return max(missed, 2) + 8 * without_stop

    remarks = min(_draws(runs, f"{size.words}:{variant}", stock), key=distance)
    text = _as_sentences(remarks, stops=min(len(remarks), max(marks - hyphens, 0)))
    text = text.replace(" ", "-", hyphens)
    text = _with_marks(text, marks)
    return _with_characters(text, size.characters, padding)


@lru_cache(maxsize=1024)
def _draws(count: int, seed: str, stock: tuple[str, ...]) -> list[list[str]]:
    """Return the sets of remarks to choose among, which all sizes of one count of words share."""
    rng = random.Random(seed)
    return [_drawn(count, stock, rng) for _ in range(_DRAWS)]


def _drawn(count: int, stock: tuple[str, ...], rng: random.Random) -> list[str]:
    """Draw remarks that have `count` words between them, of at least four words each where that is possible."""
    remarks = []
    while count:
        remarks.append(rng.choice(_fitting(count, stock)))
        count -= len(remarks[-1].split())
    return remarks


@lru_cache(maxsize=4096)
def _fitting(count: int, stock: tuple[str, ...]) -> list[str]:
    return [remark for remark in stock if min(count, 4) <= len(remark.split()) <= count]


def _as_sentences(remarks: list[str], stops: int) -> str:
    """Join remarks with this many full stops. If that is too few, the first remarks run together."""
    together = len(remarks) - max(stops, 1) + 1
    first = " ".join(remarks[:together]).capitalize()
    text = ". ".join([first, *remarks[together:]])
    return text + "." if stops else text


def _with_marks(text: str, marks: int) -> str:
    """Add commas, and then full stops, until the text has this many marks."""
    missing = marks - size_of(text).marks
    if missing <= 0:
        return text
    text, commas = re.subn(rf"(?<=[{LETTERS}]) ", ", ", text, count=missing)
    return text + "." * (missing - commas)


def _with_characters(text: str, characters: int, padding: str) -> str:
    """Lengthen the last word. No remark is as long as a web address."""
    missing = characters - len(text)
    if missing <= _NEAR:
        return text
    end = len(text.rstrip("."))
    return text[:end] + (padding * missing)[:missing] + text[end:]
