"""Running the network under the head, without leaving a mark on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reward_lens.records.errors import InputError
from reward_lens.rewards.checkpoints.architectures import ARCHITECTURES, Architecture, architecture_of
from reward_lens.rewards.checkpoints.attention import without_cudnn_attention
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.memory import free_bytes
from reward_lens.rewards.checkpoints.own_forward import own_outputs
from reward_lens.rewards.checkpoints.spreading import running_on

_CPU_BATCH_TOKENS = 4096
_ACCELERATOR_BATCH_TOKENS = 16384
# A text may be padded by this share of its batch's length, or by this many tokens if that is more.
_MOST_PADDING = 0.25
_FREE_PADDING_TOKENS = 16
# Tokens times width. On a card, a batch of this size takes about as long as starting its kernels, so any padding is free.
_SMALL_BATCH_NUMBERS = 2**20
# A backward pass keeps about this many numbers for each number of each layer's stream.
_KEPT_FOR_BACKWARD = 40
# It may have this share of a card's free memory. Elsewhere, the streams of all layers may hold this many numbers.
_GRADIENT_SHARE = 0.5
_GRADIENT_STREAM_NUMBERS = 2**24


class Batch(NamedTuple):
    """Texts padded on the right, where padding moves no position and no causal model can see it.

    `rows` holds each one's index among the texts that were given.
    """

    rows: Tensor
    ids: Tensor
    type_ids: Tensor | None
    lengths: Tensor

    @property
    def mask(self) -> Tensor:
        """`[batch, positions]`: true on tokens, and false on padding."""
        return torch.arange(self.ids.shape[1], device=self.ids.device) < self.lengths[:, None]


class _Reached(Exception):
    """Carries a layer's activations out of a pass that need go no further."""


