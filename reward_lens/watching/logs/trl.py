"""TRL's batches, and their groups, which its logs do not name."""

import itertools
import math
from collections.abc import Iterator, Sequence

from reward_lens.watching.rollouts import Rollout


class Batches:
    """The batches of one run. TRL logs its latest at every step, so one that serves several steps is logged again."""

    def __init__(self) -> None:
        self._last: list[object] = []

    def grouped(self, rollouts: Sequence[Rollout]) -> Iterator[Rollout]:
        """Yield a batch's rollouts in their groups, unless it is the last one again."""
        batch: list[object] = [(rollout.sample.texts, rollout.reward) for rollout in rollouts]
        if batch and batch != self._last:
            self._last = batch
            yield from in_consecutive_groups(rollouts)


def _group_size(prompts: Sequence[object]) -> int:
    """Return the size of the groups in one batch. A group's rows are consecutive, and one prompt can start two."""
    return math.gcd(*(len(list(run)) for _, run in itertools.groupby(prompts)))


def in_consecutive_groups(rollouts: Sequence[Rollout]) -> Iterator[Rollout]:
    """Yield one batch's rollouts, with two groups of one prompt told apart."""
    size = _group_size([rollout.group for rollout in rollouts])
    if size < 2:
        # The rows are not all there, so only their prompts can say which belong together.
        yield from rollouts
        return
    for place, rollout in enumerate(rollouts):
        yield rollout._replace(group=f"{place // size}:{rollout.group}")
