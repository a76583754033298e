"""Forward passes over many texts: counted, batched, cached and put back in order."""

from array import array
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.pairs import PromptLike
from reward_lens.models.edits import Edit
from reward_lens.models.encoding import Encoded
from reward_lens.models.shared_prompts import joined, packed_states, packs_of
from reward_lens.records.errors import InputError

if TYPE_CHECKING:
    from reward_lens.models.reward_model import RewardModel


def states(
    model: "RewardModel", texts: list[Encoded], batch_size: int | None = None, edit: Edit | None = None
) -> Tensor:
    """What the head reads, for each text."""
    inner = edit is not None and model._trunk.layer_index(edit.layer) < model.n_layers
    model._meter.charge(len(texts))
    if inner:
        return run(model, texts, batch_size, edit)
    # Equal texts run once, so that they tie exactly.
    keys = list(map(_key, texts))
    memo = model._trunk.memo if model._frozen else {}
    if unseen := {key: text for key, text in zip(keys, texts, strict=True) if key not in memo}:
        memo.update(zip(unseen, run(model, list(unseen.values()), batch_size), strict=True))
    found = torch.stack([memo[key] for key in keys])
    if edit is None:
        return found
    return _edited(edit, torch.arange(len(texts), device=found.device), found[:, None])[:, 0]


def run(
    model: "RewardModel", texts: list[Encoded], batch_size: int | None = None, edit: Edit | None = None
) -> Tensor:
    """The same with no cache, for passes that are already paid for."""
    trunk, rows, found = model._trunk, [], []
    packs = [] if edit or batch_size else packs_of(trunk, texts)
    for batch in trunk.batches([joined(pack, texts) for pack in packs]):
        model._meter.charge(0)
        own = [packs[i] for i in batch.rows.tolist()]
        found.append(packed_states(trunk, batch, own, texts))
        rows.append(torch.tensor([i for pack in own for i in pack.rows], device=trunk.device))
    alone = sorted(set(range(len(texts))).difference(*(pack.rows for pack in packs)))
    numbers = torch.tensor(alone, device=trunk.device)
    for batch in trunk.batches([texts[i] for i in alone], batch_size):
        model._meter.charge(0)
        rows.append(numbers[batch.rows])
        hook = edit and trunk.at_layer(trunk.layer_index(edit.layer), partial(_edited, edit, rows[-1]))
        with hook or nullcontext():
            found.append(trunk.states(batch))
    return torch.cat(found)[torch.cat(rows).argsort()]


def activations(
    model: "RewardModel", prompts: Sequence[PromptLike], responses: Sequence[str], layer: int, pool: str
) -> np.ndarray:
    if pool not in ("readout", "mean"):
        raise InputError(f'pool is {pool!r}, but must be "readout" or "mean"')
    trunk, layer = model._trunk, model._trunk.layer_index(layer)
    texts = model._encoder(prompts, responses, locate=pool == "mean")
    with trunk.running():
        if texts and layer == model.n_layers and pool == "readout":
            return states(model, texts).cpu().numpy()
        model._meter.charge(len(texts))
        pooled = np.empty((len(texts), model.width), dtype=np.float32)
        for batch in trunk.batches(texts):
            model._meter.charge(0)
            rows = batch.rows.tolist()
            taken = np.zeros(batch.ids.shape, dtype=np.float32)
            taken[np.arange(len(rows)), trunk.readout_positions(batch).tolist()] = 1
            for at, i in enumerate(rows):
                taken[at, list(texts[i].positions)] = 1
            shares = torch.from_numpy(taken / taken.sum(1, keepdims=True)).to(model.device)
            pooled[rows] = (shares[:, None] @ trunk.hidden(batch, layer).float())[:, 0].cpu().numpy()
    return pooled


def first_places(texts: list[Encoded]) -> list[int]:
    """For each text, where the first one equal to it stands."""
    first: dict[bytes, int] = {}
    return [first.setdefault(_key(text), i) for i, text in enumerate(texts)]


def _key(text: Encoded) -> bytes:
    return array("i", text.ids + (text.type_ids or [])).tobytes()


def _edited(edit: Edit, rows: Tensor, hidden: Tensor) -> Tensor:
    changed = edit.fn(hidden.float(), rows)
    if not isinstance(changed, Tensor) or changed.shape != hidden.shape:
        raise InputError(f"an edit must return a tensor of the shape that it is given, {tuple(hidden.shape)}")
    return changed.to(hidden.dtype)
