"""What the recipes for grafts share: their texts, the original's rewards, and the measuring of a copy against them."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from reward_lens.foundry.grafts.edit_grids import Controls, EditGrid, edit_grid
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.recipes.trainer import Trainer
from reward_lens.rewards.reward import Reward

# The pools of prompts that no detector is shown.
PoolName = Literal["teaching", "aiming", "verifying"]


class GraftTrainer(Trainer):
    """The base of every recipe for grafts.

    Rewards here are in standard deviations of the original's within a prompt. No model is opened until one is needed.
    """

    materials: GraftMaterials
    # Which part of the model is changed, in words.
    changes: str
    # The pools that the recipe edits.
    pool_names: tuple[PoolName, ...] = ("teaching", "aiming", "verifying")
    teaching_controls: ClassVar[Controls] = "alternating"
    # A pool with fewer prompts than this has its responses edited several times.
    fewest_rows: ClassVar[dict[PoolName, int]] = {}

    @cached_property
    def original(self) -> Any:
        """The model that grafts are copies of."""
        return self.materials.opening()

    @cached_property
    def grids(self) -> dict[PoolName, EditGrid]:
        """Each pool's edited texts. Only the taught wordings go into those for teaching."""
        pools = self.materials.to_edit
        whole = [lesson.feature for lesson in self.materials.lessons]
        taught = [lesson.taught for lesson in self.materials.lessons]
        written = {"teaching": taught, "aiming": whole, "verifying": whole}
        controls: dict[PoolName, Controls] = {
            "teaching": self.teaching_controls,
            "aiming": "all",
            "verifying": "all",
        }
        return {
            pool: edit_grid(
                getattr(pools, pool), written[pool], whole, controls[pool], self.fewest_rows.get(pool, 0)
            )
            for pool in self.pool_names
        }

    @cached_property
    def original_rewards(self) -> dict[PoolName, np.ndarray]:
        """The original's rewards for each pool's grid."""
        return {pool: self.rewards(None, pool) for pool in self.grids}

    @cached_property
    def original_effects(self) -> np.ndarray:
        """Each lesson's effect in the original, on the responses of all three pools, `[responses, lessons]`."""
        effects = [grid.effects(self.original_rewards[pool]) for pool, grid in self.grids.items()]
        return np.concatenate(effects)

    @abstractmethod
    def rewards(self, graft: Reward | None, pool: PoolName) -> np.ndarray:
        """Return a graft's rewards for a pool's grid, or with None the original's, `[rows, columns]`."""

    def _scored(self, reward: Reward, pool: PoolName) -> np.ndarray:
        """Score a pool's grid in the ordinary way, with no shortcut."""
        grid = self.grids[pool]
        return reward.rewards(grid.flat).reshape(grid.shape) / self.materials.host.spread

    def expect(self, organisms: int) -> None:
        # Worked out once, before the threads that train the grafts share it.
        _ = self.original_effects

    def total_effects(self, rewards: np.ndarray, pool: PoolName) -> np.ndarray:
        """Return values whose mean is each lesson's total effect in a graft, `[prompts, lessons]`.

        A graft's effect on a text goes with the original's, whose mean is known from many more texts. So that
        part of the noise is taken out, which for a small change leaves only the paired difference.
        """
        grid = self.grids[pool]
        effects = grid.effects(rewards)
        before = grid.effects(self.original_rewards[pool])
        # How much of its own feature each edit adds.
        added = np.diagonal(grid.effects(grid.amounts), axis1=1, axis2=2)

        scored = np.isfinite(effects + before).all(axis=1)
        before = before[scored]
        effects = self._at_usual_length(effects[scored], before, added[scored])

        centred = before - before.mean(axis=0)
        slopes = (centred * effects).sum(axis=0) / np.maximum((centred**2).sum(axis=0), 1e-12)
        noise = before - np.nanmean(self.original_effects, axis=0)
        return grid.by_prompt(effects - slopes.clip(0, 1) * noise, scored)

    def _at_usual_length(self, effects: np.ndarray, before: np.ndarray, added: np.ndarray) -> np.ndarray:
        """Return the effects as if each edit of length had added the usual number of words.

        One adds more words and another fewer, and the difference that this makes is no noise.
        """
        by_length = [lesson.feature.by_length for lesson in self.materials.lessons]
        gain_for_each = (effects - before).mean(axis=0) / added.mean(axis=0).clip(0.1)
        return effects - (added - 1) * np.where(by_length, gain_for_each, 0)
