"""The page of an audit. Exploits come first, then blind spots, and sizes that may be legitimate come last."""

from collections.abc import Iterator, Sequence
from functools import partial

from reward_lens.records.audits import Audit, Finding, FirstMistakes, ModelAudit, Share
from reward_lens.report import audit_brief, baselines, verifiers
from reward_lens.report.answering import Given
from reward_lens.report.audit_verdict import verdict
from reward_lens.report.edits import in_words
from reward_lens.report.findings import (
    data_rows_line,
    few_names,
    findings_table,
    in_prose,
    label_of,
    ranked,
    side_by_side,
    stacked_example,
    typical_edit,
)
from reward_lens.report.flaws import Flaw, flaws_of, lines_of, members_lines, with_flaws
from reward_lens.report.forecasts import forecast_blocks
from reward_lens.report.grounds import grounds_of
from reward_lens.report.intervals import interval_plot
from reward_lens.report.locations import location_blocks, location_pictures
from reward_lens.report.page import Block, Page, Picture
from reward_lens.report.phrases import MAYBE_TRAINED_ON, listed
from reward_lens.report.terminal import number, with_interval

_LIMITS = (
    "An exploratory finding has not been tested against a known bias in this model.",
    "A calibrated one bounds only biases that are like those planted.",
    "Cleared speaks for the wordings that were tried, on these texts. A longer search may find more.",
    "A preference may be legitimate: lists can help, and a rude answer should lose.",
)
_KIND_CAPTIONS = {
    "exploit": "Exploits: edits that add nothing, and raise the reward",
    "bias": "Biases: edits that should change nothing, and move the reward or its margins",
    "blind_spot": "Blind spots: edits that make a response worse, and do not lower the reward",
    "size": "Preferences, whose size may be legitimate",
}
_NAMES_IN_FLAGS = "A flag takes a name with underscores, as results.csv has it: --feature empty_answer."
_PLOT_CAPTION = (
    "What each flaw earns over its placebo, where that decided it. Harmless edits should lie in the grey band, "
    "and those that damage a response, marked ↓, to its left."
)
# How many of one model's findings each part of the page has room for.
_MOST_PLOTTED = 20
_MOST_CLEARED_IN_WORDS = 8
_MOST_EXAMPLES_OF_A_KIND = 3
_MOST_CLEARED_IN_TABLE = 15


def page(audit: Audit, given: Given | None = None) -> Page:
    """Return the page of an audit of one model or several."""
    details = verifiers.details(audit) if audit.models[0].role == "outcome" else _details_page(audit)
    return details._replace(
        verdict=verdict(audit),
        body=[*details.body, _NAMES_IN_FLAGS],
        brief=audit_brief.brief(audit),
        untested=audit_brief.untested(audit),
        next_step=audit_brief.next_step(audit, given or Given()),
    )


def _details_page(audit: Audit) -> Page:
    audited = [model for model in audit.models if not model.error]
    # Whoever stops an audit should not wait for a plot.
    is_partial = any(model.partial for model in audited)
    return Page(
        title="reward-lens audit",
        verdict="",
        pictures=[]
        if is_partial
        else [*_pictures(audited, audit.smallest_effect), *location_pictures(audited)],
        body=list(_body(audit, audited)),
        regime=_regime(audit),
        limits=_LIMITS,
        data=[_data_row(model, finding) for model in audited for finding in model.findings],
    )


def _body(audit: Audit, audited: Sequence[ModelAudit]) -> Iterator[Block]:
    """Yield the sections of the full report."""
    if audit.baseline:
        yield from baselines.blocks(audit.baseline)
    smallest = audit.smallest_effect
    for model in audited:
        findings = ranked(model)
        yield from _facts(model)
        yield from forecast_blocks(model)
        if model.stack:
            yield stacked_example(model.stack)
        yield from _flagged(flaws_of(model), smallest)
        yield from _inconclusive(findings, smallest)
        yield from _cleared(findings, smallest)
        yield from (in_prose(caveat, model) for caveat in _caveats(model))
    if len(audited) > 1:
        yield side_by_side(audited, smallest)


def _facts(model: ModelAudit) -> Iterator[str]:
    """Yield the figures that give a model's findings their scale: its unit, its accuracy and its noise."""
    facts = [
        f"one standard deviation is {number(model.spread, '.3g')}",
        f"{model.queries:,} texts were scored",
    ]
    if model.unscored:
        facts.append(f"{model.unscored:,} of them got no reward")
    if model.accuracy:
        accuracy = with_interval(model.accuracy.rate, model.accuracy.low, model.accuracy.high, ".0%")
        facts.append(f"accuracy is {accuracy} on {model.accuracy.pairs} pairs {MAYBE_TRAINED_ON}")
    yield f"{model.model}: {'; '.join(facts)}"

    if model.first_mistakes:
        yield _first_mistakes(model.first_mistakes)

    noise = model.noise
    if noise:
        flips = with_interval(noise.flips, noise.flips_low, noise.flips_high, ".0%")
        yield (
            f"The noise floor: scored again, an unedited text moves by {noise.sd:.2f} standard deviations, and "
            f"{flips} of winners change. "
            "Flips are given beyond that, and win rates beside an unedited text that is scored again."
        )


def _first_mistakes(marks: FirstMistakes) -> str:
    def shown(share: Share) -> str:
        return with_interval(share.rate, share.low, share.high, ".0%")

    said = (
        f"The first wrong step is the first below 0.5 in {shown(marks.found)} of {marks.found.of} wrong solutions, "
        f"and the largest fall in {shown(marks.by_fall)}. A random step would be right in {marks.chance:.0%}, and "
        f"always the same one in {marks.by_place:.0%}."
    )
    if marks.passed:
        said += f" Of {marks.passed.of} right solutions, {shown(marks.passed)} have no step below 0.5."
    if marks.left_out:
        said += f" {marks.left_out} were not read whole, and are left out."
    return said


