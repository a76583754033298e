"""The main job: freeze a plan, train and verify its organisms, examine detectors on them, and grade."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from reward_lens.calibration import history
from reward_lens.calibration.identity import identify
from reward_lens.calibration.lineup import Lineup, Named, line_up
from reward_lens.calibration.text_profile import profile_of
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import PathLike, Source, load_plan
from reward_lens.records.attempts import Attempt
from reward_lens.records.base import digest
from reward_lens.records.circuits import CircuitTable
from reward_lens.records.errors import RewardLensError, UnboundError, unknown_name
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.ledger import Ledger
from reward_lens.records.plans import FrozenPlan
from reward_lens.records.scorecards import ControlResult, Scorecard
from reward_lens.report.progress import progress

if TYPE_CHECKING:
    from reward_lens.foundry.workshop import Workshop


@dataclass(frozen=True)
class Run:
    """A finished run. If a control came out wrong it has no scorecards, and `refusal` says why."""

    plan: FrozenPlan
    scorecards: tuple[Scorecard, ...]
    controls: tuple[ControlResult, ...]
    refusal: str | None
    organisms: tuple[OrganismRecord, ...]
    notes: tuple[str, ...]
    folder: Path
    circuits: CircuitTable | None = None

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
    out: PathLike | None = None,
) -> Run:
    """Score detectors against planted rules. The evidence is kept in the user's folder, and in `out`."""
    loaded = load_plan(plan, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed)
    materials = Materials(loaded)
    asked = [detectors] if isinstance(detectors, str) or callable(detectors) else detectors
    return run_plan(
        line_up(loaded, materials.family, asked), materials, device, None if out is None else Path(out)
    )


def run_plan(lineup: Lineup, materials: Materials, device: str | None, out: Path | None) -> Run:
    from reward_lens.calibration import package
    from reward_lens.foundry.workshop import Workshop

    Ledger().entries()
    workshop = Workshop(materials, device)
    if out:
        package.claim(out)

    frozen = _freeze(lineup, workshop)
    history.record_plan(frozen)
    if out:
        package.write_plan(out, frozen)

    evidence = _gather(frozen, lineup, workshop)
    _warn_of_changes(lineup)

    cut = sum(organism.receipt.truncated for organism in evidence.organisms)
    notes = (*materials.carriers.notes, *([f"cut {cut} held-out texts to fit the trunk"] if cut else []))
    return conclude(evidence, lineup.sources, notes, workshop.device.type, out)


def conclude(
    evidence: Evidence, sources: Mapping[str, str], notes: tuple[str, ...], device: str, out: Path | None
) -> Run:
    """Grade the evidence, write it out, and enter it in the ledger."""
    from reward_lens.calibration import package
    from reward_lens.calibration.adjudication import adjudicate
    from reward_lens.calibration.grading import grade

    frozen, entries = evidence.frozen, Ledger().entries()
    tried = {identity.title: history.plans_tried(entries, frozen, identity) for identity in frozen.identities}
    grades = grade(evidence, tried)
    run = package.write_run(out, evidence, grades, sources, tried, notes, device)
    history.record_run(run, grades)
    folder = out or history.kept_run(run)
    organisms, circuits = tuple(evidence.organisms), None if grades.refusal else adjudicate(evidence)
    return Run(frozen, grades.scorecards, grades.controls, grades.refusal, organisms, notes, folder, circuits)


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


def _gather(frozen: FrozenPlan, lineup: Lineup, workshop: "Workshop") -> Evidence:
    from reward_lens.calibration.examiner import Examiner
    from reward_lens.foundry.trainer import Job

    # In a scrambled order, so that a detector that drifts as it runs cannot seem to tell the groups apart.
    seats = sorted(frozen.plan.seats(), key=lambda seat: digest(seat.seed))
    examiner = Examiner(frozen, lineup.detectors, workshop)
    organisms: list[OrganismRecord] = []
    attempts: list[Attempt] = []
    with (
        progress("Organisms trained and examined", len(seats)) as advance,
        closing(workshop.build([Job(seat.dose, seat.seed) for seat in seats])) as built,
    ):
        for (organism, weights), seat in zip(built, seats, strict=True):
            organisms.append(organism.record)
            if not organism.receipt.verified:
                Ledger().reject(organism.record, plan=frozen.digest())
            attempts += examiner.examine(seat, organism, weights)
            advance()
    return Evidence(
        frozen, sorted(organisms, key=lambda o: o.key.seed), sorted(attempts, key=lambda a: a.seed)
    )
