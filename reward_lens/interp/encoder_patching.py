"""Exact patching of an encoder, and its estimate from gradients. Shapes are as in encoder.py.

A variant is a text with one group of components patched. It joins the batch at its first patched block, from the
unpatched trace, and the last block's MLP runs only the read-out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp.components import Groups, Patched, members_of, passes_to_estimate
from reward_lens.interp.encoder import BlockTrace, Encoder, partners
from reward_lens.interp.token_gradients import PathPoint, integration_path
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint
from reward_lens.rewards.checkpoints.encoding import Encoded


class _Source(NamedTuple):
    """What each block's heads and MLP output on the source, laid out by the target's positions."""

    heads: list[Tensor]
    mlps: list[Tensor]
    has_partner: Tensor
    states: Tensor


def _traced_source(encoder: Encoder, target: Encoded, source: Encoded) -> _Source:
    has_partner, in_source = partners(target.ids, source.ids, encoder.trunk.device)
    traces, states = encoder.trace_alone(source)
    return _Source(
        heads=[trace.heads[:, in_source] for trace in traces],
        mlps=[trace.mlp[:, in_source] for trace in traces],
        has_partner=has_partner[None, :, None],
        states=states,
    )


def _only_at_readout(encoder: Encoder, source: _Source) -> _Source:
    """Return the source with no partner for any position that the head does not read."""
    has_partner = torch.zeros_like(source.has_partner)
    encoder.read_out(has_partner).copy_(encoder.read_out(source.has_partner))
    return source._replace(has_partner=has_partner)


def patch(
    model: Checkpoint,
    prompts: Sequence[PromptLike],
    responses: Sequence[str],
    sources: Sequence[str],
    groups: Groups | None,
    *,
    at_readout: bool,
) -> Patched:
    """Score each response while each group of components in turn outputs what it does on the source."""
    encoder = Encoder(model.trunk)
    members = members_of(encoder.components, encoder.n_heads, groups)
    pairs = list(zip(model.encoder(prompts, responses), model.encoder(prompts, sources), strict=True))
    model.meter.charge(len(pairs) * (2 + len(members)))

    patched_blocks = np.asarray(members.any(-1))
    order = patched_blocks.argmax(1).argsort(kind="stable")
    # An empty group is never run, and keeps the unpatched reward.
    order = order[patched_blocks[order].any(1)]

    result = Patched(np.empty((len(pairs), len(members))), np.empty(len(pairs)), np.empty(len(pairs)))
    with model.trunk.running():
        for row, (target, source_text) in enumerate(pairs):
            encoder.check(target)
            traces, states = encoder.trace_alone(target)
            source = _traced_source(encoder, target, source_text)
            if at_readout:
                source = _only_at_readout(encoder, source)
            result.unpatched[row] = model.head(states).item()
            result.source[row] = model.head(source.states).item()
            result.patched[row] = result.unpatched[row]

            at_once = max(model.trunk.batch_tokens() // len(target.ids), 1)
            for start in range(0, len(order), at_once):
                model.meter.check_clock()
                chosen = order[start : start + at_once]
                stream = _resumed(encoder, traces, source, members[chosen])
                result.patched[row, chosen] = model.head(encoder.states(stream)).cpu().numpy()
    return result


def _resumed(encoder: Encoder, traces: list[BlockTrace], source: _Source, members: np.ndarray) -> Tensor:
    """Return each variant's stream after the last block. `members` is in the order of the first patched block."""
    first_blocks = members.any(-1).argmax(1)
    chosen = torch.from_numpy(members).to(source.states.device)
    # No variant is running yet.
    stream = traces[0].entering[:0]
    for layer in range(first_blocks[0], len(traces)):
        block = encoder.blocks[layer]
        trace = traces[layer]
        joining = int((first_blocks == layer).sum())
        heads = trace.heads.expand(joining, -1, -1, -1)
        if len(stream):
            heads = torch.cat([block.attend(stream, trace), heads])
        stream = torch.cat([stream, trace.entering.expand(joining, -1, -1)])

        swapped = source.has_partner & chosen[: len(stream), layer, None]
        heads = torch.where(swapped[..., :-1, None], source.heads[layer], heads)
        source_mlp = source.mlps[layer]
        if block is encoder.blocks[-1]:
            stream, heads, swapped, source_mlp = map(encoder.read_out, (stream, heads, swapped, source_mlp))
        middle = block.after_attention(stream, heads)
        mlp = torch.where(swapped[..., -1:], source_mlp, block.mlp_write(middle))
        stream = block.after_mlp(middle, mlp)
    return stream


