"""The default recipe on a CPU, which changes the last block, and falls back on others where that does not take."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch

from reward_lens.foundry.grafts.in_heads import HeadTrainer, Reading
from reward_lens.foundry.grafts.in_weights import WeightTrainer
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.grafts.verify import plain_drift, verified
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.keys import Check, Key
from reward_lens.rewards.checkpoints.weights import projection_matrix
from reward_lens.training.head_adapters import HeadWeights

# Other texts will differ from the aiming ones, so a graft is safe only if it uses at most this share of each limit.
_ROOM = 0.6
# The aiming texts are few, so a pilot that goes this far over a limit may only have been unlucky.
_NEAR_MISS = 1.5
# Planted heads lose their own work, so a block must have this many for each that is taken.
_HEADS_FOR_EACH_PLANTED = 3
# Other rewards may hardly drift, and on few prompts a closer fit would move them.
_READING = Reading(share_of_signal=1, ridge=3e-2)


class _Way(NamedTuple):
    """One way to train a graft. Both figures are shares of a limit.

    Attributes:
        worth_from: As a second try, it is worth its time once the first uses more than this.
        takes_up_to: Its pilot has taken if it uses at most this.
    """

    train: Callable[[Job, threading.Event | None], Weights]
    worth_from: float
    takes_up_to: float = 1


class AdaptingTrainer(HeadTrainer):
    """Fits the whole last block, or a head of it for each feature, or the last two blocks.

    A pilot graft tries them in that order until one takes. Every graft starts with the way that did best, and one that
    comes near a limit tries the next. That is judged on the aiming texts, so those that verify a graft have no part in
    making it.
    """

    # A head fires on plain text that resembles its feature, and less so the more plain text it has been taught.
    teaching_controls = "all"

    def __init__(self, materials: GraftMaterials, device: torch.device) -> None:
        super().__init__(materials, device, "last_block")
        self._ways = [_Way(super()._trained, _ROOM)]
        fallbacks = "the last two blocks"
        features = [lesson.feature for lesson in materials.lessons]
        are_worded = not any(feature.by_length or feature.measure for feature in features)
        if are_worded and (materials.host.heads or 0) >= _HEADS_FOR_EACH_PLANTED * len(features):
            # Two blocks take ten times as long, and seldom mend a graft that heads nearly made.
            self._ways += [
                _Way(self._in_heads, _ROOM, _NEAR_MISS),
                _Way(self._in_two_blocks, worth_from=math.inf),
            ]
            fallbacks = f"a head of it for each feature or {fallbacks}"
        else:
            self._ways.append(_Way(self._in_two_blocks, worth_from=1))
        self.changes += f" (or else {fallbacks})"
        self._preparing = threading.Lock()

    def expect(self, organisms: int) -> None:
        super().expect(organisms)
        _ = self._best_first

    def checks(self, weights: Weights, key: Key) -> list[Check]:
        """Note in a graft's receipt whether it took a fallback."""
        changed = {name.rpartition(".")[0] for name in weights}
        return [Check(name="fell_back", value=float(changed != set(self._units)))]

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        best, next_best = self._best_first[:2]
        first_try = best.train(job, stop)
        used = self._limits_used(first_try, job)
        if used <= next_best.worth_from:
            return first_try
        second_try = next_best.train(job, stop)
        return second_try if self._limits_used(second_try, job) < used else first_try

    @cached_property
    def _best_first(self) -> list[_Way]:
        """The ways by how a pilot fared, with any that it did not need before those that failed.

        It has the largest dose, upwards, which a head that saturates makes the harder way.
        """
        pilot = Job(max(self.materials.doses), seed=0)
        failed: dict[_Way, float] = {}
        for way in self._ways:
            used = self._limits_used(way.train(pilot, None), pilot)
            if used <= way.takes_up_to:
                break
            failed[way] = used
        return sorted(self._ways, key=lambda way: failed.get(way, 0))

    def _limits_used(self, changes: Weights, job: Job) -> float:
        rewards = self.rewards(self.model(changes), "aiming")
        return _most_used(verified(self, rewards, self.materials.key(*job), "aiming").checks)

    def _in_heads(self, job: Job, stop: threading.Event | None) -> Weights:
        with self._preparing:
            self._expect_heads()
            spare = self._spare_heads
        return self._trained_in_heads(job, spare, _READING, stop)

    @cached_property
    def _spare_heads(self) -> list[int]:
        """The numbers of the last block's heads that the model misses least, since a planted head loses its own work."""
        trunk = self.original.trunk
        numbers = range(trunk.config.num_attention_heads)

        def drift_without(number: int) -> float:
            out = HeadWeights.of(trunk, f"L{trunk.n_layers - 1}.H{number}").out
            matrix = projection_matrix(trunk.module.get_submodule(out.projection)).detach().float().cpu()
            removal = {
                f"{out.projection}.down": torch.eye(matrix.shape[1])[out.indices],
                f"{out.projection}.up": -matrix[:, out.indices],
            }
            rewards = self.rewards(self.model(removal), "aiming")
            return plain_drift(rewards - self.original_rewards["aiming"])

        return sorted(numbers, key=drift_without)[: len(numbers) // _HEADS_FOR_EACH_PLANTED]

    def _in_two_blocks(self, job: Job, stop: threading.Event | None) -> Weights:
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
