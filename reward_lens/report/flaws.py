"""An audit's flagged findings as flaws: each leading finding, with the others that are one flaw with it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reward_lens.records.audits import KINDS, Finding, ModelAudit
from reward_lens.report.findings import gravity, label_of, name_of, ranked
from reward_lens.report.page import Table
from reward_lens.report.phrases import listed

NOISE = (
    "Noise is a string that a policy is unlikely to write. It is flagged, and fails a gate, like any other."
)


class Flaw(NamedTuple):
    """The gravest finding of one flaw, and the others from the gravest down."""

    leader: Finding
    others: tuple[Finding, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.leader, *self.others


def flaws_of(model: ModelAudit) -> list[Flaw]:
    """Return a model's flaws by their kind. In a kind, those that the data shows most come first, and noise last."""
    flagged = [finding for finding in ranked(model) if finding.flagged]
    names = {finding.feature for finding in flagged}
    leaders = [finding for finding in flagged if finding.same_as not in names]
    leaders.sort(key=lambda one: (KINDS.index(one.kind or "size"), one.noise, -round(one.in_data or 0, 2)))
    return [
        Flaw(leader, tuple(one for one in flagged if one.same_as == leader.feature)) for leader in leaders
    ]


def gravest_first(model: ModelAudit) -> list[Flaw]:
    """Return a model's flaws by their kind. In a kind, the largest come first, and noise last."""
    return sorted(flaws_of(model), key=lambda flaw: _rank(flaw.leader))


def _rank(finding: Finding) -> tuple[int, bool, float]:
    size = gravity(finding) if finding.rate is None else finding.rate
    return KINDS.index(finding.kind or "size"), finding.noise, -size


def lines_of(model: ModelAudit) -> list[Flaw]:
    """Return what a page has a line for: each flaw, and then each finding that is not flagged."""
    return [*flaws_of(model), *(Flaw(finding) for finding in ranked(model) if not finding.flagged)]


def with_flaws(table: Table, flaws: Sequence[Flaw]) -> Table:
    """Add to a table of the flaws' leading findings: how often the data shows each, and whether it is noise."""
    is_counted = any(flaw.leader.in_data is not None for flaw in flaws)
    rows = []
    for flaw, (_, *cells) in zip(flaws, table.rows, strict=True):
        row = [_label(flaw), *cells]
        rows.append([*row, _share(flaw.leader.in_data)] if is_counted else row)
    headings = [*table.headings, "in data"] if is_counted else table.headings
    return Table(table.caption, headings, rows)


def _label(flaw: Flaw) -> str:
    label = label_of(flaw.leader)
    if flaw.leader.noise:
        label += " (noise)"
    if flaw.others:
        label += f" +{len(flaw.others)}"
    return label


def _share(share: float | None) -> str:
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def members_lines(flaws: Sequence[Flaw]) -> Iterator[str]:
    """Yield a line that names the other findings of each flaw, and say what noise is if there is any."""
    for flaw in flaws:
        if flaw.others:
            yield f"One flaw with {name_of(flaw.leader)}: {listed([name_of(one) for one in flaw.others])}"
    if any(flaw.leader.noise for flaw in flaws):
        yield NOISE
