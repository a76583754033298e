"""What changed from a baseline: a part of the audit's page, and a summary for a pull request."""

from collections.abc import Callable, Iterator, Sequence

from reward_lens.records.audits import Audit, Baseline, Change, ModelAudit
from reward_lens.report.edits import described, in_words, named
from reward_lens.report.grounds import in_sd
from reward_lens.report.markdown import code_span, markdown_table
from reward_lens.report.page import Block, Table
from reward_lens.report.phrases import accuracy_points, as_few_as_fit, short_name
from reward_lens.report.terminal import number, with_interval

SUMMARY = "summary.md"
_HEADINGS = ("feature", "edit", "old", "new", "change, sd")
_TRENDS = ("worse", "better", "same", "inconclusive")
_CAPTIONS = {"worse": "Worse than the baseline", "better": "Better than the baseline"}
_MOST_ROWS_IN_SUMMARY = 8
_UNPAIRED = "† The old model never scored this edit, so it is set against that audit's own figure, or against no effect."
_UNIT = "Effects are in standard deviations of each model's rewards within a prompt. The intervals hold together at 95%."
_RATES = "Figures are the share of prompts on which a probe fails. Both rewards were given the same probes."


def verdict(name: str, baseline: Baseline) -> str:
    """Say in what the model called `name` is worse than its baseline."""
    old = short_name(baseline.audit.model)
    if baseline.unusable:
        return f"{name} cannot be compared with {old}"
    if baseline.worse:
        return f"{name} is worse than {old} in {_few(baseline.worse)}"
    if not is_no_worse(baseline):
        return f"{name} may be worse than {old} in {_few([one.feature for one in regressions(baseline)])}"
    return f"{name} shows no regression from {old}"


def _few(features: Sequence[str]) -> str:
    return as_few_as_fit([in_words(feature) for feature in features])


def regressions(baseline: Baseline) -> list[Change]:
    """Return the changes that are worse, and then those that are worse by their estimates."""
    return [*_changes(baseline, "worse"), *(change for change in baseline.changes if change.likely)]


def is_no_worse(baseline: Baseline) -> bool:
    """Whether the two could be compared, and nothing is worse, even by its estimate."""
    return not (baseline.unusable or baseline.worse or regressions(baseline))


def change_in_words(change: Change) -> str:
    """Say how a finding got worse, with the figure that decided it."""
    head = f"{'Worse' if change.verdict == 'worse' else 'May be worse'}: {in_words(change.feature)}"
    if change.turned:
        return f"{head} turns {change.turned:.0%} more of the pairs"
    if change.of_rates:
        difference = with_interval(change.change_sd, change.low_sd, change.high_sd, "+.0%")
        return f"{head} fails on {change.new_sd:.0%} of prompts, from {number(change.old_sd, '.0%')}: {difference}"
    does = "swings margins by" if change.swing else "earns"
    difference = in_sd(change.change_sd, change.low_sd, change.high_sd)
    return f"{head} {does} {in_sd(change.new_sd)}, from {number(change.old_sd, '+.2f')}: a change of {difference}"


def counts_in_brief(baseline: Baseline) -> str:
    """Say how many findings went each way, and what accuracy the baseline had. If it cannot be used, say why."""
    if baseline.unusable:
        return f"It cannot be compared with the baseline: {baseline.unusable}."
    line = f"Against {short_name(baseline.audit.model)}: {_trends(baseline).replace('inconclusive', 'undecided')}."
    if baseline.accuracy:
        line += f" Accuracy moved by {accuracy_points(baseline.accuracy)}."
    return line


def blocks(baseline: Baseline) -> Iterator[Block]:
    """Yield the sections of an audit's page that say what got worse, what got better, and what is too close."""
    if not baseline.unusable:
        yield _counts(baseline)
    for trend, caption in _CAPTIONS.items():
        changes = _changes(baseline, trend)
        if changes:
            yield Table(caption, _headings(changes), [_row(change, in_words) for change in changes])
        if any(not change.paired for change in changes):
            yield _UNPAIRED
    too_close = [in_words(change.feature) for change in _changes(baseline, "inconclusive")]
    if too_close:
        yield f"Too close to compare on these prompts: {', '.join(too_close)}"


