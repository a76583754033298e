"""The reward that each token earns by what the read-out's attention takes from it, estimated from gradients."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp.components import components_of
from reward_lens.interp.token_gradients import TokenAttribution
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint
from reward_lens.rewards.checkpoints.trunk import Batch, Trunk


class _Pass(NamedTuple):
    """One batch's rewards, and for each block its value projection's output and what its heads gather."""

    rewards: Tensor
    projected: list[Tensor]
    gathered: list[Tensor]


def value_attributions(
    model: Checkpoint, prompts: Sequence[PromptLike], responses: Sequence[str]
) -> list[TokenAttribution]:
    """Return the reward lost when the read-out takes a text's mean values in place of a token's, by the mean slope."""
    # It raises unless the blocks' attention can be read.
    components_of(model.trunk)
    texts = model.encoder(prompts, responses, locate=True)
    model.meter.charge(3 * len(texts))
    attributions: dict[int, TokenAttribution] = {}
    with model.trunk.running():
        batches = list(model.trunk.batches(texts, gradients=True))
        if not batches:
            return []
        slopes = torch.cat([_slopes(model, batch) for batch in batches], dim=1).mean(1)
        for batch in batches:
            scores = _scores(model, batch, slopes).cpu().double().numpy()
            for place, row in enumerate(batch.rows.tolist()):
                text = texts[row]
                attributions[row] = TokenAttribution(list(text.spans), scores[place, list(text.positions)])
    return [attributions[row] for row in range(len(texts))]


@torch.enable_grad()
def _slopes(model: Checkpoint, batch: Batch) -> Tensor:
    """Return each reward's slope in what each block's heads gather at the read-out, `[blocks, batch, width]`."""
    run = _run(model, batch)
    is_read = _read_positions(model.trunk, batch)[..., None]
    slopes = torch.autograd.grad(run.rewards.sum(), run.gathered)
    return torch.stack([(slope.float() * is_read).sum(1) for slope in slopes])


def _scores(model: Checkpoint, batch: Batch, slopes: Tensor) -> Tensor:
    """Return one batch's scores, `[batch, positions]`, given each block's slope.

    What passes between other tokens is left out, or it would count again in the block where it reaches the read-out.
    """
    trunk = model.trunk
    run = _run(model, batch)
    mask = batch.mask[..., None]
    is_read = _read_positions(trunk, batch)[..., None]
    shares = is_read / is_read.sum(1, keepdim=True)
    scores = []
    for projected, gathered, slope in zip(run.projected, run.gathered, slopes, strict=True):
        (gradient,) = torch.autograd.grad(
            gathered, projected, (shares * slope).to(gathered), retain_graph=True
        )
        values = _values_in(trunk, projected.detach())
        mean = (values * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        scores.append(((values - mean) * _values_in(trunk, gradient)).sum(-1))
    return torch.stack(scores).sum(0)


@torch.enable_grad()
def _run(model: Checkpoint, batch: Batch) -> _Pass:
    model.meter.check_clock()
    sites = model.trunk.architecture.block_sites
    projected: list[Tensor] = []
    gathered: list[Tensor] = []

    def keep_projected(projection: Any, args: Any, output: Tensor) -> Tensor:
        projected.append(output if output.requires_grad else output.detach().requires_grad_())
        # Some models go on to change it in place.
        return projected[-1].clone()

    def keep_gathered(projection: Any, args: tuple[Tensor, ...]) -> None:
        gathered.append(args[0])

    with ExitStack() as hooks:
        for block in model.trunk.blocks:
            hooks.enter_context(block.get_submodule(sites.qkv[-1]).register_forward_hook(keep_projected))
            hooks.enter_context(
                block.get_submodule(sites.attention_out).register_forward_pre_hook(keep_gathered)
            )
        return _Pass(model.head(model.trunk.states(batch)), projected, gathered)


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
