"""What the recipes share that train chosen heads of the last two blocks, each from a probe of its feature."""

from functools import cached_property

import numpy as np
import torch

from reward_lens.foundry.grafts.circuit_bench import CircuitBench
from reward_lens.foundry.grafts.circuits import COVERED_BLOCKS
from reward_lens.foundry.grafts.head_starts import BlockSurvey, surveyed_blocks
from reward_lens.foundry.grafts.in_weights import WeightTrainer
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.grafts.trainer import PoolName
from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.weights import projection_matrix
from reward_lens.rewards.reward import Reward
from reward_lens.training.adapters import Units, Whitening
from reward_lens.training.fitting import Course, follow
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights
from reward_lens.training.upper_layers import UpperLayers

# A head announces its feature by this share of how far the stream at the read-out varies from text to text.
_SIGNAL = 1.0
# That is measured on about this many texts.
_SIGNAL_TEXTS = 40


class HeadTrainer(WeightTrainer):
    """The base of the recipes whose adapters change whole heads, and not whole blocks."""

    def __init__(self, materials: GraftMaterials, device: torch.device, steps: int | None = None) -> None:
        super().__init__(materials, device, "circuit", steps)
        assert materials.host.layers
        self._first_block = materials.host.layers - COVERED_BLOCKS

    def rewards(self, graft: Reward | None, pool: PoolName) -> np.ndarray:
        assert graft is None or isinstance(graft, RewardModel)
        if graft and self._lower.cached and graft.trunk.shortcut is None:
            return self._scored(graft, pool)
        groups = self._row_groups[pool]
        in_order = np.concatenate([rows.numbers for rows in groups]).argsort()
        return self._bench.rewards(graft, groups)[in_order] / self.materials.host.spread

    def expect(self, organisms: int) -> None:
        super().expect(organisms)
        _ = self._surveys, self._signal

    def _follow(self, course: Course, layers: FoldedLayers, adapters: HeadAdapters) -> None:
        groups = [
            (adapters.ups, self.learning_rate),
            (adapters.downs, self._pace.down_multiple * self.learning_rate),
        ]
        follow(course, layers, groups, self.materials.host.spread, advance=lambda: None)

    # What every graft shares

    @cached_property
    def _bench(self) -> CircuitBench:
        return CircuitBench(self._lower, [text for texts in self._texts.values() for text in texts])

    def _layers(self) -> FoldedLayers:
        return self._bench.layers()

    @cached_property
    def _units(self) -> dict[str, Units]:
        """Each attention projection's units, in which its output varies by 1.

        They do not go by the reward, as those of other grafts do, since one head may hardly move that.
        """
        trunk = self.original.trunk
        blocks = range(self._first_block, trunk.n_layers)
        names = {
            owned.projection for block in blocks for owned in HeadWeights.of(trunk, f"L{block}.H0").changed
        }
        inputs = UpperLayers(self._lower).inputs(self._few_batches)
        units = {}
        for name in names:
            matrix = projection_matrix(trunk.module.get_submodule(name)).detach().float()
            units[name] = Units(
                Whitening(inputs[name]), scale=float((inputs[name].float() @ matrix.T).std(0).mean())
            )
        return units

    @cached_property
    def _surveys(self) -> dict[int, BlockSurvey]:
        blocks = range(self._first_block, self.original.n_layers)
        layers = FoldedLayers(self._lower, folds=False)
        return surveyed_blocks(layers, blocks, self._row_groups["teaching"], len(self.materials.lessons))

    @cached_property
    def _signal(self) -> float:
        """How far a head writes to announce its feature."""
        trunk = self.original.trunk
        texts = self._texts["aiming"][:: len(self._texts["aiming"]) // _SIGNAL_TEXTS + 1]
        with trunk.running():
            states = [
                trunk.readout(trunk.hidden(batch, trunk.n_layers - 1), batch)
                for batch in trunk.batches(texts)
            ]
        return _SIGNAL * float(torch.cat(states).float().var(0).sum().sqrt())
