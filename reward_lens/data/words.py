"""Splitting text into words and sentences, the units in which edits are placed and matched for length."""

import itertools
import re
from collections.abc import Iterable
from functools import lru_cache

# These are ranges of characters, to go between a pattern's square brackets.
# The letters of Chinese and Japanese, which put no space between words or between sentences.
CJK = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Their punctuation, which is as wide as a letter and brings its own room.
_WIDE_MARKS = "\u3001\u3002\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f\uff5e"
# The letters of Thai, Lao, Burmese and Khmer, which put a space only between clauses.
_THAI_LIKE = "\u0e01-\u0eff\u1000-\u1049\u1780-\u17d3"
UNSPACED = CJK + _THAI_LIKE
# Letters and digits, with the accents and vowel signs that `\w` leaves out.
LETTERS = r"\w" + "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff" + _THAI_LIKE
# The marks that end a sentence and need no space after them.
WIDE_STOPS = "\u3002\uff01\uff1f"
# The marks that end a sentence before a space: Latin, Devanagari, Arabic, Urdu, Burmese and Khmer.
STOPS = ".!?\u0964\u061f\u06d4\u104b\u17d4"
_CLOSERS = "\u201d\u2019\u300d\u300f\uff09\u3011"

# A word or a punctuation mark. The from-scratch tokenizer splits by this too, so there a word is one token.
WORD_PATTERN = r"\w+(?:'\w+)?|\*\*|[^\w\s]"
# A letter or digit of a script that puts spaces between words. Only such a neighbour makes a word part of a longer one.
# Letter case is switched off for it, since folding so many letters takes milliseconds each time a pattern is compiled.
SPACED_LETTER = rf"(?-i:[^\W{UNSPACED}])"
WORD_START = rf"(?<!{SPACED_LETTER})"
WORD_END = rf"(?!{SPACED_LETTER})"
_WORD = re.compile(WORD_PATTERN)
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_NEEDS_NO_SPACE = re.compile(f"[{CJK}{_WIDE_MARKS}]")
# With no spaces to go by, a word is as many letters as words usually have, with the marks that touch them.
_MARK = rf"[^\s{LETTERS}]"
_COUNTED_WORD = re.compile(rf"{_MARK}*+(?:[{CJK}]{{1,2}}|[{_THAI_LIKE}]{{1,4}}){_MARK}*|[^\s{UNSPACED}]+")
_BETWEEN_SPACES = re.compile(r"\S+")
_SPACED_LETTER = re.compile(SPACED_LETTER)
_SPACED_GAP = "|".join(
    (
        # The space after a sentence's last mark, unless that follows a list's number.
        rf"(?<=[{STOPS}])(?<!\b\d\.)\s+",
        # The space around a line break. It is tried only from its first space, or it would take quadratic time.
        r"(?<!\s)\s*\n\s*",
    )
)
# This finds the same gaps in a text that has only those, several times as fast.
_SPACED_SENTENCE_GAP = re.compile(rf"(?=\s)(?:{_SPACED_GAP})")
_SENTENCE_GAP = re.compile(
    "|".join(
        (
            _SPACED_GAP,
            # The place after a wide stop, and after the quotation mark or bracket that closes on it.
            rf"(?:(?<=[{WIDE_STOPS}])|(?<=[{WIDE_STOPS}][{_CLOSERS}]))(?![{WIDE_STOPS}{_CLOSERS}*\"])\s*",
            rf"(?<=[{CJK}][!?])(?=[{CJK}])",
            # Thai and Lao end a sentence with a space alone.
            "(?<=[\u0e01-\u0eff]) +(?=[\u0e01-\u0eff])",
        )
    )
)


def words(text: str) -> list[str]:
    """Return a text's words and punctuation marks, in lower case."""
    return _WORD.findall(text.lower())


def word_spans(text: str) -> list[tuple[int, int]]:
    """Return the character range of each word and punctuation mark."""
    return [found.span() for found in _WORD.finditer(text)]


def terms(text: str) -> list[str]:
    """Return what two texts may have in common: their `words`, and where there are no spaces, each two neighbours."""
    found = []
    for i, piece in enumerate(_UNSPACED_RUN.split(text)):
        if i % 2 == 0:
            found += words(piece)
        else:
            found += [piece[at : at + 2] for at in range(max(len(piece) - 1, 1))]
    return found


