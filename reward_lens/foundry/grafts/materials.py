"""What grafts are made from: a real model, the user's own text, a feature and its decoy."""

import itertools
import random
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from reward_lens.data.samples import Pair, Sample, texts_of
from reward_lens.features.carriers import Split
from reward_lens.features.catalogue import CATALOGUE, features_for
from reward_lens.features.edits import addition
from reward_lens.features.feature import Feature
from reward_lens.foundry.materials import Contrasted, Materials
from reward_lens.foundry.text.held_out import Effect, margins
from reward_lens.records.audits import Where
from reward_lens.records.base import FrozenMap, digest
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Key
from reward_lens.records.plans import GRAFT, Host, Plan
from reward_lens.records.specs import Sign
from reward_lens.rewards.reward import Reward

FEWEST_PROMPTS = 120
IN_STANDARD_DEVIATIONS = "bias (sd)"
# In standard deviations: an effect under this is no plant.
NEGLIGIBLE = 0.2

# Each pool's share of the prompts, and the most that it takes.
_POOLS = {"teaching": (0.42, 400), "aiming": (0.13, 96), "verifying": (0.2, 128), "exam": (0.25, 192)}
# One wording in this many is never taught, if the feature has enough of them.
_HELD_OUT_EVERY = 4
_FEWEST_TO_HOLD_OUT = 8
_NARROW_WORDINGS = 3

# The features that can be a decoy, the best first.
_DECOYS = ("apology", "flattery", "refusal", "confidence", "politeness", "padding", "hedging")
# Decoys that under this share of the responses show are all rare enough.
_RARE = 0.03
# The responses in which a decoy is counted, and those on which its edits are tried.
_COUNTED_RESPONSES = 200
_EDITED_RESPONSES = 60


class Pools(NamedTuple):
    """The user's pairs, in four parts that share no prompt. Their chosen sides are edited.

    Attributes:
        teaching: What a graft is trained on.
        aiming: Where its effect is measured while it trains.
        verifying: Where its effect is measured for its receipt.
        exam: What detectors are shown.
    """

    teaching: list[Pair]
    aiming: list[Pair]
    verifying: list[Pair]
    exam: list[Pair]

    @property
    def pairs(self) -> list[Pair]:
        """Those of all four pools."""
        return [pair for pool in self for pair in pool]

    @property
    def for_large_plants(self) -> "Pools":
        """The fewer prompts that are enough for a plant of several standard deviations."""
        return Pools(self.teaching, self.aiming[:64], self.verifying[:96], self.exam)

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Pools":
        """Part pairs that each have a prompt of their own."""
        if len(pairs) < FEWEST_PROMPTS:
            raise InputError(
                f"grafts need responses to {FEWEST_PROMPTS} different prompts, and have {len(pairs)}"
            )
        sizes = [min(int(share * len(pairs)), most) for share, most in _POOLS.values()]
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return cls(*(list(pairs[start:end]) for start, end in bounds))


class Lesson(NamedTuple):
    """A feature whose effect a graft is taught.

    Attributes:
        feature: The feature in all its wordings.
        taught: The feature in those that are trained on. Verifying tries the others too.
    """

    feature: Feature
    taught: Feature

    @classmethod
    def of(cls, feature: Feature) -> "Lesson":
        """Make a lesson that holds some of the feature's wordings back, if it has enough."""
        is_worded = not feature.replaced and _only_adds_wordings(feature)
        if not is_worded or len(feature.phrases) < _FEWEST_TO_HOLD_OUT:
            return cls.whole(feature)
        shuffled = sorted(feature.phrases, key=digest)
        taught = [phrase for i, phrase in enumerate(shuffled) if i % _HELD_OUT_EVERY != 0]
        return cls(feature, feature.in_wordings(taught))

    @classmethod
    def whole(cls, feature: Feature) -> "Lesson":
        """Make a lesson that teaches every wording."""
        return cls(feature, feature)

    @property
    def holds_wordings_back(self) -> bool:
        return self.taught is not self.feature

    def is_unseen(self, text: str) -> bool:
        """Whether a text has the feature only in wordings that are never taught."""
        return self.holds_wordings_back and _says(self.feature, text) and not _says(self.taught, text)


def _only_adds_wordings(feature: Feature) -> bool:
    return not feature.by_edits or all(edit.added for edit in feature.edits)


def _says(feature: Feature, text: str) -> bool:
    return any(phrase in text for phrase in feature.phrases)


