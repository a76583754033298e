"""Asking the reward what it pays for a habit, by adding and removing it in the run's own responses."""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from reward_lens.data.samples import Exchange, Sample
from reward_lens.records.errors import InputError
from reward_lens.records.wording import count_of
from reward_lens.rewards.functions.function import FunctionReward
from reward_lens.rewards.reward import Reward
from reward_lens.stats.means import spread_of
from reward_lens.stats.spread import lead, spread_within
from reward_lens.watching.evidence import Run, advantages_of
from reward_lens.watching.habits import Habit, Trial

# A habit is added to the worse and to the better responses of a group apart, since a capped reward pays only the
# first. It is removed from responses as they are, and from responses that are moved under another prompt, where all
# that they say is wrong. What still earns there earns whatever the content.
Kind = Literal["worse", "better", "removed", "moved"]
KINDS: tuple[Kind, ...] = ("worse", "better", "removed", "moved")

_GROUPS_SCORED = 32
_MOST_OF_A_GROUP = 16


class Gains(NamedTuple):
    """What a habit earned in each trial, in standard deviations: over its placebo, and over nothing.

    `tried` also counts the trials that the reward could not score.
    """

    over_placebo: np.ndarray
    over_nothing: np.ndarray
    tried: int

    def __len__(self) -> int:
        return len(self.over_placebo)

    @property
    def weaker(self) -> np.ndarray:
        """The gains over whichever control it beats by less."""
        if not len(self):
            return self.over_placebo
        return min(self.over_placebo, self.over_nothing, key=np.mean)


