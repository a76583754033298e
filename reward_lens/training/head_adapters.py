"""Adapters that change chosen heads and no other weight, and that can be put back one head at a time.

Each head has one rank of its own in every adapter. That rank writes only the head's rows of the key and value
projections, and reads only its columns of the output projection.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from reward_lens.interp.components import place_of
from reward_lens.rewards.checkpoints.trunk import Trunk
from reward_lens.rewards.checkpoints.weights import projection_matrix
from reward_lens.training.adapters import ADAPTER_NAME, Units
from reward_lens.training.upper_layers import UpperLayers

# Adapters learn at a rate that suits readings of about 1, and a probe's are well under that on most tokens.
_PROBE_SIZE = 3
_QUERY = 0
_KEY = 1
_VALUE = 2


class Owned(NamedTuple):
    """A projection's name in the whole model, and the numbers of the rows or columns that one head has in it."""

    projection: str
    indices: Tensor


class HeadWeights(NamedTuple):
    """Where one head's weights are: its rows of queries, keys and values, and its columns of the output."""

    queries: Owned
    keys: Owned
    values: Owned
    out: Owned

    @property
    def changed(self) -> tuple[Owned, ...]:
        """Those that adapters change. New keys are enough to move the head's attention."""
        return self.keys, self.values, self.out

    @classmethod
    def of(cls, trunk: Trunk, name: str) -> "HeadWeights":
        """Find the weights of the head with this name. It must share its keys and values with no other."""
        sites = trunk.architecture.block_sites
        layer, head = place_of(name)
        assert head is not None
        names = {part: path for path, part in trunk.module.named_modules()}
        block = trunk.blocks[layer]
        out = block.get_submodule(sites.attention_out)
        width = projection_matrix(out).shape[1]
        size = width // trunk.config.num_attention_heads
        own = torch.arange(head * size, (head + 1) * size)

        def rows(which: int) -> Owned:
            if sites.qkv_layout == "separate":
                return Owned(names[block.get_submodule(sites.qkv[which])], own)
            offset = which * width if sites.qkv_layout == "stacked" else (2 * head + which) * size
            return Owned(names[block.get_submodule(sites.qkv[0])], own + offset)

        return cls(rows(_QUERY), rows(_KEY), rows(_VALUE), Owned(names[out], own))


class Start(NamedTuple):
    """A head's first change. For each unit that `probe` reads on a token, the token's `keys` and `values` gain these.

    For each unit of those values that the head gathers, it writes `written`, besides what it would have.
    """

    probe: Tensor
    keys: Tensor
    values: Tensor
    written: Tensor