def estimate_patches(
    model: Checkpoint,
    prompts: Sequence[PromptLike],
    responses: Sequence[str],
    sources: Sequence[str],
    steps: int,
) -> np.ndarray:
    """Return `[texts, components]`: the change in reward that patching each component would make, by its gradient."""
    encoder = Encoder(model.trunk)
    path = integration_path(steps)
    pairs = list(zip(model.encoder(prompts, responses), model.encoder(prompts, sources), strict=True))
    model.meter.charge(len(pairs) * passes_to_estimate(steps))

    changes = np.empty((len(pairs), len(encoder.components)))
    with model.trunk.running():
        for row, (target, source) in enumerate(pairs):
            encoder.check(target)
            changes[row] = _estimate(model, encoder, target, source, path).cpu().numpy()
    return changes


def _estimate(
    model: Checkpoint, encoder: Encoder, target: Encoded, source_text: Encoded, path: list[PathPoint]
) -> Tensor:
    """Return one pair's estimates, with gradients averaged along the path from the source's embeddings."""
    source = _traced_source(encoder, target, source_text)
    source_outputs = [output for both in zip(source.heads, source.mlps, strict=True) for output in both]
    target_outputs = _component_outputs(encoder.trace_alone(target)[0]) if len(path) > 1 else None

    embed = model.module.get_input_embeddings()
    _, in_source = partners(target.ids, source_text.ids, model.device)
    embeddings = embed(torch.tensor([target.ids], device=model.device))
    source_embeddings = embed(torch.tensor([source_text.ids], device=model.device))[:, in_source]
    toward_source = (source_embeddings - embeddings) * source.has_partner

    total = torch.zeros((), device=model.device)
    for point in path:
        model.meter.check_clock()
        on_path = embeddings + (1 - point.fraction) * toward_source
        outputs, gradients = _outputs_and_gradients(model, encoder, target, on_path)
        columns = []
        # A path of one point is at the target itself.
        for gradient, own, other in zip(gradients, target_outputs or outputs, source_outputs, strict=True):
            products = (gradient.float() * (other - own).float()).sum(-1)
            columns.append((products.reshape(1, len(target.ids), -1) * source.has_partner).sum((0, 1)))
        total = total + point.weight * torch.cat(columns)
    return total


def _outputs_and_gradients(
    model: Checkpoint, encoder: Encoder, text: Encoded, embeddings: Tensor
) -> tuple[list[Tensor], Sequence[Tensor]]:
    """Run a text with these token embeddings, and return each component's output and the reward's gradient there."""
    embeddings.requires_grad_()

    def swap_in(table: Any, args: Any, looked_up: Tensor) -> Tensor:
        return embeddings.clone()

    with torch.enable_grad(), model.module.get_input_embeddings().register_forward_hook(swap_in):
        traces, states = encoder.trace_alone(text)
        outputs = _component_outputs(traces)
        return outputs, torch.autograd.grad(model.head(states).sum(), outputs)


def _component_outputs(traces: list[BlockTrace]) -> list[Tensor]:
    """Return each block's heads and then its MLP, which is the order of the components."""
    return [output for trace in traces for output in (trace.heads, trace.mlp)]
