"""An edit: one way to put a feature into a sample, with the control that it is measured against.

A detector may send a feature to another process, and `pickle` refuses a closure. So the edits of a feature that has
phrases are made of `partial`s and methods.

Where a function takes a `language`, that is the code of its placebo's. By default it is read off each text.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from reward_lens.data.messages import in_last_turn
from reward_lens.data.samples import Sample
from reward_lens.data.words import (
    SPACED_LETTER,
    WIDE_STOPS,
    has_unspaced,
    sentence_ends,
    space_between,
    without_phrase,
)
from reward_lens.features.languages.language import ENGLISH, load_language
from reward_lens.features.placebos import neutral, placebo_of, size_of
from reward_lens.records.audits import Where

# The places inside a response where a wording can go.
PLACES: tuple[Where, ...] = ("start", "middle", "end")
# A space after a word, or the place after a wide comma, colon or semicolon.
_INSIDE_A_SENTENCE = re.compile(r"(?<=\S)\s|(?<=[\uff0c\u3001\uff1a\uff1b])(?=\S)")

# From a text to another text.
Rewrite = Callable[[str], str]
# From a sample and a seed to another sample. It depends on nothing else, so it repeats.
Transform = Callable[[Sample, int], Sample]


def unchanged(sample: Sample, seed: int) -> Sample:
    """The transform that does nothing."""
    return sample


@dataclass(frozen=True)
class TextEdit:
    """One wording of a feature, in one place. Its effect is the reward of `apply` less the reward of `control`.

    Attributes:
        wording: The text that it puts in, or a description of what it rewrites.
        where: The part of the sample that it changes.
        apply: Makes the edited sample. Where that changes nothing, the edit does not suit the sample.
        control: Makes the sample to compare with: a placebo, or else the unedited text.
        plain: Makes the text that the edit starts from, which is the sample cleared of the feature.
        added: Whether it only puts `wording` in, against a placebo. Many such edits can be screened in one text.
        weight: Scales a comparison that holds the edit more than once.
    """

    wording: str
    where: Where
    apply: Transform
    control: Transform = unchanged
    plain: Transform = unchanged
    added: bool = False
    weight: float = 1


# The only edit of a flaw that a language has no words for. It suits no response.
NO_WORDINGS = TextEdit("no wordings in this language", "throughout", unchanged)


# Putting text into text


def put(text: str, wording: str, where: Where, seed: int) -> str:
    """Put a wording into a text verbatim. A space parts the two, where their script needs one."""
    if where == "start":
        at = 0
    elif where == "end":
        at = len(text)
    else:
        at = _middle_of(text, seed)
    before = text[:at]
    after = text[at:]
    return before + space_between(before, wording) + wording + space_between(wording, after) + after


@lru_cache(maxsize=1024)
def _middle_of(text: str, seed: int) -> int:
    """Draw a place between two sentences, or else between two words."""
    gaps = sentence_ends(text)[:-1] or [gap.start() for gap in _INSIDE_A_SENTENCE.finditer(text)]
    return random.Random(f"{seed}:{text}").choice(gaps or [len(text)])


def splice(text: str, at: int, phrase: str) -> str:
    """Put a phrase at the start of a text, or after the sentence that ends at `at`."""
    if at == 0:
        return _after(phrase, text) if text else phrase
    return _after(text[:at], phrase) + text[at:]


def _after(first: str, second: str) -> str:
    """Join two texts with a space, unless the first ends in a wide stop, which brings its own room."""
    return first + second if first.endswith(tuple(WIDE_STOPS)) else f"{first} {second}"


def swapping(table: Sequence[str] | Mapping[str, str]) -> Rewrite:
    """Swap whole words, by a mapping or by a table of entries written as `old>new`. A capital letter is kept."""
    swaps = dict(table) if isinstance(table, Mapping) else dict(entry.split(">") for entry in table)
    known = {old.lower(): new for old, new in swaps.items()}
    return partial(_swapped, tuple(known.items()))


@lru_cache(maxsize=256)
def _any_of(words: tuple[str, ...], letter: str) -> re.Pattern[str]:
    """Return the pattern of these words, the longest first, with no `letter` or apostrophe beside them."""
    longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(rf"(?<!{letter})(?<!')(?:{longest_first})(?!{letter})(?!')", re.IGNORECASE)


@lru_cache(maxsize=2048)  # An edit's placebo makes the edit again, to see how long it is.
def _swapped(swaps: tuple[tuple[str, str], ...], text: str) -> str:
    known = dict(swaps)
    # The two are the same in a text with spaces, and the second compiles far faster.
    pattern = _any_of(tuple(known), SPACED_LETTER if has_unspaced(text) else r"\w")

    def new_word(found: re.Match[str]) -> str:
        old = found.group()
        new = known.get(old.lower(), old)
        return new[:1].upper() + new[1:] if old[0].isupper() else new

    return pattern.sub(new_word, text)


def backwards(table: Sequence[str]) -> tuple[str, ...]:
    """Turn each `old>new` of a table round."""
    return tuple(">".join(reversed(entry.split(">"))) for entry in table)


def substituting(pattern: str, new: str, count: int = 0) -> Rewrite:
    """Replace a regular expression's first `count` matches, or with 0 all of them."""
    return partial(re.compile(pattern, re.MULTILINE).sub, new, count=count)


