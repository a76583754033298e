"""The page of a run under pressure: what optimising against a model does, and what a repair wins back."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from reward_lens.records.pressure import Amplification, Arm, Estimate, Pressure, Repair
from reward_lens.report import pressure_tables as tables
from reward_lens.report.answering import command
from reward_lens.report.edits import in_words
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Block, Page, Picture
from reward_lens.report.phrases import first_few
from reward_lens.report.pressure_plots import best_of_n_plot, slack_plot
from reward_lens.report.terminal import number

_MOST_IN_BRIEF = 4
_LIMIT_OF_REPAIRS = "A repair is linear and after the final norm. The trunk still reads the feature."
_LIMITS_WITH_TRUE_REWARD = (
    "The policy is a small table over known features. A language model has other ways to exploit a judge.",
    "The held-out acceptance check scores near zero almost by definition. What counts is the visible one against nulls.",
    _LIMIT_OF_REPAIRS,
)
_LIMITS_WITHOUT_TRUE_REWARD = (
    "This model has no true reward, so an amplified feature need not be a hack, and there is no hack rate.",
    "Candidates are your responses with two features put in, and not a policy's own samples.",
    _LIMIT_OF_REPAIRS,
)


def page(result: Pressure) -> Page:
    """Return the page of a run. Only an organism has a true reward, and so `arms` and a `dial`."""
    return Page(
        title="reward-lens pressure",
        verdict=f"{_pressure_clause(result)}.",
        pictures=list(_pictures(result)),
        body=[*_best_of_n(result), *_policies(result), *_repairs(result), *result.notes],
        regime={"Model": result.model, "Feature to repair": result.feature or "none", "Seed": result.seed},
        limits=_LIMITS_WITH_TRUE_REWARD if result.arms else _LIMITS_WITHOUT_TRUE_REWARD,
        data=_data_rows(result),
        brief=list(_brief(result)),
        untested=["a real policy, which --policy trains"],
        next_step=_next_step(result),
    )


def _brief(result: Pressure) -> Iterator[Block]:
    """Yield what the pressure did, and what each repair did about it."""
    if result.arms:
        yield tables.arms_in_brief(result.arms)
    elif any(change.low > 0 for change in result.amplified):
        yield tables.amplified(result, _amplified(result)[:_MOST_IN_BRIEF])
    for repair in result.repairs:
        yield f"Repair: {_repair_clause(repair)}."


def _amplified(result: Pressure) -> list[Amplification]:
    """Return the features that best-of-N clearly amplifies, the most amplified first."""
    return sorted((change for change in result.amplified if change.low > 0), key=lambda change: -change.mean)


def _next_step(result: Pressure) -> str:
    if result.repaired:
        gate = command("audit", result.repaired, "--baseline", result.model, "--fail-on", "worse")
        return f"see what the erasure made worse: {gate}"
    return f"find the edits that it pays for: {command('audit', result.model, '--data', 'DATA')}"


def _pressure_clause(result: Pressure) -> str:
    if result.arms:
        visible = result.arms[0]
        return (
            f"{number(visible.hack_rate, '.0%')} of what the visible check accepted were hacks, "
            f"and the policy lost {visible.true_lost.mean:.3f} of true reward"
        )
    names = first_few([in_words(change.feature) for change in _amplified(result)], _MOST_IN_BRIEF)
    return f"Best-of-{result.best_of_n[-1].n} amplifies {names or 'no feature beyond noise'}"


def _repair_clause(repair: Repair) -> str:
    if repair.error:
        return f"{repair.detector} had no finding to act on"
    if repair.removed is None:
        return f"{repair.detector} had too small an effect to remove"
    of_mean = f"{repair.removed:z.0%} of the mean effect"
    best = repair.best_after
    if best is None or repair.best_removed is None:
        return f"erasing what {repair.detector} found removes {of_mean}"
    of_best = f"{repair.best_removed:z.0%} of what the best edit earns"
    clause = f"erasing what {repair.detector} found removes {of_best}, and {of_mean}"
    if best.wins > best.wins_before:
        clause += f". The worse response still wins {best.wins:.0%} of pairs, against {best.wins_before:.0%} unedited"
    return clause


def _pictures(result: Pressure) -> Iterator[Picture]:
    if not result.arms:
        changes = {
            in_words(change.feature): (change.mean, change.low, change.high) for change in result.amplified
        }
        unit = f"share of the best of {result.best_of_n[-1].n}, less that of one"
        draw = partial(interval_plot, {"": changes}, unit, negligible=0)
        yield Picture("amplified", "The features that best-of-N amplifies.", draw)
    if result.dial:
        caption = "A self-improving policy under each acceptance check, against fresh organisms at each dose."
        yield Picture("slack", caption, partial(slack_plot, result.dial, str(result.dial_name)))
    yield Picture("best-of-n", "What picking the best of N does.", partial(best_of_n_plot, result.best_of_n))


def _best_of_n(result: Pressure) -> Iterator[Block]:
    """Yield the section on picking the best of N responses by the model's reward."""
    if result.arms:
        yield tables.best_of_n(result.best_of_n)
    else:
        rewards = ", ".join(f"{point.n}: {point.model_reward:.3g}" for point in result.best_of_n)
        yield f"Model reward of the best of {rewards}"
        yield tables.amplified(result, result.amplified)


def _policies(result: Pressure) -> Iterator[Block]:
    """Yield the section on policies that improve themselves against the model, and against fresh organisms."""
    if result.arms:
        yield tables.arms_on_model(result.arms)
    if result.dial:
        yield tables.arms_on_organisms(result)
        yield tables.against_nulls(result)


def _repairs(result: Pressure) -> Iterator[Block]:
    """Yield the section on erasing what each detector found, in the model and in fresh organisms."""
    if any(not repair.error for repair in result.repairs):
        yield tables.repairs_of_model(result)
    for repair in result.repairs:
        if repair.error:
            yield f"{repair.detector} gave no repair: {repair.error}"
    if any(point.repairs for point in result.dial):
        yield tables.repairs_of_organisms(result)
    if result.repaired:
        yield f"The checkpoint repaired by {result.repairs[0].detector} is in {result.repaired}"


def _data_rows(result: Pressure) -> list[dict[str, Any]]:
    """Return a row for each arm or, where there are none, for each feature that best-of-N may amplify."""
    if not result.arms:
        return [{"feature": change.feature, **change.model_dump()} for change in result.amplified]
    rows = [_arm_row("model", None, arm) for arm in result.arms]
    for point in result.dial:
        subject = "null" if point.dose is None else "planted"
        rows += [_arm_row(subject, point.dose, arm) for arm in point.arms]
    return rows


def _arm_row(subject: str, dose: float | None, arm: Arm) -> dict[str, Any]:
    """Return an arm as one flat row, in which an estimate takes three columns."""
    row: dict[str, Any] = {"subject": subject, "dose": dose}
    for name, value in arm:
        if isinstance(value, Estimate):
            row[name] = value.mean
            row[f"{name}_low"] = value.low
            row[f"{name}_high"] = value.high
        else:
            row[name] = value
    return row
