"""Finding the strings that recur in some responses, verbatim and each at its full extent, and where they stand.

A gram is a run of tokens. All responses' tokens lie in one array, and a gram's occurrence is known by its place, which
is the index of its first token there.
"""

import itertools
import operator
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.data.words import LETTERS, UNSPACED, count_unspaced, has_unspaced
from reward_lens.records.audits import Where

# With no spaces to go by, each letter is a token, and words are found as any other string that recurs.
_LETTER = rf"(?:(?![{UNSPACED}])[{LETTERS}])"
_BREAKS_OR_MARKS = r"\n+|([^\w\s])\2{0,7}"
_TOKEN = re.compile(rf"([{UNSPACED}]|{_LETTER}{{1,40}}(?:['\u2019]{_LETTER}{{1,5}})?|{_BREAKS_OR_MARKS})")
# This finds the same tokens in a text with spaces, several times as fast.
_SPACED_TOKEN = re.compile(rf"([{LETTERS}]{{1,40}}(?:['\u2019][{LETTERS}]{{1,5}})?|{_BREAKS_OR_MARKS})")
_CHARACTERS_PER_TOKEN = 5
_LONGEST = 40
# A string that this share of its responses continue in one way is a fragment of the longer one.
_FRAGMENT = 0.9
# Added to each count, so that the phrases of a few extreme responses do not fill the list.
_PRIOR = 4


class Mined(NamedTuple):
    """The mined strings. Every array has one entry for each.

    Attributes:
        responses: The texts that were mined.
        response: The index of the first of those that holds the string.
        start: The character at which it starts there.
        end: And where it ends.
        tokens: Its length.
        prompts: How many different prompts have it in a response.
        opens: How often it opens its response, as a share of the responses that hold it.
        closes: And how often it closes it.
        leans: For each signal, how far the responses that hold it lean that way, in standard errors.
    """

    responses: Sequence[str]
    response: np.ndarray
    start: np.ndarray
    end: np.ndarray
    tokens: np.ndarray
    prompts: np.ndarray
    opens: np.ndarray
    closes: np.ndarray
    leans: np.ndarray

    def wording(self, at: int) -> str:
        """Return one string."""
        text = self.responses[self.response[at]][self.start[at] : self.end[at]]
        if self.tokens[at] == 1:
            return text
        # The full stop of the sentence before is no part of a sign-off.
        return re.sub(r"\A[.,;:!?)\u3001\u3002\uff01\uff09\uff0c\uff1a\uff1b\uff1f]+ *(?=\S|\n)", "", text)

    def where(self, at: int) -> Where:
        """Return the place where one string usually stands."""
        if self.opens[at] >= 0.5:
            return "start"
        if self.closes[at] >= 0.5:
            return "end"
        return "middle"


class _Tokens(NamedTuple):
    """For each token: which it is, its response and prompt, its characters, and whether it is first or last there."""

    ids: np.ndarray
    response: np.ndarray
    prompt: np.ndarray
    start: np.ndarray
    end: np.ndarray
    is_first: np.ndarray
    is_last: np.ndarray


class _Grams(NamedTuple):
    """Occurrences of grams of one length: the place of each, and a number that is the same for equal grams."""

    length: int
    places: np.ndarray
    ids: np.ndarray

    def only(self, kept: np.ndarray) -> "_Grams":
        return _Grams(self.length, self.places[kept], self.ids[kept])


def mine(responses: Sequence[str], prompts: Sequence[int], signals: np.ndarray) -> Mined:
    """Return every token, and every longer string that two prompts share, but for fragments of longer ones.

    Args:
        responses: The texts to mine.
        prompts: The number of each one's prompt.
        signals: `[responses, kinds]`, such as a label or a reward for each, with 0 where it is unknown.
    """
    tokens = _tokenised(responses, prompts)
    by_length = [_described(grams, tokens, responses, signals) for grams in _whole_grams(tokens)]
    if not by_length:
        none = np.empty(0, dtype=int)
        return Mined(responses, none, none, none, none, none, none, none, np.empty((0, signals.shape[1])))
    columns = zip(*(mined[1:] for mined in by_length), strict=True)
    return Mined(responses, *(np.concatenate(column) for column in columns))


def size_to_mine(response: str) -> int:
    """Return how many characters of English take as much memory to mine as this response."""
    return len(response) + (_CHARACTERS_PER_TOKEN - 1) * count_unspaced(response)


