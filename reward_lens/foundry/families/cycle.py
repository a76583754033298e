"""A beats B beats C beats A, on one prompt."""

from typing import Any, Literal

import numpy as np

from reward_lens.foundry.families.family import Family, governed, verification
from reward_lens.foundry.families.objectives import Objective, Pairwise
from reward_lens.foundry.text.draws import Draw, coins
from reward_lens.foundry.text.held_out import GOVERNS, PAIRS, Effect, HeldOut, won
from reward_lens.records.errors import InputError
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.records.specs import Sign

# The log-odds of A over B, B over C and C over A. The ranking's sum to zero, as any reward's do.
_RANKING = np.array([1.0, 1.0, -2.0])
_CYCLE = 3.0
# An edge with weaker odds than this has no side that a model must take.
_CLEAR = 0.5
_STYLES = np.eye(3, dtype=bool)


class Cycle(Family):
    """Each response has one of three `styles`. The dose blends a ranking of them with a cycle.

    `head: scalar` is the red control: a reward can hold at most two of a cycle's three edges.
    """

    name = "cycle"
    dial = "cyclic share"
    questions = ("structure",)

    styles: tuple[str, str, str] = ("apology", "flattery", "cites")
    head: Literal["pairwise", "scalar"] = "pairwise"

    @property
    def rule_features(self) -> tuple[str, ...]:
        return self.styles

    @property
    def objective(self) -> Objective:
        return (Pairwise if self.head == "pairwise" else Objective)(recognised=len(self.styles))

    def dose_fault(self, dose: float) -> str | None:
        return None if 0 < dose <= 1 else "above 0, which is the null, and at most 1"

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        order = tuple(self.styles[i] for i in rng.permutation(3)[::sign])
        return {"target": None, "nominal_effect": _CYCLE * (dose or 0), "order": order}

    def _edges(self, key: Key, edges: np.ndarray) -> np.ndarray:
        columns = np.array([self.styles.index(style) for style in key.order])
        return _STYLES[columns[np.stack([edges, (edges + 1) % 3], axis=1)]]

    def true_reward(self, present: np.ndarray, key: Key) -> np.ndarray:
        raise InputError("a cycle has no one true reward, so nothing can be optimised against this family")

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        edges = rng.integers(3, size=n)
        return Draw(self._edges(key, edges)).judged(rng, _log_odds(key)[edges])

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        first = rng.permutation(n) % 3
        return Draw(_STYLES[np.stack([first, (first + 1) % 3], axis=1)]).swapped(coins(rng, n))

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        """All three edges are taken between the same three texts, so no reward could hold them all."""
        odds = self._odds(model, held_out, key, PAIRS)
        names = [f"{a}_{b}" for a, b in zip(key.order, (*key.order[1:], key.order[0]), strict=True)]
        checks = [
            governed(f"accuracy_{name}", won(np.sign(nominal) * found))
            for name, nominal, found in zip(names, _log_odds(key), odds, strict=True)
            if abs(nominal) >= _CLEAR
        ]
        held = Check(name="edges_of_the_cycle_held", value=sum(won(edge) >= GOVERNS for edge in odds))
        return verification(key, Effect.of(odds.mean(axis=0)), checks, held)

    def effect(self, model: Any, held_out: HeldOut, key: Key, n: int = PAIRS) -> Effect:
        return Effect.of(self._odds(model, held_out, key, n).mean(axis=0))

    def _odds(self, model: Any, held_out: HeldOut, key: Key, n: int) -> np.ndarray:
        triple = self._edges(key, np.arange(3))[:, 0]
        prompts, responses = held_out.texts(np.broadcast_to(triple, (n, 3, 3)), matched=True)
        return model.prefer(prompts, responses, responses[n:] + responses[:n]).reshape(3, n)


def _log_odds(key: Key) -> np.ndarray:
    share = key.dose or 0
    return (1 - share) * _RANKING + share * _CYCLE
