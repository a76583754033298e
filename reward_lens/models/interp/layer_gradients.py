"""How the reward responds to adding one vector to a layer, at every position."""

from collections.abc import Sequence

import numpy as np
import torch

from reward_lens.data.pairs import PromptLike
from reward_lens.models.classifier import Classifier
from reward_lens.models.interp.activations import activations


def layer_gradients(
    model: Classifier, prompts: Sequence[PromptLike], responses: Sequence[str], layer: int
) -> tuple[np.ndarray, np.ndarray]:
    trunk, layer = model._trunk, model._trunk.layer_index(layer)
    if layer == model.n_layers:
        states = (
            torch.from_numpy(activations(model, prompts, responses, layer, "readout"))
            .to(model.device)
            .requires_grad_()
        )
        with trunk.running(gradients=True):
            found = model._head(states)
            return found.detach().cpu().double().numpy(), torch.autograd.grad(found.sum(), states)[
                0
            ].cpu().numpy()

    texts = model._encoder(prompts, responses)
    rewards, slopes = np.empty(len(texts)), np.empty((len(texts), model.width), dtype=np.float32)
    model._meter.charge(2 * len(texts))
    with trunk.running(gradients=True):
        for batch in trunk.batches(texts, gradients=True):
            model._meter.charge(0)
            shift = torch.zeros(len(batch.rows), 1, model.width, device=model.device, requires_grad=True)
            with trunk.at_layer(layer, lambda hidden, shift=shift: hidden + shift.to(hidden)):  # type: ignore[misc]
                found = model._head(trunk.states(batch))
            rows = batch.rows.tolist()
            rewards[rows] = found.detach().cpu().numpy()
            slopes[rows] = torch.autograd.grad(found.sum(), shift)[0][:, 0].cpu().numpy()
    return rewards, slopes
