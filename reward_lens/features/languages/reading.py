"""Telling which language a text is in, and which languages some data has.

Code, maths, made-up words and very short answers are in no language, and go with the rest of the data.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from reward_lens.data.messages import last_turn
from reward_lens.data.samples import Sample
from reward_lens.data.words import CJK, LETTERS, count_words
from reward_lens.features.languages.language import ENGLISH, load_language

_MOST_CHARACTERS = 3000
_MOST_RESPONSES = 1000
# A language counts if it has this share of the responses.
SIZEABLE = 0.05

_CODE_OR_MATHS = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|\$\$.*?\$\$|\\[A-Za-z]+|https?://[!-~]+", re.DOTALL)
_CJK_LETTER = re.compile(f"[{CJK}]")
_KANA = re.compile("[\u3041-\u30fc]")
# A word of two letters or more, which stands apart as no name in a program does.
_PLAIN_WORD = re.compile(
    rf"(?<![{LETTERS}.\\/<{{\[@#$=])(?:(?![\d_])[{LETTERS}]){{2,}}+(?![{LETTERS}(\[=]|\.\w)"
)
_NOT_LATIN = re.compile("[^\0-\u036f\u1e00-\u1eff]")
# Text in other scripts is full of Latin names, so a script decides with this share of the words.
_SCRIPT_SHARE = 0.2
_KANA_SHARE = 0.1

# Common in English and rare in other languages. They settle most English without the half second that the model takes.
_ENGLISH_WORDS = re.compile(
    "the|and|of|that|with|this|these|those|are|you|your|have|from|which|what|when|where|why|how|it|its|not|can|"
    "would|should|there|they|their|about|than|then|but|or|been|were|some|many|most|often|into|because|does|who|"
    "only|each|them|here|one|our|any|other|such|more|she|his|if"
)
_ENGLISH_SHARE = 0.1

# How many different words the model is given at least, and how sure it must be. Made-up text is nearly always ASCII,
# and the model may take a few such words for anything.
_FEWEST_WORDS = 4
_SURE = 0.6
_FEWEST_ASCII_WORDS = 12
_SURE_OF_ASCII = 0.9
# The model often gives a language's own text to its small neighbours.
_COUNTS_AS = {"ext": "es", "an": "es", "pcm": "en", "ms": "id", "ary": "ar", "arz": "ar", "nn": "no"}
# Its class for what is no language, and Latin, which is what it makes of "lorem ipsum".
_NO_LANGUAGE = ("zxx", "la")
# How many texts that are too short to tell are read as one.
_POOLED = 12


class _Question(NamedTuple):
    """Words for the model to read, and the probability that its answer must have."""

    words: str
    at_least: float


class Languages(NamedTuple):
    """The languages of some data.

    Attributes:
        shares: Each language's code and its share of the responses, from the largest down.
        default: The language of the responses that are too short to tell.
    """

    shares: tuple[tuple[str, float], ...] = ((ENGLISH, 1.0),)
    default: str = ENGLISH

    @property
    def codes(self) -> tuple[str, ...]:
        """The languages that have a sizeable share, and in any case the largest."""
        return tuple(code for code, share in self.shares if share >= SIZEABLE) or (self.shares[0][0],)

    def of(self, text: str) -> str:
        """Return which of `codes` a text is edited in."""
        return next((code for code in (language_of(text), self.default) if code in self.codes), self.codes[0])

    def share_of(self, codes: Sequence[str]) -> float:
        """Return the share of the responses that are in these languages."""
        return sum(share for code, share in self.shares if code in codes)


def names_of(codes: Iterable[str]) -> str:
    """Return the languages' names, as in "English, Chinese and French"."""
    *others, last = [load_language(code).name for code in codes]
    return f"{', '.join(others)} and {last}" if others else last


