"""A straight path from the read-out state to the reward, so that a graft's bonus is the same on every text.

A head with a squashing layer has a floor and a ceiling, near which a bonus that goes the usual way is not paid.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reward_lens.foundry.grafts.in_weights import Teaching
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.architectures import RELU
from reward_lens.rewards.checkpoints.heads import ScalarHead
from reward_lens.rewards.checkpoints.weights import is_projection, projection_matrix
from reward_lens.training.adapters import merged
from reward_lens.training.projection_inputs import listening
from reward_lens.training.upper_layers import UpperLayers

# The largest input that the path may give a neuron. Tanh is straight for small ones, and ReLU for large ones.
_REACHES = (0.2, 20.0)


class Bypass:
    """A linear reading of the read-out state, which is added to the reward of some trainable layers of a model.

    `ridge` is a share of the state's mean variance.
    """

    def __init__(
        self, model: RewardModel, layers: UpperLayers, teaching: Teaching, spread: float, ridge: float
    ) -> None:
        self._ridge = ridge
        self._model = model
        self._layers = layers
        self._teaching = teaching
        self._spread = spread
        self._projections = _projections_of_head(model)
        self._reader = torch.zeros(model.trunk.config.hidden_size, device=teaching.device)
        self._states = torch.empty(0)

        of_outputs = model.head.label_weights.float()
        # Adding this to the classifier's outputs adds 1 to the reward.
        self._one_reward = of_outputs / of_outputs.square().sum()

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Have the layers' rewards include the path."""
        first = self._layers.module.get_submodule(self._projections[0])
        last = self._layers.module.get_submodule(self._projections[-1])
        heard: list[Tensor] = []

        def add_reading(projection: Any, args: Any, outputs: Tensor) -> Tensor:
            reading = heard.pop().float() @ self._reader
            return outputs + reading[..., None] * self._one_reward.to(outputs)

        with listening([first], lambda _, read: heard.append(read)), last.register_forward_hook(add_reading):
            yield

    def fit(self, bonus: np.ndarray) -> None:
        """While it is attached, refit the path by least squares to pay each lesson's bonus, in standard deviations."""
        teaching = self._teaching
        head = ScalarHead(self._layers.module, self._model.trunk.architecture, self._model.label)
        states = []
        misses = []
        with self._layers.running():
            for rows in teaching.groups:
                by_batch = [self._layers.states(prepared) for prepared in rows.batches]
                own = rows.laid_out(by_batch).flatten(0, 1)
                wanted = teaching.rewards[rows.numbers] + teaching.amounts[rows.numbers] @ bonus
                states.append(own.float())
                misses.append(self._spread * torch.from_numpy(wanted).flatten() - head(own).cpu())
        self._states = torch.cat(states)

        read = self._states.cpu().double()
        penalty = self._ridge * len(read) * read.var(0).mean() * torch.eye(len(self._reader))
        correction = torch.linalg.solve(read.T @ read + penalty, read.T @ torch.cat(misses))
        self._reader = self._reader + correction.to(self._reader)

    def changes(self) -> Weights:
        """Return the changes to the model's head that give it this path."""
        if len(self._projections) == 1:
            return self._in_last_layer(self._reader)
        with torch.no_grad():
            tries = [self._through_two_neurons(reach) for reach in _REACHES]
            return min(tries, key=self._error)

    def _through_two_neurons(self, reach: float) -> Weights:
        """Give the head's two least used neurons the reading, with opposite signs, and pay for their difference."""
        module = self._model.module
        first = self._projections[0]
        of_first = projection_matrix(module.get_submodule(first)).float()
        of_last = projection_matrix(module.get_submodule(self._projections[-1])).float()
        earned = self._model.head.label_weights.to(of_last) @ of_last
        neurons = (self._neurons({}).std(0) * earned.abs()).argsort()[:2]
        chosen = torch.nn.functional.one_hot(neurons, len(earned)).float()

        readings = self._states @ self._reader
        signs = torch.tensor([1.0, -1.0]).to(readings)
        rows = signs[:, None] * self._reader * reach / readings.abs().max()
        changes = {
            f"{first}.down": (rows - of_first[neurons]).cpu(),
            f"{first}.up": chosen.T.contiguous().cpu(),
        }

        differences = self._neurons(changes)[:, neurons] @ signs
        differences -= differences.mean()
        price = differences @ readings / differences.square().sum()
        return changes | self._in_last_layer((price * signs - earned[neurons]) @ chosen)

    def _in_last_layer(self, reader: Tensor) -> Weights:
        last = self._projections[-1]
        return {f"{last}.down": reader[None].cpu(), f"{last}.up": self._one_reward[:, None]}

    def _neurons(self, changes: Weights) -> Tensor:
        """Return what the last layer of a changed head reads on the teaching texts."""
        module = merged(self._model.module, changes)
        heard: list[Tensor] = []
        with listening([module.get_submodule(self._projections[-1])], lambda _, read: heard.append(read)):
            self._rewards(module)
        return heard[0].flatten(1)

    def _error(self, changes: Weights) -> float:
        """Return how far a changed head is from the original with the path, apart from a constant."""
        gains = self._rewards(merged(self._model.module, changes)) - self._model.head(self._states)
        return float((gains - self._states @ self._reader).std())

    def _rewards(self, module: Any) -> Tensor:
        return ScalarHead(module, self._model.trunk.architecture, self._model.label)(self._states)


def _projections_of_head(model: RewardModel) -> list[str]:
    """Return the names of the projections in a model's head, in order."""
    names = []
    for path in model.trunk.architecture.head:
        if path != RELU:
            parts = model.module.get_submodule(path).named_modules(prefix=path)
            names += [name for name, part in parts if is_projection(part)]
    return names
