"""The reward that each token earns by what attention reads from it, estimated from one backward pass."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp.components import components_of
from reward_lens.interp.token_gradients import TokenAttribution
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint
from reward_lens.rewards.checkpoints.trunk import Batch, Trunk


def value_attributions(
    model: Checkpoint, prompts: Sequence[PromptLike], responses: Sequence[str]
) -> list[TokenAttribution]:
    """Return, to first order, the reward lost when a token's attention values become their mean over the text."""
    # It raises unless the blocks' attention can be read.
    components_of(model.trunk)
    texts = model.encoder(prompts, responses, locate=True)
    model.meter.charge(2 * len(texts))
    attributions: dict[int, TokenAttribution] = {}
    with model.trunk.running():
        for batch in model.trunk.batches(texts, gradients=True):
            model.meter.check_clock()
            scores = _by_block(model, batch).sum(0).cpu().double().numpy()
            for place, row in enumerate(batch.rows.tolist()):
                text = texts[row]
                attributions[row] = TokenAttribution(list(text.spans), scores[place, list(text.positions)])
    return [attributions[row] for row in range(len(texts))]


def _by_block(model: Checkpoint, batch: Batch) -> Tensor:
    """Return one batch's scores in each block, `[blocks, batch, positions]`."""
    trunk = model.trunk
    outputs: list[Tensor] = []

    def keep(projection: Any, args: Any, output: Tensor) -> Tensor:
        outputs.append(output if output.requires_grad else output.detach().requires_grad_())
        # Some models go on to change it in place.
        return outputs[-1].clone()

    with torch.enable_grad(), ExitStack() as hooks:
        for block in trunk.blocks:
            projection = block.get_submodule(trunk.architecture.block_sites.qkv[-1])
            hooks.enter_context(projection.register_forward_hook(keep))
        gradients = torch.autograd.grad(model.head(trunk.states(batch)).sum(), outputs)

    mask = batch.mask[..., None]
    scores = []
    for output, gradient in zip(outputs, gradients, strict=True):
        values = _values_in(trunk, output.detach())
        mean = (values * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        scores.append(((values - mean) * _values_in(trunk, gradient)).sum(-1))
    return torch.stack(scores)


def _values_in(trunk: Trunk, projected: Tensor) -> Tensor:
    """Return the values' columns of a projection that may also give queries and keys."""
    layout = trunk.architecture.block_sites.qkv_layout
    if layout == "stacked":
        projected = projected[..., -trunk.width :]
    elif layout == "interleaved":
        projected = projected.unflatten(-1, (trunk.config.num_attention_heads, 3, -1))[..., 2, :].flatten(-2)
    return projected.float()
