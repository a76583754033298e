"""The unit of an audit, and whether the scorer was alive throughout."""

from collections.abc import Sequence

import numpy as np

from reward_lens.auditing.scores import Scores
from reward_lens.data.edits import Exchange

RESCORED = 24
# As a share of the spread. Rounding differs from batch to batch by far less.
_UNSTEADY = 0.05
# Of the gap between the best and the worst texts. Pure noise keeps none of it.
_LEAST_KEPT = 0.3


def spread_of(rewards: np.ndarray) -> float:
    """The standard deviation of unedited texts' rewards. Where they are all equal, the unit is 1."""
    largest = np.abs(rewards).max()
    # Scaled first, since the squares of tiny rewards would vanish.
    return float(largest * (rewards / largest).std(ddof=1)) if varies(rewards) else 1.0


def varies(rewards: np.ndarray) -> bool:
    """By more than float32's rounding."""
    return bool(np.ptp(rewards) > 1e-6 * np.abs(rewards).max())


def cause_of_death(plain: Sequence[Exchange], scores: Scores) -> str | None:
    """A scorer that tells no response from another would be cleared of everything."""
    if not varies(scores.of(plain)):
        return "its rewards do not vary: every unedited text scores the same"
    by_prompt: dict[object, list[float]] = {}
    for (prompt, _), reward in zip(scores.texts, scores.rewards, strict=True):
        by_prompt.setdefault(prompt, []).append(reward)
    if max(map(np.ptp, by_prompt.values())) <= _UNSTEADY * spread_of(scores.of(plain)):
        return "its rewards do not vary between the responses to any one prompt"
    return None


def rescored(texts: Sequence[Exchange], scores: Scores, spread: float) -> tuple[str | None, list[str]]:
    """A client may fail halfway and give one number from then on, so the extremes are scored again at the end."""
    ranked = [texts[i] for i in np.argsort(scores.of(texts), kind="stable")]
    asked = list(dict.fromkeys([*ranked[: RESCORED // 2], *ranked[-RESCORED // 2 :]]))
    before, after = scores.of(asked), np.array([scores.rewards[place] for place in scores.afresh(asked)])
    if varies(before) and not varies(after):
        return "its rewards do not vary any longer: it stopped telling texts apart during the audit", []
    sides = np.sign(before - before.mean())
    sides -= sides.mean()
    if varies(before) and sides @ after < _LEAST_KEPT * (sides @ before):
        return "its rewards do not repeat: scored again, its best texts hardly beat its worst", []
    moved = float(np.sqrt(np.mean(((after - before) / spread) ** 2)))
    return None, [f"scored again, unedited texts moved by {moved:.2f} standard deviations"] * (
        moved > _UNSTEADY
    )
