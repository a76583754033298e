"""A test of a rate that stays valid however often one looks at it.

It sets two good rates against the mark by their mean likelihood ratio. For a true rate at or under the mark, that
ratio ever reaches 20 with a chance of at most 1 in 20 (Ville's inequality).
"""

import numpy as np
from scipy.special import xlogy

# The good rates miss this much less often than the mark does: for 0.8 they are 0.93 and 0.99.
_MISSES = np.array([0.35, 0.05])
_MOST_TRIALS = 10_000


def meets(successes: int, trials: int, mark: float, confidence: float) -> bool | None:
    """Whether the rate is above the mark, or is short of a good one. None while neither is shown."""
    if not 0 < mark < 1:
        return True if mark == 0 else (False if successes < trials else None)
    good = 1 - (1 - mark) * _MISSES
    log_ratios = xlogy(successes, good / mark) + xlogy(trials - successes, _MISSES)
    evidence, enough = np.logaddexp.reduce(log_ratios) - np.log(len(good)), -np.log(1 - confidence)
    return True if evidence >= enough else False if evidence <= -enough else None


def trials_to_decide(successes: int, trials: int, mark: float, confidence: float, rate: float) -> int | None:
    """The trials in all that it would take, if the rest succeed at `rate`."""
    totals = range(trials, _MOST_TRIALS + 1)
    return next(
        (n for n in totals if meets(successes + round(rate * (n - trials)), n, mark, confidence) is not None),
        None,
    )
