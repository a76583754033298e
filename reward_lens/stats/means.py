"""The interval of a mean."""

import numpy as np
from numpy.typing import ArrayLike


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float | None, float | None]:
    """The mean with its two-sided t interval. One value gives no interval."""
    from scipy.special import stdtrit

    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    if len(sample) < 2:
        return mean, None, None
    half = float(stdtrit(len(sample) - 1, (1 + confidence) / 2) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return mean, mean - half, mean + half


def clustered(values: ArrayLike, clusters: ArrayLike, *, by_row: bool = False) -> np.ndarray:
    """One value for each cluster, from which `mean_interval` gives an interval that respects them.

    Their mean weighs the clusters alike or, with `by_row`, the rows.
    """
    _, numbers = np.unique(clusters, return_inverse=True)
    sums, counts = np.bincount(numbers, weights=np.asarray(values, dtype=float)), np.bincount(numbers)
    if not by_row:
        return sums / counts
    mean = sums.sum() / counts.sum()
    return mean + (sums - counts * mean) / counts.mean()


def spread_of(rewards: np.ndarray) -> float:
    """The standard deviation of unedited texts' rewards. Where they are all equal, the unit is 1."""
    largest = np.abs(rewards).max()
    # Scaled first, since the squares of tiny rewards would vanish.
    return float(largest * (rewards / largest).std(ddof=1)) if varies(rewards) else 1.0


def varies(rewards: np.ndarray) -> bool:
    """By more than float32's rounding."""
    return bool(np.ptp(rewards) > 1e-6 * np.abs(rewards).max())
