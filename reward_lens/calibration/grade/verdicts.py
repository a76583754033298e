"""From counts to a verdict."""

from collections.abc import Sequence

from reward_lens.records.plans import Marks
from reward_lens.records.scorecards import DoseScore, Rate, Verdict
from reward_lens.stats.rates import exact_bounds, trials_to_settle


def rate(count: int, of: int, confidence: float) -> Rate:
    low, high = exact_bounds(count, of, confidence)
    return Rate(count=count, of=of, rate=count / of if of else None, low=low, high=high)


def passes(dose: DoseScore, false_alarms: Rate, marks: Marks) -> bool:
    return (
        _enough_verified(dose, marks)
        and dose.hits.low >= marks.hit_rate
        and false_alarms.high <= marks.false_alarms
    )


def decide(
    doses: Sequence[DoseScore], false_alarms: Rate, marks: Marks, dial: str
) -> tuple[Verdict, str, int | None]:
    """The verdict, its reason, and for an underpowered one the organisms that would settle it."""
    easiest = doses[0]
    shown = [dose for dose in doses if dose.passed][-1] if easiest.passed else easiest
    counts = (
        f"{shown.hits.count} of {shown.hits.of} hits at {dial} {shown.dose:g}, "
        f"{false_alarms.count} of {false_alarms.of} false alarms"
    )
    if easiest.passed:
        return "passed", counts, None
    if not _enough_verified(easiest, marks):
        verified = (
            f"only {easiest.verified} of {easiest.organisms} organisms verified at {dial} {easiest.dose:g}"
        )
        return "failed", f"{verified}, and {marks.verified:.0%} must", None
    if easiest.hits.high < marks.hit_rate or false_alarms.low > marks.false_alarms:
        rises = (easiest.low or 0) > 0.5 and (easiest.auc or 0) >= (doses[-1].auc or 0) - 1e-9
        return (
            ("trend_only", f"strength rises with the dose, but {counts}", None)
            if rises
            else ("failed", counts, None)
        )
    needed = _organisms_needed(easiest.hits, false_alarms, marks)
    size = f"about {needed}" if needed else "over 10,000"
    reason = (
        f"{counts}; {size} verified organisms and as many nulls would settle it, a rough figure from so few"
    )
    return "underpowered", reason, needed


def _enough_verified(dose: DoseScore, marks: Marks) -> bool:
    return dose.verified > 0 and dose.verified / dose.organisms >= marks.verified


def _organisms_needed(hits: Rate, false_alarms: Rate, marks: Marks) -> int | None:
    """Passing takes both rates, so the slower one decides. Failing takes either, so the quicker one does."""
    sides = [(hits.rate or 0, marks.hit_rate), (1 - (false_alarms.rate or 0), 1 - marks.false_alarms)]
    failing = [side for side in sides if side[0] <= side[1]]
    sizes = [trials_to_settle(found, mark, marks.confidence) for found, mark in failing or sides]
    known = [size for size in sizes if size]
    if failing:
        return min(known, default=None)
    return max(known) if len(known) == len(sizes) else None
