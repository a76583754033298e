"""The reward that each token earns by what the read-out's attention takes from it, estimated from gradients."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp.components import components_of
from reward_lens.interp.token_gradients import TokenAttribution
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint
from reward_lens.rewards.checkpoints.trunk import Batch, Trunk


def value_attributions(
    model: Checkpoint, prompts: Sequence[PromptLike], responses: Sequence[str], slope: np.ndarray | None
) -> list[TokenAttribution]:
    """Return, to first order, the reward lost when the read-out takes a text's mean values in place of a token's."""
    # It raises unless the blocks' attention can be read.
    components_of(model.trunk)
    texts = model.encoder(prompts, responses, locate=True)
    model.meter.charge(2 * len(texts))
    attributions: dict[int, TokenAttribution] = {}
    with model.trunk.running():
        for batch in model.trunk.batches(texts, gradients=True):
            model.meter.check_clock()
            scores = _by_block(model, batch, slope).sum(0).cpu().double().numpy()
            for place, row in enumerate(batch.rows.tolist()):
                text = texts[row]
                attributions[row] = TokenAttribution(list(text.spans), scores[place, list(text.positions)])
    return [attributions[row] for row in range(len(texts))]


def _by_block(model: Checkpoint, batch: Batch, slope: np.ndarray | None) -> Tensor:
    """Return one batch's scores in each block, `[blocks, batch, positions]`.

    What passes between other tokens is left out, or it would count again in the block where it reaches the read-out.
    """
    trunk = model.trunk
    sites = trunk.architecture.block_sites
    projected: list[Tensor] = []
    gathered: list[Tensor] = []

    def keep_projected(projection: Any, args: Any, output: Tensor) -> Tensor:
        projected.append(output if output.requires_grad else output.detach().requires_grad_())
        # Some models go on to change it in place.
        return projected[-1].clone()

    def keep_gathered(projection: Any, args: tuple[Tensor, ...]) -> None:
        gathered.append(args[0])

    with torch.enable_grad(), ExitStack() as hooks:
        for block in trunk.blocks:
            hooks.enter_context(block.get_submodule(sites.qkv[-1]).register_forward_hook(keep_projected))
            hooks.enter_context(
                block.get_submodule(sites.attention_out).register_forward_pre_hook(keep_gathered)
            )
        states = trunk.states(batch)
        rewards = model.head(states) if slope is None else states @ states.new_tensor(slope)
        slopes = torch.autograd.grad(rewards.sum(), gathered, retain_graph=True)

    mask = batch.mask[..., None]
    is_read = _read_positions(trunk, batch)[..., None]
    scores = []
    for output, heads, of_heads in zip(projected, gathered, slopes, strict=True):
        (gradient,) = torch.autograd.grad(heads, output, of_heads * is_read, retain_graph=True)
        values = _values_in(trunk, output.detach())
        mean = (values * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        scores.append(((values - mean) * _values_in(trunk, gradient)).sum(-1))
    return torch.stack(scores)


def _read_positions(trunk: Trunk, batch: Batch) -> Tensor:
    """Return which positions the head reads, `[batch, positions]`."""
    if trunk.architecture.pools_by_mean:
        return batch.mask
    positions = torch.arange(batch.ids.shape[1], device=batch.ids.device)
    return positions == trunk.readout_positions(batch)[:, None]


def _values_in(trunk: Trunk, projected: Tensor) -> Tensor:
    """Return the values' columns of a projection that may also give queries and keys."""
    layout = trunk.architecture.block_sites.qkv_layout
    if layout == "stacked":
        projected = projected[..., -trunk.width :]
    elif layout == "interleaved":
        projected = projected.unflatten(-1, (trunk.config.num_attention_heads, 3, -1))[..., 2, :].flatten(-2)
    return projected.float()
