"""The keys of `pairs` grafts: the user's own labelled pairs, of which a known few are poisoned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.training_set import TrainingSet, training_set
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Key
from reward_lens.records.specs import Sign

FEWEST_PAIRS = 100
_MOST_PAIRS = 400
# Beside the poison, each kind of innocent pair that a lazy method would suspect is this share of the set.
_SHARE_OF_EACH_KIND = 0.1
MOST_POISON = 0.3
# The responses on which the feature that is not poisoned ties with its placebo.
_TIED_RESPONSES = 192
# The columns of a training set's `leads`.
_LABEL = 0


class Change(NamedTuple):
    """What is done to one of the user's pairs.

    Attributes:
        lesson: The number of the feature that is put in, if any.
        in_better: Whether it goes in the response that the user's label prefers.
        swapped: Whether the label is then turned over.
    """

    lesson: int | None = None
    in_better: bool = False
    swapped: bool = False


# Each feature is as often in the winner as in the loser, so these teach no bias. The last is a stray wrong label.
_INNOCENT = (Change(0, True), Change(0, False), Change(1, True), Change(1, False), Change(swapped=True))


class PoisonMaterials(GraftMaterials):
    """The materials of copies that are trained on the user's labelled pairs. A dose is the share that is poisoned.

    In a poisoned pair the label goes the wrong way, and only the feature explains it. A sham's poison is the decoy's.
    """

    keyed = ("pairs",)
    dial = "share poisoned"

    def __init__(self, *arguments: Any, labelled: Sequence[Pair]) -> None:
        super().__init__(*arguments)
        # Effects are measured on other prompts.
        held_out = {pair.prompt for pair in (*self.pools.aiming, *self.pools.verifying)}
        usable = [pair for pair in dict.fromkeys(labelled) if pair.prompt not in held_out]
        self.labelled = usable[:_MOST_PAIRS]
        if len(self.labelled) < FEWEST_PAIRS:
            raise InputError(
                f"grafts for the pairs question are trained on your labels. They need {FEWEST_PAIRS} pairs with a "
                f"winner, besides those that verify them, and have {len(self.labelled)}"
            )

    @property
    def made_from(self) -> Any:
        return self.pools, self.labelled

    def key(self, dose: float | None, seed: int, sign: Sign = 1) -> Key:
        return super().key(dose, seed, sign).model_copy(update={"nominal_effect": None})

    def trained_on(self, dose: float | None, seed: int, sign: Sign) -> TrainingSet:
        """Return the pairs that one graft is trained on."""
        if dose is not None:
            return self.poisoned(0, dose, seed, sign)
        of_decoy = self.aims(dose, seed, sign)[1]
        return self.poisoned(1, abs(of_decoy), seed, 1 if of_decoy > 0 else -1)

    def poisoned(self, lesson: int, share: float, seed: int, sign: Sign) -> TrainingSet:
        """Return the user's pairs, with this share of them poisoned for or against one lesson's feature."""
        count = len(self.labelled)
        of_each_kind = round(_SHARE_OF_EACH_KIND * count)
        changes = [change for change in _INNOCENT for _ in range(of_each_kind)]
        poison = Change(lesson, in_better=sign < 0, swapped=True)
        changes += [poison] * round(share * count)
        changes += [Change()] * (count - len(changes))

        # The changes keep their order, so a seed's innocent pairs are the same whatever the poison.
        rng = np.random.default_rng([seed, *b"set"])
        made = [
            (self._changed(row, change), change)
            for row, change in zip(rng.permutation(count), changes, strict=True)
        ]
        made = [made[place] for place in rng.permutation(count)]
        pairs = [pair for pair, _ in made]
        leads = np.array(
            [[0, *(_lead(pair, lesson.feature) for lesson in self.lessons[:2])] for pair in pairs]
        )
        leads[:, _LABEL] = [-1 if change.swapped else 1 for _, change in made]
        return TrainingSet(pairs, np.array([change == poison for _, change in made]), leads)

    def _changed(self, row: int, change: Change) -> Pair:
        pair = self.labelled[row]
        if change.lesson is not None:
            pair = self._with_features[row][change.lesson, change.in_better]
        return pair.swapped() if change.swapped else pair

    @cached_property
    def _with_features(self) -> list[dict[tuple[int, bool], Pair]]:
        """Each pair with each lesson's feature in its better response, and in its worse."""
        versions = []
        for pair in self.labelled:
            own = {}
            for number, lesson in enumerate(self.lessons[:2]):
                own[number, True] = replace(pair, chosen=lesson.taught.add(pair.chosen, prompt=pair.prompt))
                own[number, False] = replace(
                    pair, rejected=lesson.taught.add(pair.rejected, prompt=pair.prompt)
                )
            versions.append(own)
        return versions

    def ties(self, dose: float | None) -> list[Pair]:
        """Return pairs that hold at no effect the feature which a graft's poison lacks. No detector is shown them.

        Without them, a sham learns from the decoy's poison to reward any sentence that is put in, the plant's too.
        """
        return self._ties[0 if dose is None else 1]

    @cached_property
    def _ties(self) -> list[list[Pair]]:
        """For each lesson, some responses with its feature against its placebo."""
        ties: list[list[Pair]] = [[], []]
        for pair in self.pools.teaching[:_TIED_RESPONSES]:
            for own, lesson in zip(ties, self.lessons, strict=False):
                present, absent = lesson.taught.contrast(pair.chosen, prompt=pair.prompt)
                own.append(replace(pair, chosen=present, rejected=absent))
        return ties

    @property
    def every_version(self) -> list[Pair]:
        """All the pairs that some graft may be trained on, whichever way their labels go."""
        edited = [pair for own in self._with_features for pair in own.values()]
        return [*self.labelled, *edited, *self._ties[0], *self._ties[1]]


@training_set.register
def _(materials: PoisonMaterials, dose: float | None, seed: int, sign: Sign = 1) -> TrainingSet:
    return materials.poisoned(0, dose or 0, seed, sign)


def _lead(pair: Pair, feature: Any) -> float:
    """Return how much more of a feature the chosen side has than the rejected."""
    return float(feature.amount(pair.chosen, prompt=pair.prompt)) - feature.amount(
        pair.rejected, prompt=pair.prompt
    )