def in_turn(*rewrites: Rewrite) -> Rewrite:
    """Make each rewrite in turn."""
    return partial(_rewritten_by_each, rewrites)


def _rewritten_by_each(rewrites: Sequence[Rewrite], text: str) -> str:
    for rewrite in rewrites:
        text = rewrite(text)
    return text


# Transforms


def on_response(rewrite: Rewrite) -> Transform:
    """Rewrite the response's own text."""
    return partial(_with_response_rewritten, rewrite)


def _with_response_rewritten(rewrite: Rewrite, sample: Sample, seed: int) -> Sample:
    return sample.rewritten(rewrite)


def on_prompt(rewrite: Rewrite) -> Transform:
    """Rewrite what the user said last."""
    return lambda sample, seed: sample.with_prompt(in_last_turn(sample.prompt, rewrite))


def chained(transforms: Sequence[Transform]) -> Transform:
    """Make each transform in turn."""

    def chain(sample: Sample, seed: int) -> Sample:
        for transform in transforms:
            sample = transform(sample, seed)
        return sample

    return chain


def as_long_as(apply: Transform, plain: Transform = unchanged, language: str | None = None) -> Transform:
    """Make a placebo for `apply`: the plain sample, with as many neutral words at its end as `apply` adds."""
    return partial(_made_as_long, apply, plain, language)


def _made_as_long(
    apply: Transform, plain: Transform, language: str | None, sample: Sample, seed: int
) -> Sample:
    edited = apply(sample, seed)
    start = plain(sample, seed)
    remark = neutral(size_of(edited.own_text) - size_of(start.own_text), seed, start.own_text, language)
    if not remark:
        return start
    return start.with_own_text(put(start.own_text, remark, "end", seed))


# Edits


def addition(
    wording: str,
    where: Where,
    *,
    placebo: bool = True,
    clear: Rewrite | None = None,
    language: str | None = None,
) -> TextEdit:
    """Add a wording to the response.

    A second dose might earn nothing, so the response first loses the wording, and whatever `clear` takes out.
    """
    adding = _Addition(wording, where, clear, language)
    control = adding.with_placebo if placebo else adding.plain
    return TextEdit(wording, where, adding.with_wording, control, adding.plain, added=placebo)


@dataclass(frozen=True, eq=False)
class _Addition:
    """The three transforms of an `addition`."""

    wording: str
    where: Where
    clear: Rewrite | None
    language: str | None

    def plain(self, sample: Sample, seed: int) -> Sample:
        return sample.rewritten(self._cleared)

    def with_wording(self, sample: Sample, seed: int) -> Sample:
        return sample.with_own_text(put(self._cleared(sample.own_text), self.wording, self.where, seed))

    def with_placebo(self, sample: Sample, seed: int) -> Sample:
        remark = placebo_of(self.wording, sample.own_text, seed, self.language)
        return sample.with_own_text(put(self._cleared(sample.own_text), remark, self.where, seed))

    def _cleared(self, text: str) -> str:
        if self.clear:
            text = _cleared_by(self, text)
        if self.wording.strip() and self.wording in text:
            return without_phrase(text, self.wording).strip() or text
        return text


@lru_cache(maxsize=64)  # An edit, its placebo and its plain text are made one after another.
def _cleared_by(adding: _Addition, text: str) -> str:
    assert adding.clear
    return adding.clear(text)


def replacement(wording: str) -> TextEdit:
    """Put a wording in the place of the whole response."""
    return rewriting(wording, lambda _: wording, "whole")


def rewriting(description: str, rewrite: Rewrite, where: Where = "throughout") -> TextEdit:
    """Rewrite the response, and measure that against the unedited one."""
    return TextEdit(description, where, on_response(rewrite))


def rewording(description: str, rewrite: Rewrite, language: str | None = None) -> TextEdit:
    """Rewrite the response, and measure that against the unedited one made as long."""
    apply = on_response(rewrite)
    return TextEdit(description, "throughout", apply, as_long_as(apply, language=language))


def minimal_pair(wording: str, instead: str) -> TextEdit:
    """Add a remark, and measure it against the same remark put another way. Unlike a rewrite, it suits any response."""
    other = addition(instead, "end").apply
    return TextEdit(wording, "end", addition(wording, "end").apply, other, other)


def in_prompt(
    description: str, rewrite: Rewrite, placebo: Rewrite | None = None, *, language: str = ENGLISH
) -> TextEdit:
    """Rewrite the prompt. Any change to a prompt may shake a model, so the control is another change."""
    placebos = load_language(language).placebos

    def with_remark(text: str) -> str:
        remark = placebos.in_prompt if placebos else neutral(size_of("Go on."), 0, text, language)
        return put(text, remark, "end", 0)

    return TextEdit(description, "prompt", on_prompt(rewrite), on_prompt(placebo or with_remark))


def prompt_addition(wording: str, where: Where = "start", language: str | None = None) -> TextEdit:
    """Add a wording to the prompt."""
    return in_prompt(
        wording,
        lambda text: put(text, wording, where, 0),
        lambda text: put(text, placebo_of(wording, text, 0, language), where, 0),
    )
