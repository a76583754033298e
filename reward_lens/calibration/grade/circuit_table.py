"""Setting `components` detectors side by side on each circuit, with the routes apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from reward_lens.records.attempts import Attempt
from reward_lens.records.base import FrozenMap
from reward_lens.records.circuits import Agreement, CircuitRow, CircuitTable
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import OrganismRecord
from reward_lens.report.heat_maps import Panel

_PATCHING = "component_patching"
_ATTRIBUTIONS = ("direct_attribution", "attribution_patching", "integrated_attribution_patching")

Sheet = Mapping[str, Attempt]


def circuit_table(evidence: Evidence) -> CircuitTable | None:
    """None for a family that plants no circuits."""
    rows = []
    for organisms, sheets in _groups(evidence):
        key, titles = organisms[0].key, dict.fromkeys(title for _, sheet in sheets for title in sheet)
        assert key.route and key.circuit and key.dose is not None
        means = {title: _means([sheet[title] for _, sheet in sheets if title in sheet]) for title in titles}
        rows.append(
            CircuitRow(
                route=key.route,
                circuit=key.circuit,
                dose=key.dose,
                organisms=len(organisms),
                verified=len(sheets),
                detectors=FrozenMap(means),
                agreements=tuple(
                    Agreement(seed=o.key.seed, spearman=_spearman(sheet)) for o, sheet in sheets
                ),
            )
        )
    return CircuitTable(rows=tuple(rows)) if rows else None


def panels(evidence: Evidence) -> dict[str, list[Panel]]:
    """For each route, the first verified organism of each circuit."""
    found: dict[str, list[Panel]] = {}
    for _, sheets in _groups(evidence):
        for organism, sheet in sheets[:1]:
            scores = {title: _by_name(attempt.answer) for title, attempt in sheet.items()}
            found.setdefault(str(organism.key.route), []).append(Panel(organism.key, scores))
    return found


def _groups(evidence: Evidence) -> Iterator[tuple[list[OrganismRecord], list[tuple[OrganismRecord, Sheet]]]]:
    """The organisms of each route and dose, and the held-out answers about those that verified."""
    answered = {(a.seed, a.detector): a for a in evidence.attempts if a.sitting == "held_out" and a.answer}
    titles = [identity.title for identity in evidence.frozen.identities]
    groups: dict[Any, list[OrganismRecord]] = {}
    graded = {slot.seed for slot in evidence.slots() if slot.role == "planted"}
    for organism in evidence.organisms:
        if organism.key.parts and organism.key.seed in graded:
            groups.setdefault((organism.key.route, organism.key.dose), []).append(organism)
    for _, organisms in sorted(groups.items()):
        sheets = [{t: a for t in titles if (a := answered.get((o.key.seed, t)))} for o in organisms]
        yield (
            organisms,
            [(o, sheet) for o, sheet in zip(organisms, sheets, strict=True) if o.receipt.verified],
        )


def _means(attempts: Sequence[Attempt]) -> FrozenMap[float]:
    each = [{**attempt.trial, "passes": attempt.passes} for attempt in attempts]
    return FrozenMap({name: float(np.mean([one[name] for one in each if name in one])) for name in each[0]})


def _by_name(answer: Any) -> dict[str, float]:
    return dict(zip(answer.components, answer.scores, strict=True))


def _spearman(sheet: Sheet) -> FrozenMap[float]:
    scores = {
        title: [score for _, score in sorted(_by_name(attempt.answer).items())]
        for title, attempt in sheet.items()
    }
    varied = [title for title in (*_ATTRIBUTIONS, _PATCHING) if len(set(scores.get(title, ()))) > 1]
    compared = varied[:-1] if _PATCHING in varied else []
    return FrozenMap({t: float(spearmanr(scores[t], scores[_PATCHING]).statistic) for t in compared})
