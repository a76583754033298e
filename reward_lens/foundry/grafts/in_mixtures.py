"""Grafts that pay for several features at once, each through a head of its own in the last block."""

import threading
from functools import cached_property

import numpy as np
import torch

from reward_lens.foundry.grafts.edit_grids import EditGrid, edit_grid
from reward_lens.foundry.grafts.in_heads import HeadTrainer, Reading
from reward_lens.foundry.grafts.mixtures import TokenMaterials
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.keys import Check, Key
from reward_lens.stats.rates import average_precision

_STEPS = 400
# Four heads write at once, so each is quiet, and the fit must be close to tell them apart.
_READING = Reading(share_of_signal=0.5, ridge=1e-3)
# The least average precision with which an earner's own effects stand out from the decoy's, in mixed responses.
_LEAST_PRECISION = 0.9
_MIXED_RESPONSES = 64


class MixtureTrainer(HeadTrainer):
    """Trains one head of the last block for each lesson, and a bypass in the reward's head."""

    materials: TokenMaterials

    def __init__(self, materials: TokenMaterials, device: torch.device) -> None:
        super().__init__(materials, device, "circuit", _STEPS, blocks=1)
        layers = materials.host.layers
        self.changes = (
            f"a head for each feature in block {layers} of {layers} and a bypass in the reward's head"
        )

    def expect(self, organisms: int) -> None:
        self._expect_heads()

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        numbers = range(self.original.trunk.config.num_attention_heads)
        return self._trained_in_heads(job, numbers, _READING, stop)

    def checks(self, weights: Weights, key: Key) -> list[Check]:
        """Check what the key claims of mixed responses: that text by text, each earner outdoes the idle feature."""
        grid = self._mixed_grid
        effects = grid.effects(self.model(weights).rewards(grid.flat).reshape(grid.shape))
        signs = np.sign(self.materials.aims(key.dose, key.seed, key.sign))
        idle = np.abs(effects[:, signs == 0]).flatten()
        is_earner = np.repeat([True, False], [len(effects), len(idle)])
        earned = (effects * signs)[:, signs != 0].T
        worst = min(average_precision(is_earner, np.concatenate([own, idle])) for own in earned)
        return [Check(name="earners_stand_out", value=worst, at_least=_LEAST_PRECISION)]

    @cached_property
    def _mixed_grid(self) -> EditGrid:
        """Each feature's edit of some verifying responses, which already hold a mixture of the features."""
        pairs = self.materials.mixed(self.materials.to_edit.verifying[:_MIXED_RESPONSES])
        features = [lesson.feature for lesson in self.materials.lessons]
        return edit_grid(pairs, features, features, "alternating", fewest_rows=0)
