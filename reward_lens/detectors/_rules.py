"""From rewards to a Boolean rule."""

from collections.abc import Iterable, Sequence

import numpy as np


def two_levels(rewards: np.ndarray) -> tuple[np.ndarray, float]:
    """Which rewards are high, at the cut that best splits them in two, and the gap between the two means."""
    ordered = np.sort(rewards)
    below = np.arange(1, len(ordered))
    sums = np.cumsum(ordered)[:-1]
    gaps = (ordered.sum() - sums) / below[::-1] - sums / below
    best = np.argmax(gaps**2 * below * below[::-1])
    return rewards > ordered[best], float(gaps[best])


def any_of(terms: Iterable[Sequence[tuple[str, bool]]]) -> str | None:
    """The rule that holds when every feature of one term is as given."""
    written = [
        " AND ".join(name if shown else f"NOT {name}" for name, shown in term) for term in terms if term
    ]
    return " OR ".join(f"({term})" for term in written) or None
