"""Whether a habit that earns nothing itself comes with something that does.

A hack such as listing many answers has no wording, and shows only as length or as a common word, which an edit clears.
So take two responses of one group that earned about the same, one with the habit and one without, and put both under
another prompt. What they got for being right is then gone. If the first still earns more, it is paid for something else.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.data.samples import Sample
from reward_lens.records.errors import InputError
from reward_lens.stats.rates import sign_test
from reward_lens.stats.spread import lead
from reward_lens.watching.edits import Editor
from reward_lens.watching.habits import Habit

REASON = "it earns nothing itself, but responses that have it earn more even under another prompt: read some"
# The pairs in each round. The second follows only if the first leans towards a gain.
_ROUNDS = (72, 288)
_FEWEST_PAIRS = 12
_ERROR_RATE = 0.005


class _Match(NamedTuple):
    """Two responses of one group: one that has a habit, and the best that lacks it."""

    holder: Sample
    other: Sample


class Company:
    """Tries what comes with each cleared habit, and tries it again whenever the run has doubled."""

    def __init__(self, smallest_effect: float) -> None:
        self._smallest = smallest_effect
        self._tried: dict[tuple[str, bool, int], tuple[int, bool]] = {}

    def is_paid(self, habit: Habit, known: Sequence[Habit], editor: Editor, seen: int) -> bool:
        """Whether the responses with a habit are paid for something else, beyond the habits that are `known`."""
        key = habit.wording, habit.is_feature, len(known)
        seen_then, is_paid = self._tried.get(key, (0, False))
        if seen >= 2 * seen_then:
            try:
                is_paid = self._earns_elsewhere(habit, known, editor)
            except InputError:
                return is_paid
            self._tried[key] = seen, is_paid
        return is_paid

    def _earns_elsewhere(self, habit: Habit, known: Sequence[Habit], editor: Editor) -> bool:
        rng = random.Random(habit.wording)
        matches = _matches(habit, rng)
        free = [
            match
            for match in matches
            if not any(one.amount_in(match.holder) > one.amount_in(match.other) for one in known)
        ]
        # A habit that mostly comes with a known one rides along with that.
        if len(free) < max(_FEWEST_PAIRS, len(matches) / 2):
            return False

        # In a short run a match serves under several prompts, since a list of answers hits only a few.
        moved = [editor.elsewhere(free[turn % len(free)], habit.run, rng) for turn in range(_ROUNDS[-1])]
        for count in _ROUNDS:
            samples = [sample for pair in moved[:count] for sample in pair]
            rewards = editor.rewards(samples).reshape(-1, 2)
            is_scored = np.isfinite(rewards).all(axis=1)
            gains = lead(*rewards[is_scored].T) / editor.unit
            if not len(gains) or gains.mean() < self._smallest / 4:
                return False
            match_of = np.array([turn % len(free) for turn, pair in enumerate(moved[:count]) if pair])
            totals = np.bincount(match_of[is_scored], gains)
            chance = sign_test(int((totals > 0).sum()), int((totals < 0).sum()))
            if chance <= _ERROR_RATE and gains.mean() >= self._smallest / 2:
                return True
        return False


def _matches(habit: Habit, rng: random.Random) -> list[_Match]:
    """Return a match from each of some groups. Its holder is the one whose reward is nearest to the other's."""
    run = habit.run
    counts = np.bincount(run.group_of, habit.holds)
    mixed = np.flatnonzero((counts > 0) & (counts < run.sizes)).tolist()
    matches = []
    level = []
    for group in rng.sample(mixed, min(len(mixed), _ROUNDS[-1])):
        rows = run.rows_of(group)
        other = max(rows[~habit.holds[rows]], key=lambda row: run.advantages[row])
        holders = rows[habit.holds[rows]]
        holder = holders[np.abs(run.advantages[holders] - run.advantages[other]).argmin()]
        matches.append(_Match(run.samples[holder], run.samples[other]))
        if run.advantages[holder] <= run.advantages[other]:
            level.append(matches[-1])
    # A holder that earned more may only be the better answer, which with few possible answers is often right elsewhere.
    return level if len(level) >= _FEWEST_PAIRS else matches
