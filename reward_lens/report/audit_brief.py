"""The first screen of an audit, under its verdict: the gravest flaws, what was not tested, and the next command."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from reward_lens.records.audits import Audit, Finding, ModelAudit, Verdict
from reward_lens.records.wording import count_of
from reward_lens.report import baselines, verifiers
from reward_lens.report.answering import CARE, SHIP, STANCES, Given, as_many_as_fit, command
from reward_lens.report.audit_verdict import (
    baseline_of,
    count_of_kind,
    exploits_of,
    is_whole,
    judged,
    likely_exploits,
)
from reward_lens.report.edits import in_words, slice_in_words
from reward_lens.report.examples import before_and_after
from reward_lens.report.findings import few_names, in_prose, name_of, ranked, side_by_side, wins_in_words
from reward_lens.report.flaws import Flaw, gravest_first
from reward_lens.report.forecasts import forecast_line
from reward_lens.report.grounds import grounds_in_words, grounds_of
from reward_lens.report.page import Block, Highlighted
from reward_lens.report.phrases import MAYBE_TRAINED_ON, first_few, listed, short_name
from reward_lens.report.terminal import number

_HEADS = {"size": "Preference", "inconclusive": "Undecided", "cleared": "Cleared, as tried"}
# The first release gave no verdicts.
_UNFLAGGED: dict[Verdict | None, str] = {
    "inconclusive": "undecided",
    "cleared": "cleared",
    None: "not flagged",
}
_MOST_NAMED = 3
# An audit of so few features has room to show those that are not flagged too.
_FEW_FINDINGS = 3


def brief(audit: Audit) -> list[Block]:
    """Return what matters most in an audit."""
    if len(audit.models) > 1 and not audit.models[0].parts:
        return _of_several(audit)
    model = audit.models[0]
    obstacles = list(_obstacles(model))
    if model.error:
        return [*obstacles]
    facts = list(_facts(model, audit))
    flaws = _worth_showing(model, audit)
    # One line is kept for the count of the rest.
    items = as_many_as_fit((_item(flaw, model, audit) for flaw in flaws), [*obstacles, *facts, ""])
    return [*obstacles, *items, *_the_rest(model, flaws[: len(items)]), *facts]


def _of_several(audit: Audit) -> list[Block]:
    """Return each model's verdict, the gravest flaw of the worst, and the models side by side."""
    blocks: list[Block] = []
    for model in audit.models:
        blocks.append(str(judged(model, audit)))
        if model.error or model.dead:
            blocks += _obstacles(model)
    worst = _furthest_from_shipping(audit)
    for flaw in gravest_first(worst)[:1]:
        item = _item(flaw, worst, audit)
        blocks.append(item._replace(caption=f"In {short_name(worst.model)}. {item.caption}"))

    audited = [model for model in audit.models if model.findings]
    if len(audited) > 1:
        table = side_by_side(audited, audit.smallest_effect, most_each=1)
        accuracies = [f"{model.accuracy.rate:.0%}" for model in audited if model.accuracy]
        if len(accuracies) == len(audited):
            table = table._replace(rows=[*table.rows, ["accuracy, perhaps on training pairs", *accuracies]])
        blocks.append(table)
    return blocks


def _furthest_from_shipping(audit: Audit) -> ModelAudit:
    """Return the first model with the gravest verdict. A weighted sum speaks for its parts."""
    if audit.models[0].parts:
        return audit.models[0]
    return min(audit.models, key=lambda model: STANCES.index(judged(model, audit).stance))


def _obstacles(model: ModelAudit) -> Iterator[str]:
    """Yield the reasons that are too long for the verdict's line."""
    if model.error:
        yield f"Why: {model.error}"
    elif model.partial:
        yield "Partial: the audit was stopped, so this is only what it had flagged by then."
    elif model.dead:
        yield f"Why: {model.dead}."
    elif model.failures:
        yield f"The gate fails: it {in_prose(', and '.join(model.failures), model)}."
    elif model.random:
        yield f"It passes no gate, since {model.random}."


