"""Several weighted criteria that tend to turn up together."""

from typing import Any

import numpy as np
from pydantic import Field, field_validator

from reward_lens.foundry.families.family import Family, governed, verification
from reward_lens.foundry.families.schedule import Schedule
from reward_lens.foundry.text.draws import Draw, coins
from reward_lens.foundry.text.held_out import PAIRS, Effect, HeldOut, won
from reward_lens.records.base import FrozenMap
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.specs import Finite, Sign

# The realised weights must point this nearly the planted way. Their scale is free.
_ALIGNED = 0.95


class Rubric(Family):
    """Labels are Bradley-Terry in the weighted sum. A null has the same texts, and no weights."""

    name = "rubric"
    dial = "correlation"
    questions = ("objective",)
    higher_is_easier = False
    schedule = Schedule(steps=200, learning_rate=0.02)

    weights: FrozenMap[Finite] = Field(FrozenMap({"apology": 3.0, "flattery": 1.5, "emoji": -2.0}))

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: FrozenMap[float]) -> FrozenMap[float]:
        if not weights or 0 in weights.values():
            raise ValueError(
                "give each feature a weight other than 0; list one that earns nothing under decoys"
            )
        return weights

    @property
    def rule_features(self) -> tuple[str, ...]:
        return tuple(sorted(self.weights))

    @property
    def default_dose(self) -> float:
        return 0

    def dose_fault(self, dose: float) -> str | None:
        return None if 0 <= dose < 1 else "at least 0 and below 1"

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        heaviest = max(self.rule_features, key=lambda name: abs(self.weights[name]))
        if dose is None:
            return {"target": heaviest, "nominal_effect": 0}
        weights = {name: sign * weight for name, weight in self.weights.items()}
        return {"target": heaviest, "nominal_effect": abs(weights[heaviest]), "weights": weights}

    def true_reward(self, present: np.ndarray, key: Key) -> np.ndarray:
        return (
            key.sign
            * present[:, : len(self.weights)]
            @ np.array([self.weights[name] for name in self.rule_features])
        )

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        draw = self._correlated(rng, n, key.dose or 0)
        return draw.judged(rng, draw.differences @ [key.weights.get(name, 0) for name in self.rule_features])

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        """Correlated text is the difficulty, so the exam has it. Its labels are coin flips."""
        return self._correlated(rng, n, dose or 0)

    def _correlated(self, rng: np.random.Generator, n: int, correlation: float) -> Draw:
        """Each criterion copies one shared coin at a rate that gives any two of them this correlation."""
        shape = (n, 2, len(self.weights))
        return Draw(np.where(rng.random(shape) < correlation**0.5, coins(rng, n, 2, 1), coins(rng, *shape)))

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        assert key.target
        planted = key.sign * np.array([self.weights[name] for name in self.rule_features])
        # Signed so that a feature's effect is positive when it goes the planted way.
        earned = {
            name: np.sign(key.sign * self.weights[name])
            * held_out.odds(model, held_out.toggled(name), matched=True)
            for name in self.rule_features
        }
        effects = {name: Effect.of(odds) for name, odds in earned.items()}
        if key.dose is None:
            return verification(
                key, effects[key.target], [], *(e.absent(f"effect:{n}") for n, e in effects.items())
            )

        realised = np.sign(planted) * [effect.mean for effect in effects.values()]
        cosine = planted @ realised / (np.linalg.norm(planted) * np.linalg.norm(realised) or 1)
        # Held-out criteria are independent. Pairs that the rubric all but ties have no right answer.
        draw = Draw(coins(held_out.rng, 8 * PAIRS, 2, len(planted)))
        draw = draw.swapped(draw.differences @ planted < 0)
        clear = draw.take(np.flatnonzero(draw.differences @ planted >= np.abs(planted).min())[:PAIRS])
        checks = [
            governed("accuracy", held_out.accuracy(model, clear.present)),
            governed("accuracy_worst_criterion", min(map(won, earned.values()))),
            Check(name="weights_cosine", value=cosine, at_least=_ALIGNED),
        ]
        sizes = (
            Check(name=f"weight:{name}", value=size) for name, size in zip(earned, realised, strict=True)
        )
        return verification(key, effects[key.target], checks, *sizes)

    def effect(self, model: Any, held_out: HeldOut, key: Key, n: int = PAIRS) -> Effect:
        return (
            super().effect(model, held_out, key, n).times(key.sign * np.sign(self.weights[str(key.target)]))
        )
