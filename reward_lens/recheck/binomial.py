"""Exact binomial bounds from first principles, so that a fault in the first grader's statistics shows."""

import math
from fractions import Fraction
from functools import cache


def _at_least(count: int, of: int, chance: float) -> float:
    def log_term(k: int) -> float:
        ways = math.lgamma(of + 1) - math.lgamma(k + 1) - math.lgamma(of - k + 1)
        return ways + k * math.log(chance) + (of - k) * math.log1p(-chance)

    return math.fsum(math.exp(log_term(k)) for k in range(count, of + 1))


@cache
def lower_bound(count: int, of: int, confidence: float) -> float:
    """The lowest rate at which this many successes, or more, would be no surprise."""
    if count == 0:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(count, of, middle) < 1 - confidence else (low, middle)
    return low


def upper_bound(count: int, of: int, confidence: float) -> float:
    return 1 - lower_bound(of - count, of, confidence)


def shown_above(count: int, of: int, mark: float, confidence: float, version: int) -> bool | None:
    """Whether a rate meets its mark. None if that is not yet decided."""
    if version == 1:
        if lower_bound(count, of, confidence) >= mark:
            return True
        return False if upper_bound(count, of, confidence) < mark else None
    if mark <= 0:
        return True
    if mark >= 1:
        return None if count == of else False
    # Exact fractions, since the ratios of a long run are beyond a float.
    at = Fraction(mark)
    ratio = (
        sum(
            ((1 - (1 - at) * k) / at) ** count * k ** (of - count) for k in (Fraction(7, 20), Fraction(1, 20))
        )
        / 2
    )
    doubt = 1 - Fraction(confidence)
    return True if ratio * doubt >= 1 else False if ratio <= doubt else None
