"""Several upper blocks, of which the last runs for the read-out token alone."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reward_lens.interp.components import place_of
from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.agreement import agree, attempted, own_states
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.trunk import Batch
from reward_lens.rewards.checkpoints.weights import is_projection
from reward_lens.training.projection_inputs import Call, listening
from reward_lens.training.readout_attention import ReadoutAttention
from reward_lens.training.upper_layers import LowerLayers, Prepared, UpperLayers


class AttentionInput(NamedTuple):
    """What a block's attention reads: `tokens` is `[batch, positions, width]`, and `at_readout` is `[batch, width]`."""

    tokens: Tensor
    at_readout: Tensor


class FoldedLayers(UpperLayers):
    """Upper layers in two stages: every token up to the last block, and then with `folds` the read-out token alone."""

    def __init__(self, lower: LowerLayers, model: RewardModel | None = None, *, folds: bool) -> None:
        super().__init__(lower, model)
        self._last = len(self._trunk.blocks) - 1
        self._dropped = lower.model.n_layers - len(self._trunk.blocks)
        self._folded = ReadoutAttention(self._trunk) if folds else None

    @classmethod
    def can_fold(cls, lower: LowerLayers, texts: Sequence[Encoded]) -> bool:
        """Return whether the two stages give the model's own states, on the longest and the shortest of the texts."""
        trunk = lower.model.trunk
        if lower.folds or not lower.batches_safely or not ReadoutAttention.suits(trunk):
            return False
        by_length = sorted(texts, key=lambda text: len(text.ids))
        probes = [by_length[-1], by_length[0]]

        def in_stages() -> Tensor:
            layers = cls(lower, folds=True)
            with layers.running():
                return layers.states(layers.prepared(probes, [0, 1]))

        found = attempted(in_stages)
        return found is not None and agree(found, own_states(trunk, probes), trunk.module.dtype)

    def at_last_block(self, prepared: Prepared) -> Prepared:
        """Run the first stage, and return a batch that starts from the second. With no folding there is only one."""
        if self._folded is None or prepared.attended:
            return prepared
        batch = prepared.batch
        start = prepared.hidden
        with ExitStack() as hooks:
            if start is not None:
                hooks.enter_context(self._trunk.at_layer(0, lambda _: start))
            hidden = self._trunk.hidden(batch, self._last)
        one_token = Batch(batch.rows, batch.ids[:, :1], None, torch.ones_like(batch.lengths))
        at_readout = self._trunk.readout(hidden, batch)[:, None]
        return Prepared(one_token, at_readout, self._folded.attended(hidden, batch))

    def states(self, prepared: Prepared) -> Tensor:
        if self._folded is None:
            return super().states(prepared)
        last = self.at_last_block(prepared)
        at_readout = last.hidden
        assert at_readout is not None and last.attended
        with self._trunk.at_layer(self._last, lambda _: at_readout), self._folded.standing_in(last.attended):
            return self._trunk.states(last.batch)

    def batches(self, texts: Sequence[Encoded], *, together: bool = False) -> Iterator[Prepared]:
        tokens = len(texts) * max(len(text.ids) for text in texts)
        if together and self._folded and tokens <= self._trunk.batch_tokens(gradients=True):
            yield self.prepared(texts, range(len(texts)))
        else:
            yield from super().batches(texts, together=together)

    def at_readout(self, activations: Tensor, batch: Batch) -> Tensor:
        """Return a batch's activations at the read-out, from either stage."""
        return activations[:, 0] if activations.shape[1] == 1 else self._trunk.readout(activations, batch)

    def last_mlp(self) -> dict[str, Any]:
        """Return the projections of the last block's MLP, as `mlp` does."""
        return self.mlp(self._dropped + self._last)

    def mlp(self, block: int) -> dict[str, Any]:
        """Return the projections of a block's MLP, in order, by their names in the whole model."""
        paths = self._trunk.architecture.block_sites.mlp
        roots = [self._part(block, path) for path in ([paths] if isinstance(paths, str) else paths)]
        return {self._names[part]: part for root in roots for part in root.modules() if is_projection(part)}

    def attention_out(self, block: int) -> Any:
        """Return the output projection of a block's attention. Blocks are numbered as in the whole model."""
        return self._part(block, self._trunk.architecture.block_sites.attention_out)

    def part_named(self, name: str) -> Any:
        """Return the part of these layers that has this name in the whole model."""
        return next(part for part, own in self._names.items() if own == name)

    def _part(self, block: int, path: str) -> Any:
        return self._trunk.blocks[block - self._dropped].get_submodule(path)

    def attention_inputs(self, prepared: Prepared, blocks: Sequence[int]) -> dict[int, AttentionInput]:
        """Return what each of these blocks' attention reads for a batch. The layers must be in one stage."""
        if prepared.attended:
            (last,) = blocks
            tokens = prepared.attended.inputs
            rows = torch.arange(len(tokens), device=tokens.device)
            return {last: AttentionInput(tokens, tokens[rows, prepared.attended.readouts])}

        path = self._trunk.architecture.block_sites.qkv[0]
        numbers = {self._part(block, path): block for block in blocks}
        inputs: dict[int, Tensor] = {}

        def keep(call: Call, read: Tensor) -> None:
            # DeBERTa calls a projection again, on its table of positions.
            inputs.setdefault(numbers[call.projection], read)

        with listening(numbers, keep):
            self.rewards(prepared)
        return {
            block: AttentionInput(tokens, self.at_readout(tokens, prepared.batch).clone())
            for block, tokens in inputs.items()
        }

    def sensitivity(self, prepared: Prepared, projection: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Return a batch's rewards, what a projection reads for it, and the rewards' slopes in what that writes."""
        heard: list[tuple[Tensor, Tensor]] = []

        def hear(part: Any, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
            # The second stage runs the earlier blocks again, on a token whose stream is then replaced.
            if heard:
                return output
            heard.append((args[0].detach(), output.detach().requires_grad_()))
            return heard[0][1].clone()

        with torch.enable_grad(), projection.register_forward_hook(hear):
            rewards = self.rewards(prepared)
            inputs, output = heard[0]
            (slopes,) = torch.autograd.grad(rewards.sum(), output)
        return rewards.detach(), inputs, slopes

    @contextmanager
    def hearing(self, heads: Sequence[str], batch: Batch) -> Iterator[dict[str, Tensor]]:
        """Give a mapping that one batch's pass fills with what each of these heads writes at the read-out."""
        writes: dict[str, Tensor] = {}

        def hear(name: str, projection: Any, args: tuple[Tensor, ...], output: Tensor) -> None:
            # The second stage runs the earlier blocks again, on a token whose stream is then replaced.
            if name in writes:
                return
            by_head = self.at_readout(args[0], batch).unflatten(
                -1, (self._trunk.config.num_attention_heads, -1)
            )
            alone = torch.zeros_like(by_head)
            head = place_of(name).head
            alone[:, head] = by_head[:, head]
            # It includes the projection's bias, which is the same for every text.
            writes[name] = projection.forward(alone.flatten(-2)).float()

        with ExitStack() as hooks:
            for name in heads:
                out = self.attention_out(place_of(name).layer)
                hooks.enter_context(out.register_forward_hook(partial(hear, name)))
            yield writes
