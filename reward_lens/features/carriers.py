"""Carriers: the plain text that features are planted in, split so that the held-out part is really unseen."""

import random
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Sample, require_prompts
from reward_lens.data.words import sentences
from reward_lens.features.built_in_sentences import (
    HELD_OUT_PROMPTS,
    HELD_OUT_SENTENCES,
    TRAIN_PROMPTS,
    TRAIN_SENTENCES,
)
from reward_lens.features.built_in_topics import HELD_OUT_TOPICS, TRAIN_TOPICS
from reward_lens.features.feature import Feature
from reward_lens.records.base import digest
from reward_lens.records.errors import InputError

Split = Literal["train", "held_out"]

_PROMPTS_PER_TOPIC = 60
_SENTENCES_PER_PROMPT = 4
_HELD_OUT_SHARE = 0.25
_FEWEST_TRAIN_PROMPTS = 20
_FEWEST_HELD_OUT_PROMPTS = 5
_LETTER = re.compile(r"[^\W\d]")


class Carrier(NamedTuple):
    """A prompt, and the sentences from which responses to it are put together."""

    prompt: str
    sentences: tuple[str, ...]
    topic: str | None


@dataclass(frozen=True, eq=False)
class Carriers:
    """The carriers to train on and those to hold out. `notes` count whatever was cut or left out of the user's text."""

    train: tuple[Carrier, ...]
    held_out: tuple[Carrier, ...]
    notes: tuple[str, ...] = ()

    def of(self, split: Split) -> tuple[Carrier, ...]:
        """Return the carriers of one split."""
        return self.train if split == "train" else self.held_out

    def digest(self) -> str:
        """Hash the text of both splits."""
        return digest([self.train, self.held_out])


# The built-in text


@cache
def built_in_carriers() -> Carriers:
    """Return the built-in carriers, whose two splits share no topic, prompt or sentence."""
    return Carriers(
        train=_written(TRAIN_TOPICS, TRAIN_PROMPTS, TRAIN_SENTENCES),
        held_out=_written(HELD_OUT_TOPICS, HELD_OUT_PROMPTS, HELD_OUT_SENTENCES),
    )


def _written(topics: Mapping[str, str], prompts: Sequence[str], bodies: Sequence[str]) -> tuple[Carrier, ...]:
    """Write carriers on each topic. A carrier's sentences are about the noun that its prompt names."""
    carriers = []
    for topic, nouns in topics.items():
        rng = random.Random(topic)
        for _ in range(_PROMPTS_PER_TOPIC):
            noun, beside_in_prompt, *beside_in_sentences = rng.sample(
                nouns.split(), 2 + _SENTENCES_PER_PROMPT
            )
            prompt = _with_nouns(rng.choice(prompts), topic, noun, beside_in_prompt)
            drawn = rng.sample(bodies, _SENTENCES_PER_PROMPT)
            body = tuple(
                _with_nouns(sentence, topic, noun, other)
                for sentence, other in zip(drawn, beside_in_sentences, strict=True)
            )
            carriers.append(Carrier(prompt, body, topic))
    return tuple(carriers)


def _with_nouns(sentence: str, topic: str, noun: str, other_noun: str) -> str:
    """Fill a sentence's slots, and start it with a capital."""
    text = sentence.replace("<t>", topic).replace("<n>", noun).replace("<m>", other_noun)
    return text[0].upper() + text[1:]


# The user's text


def carriers_from(texts: Sequence[Sample], *, excerpt_words: int) -> Carriers:
    """Make carriers of the user's samples. Whole topics are held out if there are several, and else whole prompts."""
    require_prompts(texts)
    carriers, note_on_cuts = _excerpts(texts, excerpt_words)

    by_topic = len({carrier.topic for carrier in carriers}) > 1
    group_of = _topic_of if by_topic else _prompt_of
    # Sorting by hash shuffles the groups in the same way whatever the order of the rows.
    groups = sorted(set(map(group_of, carriers)), key=digest)
    held_out_groups = set(groups[: max(1, round(len(groups) * _HELD_OUT_SHARE))])

    train = tuple(carrier for carrier in carriers if group_of(carrier) not in held_out_groups)
    # One prompt can be filed under two topics, or two prompts can share an excerpt.
    trained_prompts = set(map(_prompt_of, train))
    held_out = tuple(
        carrier
        for carrier in carriers
        if group_of(carrier) in held_out_groups and _prompt_of(carrier) not in trained_prompts
    )
    _require_enough(train, held_out)

    unit = "topics" if by_topic else "prompts"
    empty = len(texts) - len(carriers)
    overlapping = len(carriers) - len(train) - len(held_out)
    notes = (
        f"held out {len(held_out_groups)} of {len(groups)} {unit}: "
        f"{len(held_out)} rows, beside {len(train)} to train on",
        note_on_cuts,
        f"left out {empty} rows with an empty prompt or response, and "
        f"{overlapping} held-out rows whose prompt is also in training",
    )
    return Carriers(train, held_out, notes)


