"""Skipping most of the last block, whose output is read only at each text's read-out token."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor

from reward_lens.rewards.checkpoints.trunk import Trunk


def can_trim(trunk: Trunk) -> bool:
    """Return whether the model is read at one token of a text, and its blocks' parts are known."""
    architecture = trunk.architecture
    return bool(architecture.sites or architecture.encoder_sites) and not architecture.pools_by_mean


@contextmanager
def trimmed(trunk: Trunk, rows: Tensor, positions: Tensor) -> Iterator[None]:
    """Run the last block's MLP and output projection only at these places of a batch. Elsewhere they give zeros."""
    sites = trunk.architecture.block_sites
    part = trunk.blocks[-1].get_submodule
    mlp = (sites.mlp,) if isinstance(sites.mlp, str) else sites.mlp
    projection = part(sites.attention_out)
    with (
        _only_at(projection, projection, rows, positions),
        _only_at(part(mlp[0]), part(mlp[-1]), rows, positions),
    ):
        yield


@contextmanager
def _only_at(first: Any, last: Any, rows: Tensor, positions: Tensor) -> Iterator[None]:
    """Give the parts from `first` to `last` only these places, and put what they make back there."""
    shapes = []

    def select(_: Any, args: tuple[Tensor, ...]) -> tuple[Tensor]:
        stream = args[0]
        shapes.append(stream.shape[:2])
        return (stream[rows.to(stream.device), positions.to(stream.device)][None],)

    def put_back(_: Any, args: Any, output: Tensor) -> Tensor:
        zeros = output.new_zeros(*shapes.pop(), output.shape[-1])
        return zeros.index_put_((rows.to(output.device), positions.to(output.device)), output[0])

    with first.register_forward_pre_hook(select), last.register_forward_hook(put_back):
        yield