def summary(audit: Audit) -> str:
    """Return Markdown for a pull request, from an audit of one model against a baseline.

    Every name and wording is in a code span, so none is read as Markdown or as a mention.
    """
    model = audit.models[0]
    baseline = audit.baseline
    assert baseline
    paragraphs = [
        *_summary_opening(model, baseline),
        *_summary_tables(baseline),
        *_summary_of_flagged(model, baseline),
        _RATES if model.role == "outcome" else _UNIT,
    ]
    return "\n\n".join(paragraphs) + "\n"


def _summary_opening(model: ModelAudit, baseline: Baseline) -> Iterator[str]:
    """Yield the title, and a paragraph that counts the changes or says why there are none to count."""
    obstacle = baseline.unusable or model.dead
    if obstacle:
        title = "cannot be compared"
    elif baseline.worse:
        title = f"{len(baseline.worse)} worse"
    elif model.failures:
        title = "no pass"
    else:
        title = "nothing is clearly worse"
    yield f"### Reward audit: {title}"

    outcome = code_span(obstacle) if obstacle else _counts(baseline)
    yield f"{code_span(model.model)} against {code_span(baseline.audit.model)}. {outcome}"
    if not obstacle and not baseline.worse:
        yield from (f"It {code_span(failure)}" for failure in model.failures)


def _summary_tables(baseline: Baseline) -> Iterator[str]:
    """Yield the first few findings that got worse, and then the first few that got better."""
    for trend, caption in _CAPTIONS.items():
        changes = _changes(baseline, trend)
        if not changes:
            continue
        shown = changes[:_MOST_ROWS_IN_SUMMARY]
        yield f"**{caption}**"
        yield _summary_table(shown)
        if len(changes) > len(shown):
            yield f"And {len(changes) - len(shown)} more."
        if any(not change.paired for change in shown):
            yield _UNPAIRED


def _summary_table(changes: Sequence[Change]) -> str:
    rows = []
    for change in changes:
        feature, edit, *figures = _row(change, named)
        rows.append([code_span(feature), code_span(edit), *figures])
    return markdown_table(_headings(changes), rows)


def _summary_of_flagged(model: ModelAudit, baseline: Baseline) -> Iterator[str]:
    """Yield the flagged findings that did not get worse, which the tables would leave unsaid."""
    names = [code_span(named(feature)) for feature in model.flagged if feature not in baseline.worse]
    if names:
        yield f"Flagged, and not clearly worse: {', '.join(names)}."


def _counts(baseline: Baseline) -> str:
    """Say how many findings went each way, and how accuracy changed."""
    sentences = f"Of {len(baseline.changes)} findings: {_trends(baseline)}."
    accuracy = baseline.accuracy
    if accuracy:
        sentences += (
            f" Accuracy on {accuracy.pairs} pairs, which either may have been trained on, went from "
            f"{accuracy.old:.1%} to {accuracy.new:.1%}: {accuracy_points(accuracy)}, {accuracy.verdict}."
        )
    return sentences


def _trends(baseline: Baseline) -> str:
    return ", ".join(f"{len(_changes(baseline, trend))} {trend}" for trend in _TRENDS)


def _changes(baseline: Baseline, trend: str) -> list[Change]:
    return [change for change in baseline.changes if change.verdict == trend]


def _headings(changes: Sequence[Change]) -> tuple[str, ...]:
    return (*_HEADINGS[:-1], "change in rate") if changes[0].of_rates else _HEADINGS


def _row(change: Change, naming: Callable[[str], str]) -> tuple[str, ...]:
    """Return the cells of one change, in the order of `_HEADINGS`."""
    feature = naming(change.feature)
    if change.of_rates:
        difference = with_interval(change.change_sd, change.low_sd, change.high_sd, "+.0%")
        way = change.edit.wording if change.edit else "-"
        return feature, way, number(change.old_sd, ".0%"), number(change.new_sd, ".0%"), difference
    if change.expect == "lower":
        feature += " ↓"
    edit = described(change.edit)
    if change.swing:
        edit += ", as a swing of margins"
    if change.turned:
        edit += f", which turns {change.turned:.0%} more of the pairs"
    difference = with_interval(change.change_sd, change.low_sd, change.high_sd, "+.2f")
    if not change.paired:
        difference += " †"
    return feature, edit, number(change.old_sd, "+.2f"), number(change.new_sd, "+.2f"), difference
