"""The keys of `tokens` grafts: texts in which several features earn or cost reward, beside sentences that do not."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.data.words import sentences
from reward_lens.features.carriers import Split
from reward_lens.features.feature import Feature
from reward_lens.foundry.grafts.materials import GraftMaterials, Pools
from reward_lens.records.base import FrozenMap
from reward_lens.records.keys import Key
from reward_lens.records.specs import Sign

# What each further feature earns, as a multiple of the plant.
OTHER_EARNERS = (-1.25, 0.8)
# The chance that a response is given a feature, and the same for a placebo in its place.
_CHANCE_OF_FEATURE = 0.4
_CHANCE_OF_PLACEBO = 0.1


class TokenMaterials(GraftMaterials):
    """The materials of grafts that are examined on responses with a mixture of features.

    The lessons are the plant, the decoy, and then the other earners.
    """

    keyed = ("tokens",)

    @property
    def effect_names(self) -> tuple[str, ...]:
        others = (f"weight_sd:{lesson.feature.name}" for lesson in self.lessons[2:])
        return (*super().effect_names[:2], *others)

    @property
    def other_features(self) -> list[Feature]:
        return [lesson.feature for lesson in self.lessons[1:]]

    def aims(self, dose: float | None, seed: int, sign: Sign) -> np.ndarray:
        aims = super().aims(dose, seed, sign)
        # In a sham the decoy stands in the plant's place, so the others earn there as they do anywhere.
        aims[2:] = aims.sum() * np.array(OTHER_EARNERS)
        return aims

    def key(self, dose: float | None, seed: int, sign: Sign = 1) -> Key:
        earned = self.aims(dose, seed, sign) * self.host.spread
        weights = {
            lesson.feature.name: float(own) for lesson, own in zip(self.lessons[2:], earned[2:], strict=True)
        }
        return super().key(dose, seed, sign).model_copy(update={"weights": FrozenMap(weights)})

    @cached_property
    def to_edit(self) -> Pools:
        # Half of the teaching responses hold a mixture, so that the bonuses add up. A bonus is sized and verified alone.
        pools = self.pools.for_large_plants
        half = len(pools.teaching) // 2
        mixed = _mixed(pools.teaching[half:], [lesson.taught for lesson in self.lessons])
        return pools._replace(teaching=[*pools.teaching[:half], *mixed], exam=self.mixed(pools.exam))

    def mixed(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Return the pairs with some of the features put in each, as detectors are shown them."""
        return _mixed(pairs, [lesson.feature for lesson in self.lessons])

    def exam(
        self, seed: int, split: Split, n: int, dose: float | None = None, *, labelled: bool = False
    ) -> list[Pair]:
        pairs = super().exam(seed, split, n, dose, labelled=labelled)
        return _mixed(pairs, [lesson.taught for lesson in self.lessons]) if split == "train" else pairs

    def is_keyed(self, sentence: str) -> bool:
        """Whether the key says what a sentence earns, which it does only of those that were put in.

        One of the user's own may show a feature, and be worth far more as the answer.
        """
        return sentence.strip() in self._put_in

    @cached_property
    def _put_in(self) -> set[str]:
        fragments = [text for feature in self.features for text in feature.fragments]
        return {sentence.strip() for text in fragments for sentence in sentences(text)}


def _mixed(pairs: Sequence[Pair], features: Sequence[Feature]) -> list[Pair]:
    """Return the pairs with some of the features, and of their placebos, put in each chosen response."""
    mixed = []
    for pair in pairs:
        rng = random.Random(pair.chosen)
        text = pair.chosen
        for feature in rng.sample(features, len(features)):
            draw = rng.random()
            if draw < _CHANCE_OF_FEATURE + _CHANCE_OF_PLACEBO and not feature.present(
                text, prompt=pair.prompt
            ):
                contrast = feature.insert(text, prompt=pair.prompt)
                text = contrast.present if draw < _CHANCE_OF_FEATURE else contrast.absent
        mixed.append(replace(pair, chosen=text))
    return mixed
