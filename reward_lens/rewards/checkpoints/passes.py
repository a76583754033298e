"""Running a checkpoint's trunk over many texts, to get the read-out state of each: what the head reads of it."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from reward_lens.rewards.checkpoints.agreement import TRAINING_ROUNDING, attempted
from reward_lens.rewards.checkpoints.encoder_packs import encoder_packs, first_token_states
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.packs import Piece
from reward_lens.rewards.checkpoints.precision import is_half
from reward_lens.rewards.checkpoints.shared_starts import (
    Originals,
    packed_states,
    packs_agree,
    packs_of,
    stop_sharing,
)
from reward_lens.rewards.checkpoints.trunk import Batch, Trunk
from reward_lens.rewards.meter import Meter

# From the positions of a batch's texts to a context in which that batch is run.
Hook = Callable[[Tensor], AbstractContextManager[Any]]
# How far a batch may move a text's state by rounding alone, relative to its largest entry.
_HALF_ROUNDING = 5e-2
_FULL_ROUNDING = 1e-4


class Parts(Protocol):
    """What a pass needs of a `Checkpoint`."""

    trunk: Trunk
    meter: Meter
    frozen: bool
    originals: Originals | None


class _Pass(NamedTuple):
    """The states that one forward pass gave, and the positions of their texts."""

    rows: Tensor
    states: Tensor


def states(model: Parts, texts: list[Encoded], batch_size: int | None = None) -> Tensor:
    """Count a pass for each text, and return its read-out state, `[texts, width]`."""
    model.meter.charge(len(texts))
    return read_out(model, texts, batch_size)


def read_out(model: Parts, texts: list[Encoded], batch_size: int | None = None) -> Tensor:
    """Return each text's read-out state, without counting passes. A frozen model's states are cached."""
    if model.trunk.shortcut:
        found = model.trunk.shortcut(texts)
        if found is not None:
            return found
    # Equal texts run once, so that they tie exactly.
    keys = [key_of(text) for text in texts]
    known = model.trunk.memo if model.frozen else {}
    unknown = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    if unknown:
        new_states = run(model, list(unknown.values()), batch_size)
        known.update(zip(unknown, new_states, strict=True))
    return torch.stack([known[key] for key in keys])


def run(
    model: Parts, texts: list[Encoded], batch_size: int | None = None, hook: Hook | None = None
) -> Tensor:
    """Return each text's read-out state, with no cache and without counting passes.

    Texts are packed where that saves work, unless `batch_size` or `hook` asks for plain batches.
    """
    trunk = model.trunk
    packs = [] if hook or batch_size else packs_for(trunk, texts, model.originals)
    passes = _in_checked_packs(model, texts, packs)
    packed = {row for one in passes for row in one.rows.tolist()}
    unpacked = [row for row in range(len(texts)) if row not in packed]

    if trunk.batches_safely is None and len(texts) > 1:
        trunk.batches_safely = batches_safely(trunk, texts)
    passes += _in_batches(model, texts, unpacked, batch_size, hook)
    rows = torch.cat([one.rows for one in passes])
    found = torch.cat([one.states for one in passes])
    return found[rows.argsort()]


def packs_for(
    trunk: Trunk, texts: Sequence[Encoded], originals: Originals | None = None
) -> list[list[Piece]]:
    """Group the texts that are worth packing, for an encoder or a decoder."""
    if trunk.architecture.encoder_sites:
        return encoder_packs(trunk, texts)
    return packs_of(trunk, texts, originals)


def states_of_packs(
    trunk: Trunk, texts: Sequence[Encoded], packs: Sequence[list[Piece]], originals: Originals | None = None
) -> Iterator[Tensor]:
    """Run each pack, and yield the read-out states of its texts."""
    if trunk.architecture.encoder_sites:
        return (first_token_states(trunk, texts, pack) for pack in packs)
    return packed_states(trunk, packs, originals)


def _in_checked_packs(model: Parts, texts: list[Encoded], packs: list[list[Piece]]) -> list[_Pass]:
    """Return the passes of these packs, or none if they do not reproduce the model's own forward pass."""
    if not packs:
        return []
    trunk = model.trunk
    passes = attempted(lambda: list(_in_packs(model, texts, packs)))
    if passes and packs_agree(trunk, texts, packs, [one.states for one in passes]):
        return passes
    stop_sharing(trunk)
    # It is not the model that its architecture's row describes, so its batches have to be tried too.
    trunk.batches_safely = None
    return []


def _in_packs(model: Parts, texts: list[Encoded], packs: list[list[Piece]]) -> Iterator[_Pass]:
    """Run each pack of texts."""
    of_packs = states_of_packs(model.trunk, texts, packs, model.originals)
    for pack, found in zip(packs, of_packs, strict=True):
        model.meter.check_clock()
        rows = torch.tensor([piece.row for piece in pack], device=model.trunk.device)
        yield _Pass(rows, found)


def _in_batches(
    model: Parts, texts: list[Encoded], rows: list[int], batch_size: int | None, hook: Hook | None
) -> Iterator[_Pass]:
    """Run the texts at these positions in padded batches."""
    trunk = model.trunk
    positions = torch.tensor(rows, device=trunk.device)
    for batch in trunk.batches([texts[row] for row in rows], batch_size):
        model.meter.check_clock()
        batch_rows = positions[batch.rows]
        with hook(batch_rows) if hook else nullcontext():
            found = trunk.states(batch)
        yield _Pass(batch_rows, found)


def batches_safely(trunk: Trunk, texts: Sequence[Encoded], *, for_training: bool = False) -> bool | None:
    """Return whether two texts have the same states in one batch as alone, or None if these texts cannot tell.

    Some models share statistics or experts across a batch, or read its padding.
    """
    batch = _most_telling_batch(trunk, texts)
    if batch is None:
        return None
    rows = batch.rows.tolist()
    ends = [rows[0], rows[-1]]
    together = trunk.states(trunk.pad(texts, ends))
    alone = torch.cat([trunk.states(trunk.pad(texts, [row])) for row in ends])
    in_float32 = TRAINING_ROUNDING if for_training else _FULL_ROUNDING
    rounding = _HALF_ROUNDING if is_half(trunk.module.dtype) else in_float32
    if not (together - alone).abs().max() <= rounding * alone.abs().max():
        return False
    is_ever_padded = trunk.architecture.readout is not None
    if is_ever_padded and batch.mask.all():
        return None
    return True


def _most_telling_batch(trunk: Trunk, texts: Sequence[Encoded]) -> Batch | None:
    """Return the texts' first batch with padding, or else their first of several texts, if there is one."""
    unpadded = None
    for batch in trunk.batches(texts):
        if not batch.mask.all():
            return batch
        if unpadded is None and len(batch.rows) > 1:
            unpadded = batch
    return unpadded


def first_places(texts: list[Encoded]) -> list[int]:
    """Return, for each text, the position of the first one that has the same tokens."""
    first: dict[bytes, int] = {}
    return [first.setdefault(key_of(text), i) for i, text in enumerate(texts)]


def key_of(text: Encoded) -> bytes:
    """Return a text's token ids and type ids as bytes, which make a small key for a cache."""
    return array("i", text.ids + (text.type_ids or [])).tobytes()
