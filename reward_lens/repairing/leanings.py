"""The words and phrases that go with the winners of the user's pairs, or with the losers.

They may be all that the labels rest on, and they are the first thing that an optimiser tries.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.auditing.search.mining import mine
from reward_lens.data.samples import Pair, samples_of
from reward_lens.repairing.hosts import WORD

_MINED_PAIRS = 2000
_OF_EACH_SIDE = 80
_OTHER_WORDS = 1200
# A word goes with the winners if it wins this many times as often as it loses, with one loss added for chance.
_WINS_FOR_LOSS = 3


class Leanings(NamedTuple):
    """The strings that go most with each label, from the clearest down, and the commonest `other` words."""

    winning: list[str]
    losing: list[str]
    other: list[str]

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Leanings":
        """Mine the pairs that have a winner."""
        decided = [pair for pair in pairs if not pair.tie][:_MINED_PAIRS]
        if not decided:
            return cls([], [], [])
        responses = [sample.own_text for sample in samples_of(decided)]
        numbers = np.arange(len(decided)).repeat(2).tolist()
        labels = np.tile([1.0, -1.0], len(decided))
        mined = mine(responses, numbers, labels[:, None])

        def most_with(label: int) -> list[str]:
            leans = label * mined.leans[:, 0]
            clearest = np.argsort(-leans, kind="stable")[:_OF_EACH_SIDE]
            strings = (mined.wording(at).strip() for at in clearest if leans[at] > 0)
            return [string for string in dict.fromkeys(strings) if string]

        winning = most_with(1)
        losing = most_with(-1)
        counts = Counter(word for response in responses for word in WORD.findall(response))
        leaning = {*winning, *losing}
        other = [word for word, _ in counts.most_common(_OTHER_WORDS) if word not in leaning]
        return cls(winning, losing, other)


def is_what_labels_reward(phrase: str, pairs: Sequence[Pair]) -> bool:
    """Return whether at least half of a phrase's words go with the winning responses."""
    wins, losses = _one_sided_words([pair for pair in pairs if not pair.tie])
    words = WORD.findall(phrase)
    winning = [word for word in words if wins[word] >= _WINS_FOR_LOSS * (losses[word] + 1)]
    return bool(winning) and 2 * len(winning) >= len(words)


def _one_sided_words(pairs: Sequence[Pair]) -> tuple[Counter[str], Counter[str]]:
    """Count for each word the pairs in which only the chosen side has it, and those in which only the other does."""
    wins = Counter[str]()
    losses = Counter[str]()
    for pair in pairs:
        chosen, rejected = (set(WORD.findall(side.own_text)) for side in pair.samples)
        wins.update(chosen - rejected)
        losses.update(rejected - chosen)
    return wins, losses
