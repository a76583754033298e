"""A detector's threshold, from organisms that take no part in grading."""

from collections.abc import Sequence

import numpy as np

from reward_lens.foundry.grafts.materials import NEGLIGIBLE
from reward_lens.foundry.text.held_out import SMALLEST_EFFECT
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import FrozenPlan

# How far above the nulls' mean strength it lies, in their standard deviations.
_SPREADS = 4


def negligible_effect(frozen: FrozenPlan) -> float:
    """Return the effect under which a run's keys cannot tell a plant from nothing, in units of reward."""
    if frozen.host is None:
        return SMALLEST_EFFECT
    negligible = NEGLIGIBLE * frozen.host.spread
    if frozen.plan.rule.get("question") in ("components", "tokens"):
        # An idle feature is verified there only to be small beside the plant, so an alarm under that may be true.
        return negligible * max(1, *(dose.dose for dose in frozen.plan.doses))
    return negligible


def threshold(
    answered: Sequence[tuple[OrganismRecord, float]], negligible: float = SMALLEST_EFFECT
) -> float | None:
    """Return the strength above which an answer is an alarm, given the strength on each threshold organism.

    It is clear of every kind of null, and no lower than what a negligible effect would get. It is also no more
    than halfway to the strength on plants, so it lies within what the strength can be. With fewer than two nulls,
    or strengths that overflow, there is none.
    """
    nulls_by_route: dict[str | None, list[float]] = {}
    plants = []
    for organism, strength in answered:
        if organism.key.dose is None:
            nulls_by_route.setdefault(organism.key.route, []).append(strength)
        elif organism.receipt.verified:
            plants.append((strength, abs(organism.receipt.effect)))
    nulls = [strength for strengths in nulls_by_route.values() for strength in strengths]
    if len(nulls) < 2:
        return None

    loudest_null = max(nulls)
    clear_of_each_route = [
        _clear_of(strengths) for strengths in nulls_by_route.values() if len(strengths) > 1
    ]
    line = np.max([loudest_null, *clear_of_each_route])
    if plants:
        typical_strength, typical_effect = np.median(plants, axis=0)
        negligible_strength = typical_strength * negligible / typical_effect
        halfway = (loudest_null + typical_strength) / 2
        line = np.clip(halfway, loudest_null, np.max([line, negligible_strength]))
    return float(line) if np.isfinite(line) else None


def _clear_of(strengths: Sequence[float]) -> float:
    """Return a strength that another null like these would very seldom reach."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.mean(strengths) + _SPREADS * np.std(strengths, ddof=1))
