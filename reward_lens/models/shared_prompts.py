"""Texts that start alike, run as one: the shared tokens once, and then each ending, blind to the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.models.encoding import Encoded
from reward_lens.models.trunk import Batch, Trunk

# A mask of our own rules out the fastest attention, which a narrow model or a short prefix does not repay.
_NARROWEST = 512
_FEWEST_TOKENS = 32
_LEAST_SAVED = 0.15
_MOST_ENDINGS = 4
_LONGEST = 4096


class Pack(NamedTuple):
    """`rows` number the texts, and `shared` counts the tokens that all of them start with."""

    rows: list[int]
    shared: int


def packs_of(trunk: Trunk, texts: Sequence[Encoded]) -> list[Pack]:
    """Only those that are worth it. A hook would expect one text to a row, so with any there are none."""
    if trunk.architecture.sites is None or trunk.width < _NARROWEST or _hooked(trunk):
        return []
    # Only these back ends take a mask for each pair of positions.
    if trunk.config._attn_implementation not in ("sdpa", "eager"):
        return []
    # The mask would override a sliding window, and longer texts may turn their positions in another way.
    window = getattr(trunk.config, "sliding_window", None) or _LONGEST
    window = min(window, trunk.rope_switch or window)
    packs, length = list[Pack](), 0
    for i in sorted(
        (i for i, text in enumerate(texts) if len(text.ids) <= window), key=lambda i: texts[i].ids
    ):
        ids = texts[i].ids
        if packs and len((last := packs[-1]).rows) < _MOST_ENDINGS:
            # Each text keeps at least its read-out token.
            common = _common_start(texts[last.rows[0]].ids[:-1], ids[:-1])
            shared = min(last.shared, common)
            packed = length + len(ids) - shared * len(last.rows)
            saved = shared * len(last.rows) - last.shared * (len(last.rows) - 1)
            if shared >= _FEWEST_TOKENS and saved >= _LEAST_SAVED * len(ids) and packed <= _LONGEST:
                packs[-1], length = Pack([*last.rows, i], shared), length + len(ids)
                continue
        packs.append(Pack([i], len(ids)))
        length = len(ids)
    return [pack for pack in packs if len(pack.rows) > 1]


def joined(pack: Pack, texts: Sequence[Encoded]) -> Encoded:
    first, *others = (texts[i].ids for i in pack.rows)
    return Encoded(first + [token for ids in others for token in ids[pack.shared :]])


def packed_states(trunk: Trunk, batch: Batch, packs: Sequence[Pack], texts: Sequence[Encoded]) -> Tensor:
    """What the head reads for each text of each pack, in order."""
    # Each token's place in its own text, and which text that is: 0 for shared tokens, and -1 for padding.
    positions, owners = np.zeros(batch.ids.shape, np.int64), np.full(batch.ids.shape, -1)
    readouts = []
    for row, pack in enumerate(packs):
        at = pack.shared
        positions[row, :at], owners[row, :at] = np.arange(at), 0
        for owner, i in enumerate(pack.rows, start=1):
            own = np.arange(pack.shared, len(texts[i].ids))
            positions[row, at : at + len(own)], owners[row, at : at + len(own)] = own, owner
            at += len(own)
            readouts.append((row, at - 1))
    owned = torch.from_numpy(owners).to(trunk.device)
    visible = ((owned[:, :, None] == owned[:, None]) | (owned == 0)[:, None]).tril()
    dtype = trunk.module.base_model.dtype
    mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)
    hidden = trunk.module.base_model(
        input_ids=batch.ids,
        attention_mask=mask[:, None],
        position_ids=torch.from_numpy(positions).to(trunk.device),
        use_cache=False,
    )[0]
    return hidden[tuple(zip(*readouts, strict=True))].float().to(batch.ids.device)


def _common_start(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _hooked(trunk: Trunk) -> bool:
    return any(part._forward_hooks or part._forward_pre_hooks for part in trunk.module.modules())
