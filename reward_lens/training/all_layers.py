"""Running all of a model's layers for training, by the shortcuts that scoring takes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor

from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.agreement import agree, attempted, own_states
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.last_block import can_trim, trimmed
from reward_lens.rewards.checkpoints.packs import Piece
from reward_lens.rewards.checkpoints.passes import packs_for, states_of_packs
from reward_lens.training.adapters import drop_tiny_gradients
from reward_lens.training.upper_layers import LowerLayers, Prepared, UpperLayers

# Enough texts for a pack to be worth making.
_COMPARED_TEXTS = 12


class AllLayers(UpperLayers):
    """Every block and the head, with no cache below them.

    Attributes:
        packs: Whether texts are run as packs on a CPU, with no padding, and in a decoder with their starts shared.
        trims: Whether other batches run most of the last block on their read-out tokens alone.

    Each shortcut is first tried on some of the `texts`, and is dropped unless it gives the model's own states.
    """

    def __init__(self, model: RewardModel, texts: Sequence[Encoded]) -> None:
        super().__init__(LowerLayers(model, 0, texts))
        self._is_on_cpu = model.device.type == "cpu"
        longest = max(texts, key=lambda text: len(text.ids))
        compared = [longest, *texts[:_COMPARED_TEXTS]]
        expected = own_states(self._trunk, compared)

        def gives_own_states() -> bool:
            found = attempted(lambda: self.read(compared))
            return found is not None and agree(found, expected, self.module.dtype, for_training=True)

        self.packs = False
        self.trims = can_trim(self._trunk)
        self.trims = self.trims and gives_own_states()
        self.packs = self._is_on_cpu and self.trims and bool(packs_for(self._trunk, compared))
        self.packs = self.packs and gives_own_states()

    def batches(self, texts: Sequence[Encoded], *, together: bool = False) -> Iterator[Prepared]:
        """Yield the texts in packs if all of them go into those, and otherwise in padded batches."""
        packs = packs_for(self._trunk, texts) if self.packs else []
        if sum(map(len, packs)) < len(texts):
            yield from super().batches(texts, together=together)
            return
        for pack in packs:
            batch = self._trunk.pad(texts, [piece.row for piece in pack])
            yield Prepared(batch, packed=partial(self._states_of_pack, texts, pack))

    def _states_of_pack(self, texts: Sequence[Encoded], pack: list[Piece]) -> Tensor:
        (states,) = states_of_packs(self._trunk, texts, [pack])
        return states

    def states(self, prepared: Prepared) -> Tensor:
        """Return what the head reads for each text of a batch."""
        with ExitStack() as hooks:
            if self._is_on_cpu and torch.is_grad_enabled():
                for part in self._projections:
                    hooks.enter_context(part.register_forward_hook(drop_tiny_gradients))
            if prepared.packed:
                return prepared.packed()
            if self.trims:
                positions = self._trunk.readout_positions(prepared.batch)
                rows = torch.arange(len(positions), device=positions.device)
                hooks.enter_context(trimmed(self._trunk, rows, positions))
            return super().states(prepared)
