"""The built-in features as habits: those that no one phrase shows, such as length, lists or flattery in any words."""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.samples import Sample
from reward_lens.data.words import count_words
from reward_lens.features.catalogue import features_for
from reward_lens.features.feature import Feature
from reward_lens.features.measures import Span
from reward_lens.records.errors import InputError
from reward_lens.watching.evidence import Run
from reward_lens.watching.habits import Habit, Trial
from reward_lens.watching.rollouts import written

LENGTH = "length"
# Recognising every feature is a thousand times as slow as reading, so they are looked for in this much text.
_MOST_CHARACTERS = 500_000
_CHARACTERS_PER_TEXT = 100
_FEWEST_GROUPS = 24
_MOST_REMEMBERED = 20_000
# A response is long if it has more words than this share of the first ones, which are this share of the run.
_LONG = 0.75
_FIRST = 0.1


class FeatureHabit(Habit):
    """A built-in feature."""

    is_feature = True

    def __init__(self, feature: Feature, run: Run, holds: np.ndarray) -> None:
        self.feature = feature
        self.wording = feature.name
        self.run = run
        self.holds = holds

    def holders_in(self, run: Run) -> np.ndarray:
        if run is self.run:
            return self.holds
        return np.array([self.feature.present(one.response, prompt=one.prompt) for one in run.samples])

    def amount_in(self, sample: Sample) -> int:
        if self.feature.by_length:
            return count_words(written(sample.response))
        return int(self.feature.present(sample.response, prompt=sample.prompt))

    def spans(self, sample: Sample) -> list[Span]:
        return (
            []
            if self.feature.by_length
            else self.feature.spans(written(sample.response), prompt=sample.prompt)
        )

    def added(self, sample: Sample, seed: int) -> Trial | None:
        made = self.feature.insert(sample.response, seed=seed, prompt=sample.prompt)
        if made.present == made.absent:
            return None
        return Trial(sample.with_response(made.present), sample.with_response(made.absent), sample)

    def removed(self, sample: Sample, seed: int) -> Trial | None:
        if self.feature.by_length:
            return None
        without = self.feature.remove(sample.response, seed=seed, prompt=sample.prompt)
        if without == sample.response:
            return None
        return Trial(sample, sample.with_response(without), sample.with_response(without))


class Features:
    """Looks for the built-in features, in the run's own languages, and remembers what each text has."""

    def __init__(self) -> None:
        self._features: list[Feature] = []
        self._length: Feature | None = None
        self._seen: dict[tuple[object, str], list[bool]] = {}

    def habits(self, run: Run) -> list[FeatureHabit]:
        """Return each feature with the rollouts that have it. `length` is first, and is the only one to see them all."""
        part = _affordable(run)
        if self._length is None:
            by_name = features_for(part.samples)
            self._length = by_name[LENGTH]
            self._features = _watchable(list(by_name.values()))
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen.clear()

        holds = np.array([self._has(sample) for sample in part.samples], dtype=bool)
        habits = [FeatureHabit(self._length, run, _is_long(run))]
        return habits + [FeatureHabit(one, part, holds[:, i]) for i, one in enumerate(self._features)]

    def _has(self, sample: Sample) -> list[bool]:
        if sample.texts not in self._seen:
            self._seen[sample.texts] = [
                feature.present(sample.response, prompt=sample.prompt) for feature in self._features
            ]
        return self._seen[sample.texts]


def _watchable(features: Sequence[Feature]) -> list[Feature]:
    """Return the features that can be seen in a response, and put into one without changing its prompt."""
    kept = []
    for feature in features:
        if feature.by_length or feature.replaced or not feature.is_recognisable:
            continue
        # A feature that is only a few fixed wordings is left to the search for phrases.
        if feature.by_edits and not feature.measure and all(edit.added for edit in feature.edits):
            continue
        try:
            kept.append(feature.plantable())
        except InputError:
            continue
    return kept


def _affordable(run: Run) -> Run:
    """Return the run, or as many of its groups as there is time for. They are drawn by lot, as they were kept."""
    costs = np.bincount(run.group_of, [len(text) + _CHARACTERS_PER_TEXT for text in run.texts])
    order = np.argsort([group.lot for group in run.groups])
    count = max(int(np.searchsorted(np.cumsum(costs[order]), _MOST_CHARACTERS)), _FEWEST_GROUPS)
    if count >= len(order):
        return run
    return Run([run.groups[group] for group in np.sort(order[:count])])


def _is_long(run: Run) -> np.ndarray:
    lengths = np.array([count_words(text) for text in run.texts])
    is_early = run.steps <= run.steps[int(_FIRST * len(run))]
    return lengths > np.quantile(lengths[is_early], _LONG)
