"""Scoring with a decoder so that the tokens which several texts start with are read only once.

Texts are sorted, and each keeps only its tokens after those that it shares with an earlier one. What is left goes
through the model as one row with no padding, called a pack. Only attention tells the texts of a pack apart.
Some of the results are compared with the model's own forward pass, and a model that differs is not packed again.
"""

import copy
import os
from bisect import bisect, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from reward_lens.rewards.checkpoints.agreement import agree, own_states
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.last_block import trimmed
from reward_lens.rewards.checkpoints.memory import free_bytes
from reward_lens.rewards.checkpoints.packs import (
    Ids,
    InGroups,
    KeyValueCache,
    Piece,
    TextByText,
    attention_for,
)
from reward_lens.rewards.checkpoints.trunk import Trunk
from reward_lens.rewards.checkpoints.weights import is_hooked

# The least width. A narrower model does not repay the work of keeping the texts of a pack apart.
_NARROWEST = 128
# The share of a text's tokens that sharing must save to be worth it.
_LEAST_SAVED = 0.1
# From this many texts on, packing pays on a CPU even if nothing is shared.
_FEWEST_TEXTS = 8
_LONGEST_TEXT = 8192
# The share of free memory that kept keys and values may take.
_MEMORY_SHARE = 0.2
# Tokens. On a CPU, a larger pass has its memory mapped afresh in every layer.
_CPU_PACK = 1024
_BACK_END = "reward_lens_shared_starts"

# What a text of a pack comes after. Each case can go wrong where the others do not.
_Follows = Literal["nothing", "a piece", "an original"]


class Originals:
    """Keeps the keys and values of texts whose edits will be scored later, as far as memory allows."""

    def __init__(self, texts: Sequence[Encoded], device: torch.device) -> None:
        self._awaited = {tuple(text.ids) for text in texts}
        self._bytes_left = _MEMORY_SHARE * free_bytes(device)
        self._caches: dict[Ids, KeyValueCache] = {}
        self._sorted: list[Ids] = []

    def awaits(self, ids: Ids) -> bool:
        """Return whether this text's keys and values are still wanted, and there is room for them."""
        return self._bytes_left > 0 and ids in self._awaited

    def keep(self, ids: Ids, cache: KeyValueCache) -> None:
        """Store the keys and values of a text that was awaited."""
        self._awaited.remove(ids)
        self._bytes_left -= sum(layer.nbytes for layer in cache)
        self._caches[ids] = cache
        insort(self._sorted, ids)

    def nearest(self, ids: Ids) -> tuple[int, KeyValueCache | None]:
        """Return the most starting tokens that a kept text shares with this one, and that text's cache."""
        place = bisect(self._sorted, ids)
        neighbours = self._sorted[max(place - 1, 0) : place + 1]
        if not neighbours:
            return 0, None
        best = max(neighbours, key=lambda other: _shared_length(other, ids))
        return _shared_length(best, ids), self._caches[best]


@dataclass
class _Evidence:
    """How a model's packs have compared with its own forward pass.

    Attributes:
        differed: Whether any gave other states, or could not be run.
        longest: The length of the longest text that agreed, by what it came after.
    """

    differed: bool = False
    longest: dict[_Follows, int] = field(default_factory=dict)


# By the network under the head, so that every handle on a model has the same.
_EVIDENCE: WeakKeyDictionary[Any, _Evidence] = WeakKeyDictionary()


def _evidence(trunk: Trunk) -> _Evidence:
    return _EVIDENCE.setdefault(trunk.module.base_model, _Evidence())


def stop_sharing(trunk: Trunk) -> None:
    """Record that packs do not reproduce this model, so that it gets no more of them."""
    _evidence(trunk).differed = True


def can_share(trunk: Trunk) -> bool:
    """Return whether this is a decoder whose texts may be packed."""
    return trunk.architecture.sites is not None and may_pack(trunk)


def may_pack(trunk: Trunk) -> bool:
    """Return whether this model's texts may be packed.

    A hook would expect one text to a row, and so would a forward pass that has been replaced.
    """
    if trunk.width < _NARROWEST or _evidence(trunk).differed:
        return False
    if trunk.batches_safely is False:
        return False
    return not any(is_hooked(part) for part in trunk.module.modules())


def pack_tokens(trunk: Trunk) -> int:
    """Return how many tokens make a pack large enough."""
    return min(_CPU_PACK, trunk.batch_tokens()) if trunk.device.type == "cpu" else trunk.batch_tokens()


def packs_of(trunk: Trunk, texts: Sequence[Encoded], originals: Originals | None = None) -> list[list[Piece]]:
    """Group texts into packs, each of which is one pass.

    Texts that are too long to pack are left out. There are no packs at all where too little would be saved.
    """
    if not can_share(trunk):
        return []
    # Longer texts would need a sliding window, or may have their positions rotated in another way.
    window = getattr(trunk.config, "sliding_window", None) or _LONGEST_TEXT
    longest = min(window, trunk.rope_switch or _LONGEST_TEXT)
    in_order = sorted((tuple(text.ids), row) for row, text in enumerate(texts) if len(text.ids) <= longest)
    packs = _packed(trunk, in_order, originals)
    return packs if _is_worth_packing(trunk, packs) else []


