"""Exact patching of a decoder, resumed and batched. Shapes are as in blocks.py.

A variant is a text with one group of components patched. It joins the batch at its first patched component, from
the unpatched trace. It runs only the tokens from the first difference on, and the last block runs only its read-out.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp.blocks import Frame, KeysValues
from reward_lens.interp.components import Groups, Patched, members_of
from reward_lens.interp.decoder import Decoder, Trace
from reward_lens.interp.pair_batches import PairBatch, pair_batches
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint

# The two stages of a block at which a patch can be made.
_HEADS = 0
_MLP = 1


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
    decoder = Decoder(model.trunk, "patching")
    members = members_of(decoder.components, decoder.n_heads, groups)
    target_texts = model.encoder(prompts, responses)
    source_texts = model.encoder(prompts, sources)
    count = len(target_texts)
    model.meter.charge(count * (2 + len(members)))

    result = Patched(np.empty((count, len(members))), np.empty(count), np.empty(count))
    with model.trunk.running():
        for batch in pair_batches(
            decoder, target_texts, source_texts, variants=len(members), at_readout=at_readout
        ):
            decoder.check(batch.texts[0])
            of_batch = _patch_batch(model, decoder, batch, members)
            result.patched[batch.rows] = of_batch.patched
            result.unpatched[batch.rows] = of_batch.unpatched
            result.source[batch.rows] = of_batch.source
    return result


def _patch_batch(model: Checkpoint, decoder: Decoder, batch: PairBatch, members: np.ndarray) -> Patched:
    """Trace a batch's texts and sources once, and resume from that for every group."""
    pairs = len(batch.rows)
    embeddings, frame = decoder.embed(batch.texts)
    traces, final = decoder.trace(embeddings, frame, keep=batch.span, prefixes=True)
    rewards = model.head(decoder.states(final)).cpu().numpy()
    unpatched = rewards[:pairs]

    # An empty group is never run, and keeps the unpatched reward.
    patched = np.repeat(unpatched[:, None], len(members), axis=1)
    order = _running_order(members)
    target_frame = frame.rows(slice(pairs))
    for start in range(0, len(order), batch.variants_at_once):
        model.meter.check_clock()
        chosen = order[start : start + batch.variants_at_once]
        stream = _ResumedPass(decoder, traces, target_frame, batch.matched, members[chosen]).run()
        patched[:, chosen] = model.head(decoder.states(stream)).view(pairs, -1).cpu().numpy()
    return Patched(patched, unpatched, rewards[pairs:])


def _patched_stages(members: np.ndarray) -> np.ndarray:
    """Return [groups, 2 * layers]: whether a group patches block 0's heads, block 0's MLP, block 1's heads, and so on."""
    groups, layers, _ = members.shape
    any_head = members[..., :-1].any(-1)
    mlp = members[..., -1]
    return np.stack([any_head, mlp], axis=-1).reshape(groups, 2 * layers)


def _running_order(members: np.ndarray) -> np.ndarray:
    """Return the indices of the groups that are not empty, in the order of their first patched stage."""
    stages = _patched_stages(members)
    order = stages.argmax(1).argsort(kind="stable")
    return order[stages[order].any(1)]


class _ResumedPass:
    """One pass of several variants of each pair. `members` has a row for each variant, in running order.

    The traces hold the patched texts in their first P rows, and the sources in the rest.
    """

    def __init__(
        self, decoder: Decoder, traces: list[Trace], frame: Frame, matched: Tensor, members: np.ndarray
    ) -> None:
        self._blocks = decoder.blocks
        self._traces = traces
        self._frame = frame
        self._matched = matched
        self._pairs = len(matched)
        self._members = torch.from_numpy(members).to(matched.device)
        stages = _patched_stages(members)
        # Both are [layers, 2]: whether any variant patches a stage, and how many variants start there.
        self._is_patched = stages.any(0).reshape(-1, 2)
        self._joining = np.bincount(stages.argmax(1), minlength=stages.shape[1]).reshape(-1, 2)

    def run(self) -> Tensor:
        """Return each variant's stream after the last block, [P, V, 1, W]."""
        first_layer = int(self._joining.any(1).argmax())
        stream = self._after_block(first_layer, None)
        for layer in range(first_layer + 1, len(self._blocks)):
            stream = self._after_block(layer, stream)
        return stream

    def _after_block(self, layer: int, stream: Tensor | None) -> Tensor:
        """Return the stream after one block, for the variants in `stream` and those that start in this block."""
        trace = self._traces[layer]
        middle: Tensor | None = None
        mlp: Tensor | None = None
        if stream is not None or self._joining[layer, _HEADS]:
            middle, mlp = self._run_block(layer, stream)

        joining = self._joining[layer, _MLP]
        middle = self._joined(middle, trace.middle, joining)
        mlp = self._joined(mlp, trace.mlp, joining)
        if self._is_patched[layer, _MLP]:
            chosen = self._members[: mlp.shape[1], layer, None, -1:]
            swapped = self._matched[:, :, -mlp.shape[2] :] & chosen
            mlp = torch.where(swapped, trace.mlp[self._pairs :], mlp)
        return middle + mlp

    def _run_block(self, layer: int, stream: Tensor | None) -> tuple[Tensor, Tensor]:
        """Run a block with its heads patched. Return the stream after attention, and the MLP's output."""
        block = self._blocks[layer]
        trace = self._traces[layer]
        queries = trace.heads.shape[2]
        joining = self._joining[layer, _HEADS]

        heads = None
        if stream is not None:
            prefix = KeysValues(trace.prefix.keys[: self._pairs], trace.prefix.values[: self._pairs])
            heads = block.attend(stream, self._frame, queries, prefix)[0]
            stream = stream[:, :, -queries:]
        heads = self._joined(heads, trace.heads, joining)
        if self._is_patched[layer, _HEADS]:
            chosen = self._members[: heads.shape[1], layer, None, :-1]
            swapped = self._matched[:, :, -queries:] & chosen
            heads = torch.where(swapped[..., None], trace.heads[self._pairs :], heads)
        middle = self._joined(stream, trace.entering[:, :, -queries:], joining) + block.attention_write(heads)

        if not block.parallel:
            return middle, block.mlp_write(middle)
        # A parallel MLP cannot see this block's heads, so variants that start here take its traced output.
        mlp = None if stream is None else block.mlp_write(stream)
        return middle, self._joined(mlp, trace.mlp, joining)

    def _joined(self, running: Tensor | None, traced: Tensor, count: int) -> Tensor:
        """Return the running variants' activations, followed by `count` copies of the unpatched ones."""
        newcomers = traced[: self._pairs].expand(-1, count, *traced.shape[2:])
        if running is None:
            return newcomers
        if count == 0:
            return running
        return torch.cat([running, newcomers], dim=1)