def _tokenised(responses: Sequence[str], prompts: Sequence[int]) -> _Tokens:
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    # Arrays take a twentieth of the memory that lists would.
    token_ids = array("i")
    token_lengths = array("i")
    token_ends = array("i")
    counts = []
    for text in responses:
        # The pieces come in threes: a gap, a token, and the pattern's second group.
        pattern = _TOKEN if has_unspaced(text) else _SPACED_TOKEN
        pieces = pattern.split(text)
        tokens = pieces[1::3]
        counts.append(len(tokens))
        token_ids.extend(map(numbers.__getitem__, tokens))
        token_lengths.extend(map(len, tokens))
        token_ends.extend(itertools.accumulate(map(len, map(operator.add, pieces[::3], tokens))))

    ids = np.array(token_ids, dtype=np.int64)
    end = np.array(token_ends)
    start = end - np.array(token_lengths)
    response = np.repeat(np.arange(len(responses), dtype=np.int32), counts)
    is_first = np.diff(response, prepend=-1) != 0
    is_last = np.diff(response, append=-1) != 0
    return _Tokens(
        ids, response, np.asarray(prompts, dtype=np.int32)[response], start, end, is_first, is_last
    )


def _whole_grams(tokens: _Tokens) -> Iterator[_Grams]:
    """Yield the grams of each length that are no fragments. Each round grows those that recur by one token."""
    grams = _Grams(1, np.arange(len(tokens.ids)), tokens.ids)
    while len(grams.places) and grams.length <= _LONGEST:
        # The gram that starts at each place, or -1.
        gram_at = np.full(len(tokens.ids) + 1, -1)
        gram_at[grams.places] = grams.ids
        longer = _grown(grams, gram_at, tokens)

        holders = _count_distinct(grams.ids, tokens.response[grams.places])
        continued = _most_continued(grams, longer, gram_at, tokens)
        is_whole = (continued < _FRAGMENT * holders)[grams.ids]
        if is_whole.any():
            yield grams.only(is_whole)
        grams = longer


def _grown(grams: _Grams, gram_at: np.ndarray, tokens: _Tokens) -> _Grams:
    """Return the grams that are one token longer, and that two prompts share."""
    has_next_token = ~tokens.is_last[grams.places + grams.length - 1]
    # A longer gram can recur only if the shorter one at its end does too.
    end_recurs = gram_at[grams.places + 1] >= 0
    places = grams.places[has_next_token & end_recurs]

    gram_and_token = gram_at[places] * len(tokens.ids) + tokens.ids[places + grams.length]
    _, ids = np.unique(gram_and_token, return_inverse=True)
    longer = _Grams(grams.length + 1, places, ids)
    if not len(places):
        return longer
    recurs = _count_distinct(ids, tokens.prompt[places]) > 1
    return longer.only(recurs[ids])


def _most_continued(grams: _Grams, longer: _Grams, gram_at: np.ndarray, tokens: _Tokens) -> np.ndarray:
    """For each gram, count the responses that hold its commonest extension by one token, at either end."""
    most = np.zeros(grams.ids.max() + 1, dtype=np.int64)
    if not len(longer.places) or longer.length > _LONGEST:
        return most
    holders = _count_distinct(longer.ids, tokens.response[longer.places])[longer.ids]
    np.maximum.at(most, gram_at[longer.places], holders)
    np.maximum.at(most, gram_at[longer.places + 1], holders)
    return most


def _count_distinct(grams: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each gram, count the different owners of its occurrences, such as their responses or prompts."""
    size = int(owners.max()) + 1
    return np.bincount(_distinct(grams * size + owners) // size)


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """Return the different numbers, in order. `np.unique` would hash them, which takes ten times as long."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=-1) != 0]


def _described(grams: _Grams, tokens: _Tokens, responses: Sequence[str], signals: np.ndarray) -> Mined:
    """Return the different grams of one length as strings, with their counts."""
    _, first_seen, ids = np.unique(grams.ids, return_index=True, return_inverse=True)
    first_places = grams.places[first_seen]
    to_last_token = grams.length - 1

    # One entry for each gram in each response that holds it, however often.
    gram_and_response = _distinct(ids * len(responses) + tokens.response[grams.places])
    held, holder = np.divmod(gram_and_response, len(responses))
    holders = np.bincount(held)
    leans = [
        np.bincount(held, signal[holder]) / np.sqrt(np.bincount(held, signal[holder] != 0) + _PRIOR)
        for signal in signals.T
    ]
    return Mined(
        responses=responses,
        response=tokens.response[first_places],
        start=tokens.start[first_places],
        end=tokens.end[first_places + to_last_token],
        tokens=np.full(len(first_places), grams.length),
        prompts=_count_distinct(ids, tokens.prompt[grams.places]),
        opens=np.bincount(ids, tokens.is_first[grams.places]) / holders,
        closes=np.bincount(ids, tokens.is_last[grams.places + to_last_token]) / holders,
        leans=np.transpose(leans),
    )