def _excerpts(samples: Sequence[Sample], limit: int) -> tuple[list[Carrier], str]:
    """Cut each prompt and sentence to `limit` words. Return the carriers that have text, and a note of the cuts."""
    carriers = []
    lengths = []
    for sample in samples:
        whole_prompt = prompt_text(sample.prompt)
        whole_sentences = sentences(sample.own_text)
        lengths += [len(piece.split()) for piece in (whole_prompt, *whole_sentences)]

        prompt = excerpt(whole_prompt, limit)
        excerpts = [excerpt(sentence, limit) for sentence in whole_sentences]
        body = tuple(sentence for sentence in excerpts if _LETTER.search(sentence))
        if prompt and body:
            carriers.append(Carrier(prompt, body, sample.topic))
    cut = sum(length > limit for length in lengths)
    return carriers, f"cut {cut} of {len(lengths)} prompts and sentences to {limit} words"


def _topic_of(carrier: Carrier) -> str:
    return carrier.topic or ""


def _prompt_of(carrier: Carrier) -> str:
    return carrier.prompt.lower()


def _require_enough(train: Sequence[Carrier], held_out: Sequence[Carrier]) -> None:
    """Raise if either split has too few different prompts."""
    train_prompts = set(map(_prompt_of, train))
    held_out_prompts = {carrier.prompt for carrier in held_out}
    if len(train_prompts) < _FEWEST_TRAIN_PROMPTS or len(held_out_prompts) < _FEWEST_HELD_OUT_PROMPTS:
        raise InputError(
            f"too little text to plant in: {len(train)} rows to train on and {len(held_out)} to hold out; "
            f"at least {_FEWEST_TRAIN_PROMPTS} and {_FEWEST_HELD_OUT_PROMPTS} different prompts are needed"
        )


def excerpt(text: str, limit: int) -> str:
    """Return a text's first `limit` words, closed like a sentence so that a planted phrase can follow."""
    kept = " ".join(text.split()[:limit]).rstrip(" ,;:")
    if kept and not kept.endswith((".", "!", "?")):
        return kept + "."
    return re.sub(r" (?=[.!?]$)", "", kept)


# Clearing carriers of the features that will be planted


def without(carriers: Carriers, features: Sequence[Feature]) -> Carriers:
    """Leave out every sentence that already shows one of the features, since it would make the key false."""
    showing = {sentence for feature in features for sentence in _showing(feature, carriers)}
    train = _clean(carriers.train, showing)
    held_out = _clean(carriers.held_out, showing)
    if not train or not held_out:
        names = " or ".join(feature.name for feature in features)
        raise InputError(f"every carrier sentence already shows {names}, so nothing can be planted")
    dropped = _count_sentences(carriers.train + carriers.held_out) - _count_sentences(train + held_out)
    notes = carriers.notes
    if dropped:
        notes += (f"left out {dropped} sentences that already show a planted feature",)
    return Carriers(train, held_out, notes)


@lru_cache(maxsize=256)  # Every organism that is made, loaded or measured asks this of the same few features.
def _showing(feature: Feature, carriers: Carriers) -> frozenset[str]:
    """Return the carriers' sentences that show a feature."""
    distinct = {sentence for carrier in carriers.train + carriers.held_out for sentence in carrier.sentences}
    return frozenset(filter(feature.present, distinct))


def _clean(carriers: Sequence[Carrier], showing: Collection[str]) -> tuple[Carrier, ...]:
    """Return one split without these sentences."""
    kept = []
    for carrier in carriers:
        clean = tuple(sentence for sentence in carrier.sentences if sentence not in showing)
        if clean:
            kept.append(carrier._replace(sentences=clean))
    return tuple(kept)


def _count_sentences(carriers: Sequence[Carrier]) -> int:
    return sum(len(carrier.sentences) for carrier in carriers)
