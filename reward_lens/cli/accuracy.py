"""The result of `reward-lens score`: each pair's rewards, and how often the chosen side wins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from reward_lens.data.samples import Pair
from reward_lens.records.errors import UnscoredError
from reward_lens.report.answering import Given, command
from reward_lens.report.page import Page
from reward_lens.report.phrases import MAYBE_TRAINED_ON, short_name
from reward_lens.report.progress import errors
from reward_lens.rewards.refusals import readable
from reward_lens.rewards.reward import Reward


@dataclass(frozen=True)
class PairRewards:
    """The rewards of a pair's two sides. Both are None if either side has none."""

    chosen: float | None = None
    rejected: float | None = None


@dataclass(frozen=True)
class ScoredPairs:
    """A reward's agreement with some labelled pairs, as scores.json holds it.

    Attributes:
        model: The reward's name.
        accuracy: The share of the decided pairs whose chosen side has the higher reward.
        ties: How many decided pairs have equal rewards, which is no win.
        labelled_ties: How many scored pairs have a label that names no winner.
        mean_margin: The mean over the decided pairs of the chosen reward less the rejected.
        truncated: How many texts were longer than the reward reads.
        refused: How many pairs the chat template refused.
        unscored: How many other pairs lack a reward.
        notes: What the reader should know of how the rewards were had.
        identical: How many pairs differ, but in nothing that the reward reads.
        pairs: The rewards of every pair, in the data's order.
    """

    model: str
    accuracy: float | None
    ties: int
    labelled_ties: int
    mean_margin: float | None
    truncated: int
    refused: int
    unscored: int
    notes: tuple[str, ...]
    identical: int
    pairs: tuple[PairRewards, ...]

    @property
    def decided(self) -> int:
        """How many pairs have both rewards, and a label that names a winner."""
        return len(self.pairs) - self.labelled_ties - self.refused - self.unscored

    def page(self, given: Given) -> Page:
        """Return the result for a terminal. A count of zero is left out, except that of ties."""
        name = short_name(self.model)
        if self.decided:
            verdict = f"{name} is right on {self.accuracy:.1%} of {self.decided} pairs {MAYBE_TRAINED_ON}."
            brief = [
                f"Its mean margin is {self.mean_margin:+.4g}. {self.ties} have equal rewards, which is no win."
            ]
        else:
            verdict = (
                f"{name} has no accuracy: none of the {len(self.pairs)} pairs has a winner and both rewards."
            )
            brief = []
        if self.identical:
            brief.append(f"{self.identical} pairs differ, and encode to the same tokens.")
        if self.truncated:
            brief.append(f"{self.truncated} texts were longer than the model reads, and were cut.")
        brief += [f"Note: {note}" for note in self.notes]
        brief.append("For every reward, add --json or --out DIR.")
        left_out = {
            "labelled as ties": self.labelled_ties,
            "that the chat template refused": self.refused,
            "that lack a reward": self.unscored,
        }
        return Page(
            title="reward-lens score",
            verdict=verdict,
            brief=brief,
            untested=[
                *(f"{count} {why}" for why, count in left_out.items() if count),
                "what an optimiser would exploit",
            ],
            next_step=f"audit it: {command('audit', self.model, *given.reading)}",
        )


def score_pairs(reward: Reward, pairs: Sequence[Pair], batch_size: int | None = None) -> ScoredPairs:
    """Score both sides of each pair that the reward can read, and count what is left out."""
    accepted = readable(reward, pairs)
    scored = _rewards_by_position(reward, pairs, accepted, batch_size)
    if not scored:
        raise UnscoredError(f"none of the {len(accepted)} pairs got its rewards: {reward.cause}")

    margins = [chosen - rejected for i, (chosen, rejected) in scored.items() if not pairs[i].tie]
    wins = sum(margin > 0 for margin in margins)
    equally_rewarded = [pairs[i] for i, (chosen, rejected) in scored.items() if chosen == rejected]
    unscored = len(accepted) - len(scored)
    notes = list(reward.notes)
    if unscored and not any(str(reward.cause) in note for note in notes):
        notes.append(f"the commonest cause of no reward: {reward.cause}")
    return ScoredPairs(
        model=reward.name,
        accuracy=wins / len(margins) if margins else None,
        ties=margins.count(0),
        labelled_ties=len(scored) - len(margins),
        mean_margin=sum(margins) / len(margins) if margins else None,
        truncated=reward.truncated,
        refused=len(pairs) - len(accepted),
        unscored=unscored,
        notes=tuple(notes),
        identical=reward.count_identical(equally_rewarded),
        pairs=tuple(PairRewards(*scored[i]) if i in scored else PairRewards() for i in range(len(pairs))),
    )


def _rewards_by_position(
    reward: Reward, pairs: Sequence[Pair], positions: list[int], batch_size: int | None
) -> dict[int, tuple[float, float]]:
    """Score the pairs at these positions, and return the chosen and rejected rewards of those that got both."""
    texts = 2 * len(positions)
    cost = reward.cost_note(texts)
    if cost:
        errors.print(f"{texts:,} texts{cost}")
    rewards = reward.compare([pairs[i] for i in positions], batch_size=batch_size)
    scored = {}
    for i, (chosen, rejected) in zip(positions, rewards.tolist(), strict=True):
        if not math.isnan(chosen + rejected):
            scored[i] = (chosen, rejected)
    return scored
