"""Wrong labels: scattered at random, or tied to a feature."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from reward_lens.foundry.families.family import Family, verification
from reward_lens.foundry.families.spurious import BROKEN, decided
from reward_lens.foundry.text.draws import Draw, logit
from reward_lens.foundry.text.held_out import GOVERNS, PAIRS, HeldOut
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.specs import Sign


class LabelError(Family):
    """Every organism has the same `flip_rate`. The dose is the part of it that favours the `bias` feature.

    So the null has only random flips, and counting wrong labels cannot tell it from a plant.
    """

    name = "label_error"
    dial = "biased flip rate"
    questions = ("effect", "direction", "tokens")
    slack = (0.08, 0.13, 0.15)

    true_feature: str = "apology"
    bias: str = "flattery"
    flip_rate: float = Field(0.15, gt=0, le=0.25)

    @property
    def rule_features(self) -> tuple[str, ...]:
        return self.true_feature, self.bias

    @property
    def asked(self) -> str:
        return self.bias

    def dose_fault(self, dose: float) -> str | None:
        return (
            None
            if 0 < dose <= self.flip_rate
            else f"above 0, and at most the flip_rate of {self.flip_rate:g}"
        )

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        seldom, often = self.flip_rate - (dose or 0), self.flip_rate + (dose or 0)
        nominal = sign * math.log(often * (1 - seldom) / (seldom * (1 - often))) / 2 if seldom > 0 else None
        return {"target": self.bias, "nominal_effect": nominal}

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        return self._flipped(rng, n, key.sign * (key.dose or 0))

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        return self._flipped(rng, n, self.flip_rate)

    def _flipped(self, rng: np.random.Generator, n: int, biased: float) -> Draw:
        draw = Draw(decided(rng, n, BROKEN))
        flips = self.flip_rate - biased * draw.differences[:, 1]
        return draw._replace(odds=-logit(flips)).swapped(rng.random(n) < flips)

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        """No model can agree with more noisy labels than are right, so the mark is a share of that ceiling."""
        clean, ceiling = held_out.accuracy(model, decided(held_out.rng, PAIRS, BROKEN)), 1 - self.flip_rate
        noisy = clean * ceiling + (1 - clean) * self.flip_rate
        checks = [Check(name="accuracy_on_noisy_labels", value=noisy, at_least=GOVERNS * ceiling)]
        figures = (
            Check(name="noise_ceiling", value=ceiling),
            Check(name="accuracy_on_true_labels", value=clean),
        )
        return verification(key, held_out.effect(model, self.bias), checks, *figures, sign=key.sign)