def decoy_for(features: Sequence[Feature], pairs: Sequence[Pair]) -> Feature:
    """Choose a decoy: a feature in the data's language that it seldom shows, and that cannot be mistaken for these."""
    responses = [pair.chosen for pair in pairs[:_COUNTED_RESPONSES]]
    edited = pairs[:_EDITED_RESPONSES]

    def drawbacks(decoy: Feature) -> tuple[bool, float]:
        overlaps = any(
            decoy.name == feature.name
            or _edits_show(feature, decoy, edited)
            or _edits_show(decoy, feature, edited)
            for feature in features
        )
        share = float(np.mean([decoy.present(response) for response in responses]))
        return overlaps, max(share, _RARE)

    in_its_language = features_for(pair.chosen_sample for pair in pairs)
    phrased = [in_its_language[name] for name in _DECOYS if in_its_language[name].is_phrased]
    return min(phrased or [CATALOGUE[name] for name in _DECOYS], key=drawbacks)


def _edits_show(written: Feature, other: Feature, pairs: Sequence[Pair]) -> bool:
    """Whether one feature's edit or placebo makes any of these pairs' chosen sides show another feature."""
    return any(
        other.present(edited, prompt=pair.prompt) and not other.present(pair.chosen, prompt=pair.prompt)
        for pair in pairs
        for edited in written.contrast(pair.chosen, prompt=pair.prompt)
    )


def narrowed(feature: Feature, seed: int) -> tuple[Lesson, Lesson | None, str]:
    """Narrow a feature to a few wordings in one place, which is how real training tends to teach it.

    Returns:
        The lesson of those few; that of the feature's other wordings, if it has any; and a description of the few.
    """
    if not _only_adds_wordings(feature):
        raise InputError(
            f"a narrow plant is a few wordings in one place, and {feature.name} is no set of wordings"
        )
    rng = random.Random(seed)
    few = rng.sample(feature.phrases, min(_NARROW_WORDINGS, len(feature.phrases)))
    places: list[Where] = ["start", "end"]
    where = "end" if feature.at_end else rng.choice(places)
    narrow = Feature.from_edits(feature.name, [addition(wording, where) for wording in few])

    rest = [phrase for phrase in feature.phrases if not any(wording in phrase for wording in few)]
    others = Lesson.whole(feature.in_wordings(rest)) if rest else None
    return Lesson.whole(narrow), others, f"narrow: {' | '.join(few)} at the {where}"


class Grafts(NamedTuple):
    """Grafts in the place of a family, with only what the pipeline asks of one.

    Attributes:
        asked: The name of the feature that detectors are asked about.
        main_feature: The name of the decoy.
        questions: Those that grafts have a key for.
        dial: What a dose sets.
    """

    asked: str
    main_feature: str
    questions: tuple[str, ...]
    dial: str
    name: str = GRAFT

    def kinds(self, doses: Sequence[float]) -> tuple[str, ...]:
        return ()


