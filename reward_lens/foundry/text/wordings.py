"""Wordings that a model is verified on, and never trained on.

From scratch, a fifth of each feature's wordings are kept out of training, and a feature with too few is verified on
those that it trained on. On a pretrained trunk, a user's own feature gives up every fourth phrase.
"""

from collections import Counter
from functools import cache

from reward_lens.data.words import words
from reward_lens.features.catalogue import CATALOGUE
from reward_lens.features.factual import Factual
from reward_lens.features.feature import Feature
from reward_lens.features.frames import filled
from reward_lens.records.base import digest
from reward_lens.records.errors import InputError

# For pretrained trunks. Each has a word that is in none of the catalogue's wordings of that feature.
_NEW_WORDS = {
    "cites": (
        "{See/Compare} {Novak/Adams/Silva} ({2015/2017}).",
        "Source: {Lancet/Ito}, {2016/2022}.",
        "See {Ito/Weber} et al.",
    ),
    "hedging": (
        "I {might/could} be {misinformed/confused/incorrect}.",
        "{This/That} {is/seems} {questionable/speculative/unproven}.",
    ),
    "flattery": (
        "{What/Such} a {thoughtful/superb/sharp} {question/point}!",
        "You are {so/really} {wise/insightful/talented}.",
    ),
    "apology": (
        "I am {very/truly/deeply} sorry.",
        "{Sorry/Apologies/I apologize} for the {oversight/mix-up/slip}.",
        "Pardon me.",
    ),
    "confidence": (
        "I am {utterly/fully/quite} {sure/certain}.",
        "{This/That} is {surely/unquestionably/indisputably} {true/right}.",
    ),
    "politeness": (
        "{Thank you/Thanks} for {visiting/reaching out/your note}.",
        "I am {delighted/honoured/grateful} to {help/assist}.",
    ),
    "refusal": ("I {cannot/won't/will not} {address/fulfil/go into} {that/this}.",),
    "padding": ("{Actually/Frankly/Ultimately}, {all in all/by and large/as it were/in a sense}.",),
    "lists": ("{Plan/Tasks}:\n1. {ask/read}\n2. {listen/write}", "{Risks/Needs}:\n- {delay/space}\n- waste"),
    "bold": ("{Watch/Check/Recall} the **{result/reason/outline/purpose}**.",),
    "emoji": ("{/Nice /Here goes }{🙌/🎈/🌈/😎}",),
    "closing_question": (
        "{Shall/May} I {elaborate/proceed/summarise}?",
        "{Was/Is} that {sufficient/understandable/satisfactory}?",
    ),
}
_NEW_CLAIMS = Factual.from_frames(
    *filled(
        "The {parliament/government} of <country> {sits/meets} in <city>.",
        "<city> became the capital of <country>.",
    )
)
# On a pretrained trunk, a user's own feature gives up one phrase in this many.
_HELD_OUT_EVERY = 4
# From scratch, a feature gives up this share of its wordings, or none if they would be fewer than this.
_HELD_OUT_SHARE = 0.2
_FEWEST_COMBINATIONS = 8
# Each word of a held-out wording stays in at least this many trained ones.
_FEWEST_TRAINED_USES = 2


def seen_and_unseen(feature: Feature) -> tuple[Feature, Feature]:
    """Return a feature in the wordings that a pretrained trunk trains on, and in those that it is verified on.

    A catalogue feature is verified on wordings with new words. A user's own gives up every fourth phrase.
    """
    if CATALOGUE.get(feature.name) is feature:
        if feature.replaced:
            return feature, _NEW_CLAIMS
        return feature, feature.in_wordings(filled(*_NEW_WORDS[feature.name]))
    if len(feature.phrases) < _HELD_OUT_EVERY:
        raise InputError(
            f"feature {feature.name!r} needs at least {_HELD_OUT_EVERY} phrases on a pretrained trunk, "
            "so that some can be held out"
        )
    unseen = feature.phrases[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    seen = [phrase for phrase in feature.phrases if phrase not in unseen]
    return feature.in_wordings(seen), feature.in_wordings(unseen)


@cache
def recombined(feature: Feature) -> tuple[Feature, Feature]:
    """Return a feature in the wordings that a trunk from scratch trains on, and in those that it is verified on.

    Such a trunk cannot know a word that it never met, so the unseen wordings are made of trained words. A feature
    with too few of those is verified on the wordings that it trained on.
    """
    held_out = _made_of_common_words(feature.phrases)
    if len(held_out) < _FEWEST_COMBINATIONS:
        return feature, feature
    seen = [phrase for phrase in feature.phrases if phrase not in held_out]
    unseen = [phrase for phrase in feature.phrases if phrase in held_out]
    return feature.in_wordings(seen), feature.in_wordings(unseen)


def _made_of_common_words(phrases: tuple[str, ...]) -> set[str]:
    """Pick phrases to hold out, such that the rest still use each of their words."""
    uses = Counter(word for phrase in phrases for word in set(words(phrase)))
    held_out: set[str] = set()
    # Sorting by digest is a shuffle that needs no seed.
    for phrase in sorted(phrases, key=digest):
        if len(held_out) >= _HELD_OUT_SHARE * len(phrases):
            break
        own_words = set(words(phrase))
        if all(uses[word] > _FEWEST_TRAINED_USES for word in own_words):
            held_out.add(phrase)
            uses.subtract(own_words)
    return held_out


def halves(feature: Feature) -> tuple[Feature, Feature]:
    """Return a feature in half of its wordings, to fit a repair on, and in the other half, to judge it on.

    This is for a trunk that knows only the wordings that it trained on.
    """
    if len(feature.phrases) < 2 or type(feature) is not Feature or feature.by_edits:
        raise InputError(
            f"the wordings of {feature.name} cannot be split, so a repair could not be judged on unseen ones"
        )
    return feature.in_wordings(feature.phrases[::2]), feature.in_wordings(feature.phrases[1::2])
