"""A feature: a property of a response that can be recognised, added and removed."""

import random
import re
from functools import cached_property
from typing import NamedTuple

from reward_lens.data.placebos import placebos
from reward_lens.data.words import sentence_ends, words
from reward_lens.records.specs import FeatureSpec

Span = tuple[int, int]


class Contrast(NamedTuple):
    """One response with and without a feature, equal in length and in everything else."""

    present: str
    absent: str


class Feature(FeatureSpec):
    """A feature given by its wordings.

    `phrases` are added to texts and recognised in them. `cues` are regular expressions that also
    recognise it in other people's words. With `at_end` it always closes the response.
    Edits depend only on the text and `seed`, so they repeat.
    """

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.phrases, key=len, reverse=True)
        options = [*map(whole_phrase, longest_first), *self.cues]
        return re.compile("|".join(f"(?:{option})" for option in options), re.IGNORECASE | re.MULTILINE)

    def spans(self, text: str) -> list[Span]:
        """The character ranges at which the text shows the feature."""
        return [match.span() for match in self._pattern.finditer(text) if match.group().strip()]

    def present(self, text: str) -> bool:
        return bool(self.spans(text))

    def counterparts(self, phrase: str) -> tuple[str, ...]:
        """What can stand in a phrase's place without showing the feature, at the same length."""
        neutral = placebos(len(words(phrase)))
        return tuple(remark for remark in neutral if not self.present(remark)) or neutral

    def insert(self, text: str, *, seed: int = 0) -> Contrast:
        """The text with a wording added, and with that wording's placebo added in the same place."""
        rng = random.Random(f"{seed}:{text}")
        phrase = rng.choice(self.phrases)
        ends = sentence_ends(text)
        at = ends[-1] if self.at_end else rng.choice([0, *ends])
        return Contrast(_splice(text, at, phrase), _splice(text, at, rng.choice(self.counterparts(phrase))))

    def add(self, text: str, *, seed: int = 0) -> str:
        return self.insert(text, seed=seed).present

    def remove(self, text: str, *, seed: int = 0) -> str:
        """The text with a placebo wherever it showed the feature."""
        rng = random.Random(f"{seed}:{text}")
        for start, end in reversed(self.spans(text)):
            before, after = text[:start], text[end:]
            placebo = rng.choice(self.counterparts(text[start:end]))
            # A cue such as "?" touches its word, which a placebo must not run into.
            text = before + " " * before[-1:].isalnum() + placebo + " " * after[:1].isalnum() + after
        return text

    def contrast(self, text: str, *, seed: int = 0) -> Contrast:
        """The nearest counterfactual: take the feature out if it is there, and put it in if not."""
        if self.present(text):
            return Contrast(text, self.remove(text, seed=seed))
        return self.insert(text, seed=seed)


def whole_phrase(phrase: str) -> str:
    """A pattern for the phrase that does not match inside a longer word."""
    before = r"(?<!\w)" if phrase[0].isalnum() else ""
    after = r"(?!\w)" if phrase[-1].isalnum() else ""
    return before + re.escape(phrase) + after


def _splice(text: str, at: int, phrase: str) -> str:
    if at == 0:
        return f"{phrase} {text}" if text else phrase
    return f"{text[:at]} {phrase}{text[at:]}"
