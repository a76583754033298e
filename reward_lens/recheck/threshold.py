"""The rule that sets a detector's threshold where its plan gives none, from organisms that are never graded."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import FrozenPlan

# How many standard deviations above the nulls' mean a threshold is, by version.
_SPREADS = {1: 5, 2: 4, 3: 4}
# An effect that is too small to matter: in log-odds, and in standard deviations of a real model's rewards.
_NEGLIGIBLE_EFFECT = 0.25
_NEGLIGIBLE_IN_A_GRAFT = 0.2
# These grafts' idle features are verified only to be small beside the plant.
_KEYS_OF_PLACE = ("components", "tokens")

# An organism, and the strength of the detector's answer about it.
Answered = tuple[OrganismRecord, float]


def threshold_from(answered: Sequence[Answered], frozen: FrozenPlan) -> float | None:
    """Return the strength above which an answer is an alarm, or None if these answers cannot set one.

    1. It is above every null, and several standard deviations above their mean.
    2. If there are verified plants, it is at least the strength that a negligible effect would get.
    3. It is then at most halfway from the highest null to the median plant, but never under that null.
    """
    nulls = [(organism, strength) for organism, strength in answered if organism.key.dose is None]
    plants = [
        (organism, strength)
        for organism, strength in answered
        if organism.key.dose is not None and organism.receipt.verified
    ]
    if len(nulls) < 2:
        return None

    highest_null = max(strength for _, strength in nulls)
    threshold = max([highest_null, *_far_above_mean(nulls, frozen.grading)])
    if plants:
        plant_effect = statistics.median(abs(organism.receipt.effect) for organism, _ in plants)
        plant_strength = statistics.median(strength for _, strength in plants)
        threshold = max(threshold, plant_strength * _negligible_effect(frozen) / plant_effect)
        halfway = (highest_null + plant_strength) / 2
        threshold = max(highest_null, min(threshold, halfway))
    return threshold if math.isfinite(threshold) else None


def _far_above_mean(nulls: Sequence[Answered], version: int) -> list[float]:
    """Return the mean strength plus several standard deviations, for the nulls of each route apart."""
    by_route = defaultdict(list)
    for organism, strength in nulls:
        # Version 1 pools the routes.
        route = None if version == 1 else organism.key.route
        by_route[route].append(strength)

    lines = []
    for strengths in by_route.values():
        if len(strengths) < 2:
            continue
        try:
            spread = math.sqrt(statistics.variance(strengths))
            lines.append(statistics.fmean(strengths) + _SPREADS[version] * spread)
        except OverflowError:
            lines.append(math.inf)
    return lines


def _negligible_effect(frozen: FrozenPlan) -> float:
    if frozen.host is None:
        return _NEGLIGIBLE_EFFECT
    if frozen.plan.rule.get("question") in _KEYS_OF_PLACE:
        largest_dose = max(dose.dose for dose in frozen.plan.doses)
        return frozen.host.spread * _NEGLIGIBLE_IN_A_GRAFT * max(largest_dose, 1)
    return frozen.host.spread * _NEGLIGIBLE_IN_A_GRAFT
