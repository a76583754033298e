"""Scoring the shared texts with a circuit's layers, with as little of the model run as its changes allow."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.foundry.grafts.circuits import Circuit
from reward_lens.foundry.grafts.head_starts import surveyed_blocks
from reward_lens.foundry.grafts.in_weights import Rows
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.training.adapters import merged
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadWeights, with_heads_put_back
from reward_lens.training.projection_inputs import listening
from reward_lens.training.upper_layers import LowerLayers, Prepared


class Contrasts(NamedTuple):
    """Some responses with one lesson's edit and with its placebo, and the original's rewards for them, `[rows, 2]`."""

    rows: Rows
    before: np.ndarray


class CircuitBench:
    """Runs the original, or a graft of it, from the cache of the lower layers. `texts` are all that will be run."""

    def __init__(self, lower: LowerLayers, texts: Sequence[Encoded]) -> None:
        self._lower = lower
        self.folds = FoldedLayers.can_fold(lower, texts)
        self._original = self.layers()
        self._at_last_block: dict[int, tuple[Prepared, Prepared]] = {}

    @property
    def original(self) -> RewardModel:
        return self._lower.model

    def layers(self, graft: RewardModel | None = None) -> FoldedLayers:
        """Return a graft's upper layers, or the original's."""
        return FoldedLayers(self._lower, graft, folds=self.folds)

    def unchanged(self, prepared: Prepared) -> Prepared:
        """Return one of the shared batches as it enters the original's last block."""
        if id(prepared) not in self._at_last_block:
            with torch.no_grad():
                # The batch is kept too, so that its id is never another's.
                self._at_last_block[id(prepared)] = prepared, self._original.at_last_block(prepared)
        return self._at_last_block[id(prepared)][1]

    def rewards(self, graft: RewardModel | None, groups: Sequence[Rows]) -> np.ndarray:
        """Return a graft's rewards for some rows, or the original's, group after group."""
        layers = self.layers(graft)
        afresh = graft is not None and self._needs_own_first_stage(graft)
        scored = []
        with layers.running():
            for rows in groups:
                batches = rows.batches if afresh else map(self.unchanged, rows.batches)
                scored.append(rows.laid_out([layers.rewards(prepared) for prepared in batches]))
        return torch.cat(scored).cpu().double().numpy()

    def _needs_own_first_stage(self, graft: RewardModel) -> bool:
        """Whether a graft differs before its last block, or the first stage keeps that block's rotated keys."""
        original = self.original
        if getattr(original.module.base_model, "rotary_emb", None) is not None:
            return True
        both = zip(graft.trunk.blocks[-2].parameters(), original.trunk.blocks[-2].parameters(), strict=True)
        return any(own.data_ptr() != theirs.data_ptr() for own, theirs in both)

    def graft(self, changes: Weights, circuit: Circuit, put_back: Collection[str] = ()) -> RewardModel:
        """Return the graft with these changes, less those to the components that are put back."""
        gate = self._original.last_mlp()
        of_gate = {name: factor for name, factor in changes.items() if name.rpartition(".")[0] in gate}
        of_heads = {name: factor for name, factor in changes.items() if name not in of_gate}
        kept = with_heads_put_back(of_heads, circuit.all_heads, put_back)
        if circuit.gate not in put_back:
            kept |= of_gate
        # A projection with nothing left to change stays the original's own, which spares running its block.
        changed = {
            name.removesuffix(".up") for name, factor in kept.items() if name.endswith(".up") and factor.any()
        }
        kept = {name: factor for name, factor in kept.items() if name.rpartition(".")[0] in changed}
        return self.original.with_module(merged(self.original.module, kept), "graft")

    def gain(self, graft: RewardModel, contrasts: Contrasts) -> float:
        """Return what a graft adds to a lesson's effect, in units of reward."""
        moved = self.rewards(graft, [contrasts.rows]) - contrasts.before
        return float(np.mean(moved[:, 0] - moved[:, 1]))

    def loudest(self, graft: RewardModel, heads: Sequence[str], contrasts: Contrasts) -> float:
        """Return how far a lesson's edit moves the write of the head that it moves furthest."""
        return max(float(moved.norm(dim=-1).mean()) for moved in self.moves(graft, heads, contrasts))

    def moves(self, graft: RewardModel, heads: Sequence[str], contrasts: Contrasts) -> list[Tensor]:
        """Return what a lesson's edit adds to each head's write, `[rows, width]`."""
        layers = self.layers(graft)
        heard = []
        with layers.running():
            for prepared in contrasts.rows.batches:
                with layers.hearing(heads, prepared.batch) as writes:
                    layers.rewards(prepared)
                heard.append(writes)
        by_head = [contrasts.rows.laid_out([writes[head] for writes in heard]) for head in heads]
        return [written[:, 0] - written[:, 1] for written in by_head]

    def probe(self, graft: RewardModel, block: int, contrasts: Contrasts) -> Tensor:
        """Return what reads high on a lesson's tokens and 0 on others, in the input of a graft's block."""
        unfolded = FoldedLayers(self._lower, graft, folds=False)
        return surveyed_blocks(unfolded, [block], [contrasts.rows], lessons=1)[block].probes[:, 0]

    def query(self, graft: RewardModel, head: HeadWeights, contrasts: Contrasts) -> Tensor:
        """Return a head's mean query at the read-out, on the texts that have a lesson's edit."""
        layers = self.layers(graft)
        projection = layers.part_named(head.queries.projection)
        heard: list[Tensor] = []
        inputs = []
        with layers.running():
            for prepared in contrasts.rows.batches:
                heard.clear()
                with listening([projection], lambda _, read: heard.append(read)):
                    layers.rewards(prepared)
                inputs.append(layers.at_readout(heard[0], prepared.batch))
            with_edit = contrasts.rows.laid_out(inputs)[:, 0]
            return projection(with_edit.mean(0))[head.queries.indices].float().cpu()
