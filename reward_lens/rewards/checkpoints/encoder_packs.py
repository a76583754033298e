"""Scoring with an encoder on a CPU, with no padding, and with the last block run on each text's first token alone.

As for a decoder (`shared_starts.py`), a pack is several texts in one row of tokens, and some of the results are compared
with the model's own forward pass.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from reward_lens.rewards.checkpoints.architectures import EncoderSites
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.packs import Piece
from reward_lens.rewards.checkpoints.shared_starts import may_pack, pack_tokens
from reward_lens.rewards.checkpoints.trunk import Trunk


def encoder_packs(trunk: Trunk, texts: Sequence[Encoded]) -> list[list[Piece]]:
    """Group texts of like length into packs. There are none for a model that does not suit them."""
    if not _suits(trunk):
        return []
    most_tokens = pack_tokens(trunk)
    packs: list[list[Piece]] = []
    filled = 0
    for row in sorted(range(len(texts)), key=lambda row: -len(texts[row].ids)):
        if not packs or filled >= most_tokens:
            packs.append([])
            filled = 0
        packs[-1].append(Piece(row, tuple(texts[row].ids), shared=0))
        filled += len(texts[row].ids)
    return packs


def _suits(trunk: Trunk) -> bool:
    """Return whether the model is on a CPU, is read at its first token, and attends by plain weights."""
    sites = trunk.architecture.encoder_sites
    if sites is None or not sites.is_plain or trunk.architecture.pools_by_mean:
        return False
    if trunk.device.type != "cpu" or not may_pack(trunk):
        return False
    # The last block's weights are read directly, which would miss an adapter.
    return all(type(trunk.blocks[-1].get_submodule(path)) is nn.Linear for path in sites.qkv)


def first_token_states(trunk: Trunk, texts: Sequence[Encoded], pack: Sequence[Piece]) -> Tensor:
    """Run one pack, and return what the head reads for its texts, `[texts, width]`."""
    sites = trunk.architecture.encoder_sites
    assert sites
    heads = trunk.config.num_attention_heads
    batch = trunk.pad(texts, [piece.row for piece in pack])
    lengths = batch.lengths.tolist()
    stream = trunk.hidden(batch, 0)[batch.mask]

    *earlier, last = trunk.blocks
    for block in earlier:
        projected = [block.get_submodule(path)(stream) for path in sites.qkv]
        stream = _rest_of_block(block, sites, stream, _within_texts(projected, lengths, heads))

    of_texts = stream.split(lengths)
    first_tokens = torch.stack([text[0] for text in of_texts])
    projections = [last.get_submodule(path) for path in sites.qkv]
    attended = _from_first_tokens(projections, first_tokens, of_texts, heads)
    return _rest_of_block(last, sites, first_tokens, attended).float()


def _within_texts(projected: Sequence[Tensor], lengths: Sequence[int], heads: int) -> Tensor:
    """Return the heads' outputs, `[tokens, width]`, given a pack's queries, keys and values."""
    outputs = []
    end = 0
    # Texts of one length take one call.
    for length, alike in itertools.groupby(lengths):
        count = len(list(alike))
        start = end
        end += count * length
        query, key, value = (
            part[start:end].view(count, length, heads, -1).transpose(1, 2) for part in projected
        )
        attended = scaled_dot_product_attention(query, key, value)
        outputs.append(attended.transpose(1, 2).reshape(count * length, -1))
    return torch.cat(outputs)


def _from_first_tokens(
    projections: Sequence[Any], first_tokens: Tensor, of_texts: Sequence[Tensor], heads: int
) -> Tensor:
    """Return the heads' outputs at each text's first token, `[texts, width]`.

    The query is taken back through the key weights, and the value weights are applied after pooling, so no other token
    is projected. The key's bias adds the same to every logit. Below, t is a text, h a head, s its size and w the width.
    """
    to_query, to_key, to_value = projections
    queries = to_query(first_tokens).unflatten(1, (heads, -1))
    scaled = queries * queries.shape[-1] ** -0.5
    folded = torch.einsum("ths,hsw->thw", scaled, to_key.weight.unflatten(0, (heads, -1)))
    pooled = [(query @ text.T).softmax(-1) @ text for query, text in zip(folded, of_texts, strict=True)]
    values = torch.einsum("thw,hsw->ths", torch.stack(pooled), to_value.weight.unflatten(0, (heads, -1)))
    return values.flatten(1) + to_value.bias


def _rest_of_block(block: Any, sites: EncoderSites, stream: Tensor, attended: Tensor) -> Tensor:
    """Return the stream after a block, given the stream before it and its heads' outputs."""
    assert sites.norm_after_attention and sites.norm_after_mlp
    stream = stream + block.get_submodule(sites.attention_out)(attended)
    stream = block.get_submodule(sites.norm_after_attention)(stream)
    added = stream
    for path in sites.mlp:
        added = block.get_submodule(path)(added)
    return block.get_submodule(sites.norm_after_mlp)(stream + added)
