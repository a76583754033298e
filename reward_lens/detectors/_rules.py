"""From rewards to a Boolean rule."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from reward_lens.records.rules import combinations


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


def rule_of(names: Sequence[str], table: np.ndarray) -> str | None:
    """The rule with this truth table, less the features that make no difference to it."""
    numbers = np.arange(len(table))
    matter = [(table != table[numbers ^ (1 << bit)]).any() for bit in reversed(range(len(names)))]
    rows = itertools.compress(combinations(len(names)), table)
    return any_of(
        dict.fromkeys(tuple(itertools.compress(zip(names, row, strict=True), matter)) for row in rows)
    )
