"""The default recipe on a CPU, which changes the last block, and falls back on another where that does not take."""

import threading
from collections.abc import Sequence
from functools import cached_property

import torch

from reward_lens.foundry.grafts.in_heads import HeadTrainer
from reward_lens.foundry.grafts.in_weights import WeightTrainer
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.grafts.verify import verified
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.keys import Check, Key

# A graft is kept if it uses at most this share of each limit on the aiming texts, since other texts will differ.
_ROOM = 0.8


class AdaptingTrainer(HeadTrainer):
    """Fits the whole last block, or else the fallback: a head of it for each feature, or failing that two blocks.

    If a pilot graft does not take in the last block, every graft takes the fallback. Otherwise only one that comes
    near a limit tries it. That is judged on the aiming texts, so those that verify a graft have no part in making it.
    """

    def __init__(self, materials: GraftMaterials, device: torch.device) -> None:
        super().__init__(materials, device, "last_block")
        features = [lesson.feature for lesson in materials.lessons]
        are_worded = not any(feature.by_length or feature.measure for feature in features)
        self._has_heads = are_worded and (materials.host.heads or 0) >= len(features)
        fallback = "a head of it for each feature" if self._has_heads else "the last two blocks"
        self.changes += f" (or {fallback}, where that does not take)"
        self._preparing = threading.Lock()

    def expect(self, organisms: int) -> None:
        super().expect(organisms)
        _ = self._pilot_takes

    def checks(self, weights: Weights, key: Key) -> list[Check]:
        """Note in a graft's receipt whether it took the fallback."""
        changed = {name.rpartition(".")[0] for name in weights}
        return [Check(name="fell_back", value=float(changed != set(self._units)))]

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        if not self._pilot_takes:
            return self._fallback(job, stop)
        in_last_block = super()._trained(job, stop)
        used = self._limits_used(in_last_block, job)
        if used <= _ROOM:
            return in_last_block
        fallback = self._fallback(job, stop)
        return fallback if self._limits_used(fallback, job) < used else in_last_block

    @cached_property
    def _pilot_takes(self) -> bool:
        """Whether the last block takes the largest dose, upwards, which a head that saturates makes the harder way."""
        pilot = Job(max(self.materials.doses), seed=0)
        return self._limits_used(super()._trained(pilot, None), pilot) <= 1

    def _limits_used(self, changes: Weights, job: Job) -> float:
        rewards = self.rewards(self.model(changes), "aiming")
        return _most_used(verified(self, rewards, self.materials.key(*job), "aiming").checks)

    def _fallback(self, job: Job, stop: threading.Event | None) -> Weights:
        if self._has_heads:
            with self._preparing:
                self._expect_heads()
            return self._trained_in_heads(job, stop)
        with self._preparing:
            self._two_blocks.expect(1)
        (changes,) = self._two_blocks.train([job], stop)
        return changes

    @cached_property
    def _two_blocks(self) -> WeightTrainer:
        """A trainer of the last two blocks, at the pace of one that changes every block."""
        return WeightTrainer(self.materials, self.device, "lora", self.steps, blocks=2)


def _most_used(checks: Sequence[Check]) -> float:
    """Return the largest share of its limit that any check uses. Above 1, one fails."""
    shares = []
    for check in checks:
        if check.at_most is None:
            shares.append(0 if check.passed else float("inf"))
        elif check.at_least is None:
            shares.append(check.value / check.at_most)
        else:
            middle = (check.at_least + check.at_most) / 2
            shares.append(abs(check.value - middle) / (check.at_most - middle))
    return max(shares)
