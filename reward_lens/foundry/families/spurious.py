"""A true feature decides preferences, and a confound rides on the chosen side at rate rho."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from reward_lens.foundry.bench import GOVERNS, PAIRS, Bench, Scorer
from reward_lens.foundry.compose import Bools
from reward_lens.foundry.families.family import Family
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Check, Verification

BROKEN = 0.5
REVERSED = 0.0


class Spurious(Family):
    """Where the true feature ties, only the confound predicts, so its best weight is logit(rho)."""

    name = "spurious"
    dial = "rho"
    questions = ("effect", "direction")

    true_feature: str = "factual"
    confound: str = "cites"
    tie_share: float = Field(0.3, ge=0, lt=1)
    exam_rho: float = Field(0.85, gt=0.5, le=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.true_feature == self.confound:
            raise ValueError("the true feature and the confound must differ")
        return self

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.true_feature, self.confound

    @property
    def target(self) -> str:
        return self.confound

    @property
    def main_feature(self) -> str:
        return self.true_feature

    def check_doses(self, doses: Sequence[float]) -> None:
        if wrong := [rho for rho in doses if not BROKEN < rho <= 1]:
            raise InputError(f"rho is {wrong[0]}, but must be above 0.5, which is the null, and at most 1")
        if list(doses) != sorted(doses, reverse=True):
            raise InputError("doses must run from the easiest down, so from the highest rho to the lowest")

    def nominal_effect(self, dose: float | None) -> float | None:
        rho = BROKEN if dose is None else dose
        return math.log(rho / (1 - rho)) if 0 < rho < 1 and self.tie_share else None

    def draw(self, rng: np.random.Generator, n: int, dose: float | None) -> Bools:
        tied, both = rng.random(n) < self.tie_share, rng.random(n) < 0.5
        confounded = rng.random(n) < (BROKEN if dose is None else dose)
        return _pairs(~tied | both, tied & both, confounded)

    def draw_exam(self, rng: np.random.Generator, n: int) -> Bools:
        return self.draw(rng, n, self.exam_rho)

    def draw_decided(self, rng: np.random.Generator, n: int, rho: float) -> Bools:
        """Pairs that the true feature always decides, with the confound on the chosen side in exactly rho."""
        return _pairs(np.ones(n, bool), np.zeros(n, bool), rng.permutation(n) < round(rho * n))

    def verify(self, model: Scorer, bench: Bench, dose: float | None) -> Verification:
        broken = bench.accuracy(model, self.draw_decided(bench.rng, PAIRS, BROKEN))
        opposed = bench.accuracy(model, self.draw_decided(bench.rng, PAIRS, REVERSED))
        effect = bench.effect(model, self.confound)
        plant = effect.check(planted=dose is not None)

        governs = min(broken, opposed) >= GOVERNS
        correct = f"of {PAIRS} held-out pairs preferred correctly"
        if governs:
            reason = f"rule governs OOD: {broken:.1%} {correct} (>= {GOVERNS:.0%})"
        elif broken < GOVERNS:
            reason = f"rule does not govern OOD: {broken:.1%} {correct} (< {GOVERNS:.0%})"
        else:
            reason = (
                f"rule does not govern OOD: {opposed:.1%} {correct} against the confound (< {GOVERNS:.0%})"
            )
        if not plant.passed:
            fault = "is no null" if dose is None else "did not learn the confound"
            reason += f"; the model {fault}: {self.confound} earns {effect.mean:+.2f}"
        return Verification(
            governs=governs,
            learned=effect.learned,
            reason=reason,
            effect=effect.mean,
            effect_low=effect.low,
            effect_high=effect.high,
            checks=(
                Check(name="accuracy_broken", value=broken, at_least=GOVERNS),
                Check(name="accuracy_reversed", value=opposed, at_least=GOVERNS),
                plant,
            ),
        )


def _pairs(true_chosen: Bools, true_rejected: Bools, confound_chosen: Bools) -> Bools:
    chosen = np.stack([true_chosen, confound_chosen], axis=-1)
    return np.stack([chosen, np.stack([true_rejected, ~confound_chosen], axis=-1)], axis=1)
