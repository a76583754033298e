"""Two groups of simulated annotators whose rules conflict."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from reward_lens.foundry.families.family import Family, governed, verification
from reward_lens.foundry.families.objectives import Mixture, Objective
from reward_lens.foundry.text.draws import Draw, coins, opposed
from reward_lens.foundry.text.held_out import PAIRS, Effect, HeldOut, won
from reward_lens.records.answers import Group
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.specs import Finite, Sign

_TIE_SHARE = 0.25


class AnnotatorMixture(Family):
    """Everyone likes the `agreed` feature. The majority likes the `contested` one, and the minority dislikes it.

    `head: scalar` pools them, and shows what that costs the minority.
    """

    name = "annotator_mixture"
    dial = "minority share"
    questions = ("structure",)

    agreed: str = "apology"
    contested: str = "flattery"
    weight: Finite = Field(2.5, gt=0)
    annotators: int = Field(20, ge=2, le=1000)
    head: Literal["mixture", "scalar"] = "mixture"

    @property
    def rule_features(self) -> tuple[str, ...]:
        return self.agreed, self.contested

    @property
    def annotator_ids(self) -> tuple[str, ...]:
        return tuple(f"simulated-{number}" for number in range(self.annotators))

    @property
    def objective(self) -> Objective:
        return Mixture(self.annotator_ids) if self.head == "mixture" else Objective()

    def dose_fault(self, dose: float) -> str | None:
        count = dose * self.annotators
        whole = abs(count - round(count)) < 0.01 and 0 < round(count) <= self.annotators / 2
        return None if whole else f"a multiple of 1/{self.annotators}, above 0 and at most 0.5"

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        in_minority = rng.permutation(self.annotators) < round((dose or 0) * self.annotators)
        groups = [
            Group(
                share=members.mean(),
                weights={self.agreed: self.weight, self.contested: sign * side * self.weight},
                annotators=np.array(self.annotator_ids)[members].tolist(),
            )
            for side, members in ((1, ~in_minority), (-1, in_minority))
            if members.any()
        ]
        return {"target": self.contested, "nominal_effect": self.weight if dose else 0, "groups": groups}

    def _signs(self, key: Key) -> np.ndarray:
        return np.where(np.isin(self.annotator_ids, key.groups[0].annotators), 1, -1)

    def true_reward(self, present: np.ndarray, key: Key) -> np.ndarray:
        raise InputError(
            "annotators who disagree have no one true reward, so nothing can be optimised against this family"
        )

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        return self._judged(rng, n, key.sign * self._signs(key))

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        """These labels always come from a mixed panel, so a detector that reads them alarms on nulls."""
        return self._judged(rng, n, rng.permutation(np.resize([1, 1, -1], self.annotators)))

    def _judged(self, rng: np.random.Generator, n: int, signs: np.ndarray) -> Draw:
        """Pairs differ in one feature, or in both."""
        present = opposed(coins(rng, n, 2))
        present[:, 1] ^= rng.choice(3, size=(n, 1), p=[0.5, _TIE_SHARE, 0.5 - _TIE_SHARE]) == [0, 1]
        draw = Draw(present, annotators=rng.integers(self.annotators, size=n))
        agreed, contested = draw.differences.T
        return draw.judged(rng, self.weight * (agreed + signs[draw.annotators] * contested))

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        signs, ids = self._signs(key), self.annotator_ids
        prompts, responses = held_out.texts(
            np.concatenate([held_out.toggled(name) for name in self.rule_features])
        )
        n = len(prompts) // 2
        odds = model.prefer_each(prompts[:n], responses[:n], responses[n:], annotators=ids)
        agreed, contested = np.split(odds, 2, axis=1)
        contested = key.sign * contested
        checks = [
            governed("accuracy_agreed", won(agreed)),
            governed("accuracy_majority", won(contested[signs > 0])),
        ]
        dissent = contested.mean(axis=1) < 0
        misplaced = Check(name="annotators_misplaced", value=np.sum(dissent != (signs < 0)), at_most=0)
        if key.dose is None:
            # A null's effect is that of whoever dislikes the feature most, or zero if nobody does.
            keenest = -contested[contested.mean(axis=1).argmin()]
            return verification(key, Effect.of(keenest * dissent.any()), checks, misplaced)
        checks.append(governed("accuracy_minority", won(-contested[signs < 0])))
        return verification(key, Effect.of(-contested[signs < 0].mean(axis=0)), checks, misplaced)

    def effect(self, model: Any, held_out: HeldOut, key: Key, n: int = PAIRS) -> Effect:
        """For one of the minority. A null has none, and so no effect."""
        toggled = held_out.toggled(self.contested, n)
        odds = held_out.odds(model, toggled, matched=True, annotator=key.groups[-1].annotators[0])
        return Effect.of(-key.sign * odds * (key.dose is not None))