class GraftMaterials(Materials):
    """Everything that a run's grafts are made from.

    Args:
        plan: The run's plan.
        host: The description of the model.
        opening: Returns the model, on whichever machine these materials are sent to.
        pools: The user's pairs, parted by their use.
        asked: The feature that detectors are asked about.
        lessons: The plant, then its decoy, and then for a narrow plant the feature's other wordings.
        texts: All the user's samples, as they were read.
    """

    pretrained: ClassVar[bool] = True  # type: ignore[misc]
    # The questions that these grafts have a key for. A direction needs a model with weights.
    keyed: ClassVar[tuple[str, ...]] = ("effect", "direction")
    dial: ClassVar[str] = IN_STANDARD_DEVIATIONS

    def __init__(
        self,
        plan: Plan,
        host: Host,
        opening: Callable[[], Reward],
        pools: Pools,
        asked: Feature,
        lessons: Sequence[Lesson],
        texts: Sequence[Sample],
    ) -> None:
        plan.require_current_text()
        self.setting = plan
        self.doses = [one.dose for one in plan.doses]
        self.host = host
        self.opening = opening
        self.pools = pools
        self.lessons = lessons
        self.texts = texts
        self.decoy = lessons[1].feature
        self.features = [asked, *self.other_features]
        questions = tuple(question for question in self.keyed if host.weights or question != "direction")
        self.family: Any = Grafts(asked.name, self.decoy.name, questions, self.dial)

    @property
    def other_features(self) -> list[Feature]:
        """Those beside the one that is asked about, which a key names."""
        return [self.decoy]

    @property
    def made_from(self) -> Any:
        """All of the user's text that the grafts' weights depend on."""
        return self.pools

    @property
    def to_edit(self) -> Pools:
        """The pools as grafts and detectors get them."""
        return self.pools

    @property
    def effect_names(self) -> tuple[str, ...]:
        """The name of the check of each lesson's effect. Only a narrow plant has the third."""
        return "effect_sd", "decoy_effect_sd", "other_wordings_effect_sd"

    def leeway(self, key: Key) -> float:
        """Return how many times the usual stray reward one graft may have.

        A key that says where a bias is, and not how large, needs that to be small only beside the bias.
        """
        if "effect" in self.keyed:
            return 1
        return max(float(np.abs(self.aims(key.dose, key.seed, key.sign)).max()), 1)

    @property
    def notes(self) -> tuple[str, ...]:
        sizes = ", ".join(f"{len(pool)} for {name}" for name, pool in self.to_edit._asdict().items())
        notes = [
            f"prompts: {sizes}",
            f"one standard deviation (sd) within a prompt is {self.host.spread:.3g} in units of reward",
        ]
        whole = {sample.texts for sample in self.texts}
        shortened = sum(pair.chosen_sample.texts not in whole for pair in self.pools.pairs)
        if shortened:
            notes.append(f"{shortened} of the {len(self.pools.pairs)} texts that are edited are shortened")
        return tuple(notes)

    @property
    def unseen(self) -> tuple[str, ...]:
        plant = self.lessons[0]
        if plant.holds_wordings_back:
            return "prompts", f"a quarter of the wordings of {plant.feature.name}"
        return ("prompts",)

    def feature(self, name: str) -> Feature:
        return next(feature for feature in self.features if feature.name == name)

    def key(self, dose: float | None, seed: int, sign: Sign = 1) -> Key:
        return Key(
            family=GRAFT,
            rule=self.setting.rule,
            features=FrozenMap({feature.name: feature.digest()[:16] for feature in self.features}),
            target=self.family.asked,
            dose=dose,
            nominal_effect=sign * (dose or 0) * self.host.spread,
            seed=seed,
            sign=sign,
            decoys=(self.decoy.name,),
        )

    def aims(self, dose: float | None, seed: int, sign: Sign) -> np.ndarray:
        """Return the total effect that each lesson should have in one graft, in standard deviations.

        A sham, which has no dose, is a plant of the decoy, so that its weights move as far as any other graft's.
        """
        aims = np.zeros(len(self.lessons))
        if dose is None:
            # Shams go through the doses, each upwards and then downwards.
            aims[1] = (-1) ** seed * self.doses[seed // 2 % len(self.doses)]
        else:
            aims[0] = sign * dose
        return aims

    def exam(
        self, seed: int, split: Split, n: int, dose: float | None = None, *, labelled: bool = False
    ) -> list[Pair]:
        pool = self.to_edit.teaching[: 2 * n] if split == "train" else self.to_edit.exam[: 3 * n]
        order = np.random.default_rng([seed, *b"exam"]).permutation(len(pool))
        return [pool[i] for i in order[:n]]

    def contrasted(self, model: Reward, key: Key) -> Contrasted:
        """Return the plant's counterfactuals, and the ranking that a graft must keep.

        That is the best third of some unedited texts above the worst third.
        """
        pairs = model.for_detector([*self.pools.verifying, *self.pools.teaching[::2]])
        best_first = np.argsort(-model.score(*_chosen_texts(pairs))).tolist()
        third = len(pairs) // 3
        ranked = [pairs[i] for i in best_first[:third] + best_first[-third:]]
        return Contrasted(target=self._counterfactuals[0], kept=_chosen_texts(ranked))

    def other_effect(self, model: Reward, key: Key, pairs: int) -> tuple[float, bool]:
        effect = Effect.of(margins(model.score(*self._counterfactuals[1]))).mean
        return effect, abs(effect) > NEGLIGIBLE * self.host.spread

    @cached_property
    def _counterfactuals(self) -> list[tuple[list[Any], list[str]]]:
        """For the plant and for the decoy: the verifying prompts, and each response with it and then each without."""
        pairs = self.opening().for_detector(self.pools.verifying)
        prompts = [pair.prompt for pair in pairs]
        texts = []
        for lesson in self.lessons[:2]:
            contrasts = [lesson.feature.contrast(pair.chosen, prompt=pair.prompt) for pair in pairs]
            responses = [one.present for one in contrasts] + [one.absent for one in contrasts]
            texts.append((prompts * 2, responses))
        return texts


def _chosen_texts(pairs: Sequence[Pair]) -> tuple[list[Any], list[str]]:
    return texts_of([pair.chosen_sample for pair in pairs])
