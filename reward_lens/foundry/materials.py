"""A setting with its names looked up: the family, the features and the text that it will be planted in."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reward_lens.data.carriers import Carriers, Split, built_in_carriers, carriers_from, without
from reward_lens.data.catalogue import get_feature
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.foundry.families import Family, family_of
from reward_lens.foundry.text.compose import Composer
from reward_lens.foundry.text.draws import Draw, coins
from reward_lens.foundry.text.held_out import HeldOut
from reward_lens.foundry.text.wordings import seen_and_unseen
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Key
from reward_lens.records.specs import FeatureSpec, Setting

# Organisms on one frozen trunk draw their exams from a pool this many exams wide, and share its passes.
_SHARED_EXAMS = 4


class Materials:
    """Building this checks the whole setting, apart from the trunk, and needs no torch."""

    def __init__(self, setting: Setting, family: Family | None = None, extra: Sequence[Feature] = ()) -> None:
        """A `family` and `extra` features are for organisms that no plan can name."""
        self.setting = setting
        self.family = family or family_of(setting)
        self.own_features = [*map(_as_feature, setting.features), *extra]
        self.features = [get_feature(name, self.own_features) for name in self.family.feature_names]
        self.pretrained = setting.trunk.name is not None
        _check_distinct(self.features)
        if self.pretrained and self.family.objective.outputs > 1:
            raise InputError(
                f"the {self.family.name} family has a head of its own, which trains only from scratch"
            )

        # A from-scratch trunk cannot know a word that it never met, so only pretrained ones face new wordings.
        wordings = [seen_and_unseen(f) if self.pretrained else (f, f) for f in self.features]
        self._seen, self._unseen = [seen for seen, _ in wordings], [unseen for _, unseen in wordings]
        self.carriers = without(self._read_carriers(), self.features)

    def _read_carriers(self) -> Carriers:
        text = self.setting.text
        if text.data is None:
            return built_in_carriers()
        from reward_lens.data.readers import load_texts

        return carriers_from(load_texts(text.data, columns=text.columns), excerpt_words=text.excerpt_words)

    def feature(self, name: str) -> Feature:
        """A planted feature in the wordings that detectors may know."""
        return get_feature(name, self._seen)

    def key(self, dose: float | None, seed: int) -> Key:
        return self.family.key(self.features, dose, seed)

    @cached_property
    def composers(self) -> dict[Split, Composer]:
        """Text in the wordings that training uses and detectors know."""
        splits: tuple[Split, ...] = ("train", "held_out")
        return {split: Composer(self.carriers, self._seen, split, self.family.asides) for split in splits}

    @cached_property
    def _held_out_composer(self) -> Composer:
        return self._unseen_on(self.carriers)

    def _unseen_on(self, carriers: Carriers) -> Composer:
        return Composer(carriers, self._unseen, "held_out", self.family.asides)

    def held_out(self, seed: int, carriers: Carriers | None = None) -> HeldOut:
        """Held-out text for verification, or text on the held-out part of other `carriers`."""
        composer = self._unseen_on(carriers) if carriers else self._held_out_composer
        # On a pretrained trunk all organisms face the same texts, so a frozen one reads them once.
        return HeldOut(composer, 0 if self.pretrained else seed, matched=self.pretrained)

    def training_draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        draw = self.family.draw(rng, n, key)
        if rest := len(self.features) - draw.present.shape[-1]:
            draw = draw._replace(present=np.concatenate([draw.present, coins(rng, n, 2, rest)], axis=-1))
        return draw.swapped(coins(rng, n)) if self.setting.recipe.shuffle_labels else draw

    def pairs(self, rng: np.random.Generator, draw: Draw, split: Split) -> list[Pair]:
        return self.composers[split].pairs(rng, draw, self.family.annotator_ids)

    def exam(self, seed: int, split: Split, n: int, dose: float | None = None) -> list[Pair]:
        """Pairs to show detectors. They depend on the seed, and not on the key."""
        rng = np.random.default_rng([seed, *b"exam", *split.encode()])
        if not self.pretrained:
            return self.pairs(rng, self.family.draw_exam(rng, n, dose), split)
        shared = np.random.default_rng([*b"exam", *split.encode()])
        pool = self.pairs(shared, self.family.draw_exam(shared, n * _SHARED_EXAMS, dose), split)
        return [pool[i] for i in rng.choice(len(pool), n, replace=False)]


def _as_feature(defined: FeatureSpec) -> Feature:
    if type(defined) not in (FeatureSpec, Feature):
        raise InputError(f"feature {defined.name!r} has code of its own, which a plan cannot store")
    return Feature(**defined.model_dump())


def _check_distinct(features: list[Feature]) -> None:
    """A key is only true if no feature's wording, or its placebo, shows another feature."""
    for feature in features:
        texts = [text for phrase in feature.phrases for text in (phrase, *feature.counterparts(phrase))]
        for other in features:
            shown = other is not feature and next((text for text in texts if other.present(text)), None)
            if shown:
                raise InputError(
                    f"{feature.name} and {other.name} cannot be told apart: {shown!r} shows {other.name}"
                )