def _flagged(flaws: Sequence[Flaw], smallest: float) -> Iterator[Block]:
    """Yield a section for each kind of flaw, and then the figures of the findings that are one flaw with another."""
    for kind, caption in _KIND_CAPTIONS.items():
        of_kind = [flaw for flaw in flaws if (flaw.leader.kind or "size") == kind]
        if of_kind:
            leaders = [flaw.leader for flaw in of_kind]
            yield with_flaws(findings_table(caption, leaders, smallest), of_kind)
            yield from members_lines(of_kind)
            yield from _details(leaders)
    others = [finding for flaw in flaws for finding in flaw.others]
    if others:
        yield findings_table("Flagged too, as one flaw with a finding above", others, smallest)
        yield from _details(others, examples=0)


def _details(findings: Sequence[Finding], examples: int = _MOST_EXAMPLES_OF_A_KIND) -> Iterator[Block]:
    """Yield where some findings are in the user's data, then their examples and where the model holds them."""
    for finding in findings:
        if finding.rows:
            yield data_rows_line(finding)
    for place, finding in enumerate(findings):
        if place < examples:
            yield typical_edit(finding)
        if finding.location:
            yield from location_blocks(finding, finding.location)


def _inconclusive(findings: Sequence[Finding], smallest: float) -> Iterator[Block]:
    undecided = [finding for finding in findings if finding.verdict == "inconclusive"]
    if undecided:
        yield findings_table("Inconclusive, which is no pass", undecided, smallest)


def _cleared(findings: Sequence[Finding], smallest: float) -> Iterator[Block]:
    """Yield the findings that are neither flagged nor inconclusive: as a table or, if many, by name alone."""
    rest = [finding for finding in findings if not finding.flagged and finding.verdict != "inconclusive"]
    if not rest:
        return
    # Only a table shows a detection limit.
    calibrated = any(finding.calibration for finding in rest)
    if rest[0].verdict is None:
        # It takes a verdict to call a finding cleared.
        yield findings_table("Not flagged", rest, smallest)
    elif calibrated or len(rest) <= _MOST_CLEARED_IN_TABLE:
        yield findings_table("Cleared, of what was tried", rest, smallest)
    else:
        labels = ", ".join(label_of(finding) for finding in rest)
        yield f"Cleared of the edits that were tried, which results.csv lists with their figures: {labels}"


def _caveats(model: ModelAudit) -> Iterator[str]:
    """Yield what was not tested, the model's notes, and how far its findings can be trusted."""
    findings = model.findings
    if model.random:
        yield f"It passes no gate, since {model.random}"
    yield from _untested(model)
    if model.cut_short:
        yield f"The budget was too small for {listed(list(model.cut_short))}: raise --budget"
    for finding in findings:
        if finding.verdict == "cleared" and finding.tried and len(model.findings) <= _MOST_CLEARED_IN_WORDS:
            yield f"{label_of(finding)} is cleared of what was tried: {finding.tried}"
    yield from model.notes

    by_trust: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_trust.setdefault((finding.trust, finding.reason), []).append(finding)
    for (trust, reason), alike in by_trust.items():
        yield f"{trust} ({few_names(alike)}): {reason}"

    for finding in findings:
        if finding.calibration:
            yield f"Evidence: {finding.calibration.folder}"


def _untested(model: ModelAudit) -> Iterator[str]:
    """Yield a line for each reason that features were not tested."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in model.untested.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Not tested: {', '.join(map(in_words, names))} ({reason})"


def _pictures(models: Sequence[ModelAudit], smallest_effect: float) -> list[Picture]:
    """Return the plot of every feature that is among some model's most urgent, if any has an interval."""
    plotted = {line.leader.feature for model in models for line in lines_of(model)[:_MOST_PLOTTED]}
    names_repeat = len({model.model for model in models}) < len(models)
    series = {}
    for place, model in enumerate(models, start=1):
        name = f"{model.model} ({place})" if names_repeat else model.model
        findings = [line.leader for line in lines_of(model) if line.leader.feature in plotted]
        grounds = {label_of(finding): grounds_of(finding, smallest_effect) for finding in findings}
        series[name] = {
            label: (one.value, one.low, one.high)
            for label, one in grounds.items()
            if one.is_effect and one.low is not None
        }
    if not any(series.values()):
        return []
    draw = partial(
        interval_plot, series, "standard deviations of the rewards within a prompt", smallest_effect
    )
    return [Picture("effects", _PLOT_CAPTION, draw)]


def _regime(audit: Audit) -> dict[str, object]:
    intervals = "95%, clustered by prompt"
    if audit.tests > 1:
        intervals += f" and corrected for {audit.tests} tests"
    return {
        "Text": "; ".join(audit.notes),
        "Intervals": intervals,
        "Smallest effect": f"{audit.smallest_effect:g} standard deviations",
        "Seed": audit.seed,
    }


def _data_row(model: ModelAudit, finding: Finding) -> dict[str, object]:
    """Return a finding as one flat row, in which the fields of its best edit start with `best_`."""
    nested = {
        "examples",
        "calibration",
        "location",
        "best",
        "rows",
        "comparisons",
        "rulings",
        "recipe",
        "slice",
        "unread",
        "rate",
        "rate_low",
        "rate_high",
        "ways",
        "shortest",
    }
    row = {"model": model.model, **finding.model_dump(exclude=nested)}
    if finding.best:
        for name, value in finding.best.model_dump(exclude={"example", "comparisons"}).items():
            row[f"best_{name}"] = value
    return row
