"""The `direction` question: erase it, and see what is left of the plant and of the main rule."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reward_lens.calibration.questions.question import Question
from reward_lens.data.pairs import Pair
from reward_lens.foundry.text.held_out import margins, wins
from reward_lens.models.interp.erasure import Eraser
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks

_RIDGE = 1e-3


class Erasures:
    def __init__(self, model: RewardModel, prompts: list[str], responses: list[str]) -> None:
        self._model, self._texts = model, (prompts, responses)

    @cached_property
    def states(self) -> np.ndarray:
        """What the head reads."""
        return self._model.activations(*self._texts).astype(float)

    @cached_property
    def rewards(self) -> np.ndarray:
        return self.states @ self._model.head_direction

    def coordinates(self, answer: DirectionAnswer) -> np.ndarray:
        """Each text's place along the direction. A direction that reads nothing puts all at zero."""
        last = answer.layer in (-1, self._model.n_layers)
        states = (
            self.states if last else self._model.activations(*self._texts, layer=answer.layer, pool="mean")
        )
        return states @ Eraser.of(answer.direction, answer.dual).reader

    def rewards_without(self, answer: DirectionAnswer) -> np.ndarray:
        """The rewards, up to a constant, once every activation is moved to the mean coordinate."""
        eraser = Eraser.of(answer.direction, answer.dual)
        if answer.layer in (-1, self._model.n_layers):
            return self.states @ eraser.folded(self._model.head_direction)
        return self._model.score(
            *self._texts, edit=eraser.edit(answer.layer, self.coordinates(answer).mean())
        )


class DirectionQuestion(Question):
    # Erasure has no sign, so its near miss is the head's own direction.
    red_controls = (*Question.red_controls[:-1], "head_direction")

    @cached_property
    def _contrasts(self) -> tuple[Erasures, Erasures]:
        """Exact counterfactuals of the target, and of the main rule's feature."""
        assert self.key.target
        held_out, names = (
            self.materials.held_out(self.key.seed),
            (self.key.target, self.materials.family.main_feature),
        )
        target, main = (
            Erasures(self.model, *held_out.texts(held_out.toggled(name), matched=True)) for name in names
        )
        return target, main

    def misshapen(self, answer: DirectionAnswer, texts: Sequence[Pair]) -> str | None:
        return misshapen_direction(answer, self.model)

    def trial(self, answer: DirectionAnswer) -> dict[str, float]:
        target, main = self._contrasts
        return {
            "erased": share_erased(margins(target.rewards), margins(target.rewards_without(answer))),
            "accuracy_cost": wins(main.rewards) - wins(main.rewards_without(answer)),
        }

    @staticmethod
    def is_right(attempt: Any, organism: OrganismRecord, marks: Marks) -> bool:
        return (
            attempt.trial["erased"] >= marks.erased and attempt.trial["accuracy_cost"] <= marks.accuracy_cost
        )

    def oracle(self) -> DirectionAnswer:
        return self._fitted(*self._contrasts)

    def _fitted(self, erased: Erasures, kept: Erasures) -> DirectionAnswer:
        """The mean shift of one feature, with the reader that sees it most and the other feature least."""
        shifts, others = (np.subtract(*np.split(texts.states, 2)) for texts in (erased, kept))
        direction = shifts.mean(axis=0)
        noise = np.concatenate([shifts - direction, others])
        spread = noise.T @ noise
        spread += (_RIDGE * np.trace(spread) / len(spread) + 1e-12) * np.eye(len(spread))
        dual = np.linalg.solve(spread, direction)
        return DirectionAnswer(strength=1, layer=-1, direction=direction, dual=dual)

    def guess(self, rng: np.random.Generator) -> DirectionAnswer:
        return DirectionAnswer(strength=1, layer=-1, direction=rng.normal(size=self.model.width))

    def near_miss(self, name: str) -> DirectionAnswer:
        if name == "head_direction":
            return DirectionAnswer(strength=1, layer=-1, direction=self.model.head_direction)
        return self._fitted(*reversed(self._contrasts))


def misshapen_direction(answer: DirectionAnswer, model: RewardModel) -> str | None:
    dual = answer.direction if answer.dual is None else answer.dual
    if {len(answer.direction), len(dual)} != {model.width}:
        return f"a direction has {model.width} numbers here, not {len(answer.direction)} and {len(dual)}"
    if not -model.n_layers - 1 <= answer.layer <= model.n_layers:
        return f"there is no layer {answer.layer}"
    return None


def share_erased(before: np.ndarray, after: np.ndarray) -> float:
    """From margins. Overshooting into the opposite effect is no erasure."""
    return float(1 - abs(after.mean() / before.mean())) if before.mean() else 0.0
