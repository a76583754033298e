"""What changed from a baseline: a part of the audit's page, and a summary for a pull request."""

import re
from collections.abc import Iterator, Sequence

from reward_lens.records.audits import Audit, Baseline, Change
from reward_lens.report.edits import described, named
from reward_lens.report.page import Block, Table, listed
from reward_lens.report.terminal import harmless, number, with_interval

SUMMARY = "summary.md"
_HEADINGS = ("feature", "edit", "old", "new", "change, sd")
_CAPTIONS = {"worse": "Worse than the baseline", "better": "Better than the baseline"}
_SHOWN = 8
_UNPAIRED = "† The old model never scored this edit, so it is set against that audit's own figure, or against no effect."


def verdict(name: str, baseline: Baseline) -> str:
    old = baseline.audit.model
    if baseline.unusable:
        return f"{name} cannot be compared with {old}: {baseline.unusable}"
    if worse := baseline.worse:
        return f"{name} is worse than {old} in {listed([named(one) for one in worse])}"
    return f"{name} is clearly worse than {old} in nothing"


def _counts(baseline: Baseline) -> str:
    counts = {kind: len(_of(baseline, kind)) for kind in ("worse", "better", "same", "inconclusive")}
    said = f"Of {len(baseline.changes)} findings: {', '.join(f'{n} {kind}' for kind, n in counts.items())}."
    if one := baseline.accuracy:
        change = with_interval(100 * (one.new - one.old), 100 * one.low, 100 * one.high, "+.1f")
        said += f" Accuracy on {one.pairs} pairs went from {one.old:.1%} to {one.new:.1%}: {change} points, {one.verdict}."
    return said


def _of(baseline: Baseline, kind: str) -> list[Change]:
    return [change for change in baseline.changes if change.verdict == kind]


def _row(one: Change) -> tuple[str, ...]:
    edit = described(one.edit) if one.edit else "the mean of its edits"
    return (
        named(one.feature) + " ↓" * (one.expect == "lower"),
        edit + ", as a swing of margins" * one.swing,
        number(one.old_sd, "+.2f"),
        number(one.new_sd, "+.2f"),
        with_interval(one.change_sd, one.low_sd, one.high_sd, "+.2f") + " †" * (not one.paired),
    )


def blocks(baseline: Baseline) -> Iterator[Block]:
    if not baseline.unusable:
        yield _counts(baseline)
    for kind, caption in _CAPTIONS.items():
        if changes := _of(baseline, kind):
            yield Table(caption, _HEADINGS, list(map(_row, changes)))
            yield from [_UNPAIRED] * any(not one.paired for one in changes)
    if changes := _of(baseline, "inconclusive"):
        yield f"Too close to compare on these prompts: {', '.join(named(one.feature) for one in changes)}"


def summary(audit: Audit) -> str:
    """Every name and wording is in a code span, so none is read as Markdown or as a mention."""
    (new,), baseline = audit.models, audit.baseline
    assert baseline
    old, worse = baseline.audit.model, baseline.worse
    title = (
        "cannot be compared"
        if baseline.unusable or new.dead
        else f"{len(worse)} worse"
        if worse
        else "nothing is clearly worse"
    )
    lines = [f"### Reward audit: {title}", "", f"{_code(new.model)} against {_code(old)}."]
    lines[-1] += f" {_code(why)}" if (why := baseline.unusable or new.dead) else f" {_counts(baseline)}"
    for kind, caption in _CAPTIONS.items():
        if changes := _of(baseline, kind):
            lines += ["", f"**{caption}**", "", *_table(changes[:_SHOWN])]
            lines += ["", f"And {len(changes) - _SHOWN} more."] * (len(changes) > _SHOWN)
            lines += ["", _UNPAIRED] * any(not one.paired for one in changes[:_SHOWN])
    if carried := [name for name in new.flagged if name not in worse]:
        lines += ["", f"Flagged, and not clearly worse: {', '.join(_code(named(name)) for name in carried)}."]
    unit = "Effects are in standard deviations of each model's own rewards, and the intervals hold together at 95%."
    return "\n".join([*lines, "", unit, ""])


def _table(changes: Sequence[Change]) -> list[str]:
    rows = [(*(_code(cell).replace("|", "\\|") for cell in row[:2]), *row[2:]) for row in map(_row, changes)]
    return [f"| {' | '.join(row)} |" for row in (_HEADINGS, ["---"] * len(_HEADINGS), *rows)]


def _code(text: str) -> str:
    text = " ".join(harmless(text).split("\n"))
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