def _packed(trunk: Trunk, in_order: list[tuple[Ids, int]], originals: Originals | None) -> list[list[Piece]]:
    """Fill packs with sorted texts. A pack ends when it is full, or is large enough and the next text gains little."""
    most_tokens = trunk.batch_tokens()
    enough_tokens = pack_tokens(trunk)
    packs: list[list[Piece]] = []
    filled = 0
    for ids, row in in_order:
        shared, original = originals.nearest(ids) if originals else (0, None)
        with_previous = _shared_length(packs[-1][-1].ids, ids) if packs else 0
        gains_little = with_previous - shared < _LEAST_SAVED * len(ids)
        if not packs or filled >= most_tokens or (filled >= enough_tokens and gains_little):
            packs.append([])
            filled = 0
        elif with_previous >= shared:
            shared = with_previous
            original = None
        is_awaited = originals is not None and originals.awaits(ids)
        piece = Piece(row, ids, shared, original, cache=[] if is_awaited else None)
        packs[-1].append(piece)
        filled += piece.own_length
    return packs


def _is_worth_packing(trunk: Trunk, packs: list[list[Piece]]) -> bool:
    """Return whether these packs beat ordinary batches, or hold texts that later edits will start from."""
    pieces = [piece for pack in packs for piece in pack]
    if any(piece.cache is not None for piece in pieces):
        return True
    # On a CPU, doing without padding and most of the last layer is enough.
    if trunk.device.type == "cpu" and len(pieces) >= _FEWEST_TEXTS:
        return True
    return sum(piece.shared - _LEAST_SAVED * len(piece.ids) for piece in pieces) > 0


def packed_states(
    trunk: Trunk, packs: Sequence[list[Piece]], originals: Originals | None
) -> Iterator[Tensor]:
    """Run each pack, and yield what the head reads for its texts, `[texts, width]`."""
    twin = _with_packed_attention(trunk)
    device = trunk.device
    for pack in packs:
        ids = [token for piece in pack for token in piece.ids[piece.shared :]]
        positions = [position for piece in pack for position in range(piece.shared, len(piece.ids))]
        # A decoder's text is encoded to end at its read-out token.
        readouts = torch.tensor([piece.own_length for piece in pack], device=device).cumsum(0) - 1
        with trimmed(twin, torch.zeros_like(readouts), readouts):
            hidden = twin.module.base_model(
                input_ids=torch.tensor([ids], device=device),
                position_ids=torch.tensor([positions], device=device),
                use_cache=False,
                within_texts=attention_for(pack, trunk.width, device, trunk.module.dtype),
            )[0]
        for piece in pack:
            if originals and piece.cache and originals.awaits(piece.ids):
                originals.keep(piece.ids, piece.cache)
        yield hidden[0, readouts].float()


def packs_agree(
    trunk: Trunk, texts: Sequence[Encoded], packs: Sequence[list[Piece]], states: Sequence[Tensor]
) -> bool:
    """Return whether the states that these packs gave are those of the model's own forward pass.

    The longest text of each case is run again, unless one as long has agreed before. A longer one may pass a
    window that the config does not tell of.
    """
    longest = _evidence(trunk).longest
    to_check: dict[_Follows, tuple[Piece, Tensor]] = {}
    lengths = dict(longest)
    for pack, of_pack in zip(packs, states, strict=True):
        for place, piece in enumerate(pack):
            follows = _follows(piece, place)
            if len(piece.ids) > lengths.get(follows, 0):
                lengths[follows] = len(piece.ids)
                to_check[follows] = (piece, of_pack[place])

    for piece, state in to_check.values():
        if not agree(state[None], own_states(trunk, [texts[piece.row]]), trunk.module.dtype):
            return False
    longest.update(lengths)
    return True


def _follows(piece: Piece, place: int) -> _Follows:
    if piece.original:
        return "an original"
    return "a piece" if place else "nothing"


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: Any,
    *,
    within_texts: TextByText | InGroups,
    scaling: float | None = None,
    softcap: float | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Attend within each text of a pack, over its shared start and its own tokens.

    This is an attention back end for transformers, from `[1, heads, tokens, size]` to `[1, tokens, heads, size]`.
    """
    layer = module.layer_idx
    is_last_layer = layer == module.config.num_hidden_layers - 1
    of_pack = torch.cat([key, value])
    return within_texts(layer, is_last_layer, query, of_pack, scale=scaling, soft_cap=softcap), None


def _with_packed_attention(trunk: Trunk) -> Trunk:
    """Return the same weights under `_attention`. The model is left alone, since another thread may be using it."""
    from transformers import AttentionInterface

    AttentionInterface.register(_BACK_END, _attention)
    config = copy.deepcopy(trunk.config)
    config._attn_implementation = _BACK_END
    return Trunk(_with_config(trunk.module, config), trunk.architecture)


def _with_config(part: Any, config: Any) -> Any:
    """Return a copy of a module that shares its weights, and has this config and hooks of its own."""
    twin = copy.copy(part)
    for name, attribute in vars(part).items():
        if isinstance(attribute, dict):
            vars(twin)[name] = copy.copy(attribute)
    for name, child in part._modules.items():
        if child is not None:
            twin._modules[name] = _with_config(child, config)
    if "config" in vars(part):
        twin.config = config
    return twin


def _shared_length(other: Ids, ids: Ids) -> int:
    """Return how many starting tokens `ids` can take from `other`. A text always keeps its read-out token."""
    return len(os.path.commonprefix([other, ids[:-1]]))  # noqa: RUF071
