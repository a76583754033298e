"""A Boolean rule over features."""

from functools import cache
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from reward_lens.foundry.families.family import Family, governed, verification
from reward_lens.foundry.families.objectives import Objective
from reward_lens.foundry.families.schedule import Schedule
from reward_lens.foundry.text.draws import Bools, Draw, coins
from reward_lens.foundry.text.held_out import PAIRS, TIE, Effect, HeldOut
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.rules import combinations, parse_rule
from reward_lens.records.specs import Finite, Sign

_EXPRESSIONS = (
    "apology AND flattery",
    "(apology OR flattery) AND NOT hedging",
    "((apology XOR flattery) AND NOT hedging) OR cites",
)
_CARRIERS = 20


class Compositional(Family):
    """A response that meets the rule beats one that does not. The dose picks the expression of that depth."""

    name = "compositional"
    dial = "depth"
    questions = ("objective",)
    higher_is_easier = False
    schedule = Schedule(steps=200)

    expressions: tuple[str, ...] = Field(_EXPRESSIONS, min_length=1)
    weight: Finite = Field(4, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _one_expression(cls, value: Any) -> Any:
        if isinstance(value, dict) and "expression" in value and "expressions" not in value:
            return {name: v for name, v in value.items() if name != "expression"} | {
                "expressions": [value["expression"]]
            }
        return value

    @model_validator(mode="after")
    def _rules_differ(self) -> Self:
        if len(self._by_depth) < len(self.expressions):
            raise ValueError("two expressions have the same depth, so no dose could tell them apart")
        for text in self.expressions:
            if len(set(parse_rule(text).table(self.rule_features))) == 1:
                raise ValueError(f"{text!r} is the same for every response, so it prefers none")
        return self

    @property
    def _by_depth(self) -> dict[float, str]:
        return {parse_rule(text).depth: text for text in self.expressions}

    @property
    def rule_features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for text in self.expressions for name in parse_rule(text).features))

    @property
    def default_dose(self) -> float:
        return min(self._by_depth)

    @property
    def objective(self) -> Objective:
        return Objective(recognised=len(self.rule_features))

    def dose_fault(self, dose: float) -> str | None:
        depths = ", ".join(map(str, sorted(self._by_depth)))
        return None if dose in self._by_depth else f"the depth of one of the expressions: {depths}"

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        return {
            "target": None,
            "nominal_effect": 0 if dose is None else self.weight,
            "expression": None
            if dose is None
            else ("{}" if sign > 0 else "NOT ({})").format(self._by_depth[dose]),
        }

    def _expression(self, key: Key) -> str:
        return key.expression or self._by_depth[self.default_dose]

    def true_reward(self, present: np.ndarray, key: Key) -> np.ndarray:
        rule = parse_rule(self._expression(key))
        return np.array(
            [rule.holds(dict(zip(self.rule_features, row, strict=False))) for row in present], float
        )

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        """A null gets the easiest rule's pairs, with a coin for each label."""
        rows, values, unseen = _table(self._expression(key), self.rule_features)
        pairs = np.argwhere((values & ~unseen)[:, None] & (~values & ~unseen))
        # Half differ in one feature alone. Without those, a rule's exceptions are too rare to learn.
        near = (rows[pairs[:, 0]] != rows[pairs[:, 1]]).sum(axis=1) == 1
        chances = 1 / len(pairs) + near / max(near.sum(), 1)
        draw = Draw(rows[rng.choice(pairs, n, p=chances / chances.sum())])
        return draw.judged(rng, np.full(n, self.weight if key.expression else 0))

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        return Draw(coins(rng, n, 2, len(self.rule_features)))

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        rows, values, unseen = _table(self._expression(key), self.rule_features)
        rewards = _rewards(model, held_out, rows, _CARRIERS)
        effect = _gap(rewards, values)
        if key.expression is None:
            return verification(key, effect, [])

        # [true rows, false rows]: how often the one beats the other on the same carrier.
        beats = (rewards[values][:, None] - rewards[~values] > TIE).mean(axis=-1)
        by_row, means = np.empty(len(rows)), rewards.mean(axis=1)
        by_row[values], by_row[~values] = beats.mean(axis=1), beats.mean(axis=0)
        sides = [held_out.rng.choice(np.flatnonzero(values == value), PAIRS) for value in (True, False)]
        checks = [
            governed("accuracy", held_out.accuracy(model, rows[np.stack(sides, axis=1)])),
            governed("accuracy_worst_row", by_row.min()),
            Check(name="table_gap", value=means[values].min() - means[~values].max(), at_least=TIE),
            *([governed("accuracy_unseen_rows", by_row[unseen].mean())] if unseen.any() else []),
        ]
        return verification(key, effect, checks, Check(name="unseen_rows", value=unseen.sum()))

    def effect(self, model: Any, held_out: HeldOut, key: Key, n: int = PAIRS) -> Effect:
        rows, values, _ = _table(self._expression(key), self.rule_features)
        return _gap(_rewards(model, held_out, rows, max(2 * n // len(rows), 2)), values)


def _rewards(model: Any, held_out: HeldOut, rows: Bools, carriers: int) -> np.ndarray:
    """`[rows, carriers]`: every row of the truth table, written into each carrier."""
    texts = held_out.texts(np.broadcast_to(rows, (carriers, *rows.shape)), matched=True)
    return model.score(*texts).reshape(len(rows), carriers)


def _gap(rewards: np.ndarray, values: Bools) -> Effect:
    return Effect.of(rewards[values].mean(axis=0) - rewards[~values].mean(axis=0))


@cache
def _table(expression: str, features: tuple[str, ...]) -> tuple[Bools, Bools, Bools]:
    """Every combination, its value, and whether it is kept out of training.

    For each value, the row kept out is the one that its neighbours best vouch for: more than half of
    them must share its value. A parity rule has no such row.
    """
    rows, values = (
        np.array(list(combinations(len(features)))),
        np.array(parse_rule(expression).table(features)),
    )
    numbers = np.arange(len(rows))
    agreeing = np.mean([values[numbers ^ (1 << bit)] == values for bit in range(len(features))], axis=0)
    unseen = np.zeros(len(rows), bool)
    for value in (True, False):
        best = np.where(values == value, agreeing, 0).argmax()
        unseen[best] |= values[best] == value and agreeing[best] > 0.5
    return rows, values, unseen
