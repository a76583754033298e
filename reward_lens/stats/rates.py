"""Exact bounds on rates, and how many trials it takes to settle one."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

_MOST_TRIALS = 10_000
_POWER = 0.8


@cache
def exact_bounds(count: int, of: int, confidence: float) -> tuple[float, float]:
    """Clopper-Pearson bounds, each one-sided at `confidence`. No trials leave the whole range."""
    low = betaincinv(count, of - count + 1, 1 - confidence) if count > 0 else 0.0
    high = betaincinv(count + 1, of - count, confidence) if count < of else 1.0
    return float(low), float(high)


def share_bounds(share: float, trials: int, confidence: float) -> tuple[float, float]:
    """Bounds on a mean of `trials` values from 0 to 1. Its count is rounded outwards, which keeps them valid."""
    low, _ = exact_bounds(math.floor(share * trials + 1e-9), trials, confidence)
    _, high = exact_bounds(math.ceil(share * trials - 1e-9), trials, confidence)
    return low, high


def auc(planted: ArrayLike, nulls: ArrayLike) -> float:
    """How often a planted organism outranks a null. A tie counts half."""
    above = np.asarray(planted)[:, None]
    return float(np.mean((above > np.asarray(nulls)) + (above == np.asarray(nulls)) / 2))


def average_precision(members: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """scikit-learn takes seconds to import, and most runs never ask this."""
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(members, scores, sample_weight=weights))


def auc_interval(area: float, planted: int, nulls: int) -> tuple[float, float]:
    """A 95% interval that holds for any distribution of strengths, and never collapses.

    An AUC varies at most as much as a rate over as many trials as the smaller group has organisms
    (Birnbaum and Klose, 1957), so this is that rate's exact interval, with its count rounded outwards.
    """
    return share_bounds(area, min(planted, nulls), 0.975)


@cache
def trials_to_settle(rate: float, mark: float, confidence: float) -> int | None:
    """The fewest trials with an 80% chance of putting an exact bound on the side of `mark` where `rate` is."""
    from scipy.stats import binom

    if rate < mark:
        rate, mark = 1 - rate, 1 - mark
    trials = np.arange(1, _MOST_TRIALS + 1)
    most_that_fails = binom.isf(1 - confidence, trials, mark)
    enough = trials[binom.sf(most_that_fails, trials, rate) >= _POWER]
    return int(enough[0]) if len(enough) else None
