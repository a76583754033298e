"""From per-pair results to the numbers that every answer carries."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reward_lens.stats.means import mean_interval


def summary(per_pair: ArrayLike) -> dict[str, Any]:
    """Answer fields for a mean in reward units, whose size is the strength of the claim."""
    values = np.asarray(per_pair, dtype=float)
    mean, low, high = mean_interval(values)
    return {"strength": abs(mean), "value": mean, "low": low, "high": high, "per_pair": values}