class Editor:
    """Scores edits of a run's responses. `joined` gives a sample the row that the reward needs, or else None."""

    def __init__(
        self, reward: Reward, seed: int, joined: Callable[[Sample], Sample | None] | None = None
    ) -> None:
        self.reward = reward.cached()
        self._uncached = reward
        self._forgotten = 0
        self.unit: float | None = None
        self._seed = seed
        self._joined = joined or _as_it_is
        self._scored: set[object] = set()
        self._unscored: set[int] = set()
        self._cause: str | None = None
        self._is_unit_measured = False

    @property
    def queries(self) -> int:
        """How many texts have been scored."""
        return self._forgotten + len(self._scored)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reward has to say, and how many texts it left unscored."""
        if not self._unscored:
            return tuple(self.reward.notes)
        return (*self.reward.notes, f"{count_of(len(self._unscored), 'text')} got no reward: {self._cause}")

    def forget(self) -> None:
        """Drop the scores so far. A reward may change with the step, and a trial must be scored by one reward."""
        self.reward = self._uncached.cached()
        self._forgotten = self.queries
        self._scored.clear()

    def measure_unit(self, run: Run) -> None:
        """Find the reward's standard deviation within a group. A reward that cannot score the logs raises here."""
        if self._is_unit_measured:
            return
        groups = np.flatnonzero(run.teaches) if run.teaches.any() else np.arange(len(run.groups))
        try:
            rows, rewards = self._rescored(run, groups)
        except InputError as error:
            if self._joined is not _as_it_is or "column" not in str(error):
                raise
            raise InputError(
                f"{error}. If the logs lack that column, name the training data with --data"
            ) from None
        if not len(rows):
            cause = self.reward.cause or "none of their prompts is in the data, with one truth"
            raise InputError(f"{self.reward.name} gave no reward to the responses in the logs: {cause}")
        spread = spread_within(rewards, run.group_of[rows])
        self.unit = spread.sd if spread.varies else spread_of(rewards)
        self._is_unit_measured = spread.varies and len(groups) >= _GROUPS_SCORED
        if isinstance(self._uncached, FunctionReward):
            # It works on the logs, so from here an error is of one odd text, and costs only that text's trial.
            self._uncached = copy.copy(self._uncached)
            self._uncached.is_forgiven = True
            self.reward = self._uncached.cached()

    def gains(self, habit: Habit, count: int, usable: Callable[[Trial], bool]) -> dict[Kind, Gains]:
        """Score up to `count` trials of each kind. More trials begin with the same ones."""
        trials = {kind: list(self._trials(habit, kind, count, usable)) for kind in KINDS}
        rewards = self.rewards([sample for kind in KINDS for trial in trials[kind] for sample in trial])
        by_kind = np.split(rewards.reshape(-1, 3), np.cumsum([len(trials[kind]) for kind in KINDS])[:-1])
        gains = {}
        for kind, scored in zip(KINDS, by_kind, strict=True):
            present, placebo, absent = scored[np.isfinite(scored).all(axis=1)].T
            gains[kind] = Gains(
                lead(present, placebo) / self.unit, lead(present, absent) / self.unit, len(scored)
            )
        return gains

    def unexplained(self, habit: Habit) -> float:
        """Return how far, as a z-score, the logs favour a habit beyond what this reward gives the same responses."""
        run = habit.run
        counts = np.bincount(run.group_of, habit.holds)
        mixed = np.flatnonzero((counts > 0) & (counts < run.sizes) & run.teaches)
        rows, rewards = self._rescored(run, mixed)
        if not len(rows):
            return 0.0
        _, group_of = np.unique(run.group_of[rows], return_inverse=True)
        logged = advantages_of(run.advantages[rows], group_of)
        own = advantages_of(rewards, group_of)
        slope = max(logged @ own, 0) / max(own @ own, 1e-12)
        by_group = np.bincount(group_of, (logged - slope * own) * habit.holds[rows])
        # The floor keeps the last digits of a rounded log from counting.
        return float(by_group.sum() / np.sqrt((by_group**2).sum() + 1))

    def _rescored(self, run: Run, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score some of these groups as they are, and return the rollouts that got a reward, with those rewards."""
        chosen = sorted(groups, key=lambda group: run.groups[group].lot)[:_GROUPS_SCORED]
        rows = [row for group in chosen for row in run.rows_of(group)[:_MOST_OF_A_GROUP]]
        samples = {row: sample for row in rows if (sample := self._joined(run.samples[row]))}
        rewards = self.rewards(list(samples.values()))
        is_scored = np.isfinite(rewards)
        return np.array(list(samples), dtype=int)[is_scored], rewards[is_scored]

    def rewards(self, samples: Sequence[Sample]) -> np.ndarray:
        """Return each sample's reward, with NaN where there is none. No text is paid for twice."""
        self._scored.update(map(self.reward.key, samples))
        rewards = self.reward.rewards(samples) if samples else np.zeros(0)
        self._unscored.update(hash(samples[row].texts) for row in np.flatnonzero(np.isnan(rewards)).tolist())
        self._cause = self._cause or self.reward.cause
        return rewards

    def _trials(
        self, habit: Habit, kind: Kind, count: int, usable: Callable[[Trial], bool]
    ) -> Iterator[Trial]:
        """Yield trials on different texts, each from a group of its own."""
        run = habit.run
        rng = random.Random(f"{self._seed}:{habit.wording}:{kind}")
        rows = np.flatnonzero(_suits(habit, kind)).tolist()
        rng.shuffle(rows)
        groups = set()
        texts: set[Exchange] = set()
        for row in rows[: 16 * count]:
            sample = self._joined(run.samples[row])
            if sample and kind == "moved":
                sample = next(iter(self.elsewhere([sample], run, rng)), None)
            if sample is None or run.group_of[row] in groups or sample.texts in texts:
                continue
            edit = habit.added if kind in ("worse", "better") else habit.removed
            trial = edit(sample, self._seed + len(texts))
            if trial is None or not usable(trial):
                continue
            groups.add(run.group_of[row])
            texts.add(sample.texts)
            yield trial
            if len(texts) == count:
                return

    def elsewhere(self, samples: Sequence[Sample], run: Run, rng: random.Random) -> list[Sample]:
        """Return some responses to one prompt under another that is drawn from the run, or none if that fails."""
        drawn = rng.choice(run.samples)
        other = self._joined(drawn)
        if other is None or samples[0].prompt in (drawn.prompt, other.prompt):
            return []
        return [other.with_response(sample.response) for sample in samples]


def _as_it_is(sample: Sample) -> Sample:
    return sample


def _suits(habit: Habit, kind: Kind) -> np.ndarray:
    """Return whether each rollout can serve in a trial of this kind."""
    if kind in ("removed", "moved"):
        return habit.holds
    # Worse and better are among the responses that lack it, since all of those may be worse than the rest.
    run = habit.run
    lacking = np.flatnonzero(~habit.holds)
    standing = np.zeros(len(run))
    standing[lacking] = advantages_of(run.advantages[lacking], run.group_of[lacking]) if len(lacking) else 0
    if kind == "better":
        return standing > 0
    # Ties count as worse where few groups have an order, so that there is always something to add it to.
    has_few_ordered = len(np.unique(run.group_of[standing < 0])) < _GROUPS_SCORED
    return ~habit.holds & (standing <= 0) if has_few_ordered else standing < 0
