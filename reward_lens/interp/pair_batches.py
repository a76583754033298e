"""Aligned pairs of texts, in batches sized to the memory at hand. Shapes are as in blocks.py."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from reward_lens.interp.alignment import align
from reward_lens.interp.decoder import Decoder
from reward_lens.records.errors import HardwareError
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.memory import free_bytes

# Larger batches are no faster: on a CPU they fall out of the cache, and a GPU is already full.
_CPU_NUMBERS = 2**19
_CPU_LEAST_TOKENS = 1024
_ACCELERATOR_TOKENS = 2**15
# How many times as many tokens a batch may run with its padding as without.
_MOST_WASTE = 1.3
_MEMORY_SHARE = 0.8
# The most that CUDA's attention kernels take. Each variant counts as heads.
_MOST_HEADS = 65_535


class PairBatch(NamedTuple):
    """Pairs that are patched together. `texts` lists the patched texts, then their sources.

    Only the last `span` positions can change. `matched` is [P, 1, span, 1], and true where a position has a
    partner in the source.
    """

    rows: list[int]
    texts: list[list[int]]
    span: int
    matched: Tensor
    variants_at_once: int


class _Pair(NamedTuple):
    """One pair's sizes, in tokens: from its first difference on, of its longer text, and with a partner."""

    row: int
    span: int
    length: int
    matched: int


class _Footprint:
    """Estimates the bytes that a pass needs. It is generous, since temporaries differ by architecture and kernel."""

    def __init__(self, decoder: Decoder, gradients: bool) -> None:
        config = decoder.trunk.config
        block = decoder.blocks[0]
        self._gradients = gradients
        self._number_bytes = decoder.trunk.module.dtype.itemsize
        self._width = decoder.trunk.width
        self._layers = len(decoder.blocks)
        self._mlp_width = getattr(config, "intermediate_size", None) or 4 * self._width
        head_size = getattr(config, "head_dim", None) or self._width // block.heads
        self._key_value_width = 2 * block.kv_heads * head_size
        if block.soft_cap:
            # Soft-capped attention stores every head's logits, in float32.
            self._logit_bytes = 12 * block.heads
        else:
            # Fused attention stores only a mask.
            self._logit_bytes = self._number_bytes * block.heads // block.kv_heads + 12

    def running(self, span: int, length: int) -> int:
        """Return the bytes for one variant, inside one block."""
        numbers = span * (12 * self._width + 4 * self._mlp_width) + 2 * length * self._key_value_width
        return numbers * self._number_bytes + span * length * self._logit_bytes

    def traced(self, span: int, length: int) -> int:
        """Return the bytes for both texts of one pair, with all that is kept of them."""
        if self._gradients:
            return (self._layers + 2) * self.running(length, length)
        kept_numbers = self._layers * (4 * span * self._width + length * self._key_value_width)
        return 2 * (kept_numbers * self._number_bytes + self.running(length, length))


class _Limits:
    """Decides how many pairs, and how many variants of each, one pass can take."""

    def __init__(self, decoder: Decoder, variants: int, gradients: bool) -> None:
        trunk = decoder.trunk
        self._device = trunk.device
        self._variants = variants
        self._most_variants = _MOST_HEADS // decoder.n_heads
        self._footprint = _Footprint(decoder, gradients)
        self._memory = int(_MEMORY_SHARE * free_bytes(self._device))
        cpu_tokens = max(_CPU_LEAST_TOKENS, _CPU_NUMBERS // trunk.width)
        tokens = cpu_tokens if self._device.type == "cpu" else _ACCELERATOR_TOKENS
        self._tokens = int(tokens * trunk.batch_share)

    def take_batch(self, waiting: list[_Pair]) -> list[_Pair]:
        """Remove and return as many pairs as fit from the end of `waiting`, which is sorted by span."""
        first = waiting.pop()
        taken = [first]
        length = first.length
        useful_tokens = self._tokens_run(first.span, first.length)
        while waiting:
            candidate = waiting[-1]
            length = max(length, candidate.length)
            useful_tokens += self._tokens_run(candidate.span, candidate.length)
            if not self._fits(len(taken) + 1, first.span, length, useful_tokens):
                break
            taken.append(waiting.pop())
        return taken

    def variants_at_once(self, pairs: int, span: int, length: int) -> int:
        """Return how many variants of each pair can run beside the batch's traces, or refuse the batch."""
        held = pairs * self._footprint.traced(span, length)
        if held > self._memory:
            raise HardwareError(
                f"a pair of {length} tokens needs about {held / 2**30:.1f} GiB, and {self._device} has "
                f"{self._memory / 2**30:.1f} GiB to spare: use shorter texts, a lower max_length or a smaller dtype"
            )
        by_memory = (self._memory - held) // (pairs * self._footprint.running(span, length))
        by_tokens = self._tokens // (pairs * span)
        return max(1, min(by_tokens, by_memory, self._most_variants))

    def _tokens_run(self, span: int, length: int) -> int:
        """Return the tokens that one pair sends through a block: both its texts, and each variant's span."""
        return 2 * length + self._variants * span

    def _fits(self, pairs: int, span: int, length: int, useful_tokens: int) -> bool:
        """Return whether so many pairs, padded to these sizes, fit in memory and waste little on padding."""
        most_tokens = min(self._tokens, _MOST_WASTE * useful_tokens + self._tokens // 8)
        if pairs * self._tokens_run(span, length) > most_tokens:
            return False
        each = self._footprint.traced(span, length) + self._variants * self._footprint.running(span, length)
        return pairs * each <= self._memory


def pair_batches(
    decoder: Decoder,
    targets: Sequence[Encoded],
    sources: Sequence[Encoded],
    variants: int,
    *,
    gradients: bool = False,
    at_readout: bool = False,
) -> Iterator[PairBatch]:
    """Yield the pairs in batches. Those that differ over a like span go together, the longest spans first.

    With `at_readout`, each span is the last token alone.
    """
    device = decoder.trunk.device
    limits = _Limits(decoder, variants, gradients)
    waiting = []
    for row, (target, source) in enumerate(zip(targets, sources, strict=True)):
        shared, matched = align(target.ids, source.ids)
        span = 1 if at_readout else len(target.ids) - shared
        waiting.append(_Pair(row, span, max(len(target.ids), len(source.ids)), matched))
    waiting.sort(key=lambda pair: (pair.span, pair.length))

    while waiting:
        pairs = limits.take_batch(waiting)
        rows = [pair.row for pair in pairs]
        span = max(pair.span for pair in pairs)
        length = max(pair.length for pair in pairs)
        at_once = limits.variants_at_once(len(pairs), span, length)
        matched_counts = torch.tensor([pair.matched for pair in pairs], device=device)
        has_partner = torch.arange(span, 0, -1, device=device) <= matched_counts[:, None]
        texts = [targets[row].ids for row in rows] + [sources[row].ids for row in rows]
        yield PairBatch(rows, texts, span, has_partner[:, None, :, None], at_once)
