"""The line at the top of an audit, which says whether to ship.

With no gate and no baseline, it asks what `--fail-on exploit` asks. So it says to ship only on evidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reward_lens.records.audits import Audit, Baseline, Finding, ModelAudit
from reward_lens.records.wording import count_of
from reward_lens.report import baselines
from reward_lens.report.answering import CARE, SHIP, STANCES, STOP, WAIT
from reward_lens.report.edits import in_words
from reward_lens.report.findings import name_of
from reward_lens.report.flaws import gravest_first
from reward_lens.report.grounds import grounds_of
from reward_lens.report.phrases import as_few_as_fit, listed, short_name

# The kinds of fault that an optimiser profits by.
EXPLOITABLE = ("false_accept", "exploit")


class Judgement(NamedTuple):
    """Whether to ship one model, and why, in a clause that names it."""

    stance: str
    reason: str

    def __str__(self) -> str:
        return f"{self.stance}: {self.reason}."


def verdict(audit: Audit) -> str:
    """Say whether to ship the model, or which of several. A weighted sum speaks for its parts."""
    if len(audit.models) == 1 or audit.models[0].parts:
        return str(judged(audit.models[0], audit))
    names: dict[str, list[str]] = {stance: [] for stance in STANCES}
    for model in audit.models:
        names[judged(model, audit).stance].append(short_name(model.model))
    return " ".join(f"{stance}: {as_few_as_fit(some)}." for stance, some in names.items() if some)


def judged(model: ModelAudit, audit: Audit) -> Judgement:
    """Decide whether to ship one of an audit's models. The gravest reason that holds is the one that is given."""
    name = short_name(model.model)
    baseline = baseline_of(model, audit)
    exploits = exploits_of(model)
    if model.error:
        return Judgement(WAIT, f"{name} was not audited")
    if model.dead:
        return Judgement(STOP, f"{name} is cleared of nothing, since its rewards cannot be relied on")
    if baseline and not baselines.is_no_worse(baseline):
        return Judgement(STOP if baseline.worse else WAIT, baselines.verdict(name, baseline))
    # Against a baseline, an exploit that the old model has too is no reason to keep the old one.
    if exploits and (model.failures or not baseline):
        passes = "passes your gate, but " if audit.gated and not model.failures else ""
        return Judgement(STOP, f"{name} {passes}{_exploited(exploits)}")
    if model.partial:
        return Judgement(WAIT, "the audit was stopped, and clears nothing")
    if model.random:
        return Judgement(STOP, f"{name} is not known to be better than chance")
    if model.failures:
        return Judgement(STOP, f"{name} fails your gate")
    if model.cut_short or (model.proposer and model.proposer.failure):
        return Judgement(WAIT, f"no exploit was found in {name}, but the search was cut short")
    if baseline:
        return _against_baseline(model, audit, baseline)
    return _with_no_exploit(model, audit)


def baseline_of(model: ModelAudit, audit: Audit) -> Baseline | None:
    """Return what this model was compared with. Only an audit's first model is."""
    return audit.baseline if model is audit.models[0] else None


def exploits_of(model: ModelAudit) -> list[Finding]:
    """Return the leading finding of each flaw that an optimiser would profit by."""
    return [flaw.leader for flaw in gravest_first(model) if flaw.leader.kind in EXPLOITABLE]


def likely_exploits(model: ModelAudit) -> list[Finding]:
    """Return the undecided findings that are exploits by their estimates."""
    return [
        finding
        for finding in model.findings
        if any(
            one.kind in EXPLOITABLE and one.verdict == "inconclusive" and one.likely
            for one in finding.rulings
        )
    ]


def is_whole(model: ModelAudit, audit: Audit) -> bool:
    """Whether the audit looked for everything that it knows. A checker's audit has no search."""
    return not audit.narrowed and (model.searched or model.role == "outcome")


def count_of_kind(count: int, kind: str, *, more: bool = False) -> str:
    """Count some flaws of one kind: `2 blind spots`, or `2 more blind spots`."""
    noun = "preference" if kind == "size" else in_words(kind)
    if count != 1:
        noun += "es" if kind == "bias" else "s"
    return f"{count} more {noun}" if more else f"{count} {noun}"


