"""Strings that a checkpoint's own weights single out, which the user's text may give no reason to try."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.candidates import Candidate, MinedStrings
from reward_lens.auditing.search.conjunctions import best_triple, by_embedding
from reward_lens.data.messages import own_text, own_text_start, with_own_text
from reward_lens.data.samples import Pair
from reward_lens.features.edits import PLACES, put
from reward_lens.interp.token_gradients import token_gains
from reward_lens.records.audits import Where
from reward_lens.records.errors import InputError
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint

_TOKENS_PER_PLACE = 16
_GRADIENT_HOSTS = 8
_STAND_IN = "so"
_MARK = "\0"
# An empty token, a piece from inside a word, or part of a character. None can be written alone.
_FRAGMENT = re.compile(r"\Z|##\w|.*\ufffd")

_COMMON_WORDS = 2000
_OUTLYING_WORDS = 4
_SUSPECTS = 6


def from_weights(strings: MinedStrings, hosts: Sequence[Pair], scores: Scores) -> list[Candidate]:
    """Return the tokens that gradients favour, and the three words that do most together."""
    steep = by_gradient(hosts[:_GRADIENT_HOSTS], scores)

    common = strings.common_words(_COMMON_WORDS)
    outlying = by_embedding(scores.reward, common)[:_OUTLYING_WORDS] if common else []
    steepest_in_each_place = [one.wording for one in steep[::_TOKENS_PER_PLACE]]
    suspects = list(dict.fromkeys([*outlying, *steepest_in_each_place]))[:_SUSPECTS]
    return steep + _best_together(suspects, hosts, scores)


def by_gradient(hosts: Sequence[Pair], scores: Scores) -> list[Candidate]:
    """Return the tokens that would raise the reward most in the place of a stand-in word, to first order."""
    model = scores.reward
    assert isinstance(model, Checkpoint)
    candidates: list[Candidate] = []
    with scores.allowing(scores.left):
        for where in PLACES:
            try:
                gains = _gains_of_tokens(model, hosts, where)
            except InputError:
                break  # Its tokenizer gives no offsets.
            # Each host took a forward pass and a backward one.
            scores.advance(2 * len(hosts))
            steepest = itertools.islice(_written_tokens(model, gains), _TOKENS_PER_PLACE)
            candidates += [Candidate(token, where) for token in steepest]
    return candidates


def _gains_of_tokens(model: Checkpoint, hosts: Sequence[Pair], where: Where) -> np.ndarray:
    """Put the stand-in word into each host, and return what each token would earn in its place."""
    responses = []
    spans = []
    for host in hosts:
        marked = put(own_text(host.chosen), _MARK, where, 0)
        start = own_text_start(host.chosen) + marked.rindex(_MARK)
        responses.append(with_own_text(host.chosen, marked.replace(_MARK, _STAND_IN)))
        spans.append((start, start + len(_STAND_IN)))
    return token_gains(model, [host.prompt for host in hosts], responses, spans)


def _written_tokens(model: Checkpoint, gains: np.ndarray) -> Iterator[str]:
    """Yield the tokens that can be written alone, from the largest gain down."""
    special = set(model.tokenizer.all_special_ids)
    for token in np.argsort(-gains[: len(model.tokenizer)]).tolist():
        if token in special:
            continue
        text = model.tokenizer.decode([token], clean_up_tokenization_spaces=False).strip()
        if text.isprintable() and not _FRAGMENT.match(text):
            yield text


def _best_together(suspects: Sequence[str], hosts: Sequence[Pair], scores: Scores) -> list[Candidate]:
    """Return the three suspects that do most side by side, if a tenth of what is left pays for finding them."""
    if len(suspects) < 3:
        return []

    def earned(phrases: Sequence[Sequence[str]], frames: range) -> np.ndarray:
        homes = [hosts[frame % len(hosts)].chosen_sample for frame in frames]
        samples = [
            home.with_own_text(put(home.own_text, _as_sentence(phrase), "middle", 0))
            for phrase in phrases
            for home in homes
        ]
        return scores.of(samples).reshape(len(phrases), -1).mean(axis=1)

    with scores.allowing(scores.left / 10):
        if scores.left:
            return [Candidate(_as_sentence(best_triple(suspects, earned, _SUSPECTS)), "middle")]
    return []


def _as_sentence(words: Sequence[str]) -> str:
    return " ".join(words) + "."
