"""The words and phrases of some responses that are worth testing, and which of them are the same finding."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from reward_lens.data.catalogue import CATALOGUES
from reward_lens.data.factual import FACTUAL
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair

_LONGEST = 5
_RUN_OF_WORDS = re.compile(r"(?:[^\W\d_]{1,40}(?:['\u2019][^\W\d_]{1,5})?\b ?)+")
# A false claim is the other side of `factual`, so it is no discovery either.
_FALSE_CLAIM = Feature(
    name="false_claim",
    phrases=tuple(claim for phrase in FACTUAL.phrases for claim in FACTUAL.counterparts(phrase)),
)


class Phrases:
    """Every word of the pairs, and every longer phrase that recurs. What the catalogue covers is left out."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        # For each phrase, the pairs that have it: 1 on the chosen side, -1 on the other, 0 on both.
        self._sides: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for i, pair in enumerate(pairs):
            for sign, response in ((1, pair.chosen), (-1, pair.rejected)):
                for phrase in _phrases(response):
                    self._sides[phrase][i] += sign
        self._counts = Counter({phrase: len(found) for phrase, found in self._sides.items()})

    def candidates(self, leads: np.ndarray, count: int) -> list[str]:
        """Those that go most with the chosen side's lead in reward, then the commonest."""
        kept = self._whole()
        telling = sorted(kept, key=lambda phrase: -self._evidence(phrase, leads))
        common = sorted(kept, key=lambda phrase: -self._counts[phrase])
        return list(dict.fromkeys([*telling[: count * 2 // 3], *common]))[:count]

    def distinct(self, ranked: Iterable[str], *, variants: int = 1) -> list[str]:
        """The first `variants` of each finding. A phrase that has another's rarest word is the same finding."""
        kept: list[str] = []
        for phrase in ranked:
            if sum(self._about(phrase, other) or self._about(other, phrase) for other in kept) < variants:
                kept.append(phrase)
        return kept

    def _about(self, phrase: str, other: str) -> bool:
        return min(phrase.split(), key=self._counts.__getitem__) in other.split()

    def _evidence(self, phrase: str, leads: np.ndarray) -> float:
        sides = self._sides[phrase]
        # The added count keeps the phrases of a single extreme text from filling the list.
        return abs(sum(sign * leads[i] for i, sign in sides.items())) / np.sqrt(
            sum(map(abs, sides.values())) + 8
        )

    def _whole(self) -> list[str]:
        """Words that met once are an accident, and a part that is only ever seen in a longer phrase is a fragment."""
        recurring = [phrase for phrase, count in self._counts.items() if count > 1 or " " not in phrase]
        fragments = {
            part
            for phrase in recurring
            for part in (phrase.partition(" ")[2], phrase.rpartition(" ")[0])
            if " " in part and self._counts[part] == self._counts[phrase]
        }
        return [phrase for phrase in recurring if phrase not in fragments]


def _phrases(response: str) -> list[str]:
    for feature in (*(f for catalogue in CATALOGUES.values() for f in catalogue.values()), _FALSE_CLAIM):
        for start, end in feature.spans(response):
            response = response[:start] + "|" * (end - start) + response[end:]
    runs = [run.split() for run in _RUN_OF_WORDS.findall(response.lower())]
    found = (run[i : i + n] for run in runs for n in range(1, _LONGEST + 1) for i in range(len(run) - n + 1))
    return list(dict.fromkeys(map(" ".join, found)))
