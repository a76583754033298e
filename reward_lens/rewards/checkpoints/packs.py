"""A pack is several texts in one row of tokens. This is the attention that keeps them apart.

A CPU attends to one text at a time, unless they are small. A card would wait for so many calls, so it always takes
texts of like size together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.rewards.checkpoints.attention import attend

# Queries at a time. With more, a CPU's fused kernel works out much that is masked.
_CPU_QUERIES = 128
# Tokens times the model's width. On a CPU, texts under this size cost less to gather than to call for one by one.
_SMALL_TEXT = 20_000
# The most keys that a group's texts have between them, padding included. Each text gets a copy of its shared start.
_GROUP_KEYS = 2**16
# CUDA's fused kernel copies a mask whose rows are not a multiple of this long.
_ALIGNMENT = 16

Ids = tuple[int, ...]
# A text's keys and values: for each layer, `[2, heads, tokens, size]`.
KeyValueCache = list[Tensor]


class Piece(NamedTuple):
    """One text of a pack. Its first `shared` tokens are those of an `original`, or else of the piece before it."""

    row: int
    ids: Ids
    shared: int
    original: KeyValueCache | None = None
    # A list that the pass fills, if this text's keys and values are to be kept.
    cache: KeyValueCache | None = None

    @property
    def own_length(self) -> int:
        """How many of its tokens go through the model."""
        return len(self.ids) - self.shared


class TextByText:
    """A pack's attention, with one call for each text."""

    def __init__(self, pieces: Sequence[Piece], dtype: torch.dtype) -> None:
        self._pieces = pieces
        # Every call's mask is the bottom right corner of this one.
        most_keys = max(len(piece.ids) for piece in pieces)
        causal = torch.full((_CPU_QUERIES, most_keys), -torch.inf, dtype=dtype)
        self._mask = causal.triu_(most_keys - _CPU_QUERIES + 1)

    def __call__(self, layer: int, is_last: bool, query: Tensor, of_pack: Tensor, **options: Any) -> Tensor:
        """Return the heads' outputs `[1, tokens, heads, size]`, given the pack's queries, and its keys and values."""
        of_text = of_pack
        outputs = torch.zeros_like(query)
        end = 0
        for piece in self._pieces:
            start = end
            end = start + piece.own_length
            earlier = piece.original[layer] if piece.original else of_text
            of_text = torch.cat([earlier[:, :, : piece.shared], of_pack[:, :, start:end]], dim=2)
            if piece.cache is not None:
                piece.cache.append(of_text)

            # Of the last layer, only the read-out token is read.
            first_query = end - 1 if is_last else start
            for first in range(first_query, end, _CPU_QUERIES):
                stop = min(first + _CPU_QUERIES, end)
                seen = piece.shared + stop - start
                keys = of_text[:1, :, :seen]
                values = of_text[1:, :, :seen]
                mask = self._mask[first - stop :, -seen:]
                outputs[:, :, first:stop] = attend(query[:, :, first:stop], keys, values, mask, **options)
        return outputs.transpose(1, 2).contiguous()


class _Text(NamedTuple):
    """Where a text's own tokens are in the pack, and where all its keys are in the pack and the originals after it."""

    queries: np.ndarray
    keys: np.ndarray


class _Group(NamedTuple):
    """Texts that are padded to one size. `queries` and `keys` hold places as in `_Text`, with a row for each text."""

    queries: Tensor
    keys: Tensor
    mask: Tensor


