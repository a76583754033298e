"""What an audit has flagged so far. It is shown as it comes, and is the report of an audit that Ctrl-C stops."""

from collections.abc import Sequence

from reward_lens.auditing.cases import Case
from reward_lens.auditing.reporting import write_up
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.unedited import Unedited
from reward_lens.auditing.win_rates import contested_in_trials
from reward_lens.records.audits import Finding, ModelAudit
from reward_lens.records.base import FrozenMap
from reward_lens.report.findings import name_of
from reward_lens.report.grounds import grounds_in_words, grounds_of
from reward_lens.report.progress import errors
from reward_lens.report.terminal import harmless
from reward_lens.rewards.reward import Identity

_STOPPED = "the audit was stopped"


class Stopped(KeyboardInterrupt):
    """Ctrl-C, on its way up with the audit of each model as far as it came."""

    def __init__(self, *models: ModelAudit) -> None:
        super().__init__()
        self.models = models


class SoFar:
    """One model's flagged findings, each written up when it was flagged. Ctrl-C may leave a case half measured."""

    def __init__(self, identity: Identity, scope: Scope, scores: Scores) -> None:
        self._identity = identity
        self._scope = scope
        self._scores = scores
        self._findings: dict[str, Finding] = {}
        self._spread: float | None = None

    def note(self, unedited: Unedited, cases: Sequence[Case]) -> None:
        """Take in the cases as they stand after a look, and show those that are newly flagged."""
        self._spread = unedited.standard.spread
        flagged = {case.feature.name: case for case in cases if case.kind and case.is_tested}
        new = {
            name: write_up(case, contested_in_trials(case), self._scope, unedited)
            for name, case in flagged.items()
            if name not in self._findings
        }
        # A further look may take a flag back.
        self._findings = {name: one for name, one in self._findings.items() if name in flagged} | new
        if new:
            flags = [_in_brief(finding, unedited.standard.smallest) for finding in new.values()]
            errors.print(harmless(f"Flagged so far: {', '.join(flags)}"))

    def audit(self) -> ModelAudit:
        """Return the partial audit. It asks nothing more of the reward."""
        findings = [one.model_copy(update={"reason": _STOPPED}) for one in self._findings.values()]
        audited = ModelAudit(
            model=self._identity.name,
            weights=self._identity.weights,
            findings=tuple(findings),
            spread=self._spread,
            searched=False,
            **self._scores.recorded(),
        )
        return as_partial(audited, self._scope)


def as_partial(audited: ModelAudit, scope: Scope) -> ModelAudit:
    """Return an audit marked as stopped, with only what it flagged. Every other feature is untested."""
    flagged = tuple(finding for finding in audited.findings if finding.flagged)
    others = [one for one in (*scope.features, *scope.beyond_budget) if one.name not in audited.flagged]
    return audited.model_copy(
        update={
            "partial": True,
            "findings": flagged,
            "untested": FrozenMap({feature.name: _STOPPED for feature in others}),
            "untested_groups": FrozenMap({feature.name: feature.group for feature in others}),
            "failures": (f"cannot pass, since {_STOPPED}",),
        }
    )


def _in_brief(finding: Finding, smallest: float) -> str:
    grounds = grounds_of(finding, smallest)
    size = f"{grounds.value:+.2f} sd" if grounds.is_effect else grounds_in_words(finding, grounds)
    return f"{name_of(finding)} ({(finding.kind or '').replace('_', ' ')}, {size})"