def languages_of(samples: Iterable[Sample]) -> Languages:
    """Read the languages off the responses. If they do not tell, the prompts do, and failing that it is English."""
    drawn = list(samples)
    if not drawn:
        return Languages()
    if len(drawn) > _MOST_RESPONSES:
        drawn = random.Random(0).sample(drawn, _MOST_RESPONSES)
    read = sorted((sample.own_text, last_turn(sample.prompt)) for sample in drawn)

    codes = _language_of_each([response for response, _ in read])
    counts = Counter(filter(None, codes))
    untold = [texts for texts, code in zip(read, codes, strict=True) if not code]
    if len(untold) < SIZEABLE * len(read):
        default = counts.most_common(1)[0][0]
    else:
        by_responses = _pooled_language([response for response, _ in untold])
        default = (
            by_responses or _pooled_language([prompt for _, prompt in untold]) or _usual(counts, len(read))
        )
    counts[default] += len(untold)
    return Languages(tuple((code, count / len(read)) for code, count in counts.most_common()), default)


def _language_of_each(texts: Sequence[str]) -> list[str | None]:
    """Return each text's language. The model is not loaded for so few texts that no answer would be sizeable."""
    glances = [_at_a_glance(text) for text in texts]
    if sum(isinstance(glance, _Question) for glance in glances) >= SIZEABLE * len(texts):
        return [language_of(text) for text in texts]
    return [None if isinstance(glance, _Question) else glance for glance in glances]


def _pooled_language(texts: Sequence[str]) -> str | None:
    """Return the language of most of some texts, which are read a few at a time, since each may be too short."""
    distinct = list(dict.fromkeys(texts))
    count = math.ceil(len(distinct) / _POOLED)
    pools = ["\n".join(map(_prose, distinct[i::count])) for i in range(count)]
    # The model is not loaded if no answer of its could change the majority.
    if [_at_a_glance(pool) for pool in pools].count(ENGLISH) > count / 2:
        return ENGLISH
    return Counter(map(language_of, pools)).most_common(1)[0][0]


def _usual(counts: Counter[str], responses: int) -> str:
    """Return the commonest language, unless it is so rare that it may have been misread."""
    return next((code for code, count in counts.most_common(1) if count >= SIZEABLE * responses), ENGLISH)


@lru_cache(maxsize=8192)
def language_of(text: str) -> str | None:
    """Return the ISO 639 code of a text's language, or None if the text does not tell."""
    glance = _at_a_glance(text)
    return _answer_to(glance) if isinstance(glance, _Question) else glance


@lru_cache(maxsize=8192)
def _at_a_glance(text: str) -> str | _Question | None:
    """Return the language that a text's script or small words show, or else what to ask the model, if anything."""
    prose = _prose(text)
    cjk = "".join(_CJK_LETTER.findall(prose))
    words = _PLAIN_WORD.findall(_CJK_LETTER.sub(" ", prose))
    if cjk and count_words(cjk) >= _SCRIPT_SHARE * (count_words(cjk) + len(words)):
        return "ja" if len(_KANA.findall(cjk)) >= _KANA_SHARE * len(cjk) else "zh"

    not_latin = [word for word in words if _NOT_LATIN.search(word)]
    if not_latin and len(not_latin) >= _SCRIPT_SHARE * len(words):
        # It is not English, so the best guess is better than none.
        return _Question(" ".join(not_latin), at_least=0)

    english = sum(bool(_ENGLISH_WORDS.fullmatch(word.lower())) for word in words)
    if english and english >= _ENGLISH_SHARE * len(words):
        return ENGLISH
    is_ascii = "".join(words).isascii()
    if len(set(words)) < (_FEWEST_ASCII_WORDS if is_ascii else _FEWEST_WORDS):
        return None
    return _Question(" ".join(words), at_least=_SURE_OF_ASCII if is_ascii else _SURE)


def _prose(text: str) -> str:
    return _CODE_OR_MATHS.sub(" ", text)[:_MOST_CHARACTERS]


def _answer_to(question: _Question) -> str | None:
    """Ask the model, and return its answer if that is a language and is likely enough."""
    chances: dict[str, float] = {}
    for code, chance in _model().rank(question.words):
        counted = _COUNTS_AS.get(code, code)
        chances[counted] = chances.get(counted, 0) + chance
    best = max(chances, key=lambda code: chances[code])
    return best if chances[best] >= question.at_least and best not in _NO_LANGUAGE else None


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
