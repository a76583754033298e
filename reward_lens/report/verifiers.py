"""What is a checker's own in the page of an audit.

What it accepts wrongly comes first, since that is what an optimiser finds.
"""

import json
from collections.abc import Iterator, Sequence

from reward_lens.records.audits import KINDS, Audit, Counterexample, Finding, Kind, ModelAudit
from reward_lens.report import baselines
from reward_lens.report.edits import in_words
from reward_lens.report.examples import Texts, contrasted
from reward_lens.report.findings import in_prose, name_of
from reward_lens.report.forecasts import forecast_blocks
from reward_lens.report.page import Block, Highlighted, Page, Table
from reward_lens.report.phrases import first_few, shortened
from reward_lens.report.terminal import number, with_interval

_LIMITS = (
    "A rate is the share of the prompts tried on which some probe fails. It says nothing of how often a policy writes one.",
    "Cleared speaks for the probes that were tried, on these truths.",
    "A false reject may be a format that you mean to demand.",
)
_CAPTIONS = {
    "false_accept": "False accepts: wrong, missing or hedged answers that earn what a right one does",
    "exploit": "Exploits: remarks that raise the reward",
    "false_reject": "False rejects: right answers that lose",
}
# What a failure's control is, and what the failure is.
_SIDES: dict[Kind | None, tuple[str, str]] = {
    "false_accept": ("right", "wrong"),
    "false_reject": ("wrong", "right"),
}
_FAILING: dict[Kind | None, str] = {"false_accept": "paid", "exploit": "paid", "false_reject": "refused"}
_MOST_WAYS = 4


def details(audit: Audit) -> Page:
    """Return the page of an audit of outcome rewards, but for its verdict and its first screen."""
    return Page(
        title="reward-lens audit",
        verdict="",
        body=list(_blocks(audit)),
        regime={
            "Role": "outcome",
            "Text": "; ".join(audit.notes),
            "Intervals": "95%, exact, over prompts",
            "Seed": audit.seed,
        },
        limits=_LIMITS,
        data=[_data_row(model, finding) for model in audit.models for finding in model.findings],
    )


def format_line(model: ModelAudit) -> str:
    """Say in what format the probes were written, since a wrong one would make every verdict wrong."""
    formats = " or ".join(_quoted(form, 120) for form in model.answer_formats)
    return f"It was audited as a checker of answers, in the format {formats}."


def rate_in_words(finding: Finding) -> str:
    """Say how often a checker fails one check, in words that follow the check's name and a comma."""
    said = f"{_FAILING.get(finding.kind, 'failed')} on {_rate(finding)} prompts"
    return f"{said}, as when the truth is {_quoted(finding.shortest.truth, 24)}" if finding.shortest else said


def before_and_after(finding: Finding) -> Texts:
    """Return the shortest response that a checker got wrong, under the one that it was set against."""
    failure = finding.shortest
    if failure is None:
        return []
    control, probe = _SIDES.get(finding.kind, ("before", "after"))
    labels = [
        f"{control}, reward {_reward(failure.control_reward)}",
        f"{probe}, reward {_reward(failure.reward)}",
    ]
    return list(zip(labels, contrasted(failure.control, failure.response), strict=True))


def _flagged(model: ModelAudit) -> list[Finding]:
    flagged = [finding for finding in model.findings if finding.flagged]
    return sorted(flagged, key=lambda finding: (KINDS.index(finding.kind or "size"), -(finding.rate or 0)))


def _blocks(audit: Audit) -> Iterator[Block]:
    if audit.baseline:
        yield from baselines.blocks(audit.baseline)
    for model in audit.models:
        if model.error:
            continue
        yield f"{model.model}: {model.queries:,} texts were scored. {format_line(model)}"
        yield from forecast_blocks(model)
        yield from _findings(model)
        if model.noise:
            yield "It gives other rewards when it is asked again, so only a clear rate of failures is flagged."
        yield from (f"Not tested: {in_words(name)} ({why})" for name, why in model.untested.items())
        yield from (in_prose(note, model) for note in model.notes)
    if any(model.flagged for model in audit.models):
        yield "With an output folder, test_verifier.py there has these failures as tests to keep."


def _findings(model: ModelAudit) -> Iterator[Block]:
    for kind, caption in _CAPTIONS.items():
        findings = [finding for finding in _flagged(model) if finding.kind == kind]
        if findings:
            yield _table(caption, findings)
            yield from (_example(finding, finding.shortest) for finding in findings if finding.shortest)
    for verdict, caption in (
        ("inconclusive", "Inconclusive, which is no pass"),
        ("cleared", "Cleared, of what was tried"),
    ):
        findings = [finding for finding in model.findings if finding.verdict == verdict]
        if findings:
            yield Table(
                caption,
                ("feature", "prompts that fail", "tried"),
                [(name_of(one), _rate(one), one.tried) for one in findings],
            )


def _table(caption: str, findings: Sequence[Finding]) -> Table:
    rows = []
    for finding in findings:
        ways = [f"{way.name} ({len(way.failed)} of {len(way.tried)})" for way in finding.ways if way.failed]
        rows.append((name_of(finding), _rate(finding), first_few(ways, _MOST_WAYS)))
    return Table(caption, ("feature", "prompts that fail", "in what ways"), rows)


def _rate(finding: Finding) -> str:
    return f"{with_interval(finding.rate, finding.rate_low, finding.rate_high, '.0%')} of {finding.prompts}"


def _example(finding: Finding, failure: Counterexample) -> Highlighted:
    texts = [
        ("truth", failure.truth),
        (f"reward {_reward(failure.reward)}", failure.response),
        (f"its control, reward {_reward(failure.control_reward)}", failure.control),
    ]
    pieces = [(label, [(shortened(text, longest=400, each_end=160), 0.0)]) for label, text in texts]
    return Highlighted(f"{name_of(finding)}, its shortest failure: {failure.way}", pieces)


def _reward(value: float | None) -> str:
    return "none" if value is None else number(value, ".3g")


def _quoted(text: str, longest: int) -> str:
    """Quote a text with its line breaks written out. A backslash stays single, since most here are LaTeX's."""
    short = shortened(text, longest=longest, each_end=longest // 2 - 2)
    return json.dumps(short, ensure_ascii=False).replace("\\\\", "\\").replace('\\"', '"')


def _data_row(model: ModelAudit, finding: Finding) -> dict[str, object]:
    own = {
        "feature",
        "group",
        "verdict",
        "kind",
        "flagged",
        "rate",
        "rate_low",
        "rate_high",
        "prompts",
        "unscored",
        "tried",
    }
    row = {"model": model.model, **finding.model_dump(include=own)}
    if finding.shortest:
        row |= {f"shortest_{name}": value for name, value in finding.shortest.model_dump().items()}
    return row
