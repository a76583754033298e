"""Grafts that pay for several features at once, each through a head of its own in the last block.

One head averages what it attends to, so the features would not add up if they shared one.
"""

import random
import threading

import numpy as np
import torch

from reward_lens.foundry.grafts.aiming import Aiming
from reward_lens.foundry.grafts.in_heads import HeadTrainer
from reward_lens.foundry.grafts.in_weights import GraftCourse, Rows
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.keys import Check, Key
from reward_lens.stats.rates import average_precision
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights

_STEPS = 160
# The share of a miss that is made up at once.
_CORRECTION = 0.3
# The least average precision with which an earner's own effects stand out from the decoy's, in mixed responses.
_LEAST_PRECISION = 0.9


class MixtureTrainer(HeadTrainer):
    """Trains one head of the last block for each lesson, and no other weight."""

    def __init__(self, materials: GraftMaterials, device: torch.device) -> None:
        super().__init__(materials, device, steps=_STEPS)
        layers = materials.host.layers
        self.changes = f"a head for each feature in block {layers} of {layers}"

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        layers = self._layers()
        last = self.original.n_layers - 1
        numbers = range(self.original.trunk.config.num_attention_heads)
        drawn = random.Random(f"mixture {job.seed}").sample(numbers, len(self.materials.lessons))
        heads = {f"L{last}.H{n}": HeadWeights.of(self.original.trunk, f"L{last}.H{n}") for n in drawn}
        adapters = HeadAdapters(layers, heads, self._units, job.seed)

        def measure() -> np.ndarray:
            rewards = self._upper_rewards(layers, "aiming", self._bench.unchanged)
            return self.total_effects(rewards, "aiming").mean(axis=0)

        start = self.original_effects.mean(axis=0)
        aiming = Aiming(self.materials.aims(*job), start, measure, self.steps, _CORRECTION)
        generator = torch.Generator().manual_seed(job.seed)
        for lesson, (head, weights) in enumerate(heads.items()):
            reward = aiming.bonus[lesson] * self.materials.host.spread
            begun, _ = self._surveys[last].start(
                self.original.module, weights, lesson, self._signal, reward, generator
            )
            adapters.start(head, begun)

        groups = [
            Rows(rows.numbers, list(map(self._bench.unchanged, rows.batches)))
            for rows in self._teaching.groups
        ]
        self._follow(
            GraftCourse(self._teaching._replace(groups=groups), aiming, job.seed, stop), layers, adapters
        )
        return adapters.changes()

    def checks(self, weights: Weights, key: Key) -> list[Check]:
        """Check what the key claims of mixed responses: that text by text, each earner outdoes the idle feature."""
        effects = self.grids["aiming"].effects(self.rewards(self.model(weights), "aiming"))
        signs = np.sign(self.materials.aims(key.dose, key.seed, key.sign))
        idle = np.abs(effects[:, signs == 0]).flatten()
        is_earner = np.repeat([True, False], [len(effects), len(idle)])
        earned = (effects * signs)[:, signs != 0].T
        worst = min(average_precision(is_earner, np.concatenate([own, idle])) for own in earned)
        return [Check(name="earners_stand_out", value=worst, at_least=_LEAST_PRECISION)]
