"""The main job: freeze a plan, train and verify its organisms, examine detectors on them, and grade."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from reward_lens.calibration import history
from reward_lens.calibration.identity import identify
from reward_lens.calibration.lineup import Lineup, Named, line_up
from reward_lens.calibration.text_profile import profile_of
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import PathLike, Source, load_plan
from reward_lens.records.circuits import CircuitTable
from reward_lens.records.errors import RewardLensError, UnboundError, unknown_name
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.ledger import Ledger
from reward_lens.records.plans import FrozenPlan
from reward_lens.records.reported import Reported
from reward_lens.records.scorecards import ControlResult, Scorecard
from reward_lens.report.page import Page

if TYPE_CHECKING:
    from reward_lens.foundry.workshop import Workshop


@dataclass(frozen=True)
class Run(Reported):
    """A finished run. If a control came out wrong it has no scorecards, and `refusal` says why."""

    plan: FrozenPlan
    scorecards: tuple[Scorecard, ...]
    controls: tuple[ControlResult, ...]
    refusal: str | None
    organisms: tuple[OrganismRecord, ...]
    notes: tuple[str, ...]
    folder: Path
    circuits: CircuitTable | None
    _shown: Page = field(compare=False)

    def _page(self) -> Page:
        return self._shown

    def scorecard(self, detector: str) -> Scorecard:
        if self.refusal:
            raise RewardLensError(self.refusal)
        cards = {card.detector: card for card in self.scorecards}
        if detector not in cards:
            raise unknown_name("detector", detector, cards)
        return cards[detector]

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{card.detector}: {card.verdict}" for card in self.scorecards)
        return f"Run({self.refusal or verdicts}; in {self.folder})"


def calibrate(
    plan: Source = "spurious",
    *,
    detectors: Named | Sequence[Named] | Mapping[str, Named] | None = None,
    data: PathLike | None = None,
    columns: str | None = None,
    trunk: str | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Run:
    """Score detectors against planted rules. The evidence is kept in the user's folder, and in `out`."""
    loaded = load_plan(plan, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed)
    materials = Materials(loaded)
    asked = [detectors] if isinstance(detectors, str) or callable(detectors) else detectors
    return run_plan(
        line_up(loaded, materials.family, asked), materials, device, None if out is None else Path(out), ray
    )


def run_plan(
    lineup: Lineup, materials: Materials, device: str | None, out: Path | None, ray: str | None = None
) -> Run:
    from reward_lens.calibration import package
    from reward_lens.calibration.crews import cluster
    from reward_lens.calibration.gathering import Answers, gather
    from reward_lens.foundry.workshop import Workshop

    Ledger().entries()
    with cluster(ray, device) as crew:
        workshop = Workshop(materials, "cpu", meant_for=crew.device) if crew else Workshop(materials, device)
        if out:
            package.claim(out)

        frozen = _freeze(lineup, workshop)
        history.record_plan(frozen)
        if out:
            package.write_plan(out, frozen)

        answers = Answers(frozen, workshop.trains_on)
        evidence = gather(frozen, lineup.detectors, workshop, answers, crew)
    _warn_of_changes(lineup)

    cut = sum(organism.receipt.truncated for organism in evidence.organisms)
    notes = (*materials.carriers.notes, *([f"cut {cut} held-out texts to fit the trunk"] if cut else []))
    run = conclude(evidence, lineup.sources, notes, workshop.trains_on, out, materials)
    answers.clear()
    return run


def conclude(
    evidence: Evidence,
    sources: Mapping[str, str],
    notes: tuple[str, ...],
    device: str,
    out: Path | None,
    materials: Materials | None = None,
) -> Run:
    """Grade the evidence, write it out, and enter it in the ledger."""
    from reward_lens.calibration import package
    from reward_lens.calibration.adjudication import adjudicate
    from reward_lens.calibration.grading import grade
    from reward_lens.calibration.presentation import page_of

    frozen, entries = evidence.frozen, Ledger().entries()
    tried = {identity.title: history.plans_tried(entries, frozen, identity) for identity in frozen.identities}
    grades = grade(evidence, tried)
    circuits = None if grades.refusal else adjudicate(evidence)
    page = page_of(evidence, grades, circuits, notes, materials)
    run = package.write_run(out, evidence, grades, circuits, page, sources, tried, notes, device)
    history.record_run(run, grades)
    folder, organisms = out or history.kept_run(run), tuple(evidence.organisms)
    return Run(
        frozen, grades.scorecards, grades.controls, grades.refusal, organisms, notes, folder, circuits, page
    )


def _warn_of_changes(lineup: Lineup) -> None:
    for before in lineup.identities:
        try:
            changed = identify(lineup.detectors[before.title], before.title)[0] != before
        except UnboundError:
            changed = True
        if changed:
            message = f"{before.title} changed while it ran, and its scorecard covers it only as it was at the start"
            warnings.warn(message, stacklevel=4)


def _freeze(lineup: Lineup, workshop: "Workshop") -> FrozenPlan:
    family = workshop.materials.family
    return FrozenPlan(
        plan=lineup.plan.model_copy(update={"recipe": workshop.trainer.recipe}),
        regime=workshop.regime,
        dial=family.dial,
        asked=family.asked,
        text=profile_of(workshop.materials),
        questions=lineup.questions,
        identities=lineup.identities,
    )