class Trunk:
    """A classifier without its head. It batches texts, runs them, and reads or changes a layer on the way."""

    def __init__(self, module: Any, architecture: Architecture | None = None) -> None:
        self.module = module
        self.config = module.config
        self.architecture = architecture or architecture_of(module)
        text_config = module.config.get_text_config()
        self.n_layers: int = getattr(text_config, "num_hidden_layers", 0)
        self.width: int = getattr(text_config, "hidden_size", 0)
        # For handles that treat the trunk as frozen: read-out states by token ids, and the weights' hash.
        self.memo: dict[bytes, Tensor] = {}
        self.digest: bytes | None = None
        # A quicker way to the same read-out states, which gives None where it does not apply.
        self.shortcut: Callable[[list[Encoded]], Tensor | None] | None = None
        # Whether a block-by-block pass has been found to agree with the model's own.
        self.sites_checked = False
        # The share of the usual batch size that is used. It halves whenever memory runs out.
        self.batch_share = 1.0
        # Whether a text's state is the same in a batch as alone. It is tried on opening, and for an architecture
        # that is not listed, on the first texts too.
        self.batches_safely: bool | None = True if self.architecture in ARCHITECTURES.values() else None
        self.rope_switch = _rope_switch(text_config)

    @property
    def device(self) -> torch.device:
        """The device on which texts go in. A model that is spread over several moves them on by itself."""
        first_with_weights = next(
            part for part in self.module.modules() if list(part.parameters(recurse=False))
        )
        return running_on(first_with_weights)

    @property
    def blocks(self) -> nn.ModuleList:
        """The transformer blocks, in order. An architecture that is not listed is refused."""
        if self.architecture.blocks is None:
            raise self.unsupported("reading layers", ARCHITECTURES)
        return self.module.base_model.get_submodule(self.architecture.blocks)

    def unsupported(self, what: str, supported: Iterable[str]) -> InputError:
        """Return the error that says which model types support `what`, and that this one does not."""
        if self.architecture.limit:
            return InputError(
                f"{what} is not supported for {type(self.module).__name__}: {self.architecture.limit}"
            )
        return InputError(
            f"{what} is not supported for {type(self.module).__name__} ({self.config.model_type}), "
            f"only for transformers' own {', '.join(supported)}"
        )

    def layer_index(self, layer: int) -> int:
        """Return a layer's number from 0 to `n_layers`, given one that may count from the end."""
        if self.architecture.readout is None:
            raise self.unsupported("reading layers", ARCHITECTURES)
        if not -self.n_layers - 1 <= layer <= self.n_layers:
            raise InputError(f"no layer {layer}: they run from 0 (embeddings) to {self.n_layers}, or -1")
        return layer % (self.n_layers + 1)

    @contextmanager
    def running(self, *, gradients: bool = False) -> Iterator[None]:
        """Set the model up for passes, and put it back afterwards.

        Dropout is off. Attention is eager where logits are soft-capped, since other back ends skip the cap.
        """
        training = [part for part in self.module.modules() if part.training]
        back_end = self.config._attn_implementation
        capped = getattr(self.config, "attn_logit_softcapping", None) is not None
        try:
            for part in training:
                part.training = False
            if capped:
                self.config._attn_implementation = "eager"
            with (
                torch.inference_mode(False),
                torch.set_grad_enabled(gradients),
                without_cudnn_attention(self.device),
            ):
                yield
        finally:
            for part in training:
                part.training = True
            if capped:
                self.config._attn_implementation = back_end

    def batch_tokens(self, *, gradients: bool = False) -> int:
        """Return how many tokens one batch may hold, padding included."""
        tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS
        if gradients:
            tokens = min(tokens, self._backward_tokens())
        return int(tokens * self.batch_share)

    def _backward_tokens(self) -> int:
        """Return how many tokens a backward pass has room for, since it keeps every layer's activations."""
        numbers_per_token = max(1, self.n_layers * self.width)
        if self.device.type != "cuda":
            return _GRADIENT_STREAM_NUMBERS // numbers_per_token
        bytes_per_number = _KEPT_FOR_BACKWARD * self.module.dtype.itemsize
        numbers = _GRADIENT_SHARE * free_bytes(self.device) / bytes_per_number
        return int(numbers // numbers_per_token)

    def batches(
        self, texts: Sequence[Encoded], batch_size: int | None = None, *, gradients: bool = False
    ) -> Iterator[Batch]:
        """Yield texts of like length together. The longest go first, so that a lack of memory shows at once."""
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size is {batch_size}, but must be at least 1")
        tokens = self.batch_tokens(gradients=gradients)
        if self._runs_texts_alone():
            batch_size = 1
        order = sorted(range(len(texts)), key=lambda row: -len(texts[row].ids))
        start = 0
        while start < len(order):
            longest = len(texts[order[start]].ids)
            most_texts = int(batch_size * self.batch_share) if batch_size else tokens // longest
            candidates = order[start : start + max(1, most_texts)]
            shortest = self._shortest_beside(longest, len(candidates))
            rows = [row for row in candidates if len(texts[row].ids) >= shortest]
            yield self.pad(texts, rows)
            start += len(rows)

    def _runs_texts_alone(self) -> bool:
        """Return whether a batch would change this model's rewards, or be refused by it for want of a pad id."""
        if self.batches_safely is False:
            return True
        return self.architecture.readout is None and getattr(self.config, "pad_token_id", None) is None

    def _shortest_beside(self, longest: int, count: int) -> float:
        """Return the length of the shortest text that may share a batch of up to `count` with one of this length."""
        if self.architecture.readout is None:
            # Padding is safe only where we know how the model pools.
            return longest
        shortest = min(longest * (1 - _MOST_PADDING), longest - _FREE_PADDING_TOKENS)
        if count * longest * self.width <= _SMALL_BATCH_NUMBERS and self.device.type != "cpu":
            shortest = 0
        if self.rope_switch and longest > self.rope_switch:
            return max(shortest, self.rope_switch + 1)
        return shortest

    def pad(self, texts: Sequence[Encoded], rows: Sequence[int]) -> Batch:
        """Return the texts at these rows as one batch, on the model's device."""
        lengths = [len(texts[row].ids) for row in rows]
        # Encoders such as RoBERTa number their positions by the pad id. To a decoder any id will do.
        filler = (self.config.pad_token_id or 0) if self.architecture.readout == "first" else 0
        ids = np.full((len(rows), max(lengths)), filler, dtype=np.int64)
        type_ids = None if texts[rows[0]].type_ids is None else np.zeros_like(ids)
        for place, row in enumerate(rows):
            ids[place, : lengths[place]] = texts[row].ids
            if type_ids is not None:
                type_ids[place, : lengths[place]] = texts[row].type_ids or 0
        device = self.device
        return Batch(
            rows=torch.tensor(rows, device=device),
            ids=torch.from_numpy(ids).to(device),
            type_ids=None if type_ids is None else torch.from_numpy(type_ids).to(device),
            lengths=torch.tensor(lengths, device=device),
        )

    def hidden(self, batch: Batch, layer: int) -> Tensor:
        """Return one layer's activations, `[batch, positions, width]`. The pass stops there."""
        if layer == self.n_layers:
            return self.module.base_model(**self._inputs(batch))[0].to(batch.ids.device)

        def stop(hidden: Tensor) -> Tensor:
            raise _Reached(hidden)

        try:
            with self.at_layer(layer, stop):
                self.module.base_model(**self._inputs(batch))
        except _Reached as reached:
            return reached.args[0].to(batch.ids.device)
        raise AssertionError(f"the pass never reached layer {layer}")

    def states(self, batch: Batch) -> Tensor:
        """Return what the head reads for each text. For a model that pools in its own way, that is its outputs."""
        if self.architecture.readout is None:
            return self.own_outputs(batch, self.architecture.outputs or self.config.num_labels)
        return self.readout(self.hidden(batch, self.n_layers), batch).float()

    def own_outputs(self, batch: Batch, count: int | None = None) -> Tensor:
        """Return what the model's own forward pass gives, `[batch, outputs]`. There must be `count`, if it is given."""
        return own_outputs(self.module, self._inputs(batch), count)

    def readout_positions(self, batch: Batch) -> Tensor:
        """Return the position at which each text's reward is read.

        A decoder's is the last, since `TextEncoder` has left off any tokens after the one that its maker reads.
        """
        return batch.lengths - 1 if self.architecture.readout == "last" else torch.zeros_like(batch.lengths)

    def readout(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Return a layer's activations at each text's read-out position, or their mean, `[batch, width]`."""
        if self.architecture.pools_by_mean:
            total = hidden.float().masked_fill(~batch.mask[..., None], 0).sum(1)
            return (total / batch.lengths[:, None]).to(hidden.dtype)
        return hidden[torch.arange(len(hidden), device=hidden.device), self.readout_positions(batch)]

    def at_layer(self, layer: int, change: Callable[[Tensor], Tensor]) -> Any:
        """Return a context in which the stream entering block `layer` goes through `change`."""

        def hook(block: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
            stream, *others = args
            return (change(stream), *others)

        return self.blocks[layer].register_forward_pre_hook(hook)

    def _inputs(self, batch: Batch) -> dict[str, Any]:
        """Return the arguments of the model's forward method for a batch."""
        inputs: dict[str, Any] = {"input_ids": batch.ids}
        if self.architecture.readout == "last":
            inputs["use_cache"] = False
        # A causal model cannot see padding on its right, and runs faster with nothing masked.
        causal = self.architecture.sites is not None
        inputs["attention_mask"] = torch.ones_like(batch.ids) if causal else batch.mask.long()
        if batch.type_ids is not None and self.config.model_type != "distilbert":
            inputs["token_type_ids"] = batch.type_ids
        return inputs


def _rope_switch(config: Any) -> int | None:
    """Return the length past which a model with LongRoPE changes its rotary angles, or None for any other model.

    It changes them for every text of a batch, once the longest is past that length.
    """
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [settings for settings in rope.values() if isinstance(settings, dict)]
    for settings in (rope, *by_layer_type):
        if settings.get("rope_type") == "longrope":
            return settings.get("original_max_position_embeddings") or config.original_max_position_embeddings
    return None