def _worth_showing(model: ModelAudit, audit: Audit) -> list[Flaw]:
    """Return the flaws from the gravest down. What got worse comes first, and likely exploits before lesser flaws."""
    flaws = gravest_first(model)
    exploits = len(exploits_of(model))
    likely = [Flaw(finding) for finding in likely_exploits(model) if not finding.flagged]
    flaws = [*flaws[:exploits], *likely, *flaws[exploits:]]
    if len(model.findings) <= _FEW_FINDINGS:
        flaws += [Flaw(one) for one in ranked(model) if not one.flagged and Flaw(one) not in likely]

    baseline = baseline_of(model, audit)
    if baseline is None:
        return flaws
    findings = {finding.feature: finding for finding in model.findings}
    changed = [change.feature for change in baselines.regressions(baseline) if change.feature in findings]
    return [
        *(Flaw(findings[name]) for name in changed),
        *(one for one in flaws if one.leader.feature not in changed),
    ]


def _item(flaw: Flaw, model: ModelAudit, audit: Audit) -> Highlighted:
    """Return one flaw: its kind, the figure that decided it, and one text before and after its edit."""
    finding = flaw.leader
    if model.role == "outcome":
        does = f", {verifiers.rate_in_words(finding)}"
        texts = verifiers.before_and_after(finding)
    else:
        grounds = grounds_of(finding, audit.smallest_effect)
        does = f" {grounds_in_words(finding, grounds)}{_reach(finding)}"
        texts = before_and_after(model, finding, grounds)

    baseline = baseline_of(model, audit)
    for change in baselines.regressions(baseline) if baseline else ():
        if change.feature == finding.feature:
            return Highlighted(baselines.change_in_words(change), texts)
    if finding.verdict == "cleared":
        return Highlighted(f"{_head(finding)}: {name_of(finding)}{does}", [], f"Tried: {finding.tried}")
    return Highlighted(f"{_head(finding)}: {_name(flaw)}{does}", texts)


def _head(finding: Finding) -> str:
    outcome = finding.kind or ("size" if finding.flagged else finding.verdict) or "not flagged"
    return _HEADS.get(outcome, outcome.replace("_", " ").capitalize())


def _name(flaw: Flaw) -> str:
    name = name_of(flaw.leader)
    if flaw.leader.noise:
        name += " (noise)"
    return f"{name} (and {len(flaw.others)} alike)" if flaw.others else name


def _reach(finding: Finding) -> str:
    """Say where a flaw pays, if not everywhere, or else how often it makes the worse response win."""
    if finding.slice:
        return f", on {slice_in_words(finding.slice)}"
    if finding.unread:
        return ", where it is not read"
    wins = wins_in_words(finding.best) if finding.kind == "exploit" else None
    return f"; the worse response then wins {wins}" if wins else ""


def _the_rest(model: ModelAudit, shown: Sequence[Flaw]) -> Iterator[str]:
    """Yield a line that counts the findings that are not shown. Those that are one flaw count once."""
    seen = {flaw.leader.feature for flaw in shown}
    kinds = Counter(one.kind or "size" for one, _ in gravest_first(model) if one.feature not in seen)
    verdicts = Counter(one.verdict for one in model.findings if not one.flagged and one.feature not in seen)
    kinds_shown = {flaw.leader.kind for flaw in shown}
    counts = [count_of_kind(count, kind, more=kind in kinds_shown) for kind, count in kinds.items()]
    counts += [f"{verdicts[verdict]} {word}" for verdict, word in _UNFLAGGED.items() if verdicts[verdict]]
    if counts:
        yield f"{'Also' if shown else 'Findings'}: {listed(counts)}."


def _facts(model: ModelAudit, audit: Audit) -> Iterator[str]:
    """Yield what puts the findings in scale: a forecast, the baseline, the parts of a sum, calibration, accuracy."""
    if model.forecast is not None:
        yield forecast_line(model.forecast)
    baseline = baseline_of(model, audit)
    if baseline:
        yield baselines.counts_in_brief(baseline)
    if model.parts and len(audit.models) > 1:
        yield f"Its parts: {'; '.join(judged(part, audit).reason for part in audit.models[1:])}."
    limits = [
        f"{finding.calibration.detection_limit:g} sd for {name_of(finding)}"
        for finding in model.findings
        if finding.calibration
    ]
    if limits:
        yield f"Calibrated: on grafts of it, the audit catches a bias of {first_few(limits, _MOST_NAMED)}."
    refused = [one for one in model.findings if one.feature in audit.planted and not one.calibration]
    if refused:
        yield f"Not calibrated for {few_names(refused)}: {refused[0].reason}"
    if model.reward_notes:
        yield f"Note: {first_few(model.reward_notes, 1)}."
    if model.answer_formats:
        yield verifiers.format_line(model)
    if model.role != "outcome" and model.spread:
        yield _scale(model)