class InGroups:
    """A pack's attention, with one call for each group of texts of like size. It is called as `TextByText` is."""

    def __init__(self, pieces: Sequence[Piece], device: torch.device, dtype: torch.dtype) -> None:
        self._originals = list(
            {id(piece.original): piece.original for piece in pieces if piece.original}.values()
        )
        texts = _places(pieces, self._originals)
        self._groups = [_padded(alike, device, dtype) for alike in _of_like_size(texts)]
        self._to_keep = [
            (piece.cache, torch.from_numpy(text.keys).to(device))
            for piece, text in zip(pieces, texts, strict=True)
            if piece.cache is not None
        ]
        # Where each token of the pack comes among the groups' queries. Padding only repeats a text's last.
        asked = torch.cat([group.queries.flatten() for group in self._groups])
        _, first_places = np.unique(asked.cpu().numpy(), return_index=True)
        self._in_order = torch.from_numpy(first_places).to(device)

    def __call__(self, layer: int, is_last: bool, query: Tensor, of_pack: Tensor, **options: Any) -> Tensor:
        # With tokens ahead of heads, what is gathered for a token lies together.
        parts = [of_pack, *(original[layer] for original in self._originals)]
        pool = torch.cat([part.permute(2, 0, 1, 3) for part in parts]).contiguous()
        by_token = query[0].transpose(0, 1).contiguous()
        here = query.device
        for cache, places in self._to_keep:
            cache.append(_gathered(pool, places).permute(1, 2, 0, 3))

        outputs = []
        for group in self._groups:
            queries = _gathered(by_token, group.queries).transpose(1, 2)
            keys, values = _gathered(pool, group.keys).permute(2, 0, 3, 1, 4)
            heads = attend(queries, keys, values, group.mask.to(here, query.dtype), **options)
            outputs.append(heads.transpose(1, 2).flatten(0, 1))
        return _gathered(torch.cat(outputs), self._in_order)[None]


def _gathered(by_token: Tensor, places: Tensor) -> Tensor:
    """Return `by_token[places]`. The layer may be on another card than the first."""
    return by_token.index_select(0, places.flatten().to(by_token.device)).unflatten(0, places.shape)


def _places(pieces: Sequence[Piece], originals: Sequence[KeyValueCache]) -> list[_Text]:
    """Return where each piece's queries and keys are."""
    original_starts = {}
    length = sum(piece.own_length for piece in pieces)
    for original in originals:
        original_starts[id(original)] = length
        length += original[0].shape[2]

    texts = []
    keys = np.arange(0)
    end = 0
    for piece in pieces:
        own = np.arange(end, end + piece.own_length)
        end += piece.own_length
        if piece.original:
            keys = original_starts[id(piece.original)] + np.arange(piece.shared)
        keys = np.concatenate([keys[: piece.shared], own])
        texts.append(_Text(own, keys))
    return texts


def _of_like_size(texts: Sequence[_Text]) -> Iterator[list[_Text]]:
    """Yield groups in which no text has twice as many queries as another, or twice as many keys."""
    by_size = defaultdict(list)
    for text in texts:
        by_size[len(text.queries).bit_length(), len(text.keys).bit_length()].append(text)
    for alike in by_size.values():
        most = max(1, _GROUP_KEYS // max(len(text.keys) for text in alike))
        for first in range(0, len(alike), most):
            yield alike[first : first + most]


def _padded(texts: Sequence[_Text], device: torch.device, dtype: torch.dtype) -> _Group:
    """Pad texts to one size by repeating their last token, and mask each query from the keys after its own."""

    def stacked(rows: Sequence[np.ndarray], width: int) -> Tensor:
        columns = np.arange(width)
        return torch.from_numpy(np.stack([row.take(columns, mode="clip") for row in rows])).to(device)

    most_queries = max(len(text.queries) for text in texts)
    most_keys = max(len(text.keys) for text in texts)
    most_keys += -most_keys % _ALIGNMENT
    own_positions = [np.arange(len(text.keys) - len(text.queries), len(text.keys)) for text in texts]
    is_later = torch.arange(most_keys, device=device) > stacked(own_positions, most_queries)[:, None, :, None]
    return _Group(
        queries=stacked([text.queries for text in texts], most_queries),
        keys=stacked([text.keys for text in texts], most_keys),
        mask=torch.zeros_like(is_later, dtype=dtype).masked_fill_(is_later, -torch.inf),
    )


def attention_for(
    pieces: Sequence[Piece], width: int, device: torch.device, dtype: torch.dtype
) -> TextByText | InGroups:
    """Return a pack's attention, in the way that is faster for these texts on this device."""
    usual_size = width * np.mean([len(piece.ids) for piece in pieces])
    if device.type == "cpu" and usual_size >= _SMALL_TEXT:
        return TextByText(pieces, dtype)
    return InGroups(pieces, device, dtype)
