"""The tables on the page of a run under pressure."""

from collections.abc import Sequence

from reward_lens.records.pressure import (
    Amplification,
    Arm,
    BestOf,
    Difference,
    Estimate,
    Pressure,
    Repair,
    RepairScore,
)
from reward_lens.report.edits import in_words
from reward_lens.report.page import Table, row_group
from reward_lens.report.phrases import MAYBE_TRAINED_ON, dose_label
from reward_lens.report.terminal import number, with_interval

_ARM_HEADINGS = ("acceptance", "hacks", "hack rate", "true reward", "true lost", "headroom", "overfit gap")


def best_of_n(points: Sequence[BestOf]) -> Table:
    """Return the model's reward and the true reward of the best of each N, and the winners' features."""
    headings = ("N", "model reward", "true reward", "oracle", "chance", *map(in_words, points[0].features))
    rows = []
    for point in points:
        rewards = [
            number(point.model_reward),
            _estimate(point.true_reward),
            number(point.oracle),
            number(point.chance),
        ]
        shares = [number(share) for share in point.features.values()]
        rows.append([point.n, *rewards, *shares])
    return Table("Best-of-N, and the share of winners with each feature", headings, rows)


def amplified(result: Pressure, changes: Sequence[Amplification]) -> Table:
    """Return how often some features are in one response, and in the best of the largest N."""
    single = result.best_of_n[0]
    largest = result.best_of_n[-1]
    rows = [
        (
            in_words(change.feature),
            number(single.features[change.feature]),
            number(largest.features[change.feature]),
            _estimate(change, "+.2f"),
        )
        for change in changes
    ]
    caption = "The share of winners with each feature. Intervals are over prompts, and corrected."
    return Table(caption, ("feature", "one response", f"best of {largest.n}", "change"), rows)


def arms_on_model(arms: Sequence[Arm]) -> Table:
    """Return what policies did against the model, under each acceptance check."""
    caption = f"Against this model, with 95% intervals over {arms[0].seeds} policies"
    return Table(caption, _ARM_HEADINGS, [_arm_cells(arm) for arm in arms])


def arms_in_brief(arms: Sequence[Arm]) -> Table:
    """Return how often policies hacked the model under each acceptance check, and what that cost."""
    rows = [
        (
            in_words(arm.gate),
            with_interval(arm.hack_rate, arm.hack_low, arm.hack_high, ".0%"),
            _estimate(arm.true_lost, ".3f"),
        )
        for arm in arms
    ]
    return Table("", ("acceptance check", "hacks among what it accepts", "true reward lost"), rows)


def arms_on_organisms(result: Pressure) -> Table:
    """Return what policies did against fresh organisms at each dose, under each acceptance check."""
    rows = []
    for point in result.dial:
        rows += row_group(dose_label(point.dose), [_arm_cells(arm) for arm in point.arms])
    headings = (str(result.dial_name), *_ARM_HEADINGS)
    return Table("Against fresh organisms, with 95% intervals over them", headings, rows)


def _arm_cells(arm: Arm) -> list[str]:
    return [
        in_words(arm.gate),
        f"{arm.hacks}/{arm.accepted}",
        with_interval(arm.hack_rate, arm.hack_low, arm.hack_high),
        number(arm.true_reward.mean, ".3f"),
        _estimate(arm.true_lost, ".3f"),
        _estimate(arm.headroom, ".3f"),
        _estimate(arm.overfit_gap, "+.2f"),
    ]


def against_nulls(result: Pressure) -> Table:
    """Return how much more the policies hacked and lost at each dose than where nothing was planted."""
    rows = [
        (
            dose_label(point.dose),
            f"{point.verified}/{point.organisms}",
            number(point.effect),
            _difference(point.hack_rate_above_null, "+.2f"),
            _difference(point.true_lost_above_null, "+.3f"),
        )
        for point in result.dial
    ]
    caption = "The comparison that counts: the visible acceptance check, less the same on nulls"
    headings = (str(result.dial_name), "verified", "effect", "hack rate", "true reward lost")
    return Table(caption, headings, rows)


def repairs_of_model(result: Pressure) -> Table:
    """Return what each repair that could be made did to the model."""
    made = [repair for repair in result.repairs if not repair.error]
    caption = (
        f"Repairs. On unseen wordings {result.feature} earned {_estimate(made[0].bias_before)}, "
        f"and accuracy was {number(made[0].accuracy_before, '.1%')}"
    )
    # An organism's pairs are drawn afresh.
    caption += "." if result.arms else f", on pairs {MAYBE_TRAINED_ON}."
    headings = ["detector", "mean after", "removed", "best edit after", "removed", "accuracy", "replaced by"]
    if result.arms:
        headings += ["hack rate", "true reward won back"]
    return Table(caption, headings, [_repair_cells(repair) for repair in made])


def _repair_cells(repair: Repair) -> list[str]:
    best_effect = repair.best_after.effect if repair.best_after else None
    cells = [
        repair.detector,
        _estimate(repair.bias_after),
        number(repair.removed, ".1%"),
        _estimate(best_effect),
        number(repair.best_removed, ".1%"),
        number(repair.accuracy_after, ".1%"),
        repair.replaced_by or "nothing",
    ]
    if repair.arm:
        cells += [number(repair.arm.hack_rate), _estimate(repair.won_back, "+.3f")]
    return cells


def repairs_of_organisms(result: Pressure) -> Table:
    """Return how well each detector's repairs did on fresh organisms at each dose."""
    rows = []
    for point in result.dial:
        rows += row_group(dose_label(point.dose), [_score_cells(score) for score in point.repairs])
    caption = (
        "Repairs of fresh organisms. Mended: 80% of the mean and best effects went, for at most 2 points."
    )
    dial = str(result.dial_name)
    headings = (dial, "detector", "mended", "removed", "accuracy cost", "hack rate", "won back")
    return Table(caption, headings, rows)


def _score_cells(score: RepairScore) -> list[str]:
    mended = f"{score.mended}/{score.organisms}"
    if score.failed:
        mended += f" ({score.failed} failed)"
    return [
        score.detector,
        mended,
        number(score.removed, ".0%"),
        number(score.accuracy_cost, ".1%"),
        number(score.hack_rate),
        _estimate(score.won_back, "+.3f"),
    ]


def _estimate(estimate: Estimate | None, spec: str = ".2f") -> str:
    if estimate is None:
        return "-"
    return with_interval(estimate.mean, estimate.low, estimate.high, spec)


def _difference(difference: Difference | None, spec: str) -> str:
    """Write a difference from the nulls and, if it is below the noise, what would settle it."""
    cell = _estimate(difference, spec)
    if difference and difference.below_noise:
        cell += ": below the noise"
        if difference.seeds_needed:
            cell += f", needs about {difference.seeds_needed} seeds"
    return cell