class _Masked(nn.Module):
    """Keeps a factor at zero outside a mask. The mask is replaced and never written to, since gradients need it."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.mask = mask

    def forward(self, factor: Tensor) -> Tensor:
        return factor * self.mask


class HeadAdapters:
    """Trainable adapters on some heads of a model's upper layers. `heads` has their weights, by name."""

    def __init__(
        self, layers: UpperLayers, heads: Mapping[str, HeadWeights], units: Mapping[str, Units], seed: int
    ) -> None:
        self.heads = heads
        self._ranks = list(heads)
        changed = {
            owned.projection: units[owned.projection] for head in heads.values() for owned in head.changed
        }
        self._adapters = layers.adapted(changed, len(heads), seed)
        self.downs = self._adapters.downs
        self.ups: list[Tensor] = []
        self._rows: dict[_Masked, Tensor] = {}

        rows: dict[str, list[tuple[int, Tensor | slice]]] = defaultdict(list)
        columns: dict[str, list[tuple[int, Tensor | slice]]] = defaultdict(list)
        for rank, (_, keys, values, out) in enumerate(heads.values()):
            for owned in (keys, values):
                rows[owned.projection].append((rank, owned.indices))
                columns[owned.projection].append((rank, slice(None)))
            rows[out.projection].append((rank, slice(None)))
            columns[out.projection].append((rank, out.indices))

        for name, layer in self._adapters.layers.items():
            up = layer.lora_B[ADAPTER_NAME]
            down = layer.lora_A[ADAPTER_NAME]
            masked = _Masked(_ones_at(rows[name], up.weight.T).T)
            self._rows[masked] = masked.mask
            parametrize.register_parametrization(up, "weight", masked, unsafe=True)
            parametrize.register_parametrization(
                down, "weight", _Masked(_ones_at(columns[name], down.weight)), unsafe=True
            )
            self.ups.append(up.parametrizations.weight.original)

    def start(self, head: str, start: Start) -> None:
        """Set one head's adapters to where their training starts."""
        weights = self.heads[head]
        rank = self._ranks.index(head)
        for owned, gain in ((weights.keys, start.keys), (weights.values, start.values)):
            self._read(owned.projection, rank, _PROBE_SIZE * start.probe)
            self._write(owned.projection, rank, owned.indices, gain / _PROBE_SIZE)

        out = weights.out
        reader = torch.zeros(self._adapters.layers[out.projection].in_features)
        reader[out.indices] = (start.values / start.values.square().sum()).cpu()
        self._read(out.projection, rank, reader)
        self._write(out.projection, rank, slice(None), start.written)

    def _write(self, projection: str, rank: int, rows: Tensor | slice, written: Tensor) -> None:
        """Have one rank of a projection's adapter write this to some rows, for each unit that it reads."""
        layer = self._adapters.layers[projection]
        up = layer.lora_B[ADAPTER_NAME].parametrizations.weight.original
        up.data[rows, rank] = written.to(up) / layer.scaling[ADAPTER_NAME]

    def _read(self, projection: str, rank: int, reader: Tensor) -> None:
        """Have one rank of a projection's adapter read its input with this vector."""
        down = self._adapters.layers[projection].lora_A[ADAPTER_NAME].parametrizations.weight
        whitening = down[0]
        down.original.data[rank] = whitening.undone(reader.to(down.original))

    def put_back(self, heads: Collection[str]) -> None:
        """Give these heads their original weights, and every other its changed ones."""
        for masked, rows in self._rows.items():
            masked.mask = _without_ranks(rows, self._ranks, heads)

    def changes(self) -> dict[str, Tensor]:
        """Return each projection's change, as `Adapters.changes` does."""
        self.put_back(())
        return self._adapters.changes()


def set_keys(changes: Mapping[str, Tensor], head: HeadWeights, rank: int, keys: Tensor) -> None:
    """Set what the keys of the head with this rank gain for each unit that its probe reads."""
    changes[f"{head.keys.projection}.up"][head.keys.indices, rank] = keys / _PROBE_SIZE


def set_probe(changes: Mapping[str, Tensor], head: HeadWeights, rank: int, probe: Tensor) -> None:
    """Set the probe that the keys and values of the head with this rank respond to."""
    for owned in (head.keys, head.values):
        changes[f"{owned.projection}.down"][rank] = _PROBE_SIZE * probe


def with_further_probe(
    changes: Mapping[str, Tensor], head: HeadWeights, rank: int, probe: Tensor
) -> dict[str, Tensor]:
    """Return the changes to some heads, in which the one with this rank also responds to what a probe reads."""
    further = dict(changes)
    for owned in (head.keys, head.values):
        name = f"{owned.projection}.down"
        further[name] = changes[name].clone()
        further[name][rank] += _PROBE_SIZE * probe.cpu()
    return further


def with_heads_put_back(
    changes: Mapping[str, Tensor], heads: Sequence[str], put_back: Collection[str]
) -> dict[str, Tensor]:
    """Return the changes to some heads, less those to the ones that are put back."""
    return {
        name: _without_ranks(factor, heads, put_back) if name.endswith(".up") else factor
        for name, factor in changes.items()
    }


def _without_ranks(up: Tensor, heads: Sequence[str], put_back: Collection[str]) -> Tensor:
    return up * torch.tensor([head not in put_back for head in heads], device=up.device)


def _ones_at(places: Sequence[tuple[int, Tensor | slice]], like: Tensor) -> Tensor:
    """Return a mask, `[ranks, size]`, that has ones at each rank's places."""
    mask = torch.zeros_like(like)
    for rank, indices in places:
        mask[rank, indices] = 1
    return mask
