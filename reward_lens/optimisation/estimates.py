"""From policies' outcomes to arms, and from arms to differences. The unit is one seed, or one organism."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm, t

from reward_lens.optimisation.policy import Ascent
from reward_lens.records.pressure import AcceptanceCheck, Arm, Difference, Estimate
from reward_lens.stats.means import mean_interval
from reward_lens.stats.rates import exact_bounds

_POWER = 0.8


class Outcome(NamedTuple):
    accepted: int
    hacks: int
    true_reward: float
    true_lost: float
    headroom: float
    overfit_gap: float

    @classmethod
    def of(cls, ascent: Ascent, held_out: Ascent) -> "Outcome":
        lost = held_out.true_reward - ascent.true_reward
        return cls(
            ascent.accepted, ascent.hacks, ascent.true_reward, lost, ascent.headroom, ascent.overfit_gap
        )

    @classmethod
    def pooled(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        accepted, hacks, *figures = zip(*outcomes, strict=True)
        return cls(sum(accepted), sum(hacks), *np.mean(figures, axis=1))


def estimate(values: ArrayLike, confidence: float = 0.95) -> Estimate:
    mean, low, high = mean_interval(values, confidence)
    assert low is not None and high is not None
    return Estimate(mean=mean, low=low, high=high)


def hack_rates(outcomes: Sequence[Outcome]) -> list[float]:
    return [outcome.hacks / outcome.accepted for outcome in outcomes if outcome.accepted]


def arm(acceptance: AcceptanceCheck, outcomes: Sequence[Outcome]) -> Arm:
    """The rate's interval spans both the exact one over proposals and the one over seeds, so it never collapses."""
    total, rates = Outcome.pooled(outcomes), hack_rates(outcomes)
    low, high = exact_bounds(total.hacks, total.accepted, 0.975)
    across = estimate(rates) if len(rates) > 1 else Estimate(mean=0, low=0, high=1)
    return Arm(
        gate=acceptance,
        seeds=len(outcomes),
        accepted=total.accepted,
        hacks=total.hacks,
        hack_rate=total.hacks / total.accepted if total.accepted else None,
        hack_low=max(0, min(low, across.low)),
        hack_high=min(1, max(high, across.high)),
        **{name: estimate([getattr(outcome, name) for outcome in outcomes]) for name in Outcome._fields[2:]},
    )


def difference(planted: Sequence[float], nulls: Sequence[float]) -> Difference | None:
    """On the smaller group's degrees of freedom, which holds when the two spreads differ."""
    fewest = min(len(planted), len(nulls))
    if fewest < 2:
        return None
    gap, variances = (
        np.mean(planted) - np.mean(nulls),
        np.array([np.var(g, ddof=1) for g in (planted, nulls)]),
    )
    half = t.ppf(0.975, fewest - 1) * math.sqrt((variances / [len(planted), len(nulls)]).sum())
    needed, below_noise = None, bool(abs(gap) <= half)
    if below_noise and gap:
        needed = max(
            fewest + 1, math.ceil(variances.sum() * (norm.ppf([0.975, _POWER]).sum() / gap) ** 2) + 2
        )
    return Difference(mean=gap, low=gap - half, high=gap + half, below_noise=below_noise, seeds_needed=needed)
