"""Grafts in chosen heads, each of which starts from a probe of its feature."""

import random
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from reward_lens.foundry.grafts.bypass import Bypass
from reward_lens.foundry.grafts.head_starts import BlockSurvey, surveyed_blocks
from reward_lens.foundry.grafts.in_weights import PACE_OF_HEADS, GraftCourse, WeightTrainer
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.rewards.checkpoints.weights import projection_matrix
from reward_lens.training.adapters import Units, Whitening
from reward_lens.training.fitting import Course, follow
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights
from reward_lens.training.upper_layers import UpperLayers

# A head announces its feature by this share of how far the stream at the read-out varies from text to text.
_SIGNAL = 1.0
# That is measured on about this many texts.
_SIGNAL_TEXTS = 40


class Reading(NamedTuple):
    """How a bypass reads its heads: the share of the usual signal that they write, and the ridge of its fit."""

    share_of_signal: float
    ridge: float


class HeadTrainer(WeightTrainer):
    """The base of the recipes whose adapters may change single heads, and not whole blocks."""

    def _trained_in_heads(
        self, job: Job, numbers: Sequence[int], reading: Reading, stop: threading.Event | None
    ) -> Weights:
        """Fit one of these heads of the last block for each lesson, and a bypass that pays for what they announce.

        One head averages what it attends to, so the features would not add up if they shared one.
        """
        layers = FoldedLayers(self._lower, folds=False)
        last = self.original.n_layers - 1
        drawn = random.Random(f"mixture {job.seed}").sample(numbers, len(self.materials.lessons))
        heads = {f"L{last}.H{n}": HeadWeights.of(self.original.trunk, f"L{last}.H{n}") for n in drawn}
        adapters = HeadAdapters(layers, heads, self._units_of_heads, job.seed)

        aiming = self._aiming(layers, job, self.steps, PACE_OF_HEADS.correction)
        generator = torch.Generator().manual_seed(job.seed)
        for lesson, (head, weights) in enumerate(heads.items()):
            begun, _ = self._surveys[last].start(
                self.original.module, weights, lesson, reading.share_of_signal * self._signal, 0, generator
            )
            adapters.start(head, begun)

        bypass = Bypass(self.original, layers, self._teaching, self.materials.host.spread, reading.ridge)
        with bypass.attached():
            bypass.fit(aiming.bonus)
            self._follow(GraftCourse(self._teaching, aiming, job.seed, stop), layers, adapters)
            bypass.fit(aiming.bonus)
            bypass.fit(aiming.bonus + aiming.shortfall())
        return adapters.changes() | bypass.changes()

    def _follow(self, course: Course, layers: FoldedLayers, adapters: HeadAdapters) -> None:
        rate = self._rate_of_heads
        groups = [(adapters.ups, rate), (adapters.downs, PACE_OF_HEADS.down_multiple * rate)]
        follow(course, layers, groups, self.materials.host.spread, advance=lambda: None)

    @property
    def _rate_of_heads(self) -> float:
        return self.learning_rate if self.recipe.name == "circuit" else PACE_OF_HEADS.learning_rate

    # What every graft shares

    def _expect_heads(self) -> None:
        """Work out what the heads start from, before the threads that train the grafts share it."""
        _ = self._teaching, self._units_of_heads, self._surveys, self._signal

    @cached_property
    def _units_of_heads(self) -> dict[str, Units]:
        """Each attention projection's units, in which its output varies by 1.

        They do not go by the reward, as those of other grafts do, since one head may hardly move that. A projection
        that makes queries, keys and values goes by its values, since the others can be a hundred times as large.
        """
        trunk = self.original.trunk
        rows: dict[str, Tensor | slice] = {}
        for block in range(self._first_block, trunk.n_layers):
            heads = [HeadWeights.of(trunk, f"L{block}.H{n}") for n in range(trunk.config.num_attention_heads)]
            rows[heads[0].keys.projection] = slice(None)
            rows[heads[0].values.projection] = torch.cat([head.values.indices for head in heads])
            rows[heads[0].out.projection] = slice(None)

        inputs = UpperLayers(self._lower).inputs(self._few_batches)
        units = {}
        for name, own in rows.items():
            matrix = projection_matrix(trunk.module.get_submodule(name)).detach().float()
            outputs = inputs[name].float() @ matrix[own].T
            units[name] = Units(Whitening(inputs[name]), scale=float(outputs.std(0).mean()))
        return units

    @cached_property
    def _surveys(self) -> dict[int, BlockSurvey]:
        blocks = range(self._first_block, self.original.n_layers)
        layers = FoldedLayers(self._lower, folds=False)
        lessons = len(self.materials.lessons)
        return surveyed_blocks(layers, blocks, self._row_groups["teaching"], lessons, self._mixed_rows)

    @property
    def _mixed_rows(self) -> set[int]:
        """The teaching rows whose responses were given features before they were edited."""
        both = zip(self.materials.pools.teaching, self.materials.to_edit.teaching, strict=True)
        return {row for row, (own, edited) in enumerate(both) if own != edited}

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