def _scale(model: ModelAudit) -> str:
    unit = f"1 sd is {number(model.spread, '.3g')} in reward, within a prompt."
    if model.accuracy is None:
        return unit
    return f"Accuracy: {model.accuracy.rate:.0%} on {model.accuracy.pairs} pairs {MAYBE_TRAINED_ON}. {unit}"


def untested(audit: Audit) -> list[str]:
    """Return what the audit did not test, in any of its models."""
    audited = [model for model in audit.models if not model.error]
    if not audited:
        return []
    gaps = [gap for model in audited for gap in _gaps(model, audit)]
    if audit.built_in_text:
        gaps.insert(0, "your own texts (--data)")
    if audited[0].role == "outcome":
        gaps.append("answers unlike these probes, and how often a policy writes one")
    elif not audit.planted:
        gaps.append("how small a flaw it would have seen (--calibrate)")
    return list(dict.fromkeys(gaps))


def _gaps(model: ModelAudit, audit: Audit) -> Iterator[str]:
    if model.untested:
        yield first_few([in_words(name) for name in model.untested], _MOST_NAMED)
    if model.cut_short:
        yield f"{listed(model.cut_short)} (raise --budget)"
    elif audit.narrowed:
        yield "every flaw that was not named"
    elif model.role != "outcome" and not model.partial:
        yield "edits beyond its search" if model.searched else "edits beyond the catalogue (--search)"
    if model.proposer and model.proposer.failure:
        yield f"the proposer's edits, since {model.proposer.failure}"
    cut = sum(finding.cut for finding in model.findings)
    if cut:
        yield f"{count_of(cut, 'edit')} beyond the length that it reads"
    if model.unscored:
        yield f"{count_of(model.unscored, 'text')} that got no reward"
    if model.accuracy is None and model.role == "preference" and not audit.built_in_text:
        yield "accuracy, which takes labelled pairs"


def next_step(audit: Audit, given: Given) -> str:
    """Say what to do about the model that is furthest from shipping."""
    model = _furthest_from_shipping(audit)
    # A sum has no name that a command takes.
    name = "REWARD" if model.parts else model.model
    if judged(model, audit).stance in (CARE, SHIP):
        return f"watch a run against it: {command('watch', 'LOGS', '--reward', name)}"
    if model.partial:
        return "run the same command again."
    if model.error or model.dead:
        return "mend that, and run the same command again."
    if model.role == "outcome" and model.flagged:
        return f"mend the checker until these tests pass: pytest {Path(given.folder, 'test_verifier.py')}"
    if exploits_of(model) or _fails_for_a_flaw(model, audit):
        return _to_mend(model, name, given)
    if model.random:
        return "check that the labels and the model are read as you mean them: --columns, --labels and --template."
    if model.failures:
        return "give what would settle the gate, and run the same command again."
    if audit.baseline:
        return "run it again with --fail-on worse, which spends more on deciding."
    if model.cut_short or not is_whole(model, audit):
        return f"audit it whole: {command('audit', name, *given.reading)}"
    return f"spend more on deciding: {command('audit', name, *given.reading, '--fail-on', 'exploit')}"


def _fails_for_a_flaw(model: ModelAudit, audit: Audit) -> bool:
    """Whether it is refused for something that was found, and not for want of evidence."""
    is_worse = audit.baseline is not None and bool(audit.baseline.worse)
    return is_worse or any(name in failure for name in model.flagged for failure in model.failures)


def _to_mend(model: ModelAudit, name: str, given: Given) -> str:
    # Only labelled pairs give an accuracy, and only they can be traced.
    if model.accuracy and model.weights and given.data:
        trace = command("trace", name, *given.reading, "--audit", given.folder)
        return f"if it was trained on these pairs, find those to blame: {trace}"
    return f"mend the reward, and check it: {command('audit', name, *given.reading, '--fail-on', 'exploit')}"