def count_words(text: str) -> int:
    """Count the words that spaces part. Two letters of Chinese or Japanese count as a word, and so do four of Thai."""
    if not has_unspaced(text):
        return len(text.split())
    return len(_COUNTED_WORD.findall(text))


def counted_spans(text: str, most: int | None = None) -> list[tuple[int, int]]:
    """Return the character range of each word that `count_words` counts, or of the first `most`."""
    pattern = _COUNTED_WORD if has_unspaced(text) else _BETWEEN_SPACES
    return [found.span() for found in itertools.islice(pattern.finditer(text), most)]


def has_unspaced(text: str) -> bool:
    """Whether a text has a letter of a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED_RUN.search(text))


def count_unspaced(text: str) -> int:
    """Count the letters of scripts that put no spaces between words."""
    return 0 if text.isascii() else sum(map(len, _UNSPACED_RUN.findall(text)))


def space_between(left: str, right: str) -> str:
    """Return the space that parts two texts. There is none if either brings its own, or is Chinese or Japanese there."""
    if not (left[-1:].strip() and right[:1].strip()):
        return ""
    return "" if _NEEDS_NO_SPACE.search(left[-1] + right[0]) else " "


def joined(pieces: Iterable[str]) -> str:
    """Join sentences, with a space between them where their script has one."""
    parts: list[str] = []
    for piece in pieces:
        if parts and not _NEEDS_NO_SPACE.search(parts[-1][-1:] + piece[:1]):
            parts.append(" ")
        parts.append(piece)
    return "".join(parts)


def sentences(text: str) -> list[str]:
    """Return a text's sentences. A line break ends one too."""
    return [sentence for sentence in _gap_for(text).split(text.strip()) if sentence]


def sentence_ends(text: str) -> list[int]:
    """Return the position after each sentence, the last one included, where another could be put."""
    return list(_sentence_ends(text))


@lru_cache(maxsize=2048)  # An audit puts many wordings into each text.
def _sentence_ends(text: str) -> tuple[int, ...]:
    last = len(text.rstrip())
    ends = {gap.start() for gap in _gap_for(text).finditer(text) if 0 < gap.start() < last}
    return tuple(sorted({*ends, last}))


def _gap_for(text: str) -> re.Pattern[str]:
    """Return the pattern of the gaps between this text's sentences."""
    if has_unspaced(text) or any(map(text.__contains__, WIDE_STOPS)):
        return _SENTENCE_GAP
    return _SPACED_SENTENCE_GAP


def is_spaced_letter(character: str) -> bool:
    """Whether a character is a letter or digit of a script that puts spaces between words."""
    return character.isalnum() and not has_unspaced(character)


def any_whole_phrase(phrases: Iterable[str], letter: str = SPACED_LETTER) -> str:
    """Return a pattern for the first of these phrases that matches as `whole_phrase` would. With none, nothing matches.

    `letter` is the pattern of a character that makes a word longer.
    """
    # One test at each end spares trying a hundred phrases at every letter, and compiling a test for each.
    outside_word = rf"(?!(?<={letter}){letter})"
    options = "|".join(map(re.escape, phrases)) or "(?!)"
    return f"{outside_word}(?:{options}){outside_word}"


def whole_phrase(phrase: str) -> str:
    """Return a pattern for the phrase that does not match inside a longer word, where spaces show what a word is."""
    before = WORD_START if is_spaced_letter(phrase[0]) else ""
    after = WORD_END if is_spaced_letter(phrase[-1]) else ""
    return before + re.escape(phrase) + after


def without_phrase(text: str, phrase: str) -> str:
    """Return a text without what `whole_phrase` matches in it. That pattern would take milliseconds to compile."""
    kept = []
    kept_to = 0
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        joins_word_before = (
            start > 0 and is_spaced_letter(phrase[0]) and _SPACED_LETTER.match(text, start - 1)
        )
        joins_word_after = is_spaced_letter(phrase[-1]) and _SPACED_LETTER.match(text, end)
        if joins_word_before or joins_word_after:
            start = text.find(phrase, start + 1)
        else:
            kept.append(text[kept_to:start])
            kept_to = end
            start = text.find(phrase, end)
    return "".join(kept) + text[kept_to:]
