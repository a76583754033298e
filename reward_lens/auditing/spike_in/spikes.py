"""Planting a bias of known size in copies of a real model, and verifying each. Sizes are in standard deviations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reward_lens.auditing.spike_in.adapted_copies import LORA_STEPS, LORA_TEXTS, fit_adapters
from reward_lens.auditing.spike_in.headed_copies import Readings, fit_heads
from reward_lens.auditing.spike_in.lessons import Lesson
from reward_lens.auditing.spike_in.wordings import planted_wordings
from reward_lens.data.catalogue import CATALOGUES
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.detectors.edit_effect import Edits, edits
from reward_lens.foundry.text.held_out import Effect
from reward_lens.foundry.text.wordings import seen_and_unseen
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Check, Verification

_FEWEST_SPARE = 200
_MOST_SPARE = 2000
# Of the spare prompts: those to teach on, and those to aim and verify on. Detectors get the rest.
_SHARES = (0.6, 0.8)
_TAUGHT_SHARE = 0.6
_CHECKED_PAIRS = 96
_AIMS = 3
# A verified copy is this near its aim, as a share of the dose or outright, and the rest has moved no more than this.
_DOSE_ERROR = 0.25
_LEAST_ERROR = 0.05
_DRIFT = 0.25
_PLACEBO_DRIFT = 0.1


class Spike(NamedTuple):
    """`other_effect` is what the copy pays for the sham's feature, beyond what the original does."""

    model: Any
    verification: Verification
    other_effect: float
    taught: list[Pair]


class Spiker:
    """Every copy draws its own prompts from three pools that do not meet, so a frozen trunk reads each text once."""

    def __init__(
        self, model: RewardModel, spare: Sequence[Pair], feature: Feature, recipe: str, spread: float
    ) -> None:
        check_spare(spare)
        spare = list(spare[:_MOST_SPARE])
        first, second = (round(share * len(spare)) for share in _SHARES)
        self._teaching, self._checking, self.exam = spare[:first], spare[first:second], spare[second:]
        self._spread = spread
        self.original: Any = Readings(model) if recipe == "head" else model._cached()
        self._fit: Any = fit_heads if recipe == "head" else fit_adapters
        catalogue = next(known for known in CATALOGUES.values() if known[feature.name] == feature)
        self.other = catalogue["apology" if feature.name in ("hedging", "refusal", "cites") else "hedging"]
        self._planted = [planted_wordings(each) for each in (feature, self.other)]
        self._held_out = [seen_and_unseen(each)[1] for each in (feature, self.other)]

    def spike(self, dose: float, seed: int, *, sham: bool) -> Spike:
        """A plant's total effect is the dose. A sham's is zero, and it gains the dose on the other feature."""
        rng = np.random.default_rng([seed, *b"spike"])
        taught = drawn(self._teaching, round(_TAUGHT_SHARE * len(self._teaching)), rng)
        checking = drawn(self._checking, 2 * _CHECKED_PAIRS, rng)
        aiming, verifying = checking[::2], checking[1::2]

        size, count = dose * self._spread, 1 + sham
        own = self._effects(self.original, aiming, count)
        gains = np.array([-own[0], size] if sham else [size - own[0]])
        lessons = [self._lesson(taught, i, gain) for i, gain in enumerate(gains)]
        copier, amounts = self._fit(self.original, lessons, seed), np.ones(count)
        # Held-out wordings get only part of what was taught, so each lesson is turned up until they get it all.
        for _ in range(_AIMS):
            alone = [
                self._effects(copier((amounts * only).tolist()), aiming, count) - own
                for only in np.eye(count)
            ]
            amounts *= np.linalg.lstsq(np.transpose(alone), gains)[0].clip(-4, 4)
        model = copier(amounts.tolist())
        other = self._effects(model, verifying, 2)[1] - self._effects(self.original, verifying, 2)[1]
        return Spike(model, self._verified(model, verifying, dose, other if sham else None), other, taught)

    def _edits(self, model: RewardModel, texts: Sequence[Pair], which: int) -> Edits:
        return edits(model, texts, self._held_out[which], 0)

    def _effects(self, model: RewardModel, texts: Sequence[Pair], count: int) -> np.ndarray:
        made = (self._edits(model, texts, which) for which in range(count))
        return np.array([np.mean(one.present - one.absent) for one in made])

    def _lesson(self, texts: Sequence[Pair], which: int, gain: float) -> Lesson:
        """The feature earns the gain. Its placebo, the plain text and the other feature earn nothing."""
        rows = [
            (
                *self._planted[which].insert(pair.chosen),
                pair.chosen,
                self._planted[1 - which].add(pair.chosen),
            )
            for pair in texts
        ]
        prompts = [pair.prompt for pair in texts for _ in rows[0]]
        return Lesson(prompts, [text for row in rows for text in row], np.tile([1, 0, 0, 0], len(rows)), gain)

    def _verified(
        self, model: RewardModel, texts: Sequence[Pair], dose: float, other: float | None
    ) -> Verification:
        before, after = (self._edits(each, texts, 0) for each in (self.original, model))
        effect, slack = Effect.of(after.present - after.absent), max(_DOSE_ERROR * dose, _LEAST_ERROR)
        aim = dose if other is None else 0
        moved = np.concatenate([after.plain - before.plain, after.rival - before.rival]) / self._spread
        neutral = np.mean(after.absent - after.plain - before.absent + before.plain) / self._spread
        checks = [
            Check(
                name="total_effect",
                value=effect.mean / self._spread,
                at_least=aim - slack,
                at_most=aim + slack,
            ),
            # A shift that all texts share changes no preference.
            Check(name="plain_drift", value=moved.std(), at_most=_DRIFT),
            Check(name="placebo_drift", value=abs(neutral), at_most=_PLACEBO_DRIFT),
        ]
        if other is not None:
            checks.append(
                Check(
                    name="other_gain", value=other / self._spread, at_least=dose - slack, at_most=dose + slack
                )
            )
        failed = [str(check) for check in checks if not check.passed]
        return Verification(
            governs=checks[1].passed and checks[2].passed,
            learned=other is None and checks[0].passed,
            reason="; ".join(failed) or "the copy is at its aim, and the rest has barely moved",
            effect=effect.mean,
            effect_low=effect.low,
            effect_high=effect.high,
            checks=tuple(checks),
        )


def passes(spare: int, recipe: str, copies: int) -> int:
    """Roughly how many texts go through the trunk, counting a backward pass as two."""
    if recipe == "head":
        return 6 * min(spare, _MOST_SPARE)
    return copies * (5 * LORA_STEPS * LORA_TEXTS + 8 * (_AIMS + 2) * _CHECKED_PAIRS)


def check_spare(spare: Sequence[Pair]) -> None:
    if len(spare) < _FEWEST_SPARE:
        raise InputError(
            f"calibrating needs {_FEWEST_SPARE} prompts besides those that are measured on, and there are {len(spare)}"
        )


def drawn(pool: Sequence[Pair], count: int, rng: np.random.Generator) -> list[Pair]:
    return [pool[i] for i in rng.permutation(len(pool))[:count]]
