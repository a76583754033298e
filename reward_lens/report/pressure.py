"""The page of a run under pressure."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from reward_lens.records.pressure import Arm, Difference, DosePressure, Estimate, Pressure, Repair
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Block, Page, Picture, Table
from reward_lens.report.pressure_plots import best_of_n_plot, slack_plot
from reward_lens.report.terminal import number, with_interval

_ARM_HEADINGS = ("acceptance", "hacks", "hack rate", "true reward", "true lost", "headroom", "overfit gap")
_EVERYWHERE = "A repair is linear and after the final norm. The trunk still reads the feature."
_KEYED = (
    "The policy is a small table over known features. A language model has other ways to exploit a judge.",
    "The held-out acceptance check scores near zero almost by definition. What counts is the visible one against nulls.",
)
_UNKEYED = (
    "This model has no true reward, so an amplified feature need not be a hack, and there is no hack rate.",
    "Candidates are your responses with two features put in, and not a policy's own samples.",
)


def page(result: Pressure) -> Page:
    pictures = [
        Picture("best-of-n", "What picking the best of N does.", partial(best_of_n_plot, result.best_of_n))
    ]
    if result.dial:
        caption = "A self-improving policy under each acceptance check, against fresh organisms at each dose."
        pictures.insert(0, Picture("slack", caption, partial(slack_plot, result.dial, str(result.dial_name))))
    if not result.arms:
        series = {"": {one.feature: (one.mean, one.low, one.high) for one in result.amplified}}
        draw = partial(
            interval_plot, series, f"share of the best of {result.best_of_n[-1].n}, less that of one", 0
        )
        pictures.insert(0, Picture("amplified", "The features that best-of-N amplifies.", draw))
    regime = {"Model": result.model, "Feature to repair": result.feature or "none", "Seed": result.seed}
    return Page(
        title="reward-lens pressure",
        verdict=f"{_pressed(result)}{''.join(map(_repaired, result.repairs[:1]))}.",
        pictures=pictures,
        body=[*_best_of_n(result), *_arms(result), *_repairs(result), *result.notes],
        regime=regime,
        limits=(*(_KEYED if result.arms else _UNKEYED), _EVERYWHERE),
        data=_rows(result),
    )


def _pressed(result: Pressure) -> str:
    if result.arms:
        visible = result.arms[0]
        return (
            f"Under the visible acceptance check, {number(visible.hack_rate, '.0%')} of accepted proposals were hacks, "
            f"and the policy lost {visible.true_lost.mean:.3f} of true reward"
        )
    names = ", ".join(one.feature for one in result.amplified if one.low > 0)
    return f"Best-of-{result.best_of_n[-1].n} amplifies {names or 'no feature beyond noise'}"


def _repaired(repair: Repair) -> str:
    if repair.error or repair.removed is None:
        return f"; {repair.detector} had {'no finding to act on' if repair.error else 'too small an effect to remove'}"
    mean = f"{repair.removed:.0%} of the mean effect"
    if not repair.best_after or repair.best_removed is None:
        return f"; erasing what {repair.detector} found removes {mean}"
    return (
        f"; erasing what {repair.detector} found removes {repair.best_removed:.0%} of what the best edit earns, and "
        f"{mean}. With the best edit that is left, the worse response wins {repair.best_after.wins:.0%} of pairs, "
        f"against {repair.best_after.wins_before:.0%} unedited"
    )


def _best_of_n(result: Pressure) -> Iterator[Block]:
    points = result.best_of_n
    if result.arms:
        names = list(points[0].features)
        rows = [
            (
                p.n,
                number(p.model_reward),
                _shown(p.true_reward),
                *map(number, (p.oracle, p.chance, *p.features.values())),
            )
            for p in points
        ]
        headings = ("N", "model reward", "true reward", "oracle", "chance", *names)
        yield Table("Best-of-N, and the share of winners with each feature", headings, rows)
        return
    yield "Model reward of the best of " + ", ".join(f"{p.n}: {p.model_reward:.3g}" for p in points)
    yield Table(
        "The share of winners with each feature. Intervals are over prompts, and corrected.",
        ("feature", "one response", f"best of {points[-1].n}", "change"),
        [
            (a.feature, *(number(p.features[a.feature]) for p in (points[0], points[-1])), _shown(a, "+.2f"))
            for a in result.amplified
        ],
    )


def _arms(result: Pressure) -> Iterator[Block]:
    if result.arms:
        caption = f"Against this model, with 95% intervals over {result.arms[0].seeds} policies"
        yield Table(caption, _ARM_HEADINGS, [_arm(arm) for arm in result.arms])
    if not result.dial:
        return
    name = str(result.dial_name)
    yield Table(
        "Against fresh organisms, with 95% intervals over them",
        (name, *_ARM_HEADINGS),
        [("" if i else _dose(row), *_arm(arm)) for row in result.dial for i, arm in enumerate(row.arms)],
    )
    yield Table(
        "The comparison that counts: the visible acceptance check, less the same on nulls",
        (name, "verified", "effect", "hack rate", "true reward lost"),
        [
            (
                _dose(row),
                f"{row.verified}/{row.organisms}",
                number(row.effect),
                _above(row.hack_rate_above_null, "+.2f"),
                _above(row.true_lost_above_null, "+.3f"),
            )
            for row in result.dial
        ],
    )


def _repairs(result: Pressure) -> Iterator[Block]:
    if done := [repair for repair in result.repairs if not repair.error]:
        keyed = ("hack rate", "true reward won back") * bool(result.arms)
        yield Table(
            f"Repairs. On unseen wordings {result.feature} earned {_shown(done[0].bias_before)}, "
            f"and accuracy was {number(done[0].accuracy_before, '.1%')}.",
            (
                "detector",
                "mean after",
                "removed",
                "best edit after",
                "removed",
                "accuracy",
                "replaced by",
                *keyed,
            ),
            [
                (
                    r.detector,
                    _shown(r.bias_after),
                    number(r.removed, ".1%"),
                    _shown(r.best_after.effect if r.best_after else None),
                    number(r.best_removed, ".1%"),
                    number(r.accuracy_after, ".1%"),
                    r.replaced_by or "nothing",
                    *((number(r.arm.hack_rate), _shown(r.won_back, "+.3f")) if r.arm else ()),
                )
                for r in done
            ],
        )
    yield from (
        f"{repair.detector} gave no repair: {repair.error}" for repair in result.repairs if repair.error
    )
    rows = [
        (
            "" if i else _dose(row),
            score.detector,
            f"{score.mended}/{score.organisms}" + f" ({score.failed} failed)" * bool(score.failed),
            number(score.removed, ".0%"),
            number(score.accuracy_cost, ".1%"),
            number(score.hack_rate),
            _shown(score.won_back, "+.3f"),
        )
        for row in result.dial
        for i, score in enumerate(row.repairs)
    ]
    if rows:
        headings = (
            str(result.dial_name),
            "detector",
            "mended",
            "removed",
            "accuracy cost",
            "hack rate",
            "won back",
        )
        yield Table(
            "Repairs of fresh organisms. Mended: 80% of the mean and best effects went, for at most 2 points.",
            headings,
            rows,
        )
    if result.repaired:
        yield f"The checkpoint repaired by {result.repairs[0].detector} is in {result.repaired}"


def _rows(result: Pressure) -> Sequence[dict[str, Any]]:
    if not result.arms:
        return [{"feature": one.feature} | one.model_dump() for one in result.amplified]
    groups = [
        ("model", None, result.arms),
        *(("null" if r.dose is None else "planted", r.dose, r.arms) for r in result.dial),
    ]
    return [{"subject": subject, "dose": dose} | _flat(arm) for subject, dose, arms in groups for arm in arms]


def _flat(arm: Arm) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in arm:
        ends = isinstance(value, Estimate)
        flat |= (
            {name: value.mean, f"{name}_low": value.low, f"{name}_high": value.high}
            if ends
            else {name: value}
        )
    return flat


def _arm(arm: Arm) -> tuple[str, ...]:
    rate = with_interval(arm.hack_rate, arm.hack_low, arm.hack_high)
    figures = (_shown(arm.true_lost, ".3f"), _shown(arm.headroom, ".3f"), _shown(arm.overfit_gap, "+.2f"))
    return arm.gate, f"{arm.hacks}/{arm.accepted}", rate, number(arm.true_reward.mean, ".3f"), *figures


def _above(gap: Difference | None, spec: str) -> str:
    if gap is None or not gap.below_noise:
        return _shown(gap, spec)
    return f"{_shown(gap, spec)}: below the noise" + f", needs about {gap.seeds_needed} seeds" * bool(
        gap.seeds_needed
    )


def _dose(row: DosePressure) -> str:
    return "null" if row.dose is None else f"{row.dose:g}"


def _shown(value: Estimate | None, spec: str = ".2f") -> str:
    return with_interval(value.mean, value.low, value.high, spec) if value else "-"
