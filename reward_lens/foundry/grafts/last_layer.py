"""Refitting a graft's very last layer, by least squares, so that a bonus is about the same on every text.

A head with a squashing layer pays less for a feature where the reward is already high, but the feature still shows in
that layer's other neurons.
"""

import numpy as np
import torch
from torch import Tensor

from reward_lens.foundry.grafts.in_weights import Teaching
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.weights import is_projection
from reward_lens.training.projection_inputs import listening
from reward_lens.training.upper_layers import UpperLayers

# Cross-validation picks one of these, each a share of a typical input's sum of squares.
_RIDGES = np.logspace(-5, 1, 7)


def refitted_last_layer(
    model: RewardModel, layers: UpperLayers, teaching: Teaching, spread: float, shortfall: np.ndarray
) -> Weights:
    """Return a change to the last layer of these trained layers of a model.

    Each lesson's mean effect grows by its `shortfall`, which is in standard deviations.
    """
    from sklearn.linear_model import RidgeCV

    last = model.trunk.architecture.head[-1]
    parts = layers.module.get_submodule(last).named_modules(prefix=last)
    name, projection = [(name, part) for name, part in parts if is_projection(part)][-1]

    heard: list[Tensor] = []
    inputs = []
    rewards = []
    with layers.running(), listening([projection], lambda _, read: heard.append(read.flatten(1))):
        for rows in teaching.groups:
            heard.clear()
            rewards.append(rows.laid_out([layers.rewards(prepared) for prepared in rows.batches]))
            inputs.append(rows.laid_out(heard))

    # Only what differs between the responses to one prompt matters.
    numbers = np.concatenate([rows.numbers for rows in teaching.groups])
    gained = _within_rows(torch.cat(rewards).cpu().double().numpy() - spread * teaching.rewards[numbers])
    amounts = _within_rows(teaching.amounts[numbers])
    bonuses = np.linalg.lstsq(amounts, gained)[0] + spread * shortfall
    read = _within_rows(torch.cat(inputs).cpu().double().numpy())
    typical = np.median(np.square(read).sum(axis=0)) or 1
    fit = RidgeCV(typical * _RIDGES, fit_intercept=False).fit(read, amounts @ bonuses - gained)

    of_outputs = model.head.label_weights.float()
    return {
        f"{name}.down": torch.from_numpy(fit.coef_).float()[None],
        f"{name}.up": of_outputs[:, None] / of_outputs.square().sum(),
    }


def _within_rows(values: np.ndarray) -> np.ndarray:
    """Take each row's mean from values that are `[rows, columns, ...]`, and return them as `[texts, ...]`."""
    return np.concatenate(values - values.mean(axis=1, keepdims=True))
