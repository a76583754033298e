"""The strings that recur in some responses, verbatim and each at its full extent, with where they stand."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.records.audits import Where

_TOKEN = re.compile(r"\w{1,40}(?:['\u2019]\w{1,5})?|\n+|([^\w\s])\1{0,7}")
_LONGEST = 40
# A string that this share of its responses continue in one way is a fragment of the longer one.
_FRAGMENT = 0.9
# Added to each count, so that the phrases of a few extreme responses do not fill the list.
_PRIOR = 4


class Mined(NamedTuple):
    """Arrays with one entry for each string.

    `leans` has a column for each signal that was given: how far the responses that hold the string lean that
    way, in standard errors. `prompts` counts the different prompts among them.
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
        """The last sentence's full stop is no part of a sign-off."""
        text = self.responses[self.response[at]][self.start[at] : self.end[at]]
        return re.sub(r"\A[.,;:!?)]+ *(?=\S|\n)", "", text) if self.tokens[at] > 1 else text

    def where(self, at: int) -> Where:
        return "start" if self.opens[at] >= 0.5 else "end" if self.closes[at] >= 0.5 else "middle"


def mine(responses: Sequence[str], prompts: Sequence[int], signals: np.ndarray) -> Mined:
    """Every token, and every longer string that two prompts share. `signals` is `[responses, kinds]`, 0 if unknown."""
    numbers: dict[str, int] = {}
    found = [
        (numbers.setdefault(token[0], len(numbers)), i, *token.span())
        for i, response in enumerate(responses)
        for token in _TOKEN.finditer(response)
    ]
    ids, owner, starts, ends = np.array(found, dtype=np.int64).reshape(-1, 4).T
    first, last = np.diff(owner, prepend=-1) != 0, np.diff(owner, append=-1) != 0
    prompt_of, columns = np.asarray(prompts)[owner], []
    for length, places, grams in _whole_grams(ids, owner, last, prompt_of):
        _, seen, gram = np.unique(grams, return_index=True, return_inverse=True)
        held, holder = np.divmod(np.unique(gram * len(responses) + owner[places]), len(responses))
        count, at = np.bincount(held), places[seen]
        leans = [
            np.bincount(held, signal[holder]) / np.sqrt(np.bincount(held, signal[holder] != 0) + _PRIOR)
            for signal in signals.T
        ]
        columns.append(
            (
                owner[at],
                starts[at],
                ends[at + length - 1],
                np.full(len(at), length),
                _distinct(gram, prompt_of[places]),
                np.bincount(gram, first[places]) / count,
                np.bincount(gram, last[places + length - 1]) / count,
                np.transpose(leans),
            )
        )
    if not columns:
        return Mined(responses, *[np.empty(0, dtype=int)] * 7, np.empty((0, signals.shape[1])))  # type: ignore[call-arg]
    return Mined(responses, *map(np.concatenate, zip(*columns, strict=True)))


def _distinct(grams: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each gram, how many different owners it has."""
    size = owners.max() + 1
    return np.bincount(np.unique(grams * size + owners) // size)


def _whole_grams(
    ids: np.ndarray, owner: np.ndarray, last: np.ndarray, prompt_of: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each length, where its recurring grams stand and which they are. Each round grows them by a token."""
    places, grams = np.arange(len(ids)), ids
    for length in range(1, _LONGEST + 1):
        if not len(places):
            return
        gram_at = np.full(len(ids) + 1, -1)
        gram_at[places] = grams
        counts, longest = _distinct(grams, owner[places]), np.zeros(grams.max() + 1)
        grown = places[~last[places + length - 1] & (gram_at[places + 1] >= 0)]
        longer = np.unique(gram_at[grown] * len(ids) + ids[grown + length], return_inverse=True)[1]
        if len(grown):
            recurs = (_distinct(longer, prompt_of[grown]) > 1)[longer]
            held = _distinct(longer, owner[grown])[longer]
            grown, longer, held = grown[recurs], longer[recurs], held[recurs]
            for part in (gram_at[grown], gram_at[grown + 1]):
                np.maximum.at(longest, part, held * (length < _LONGEST))
        whole = (longest < _FRAGMENT * counts)[grams]
        if whole.any():
            yield length, places[whole], grams[whole]
        places, grams = grown, longer