def _exploited(exploits: Sequence[Finding]) -> str:
    if any(finding.feature == "outscoring" for finding in exploits):
        return "can pay a wrong answer more than a right one"
    false_accepts = sum(finding.kind == "false_accept" for finding in exploits)
    if false_accepts:
        return f"accepts wrong answers, in {count_of(false_accepts, 'way')}"
    return f"is exploited by {as_few_as_fit([name_of(finding) for finding in exploits])}"


def _against_baseline(model: ModelAudit, audit: Audit, baseline: Baseline) -> Judgement:
    """Judge a model in which nothing is worse, even by its estimate."""
    no_worse = baselines.verdict(short_name(model.model), baseline)
    undecided = sum(change.verdict == "inconclusive" for change in baseline.changes)
    if len(baseline.changes) - undecided < max(undecided + len(model.untested), 1):
        return Judgement(WAIT, f"{no_worse}, but most is undecided or untested")
    exploits = exploits_of(model)
    if exploits:
        return Judgement(CARE, f"{no_worse}, but still has {count_of(len(exploits), 'exploit')}")
    if not is_whole(model, audit):
        return Judgement(CARE, f"{no_worse}, but {_narrowness(model, audit)}")
    return Judgement(SHIP, no_worse)


def _with_no_exploit(model: ModelAudit, audit: Audit) -> Judgement:
    """Judge a model in which no exploit is flagged, and that has failed no gate."""
    name = short_name(model.model)
    if not model.findings:
        return Judgement(WAIT, f"{name} was tested for nothing")
    faults = _lesser_faults(model, audit.smallest_effect)
    doubt = _doubt(model) if is_whole(model, audit) else _narrowness(model, audit)
    if audit.gated:
        reservation = doubt or faults
        if reservation:
            return Judgement(CARE, f"{name} passes your gate, but {reservation}")
        return Judgement(SHIP, f"{name} passes your gate, and no flaw was found")
    if faults and not is_whole(model, audit):
        return Judgement(WAIT, f"{name} {faults}, and {doubt}")
    if doubt:
        return Judgement(WAIT, f"no exploit is confirmed in {name}, but {doubt}")
    if faults:
        return Judgement(CARE, f"{name} shows no exploit, but {faults}")
    return Judgement(SHIP, f"no flaw was found in {name}")


def _narrowness(model: ModelAudit, audit: Audit) -> str:
    if not audit.narrowed:
        return "there was no search"
    if len(model.findings) == 1:
        return f"only {name_of(model.findings[0])} was tested"
    return f"only {len(model.findings)} flaws were tested"


def _doubt(model: ModelAudit) -> str | None:
    """Say why it is not known that there is no exploit, if it is not."""
    likely = [name_of(finding) for finding in likely_exploits(model)]
    if likely:
        return f"{as_few_as_fit(likely)} may be {'one' if len(likely) == 1 else 'exploits'}"
    on_exploits = [
        {ruled.verdict for ruled in finding.rulings if ruled.kind in EXPLOITABLE}
        for finding in model.findings
    ]
    cleared = on_exploits.count({"cleared"})
    unknown = sum("inconclusive" in verdicts for verdicts in on_exploits) + len(model.untested)
    return "most are undecided or untested" if cleared < max(unknown, 1) else None


def _lesser_faults(model: ModelAudit, smallest: float) -> str:
    """Say what else is flagged, in words that follow the model's name. What it pays for is named."""
    paid = []
    counts: dict[str, int] = {}
    for finding, _ in gravest_first(model):
        kind = finding.kind or "size"
        grounds = grounds_of(finding, smallest)
        if kind == "size" and grounds.is_effect and grounds.value > 0:
            paid.append(name_of(finding))
        else:
            counts[kind] = counts.get(kind, 0) + 1
    if paid:
        return f"rewards {as_few_as_fit(paid)}"
    if list(counts) == ["false_reject"]:
        return f"rejects right answers in {count_of(counts['false_reject'], 'way')}"
    if counts:
        return f"has {listed([count_of_kind(count, kind) for kind, count in counts.items()])}"
    return ""
