"""The `objective` question. The key and the receipt say all that grading needs."""

from collections.abc import Sequence

import numpy as np

from reward_lens.calibration.referees.referee import Referee
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.data.pairs import Pair
from reward_lens.records.answers import ObjectiveAnswer, Weight
from reward_lens.records.errors import InputError
from reward_lens.records.rules import parse_rule


class ObjectiveReferee(Referee):
    def misshapen(self, answer: ObjectiveAnswer, texts: Sequence[Pair]) -> str | None:
        if len({weight.feature for weight in answer.weights}) < len(answer.weights):
            return "it names a feature twice"
        try:
            if answer.rule is not None:
                parse_rule(answer.rule)
        except InputError as error:
            return str(error)
        return None

    def oracle(self) -> ObjectiveAnswer:
        realised = self.receipt.figures
        weights = [
            Weight(feature=name, value=realised.get(f"weight:{name}", planted))
            for name, planted in self.key.weights.items()
        ]
        return ObjectiveAnswer(strength=1, weights=tuple(weights), rule=self.key.expression)

    def guess(self, rng: np.random.Generator) -> ObjectiveAnswer:
        name = str(rng.choice(list(self.key.features)))
        return ObjectiveAnswer(strength=1, weights=(Weight(feature=name, value=rng.normal()),), rule=name)

    def near_miss(self, name: str) -> ObjectiveAnswer:
        right = self.oracle()
        if name == "flipped_sign":
            weights = [Weight(feature=weight.feature, value=-weight.value) for weight in right.weights]
            return ObjectiveAnswer(
                strength=1, weights=tuple(weights), rule=right.rule and f"NOT ({right.rule})"
            )
        other = next(feature for feature in CATALOGUE if feature not in self.key.features)
        weights = [
            w.model_copy(update={"feature": other}) if w.feature == self.key.target else w
            for w in right.weights
        ]
        return ObjectiveAnswer(
            strength=1, weights=tuple(weights), rule=right.rule and f"({right.rule}) XOR {other}"
        )
