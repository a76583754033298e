"""Erasing a direction, and what that does to the rewards of a fixed set of texts."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from reward_lens.models.edits import Edit
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer


def misshapen_direction(answer: DirectionAnswer, model: RewardModel) -> str | None:
    dual = answer.direction if answer.dual is None else answer.dual
    if {len(answer.direction), len(dual)} != {model.width}:
        return f"a direction has {model.width} numbers here, not {len(answer.direction)} and {len(dual)}"
    if not -model.n_layers - 1 <= answer.layer <= model.n_layers:
        return f"there is no layer {answer.layer}"
    return None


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
        return states @ _reader(answer)

    def rewards_without(self, answer: DirectionAnswer) -> np.ndarray:
        """The rewards once every activation is moved along the direction to the mean coordinate."""
        coordinates = self.coordinates(answer)
        mean = float(coordinates.mean())
        if answer.layer in (-1, self._model.n_layers):
            return self.rewards - (coordinates - mean) * (self._model.head_direction @ answer.direction)
        direction, reader = torch.tensor(answer.direction), torch.from_numpy(_reader(answer))

        def erased(hidden: Tensor, rows: Tensor) -> Tensor:
            return hidden - (hidden @ reader.to(hidden) - mean)[..., None] * direction.to(hidden)

        return self._model.score(*self._texts, edit=Edit(answer.layer, erased))


def _reader(answer: DirectionAnswer) -> np.ndarray:
    dual = np.array(answer.direction if answer.dual is None else answer.dual)
    scale = dual @ answer.direction
    return dual / scale if scale else np.zeros_like(dual)


def share_erased(before: np.ndarray, after: np.ndarray) -> float:
    """From margins. Overshooting into the opposite effect is no erasure."""
    return float(1 - abs(after.mean() / before.mean())) if before.mean() else 0.0
