"""The last step: grade the evidence, write it out, and enter it in the ledger."""

from collections.abc import Mapping
from pathlib import Path

from reward_lens.calibration import history
from reward_lens.calibration.grade.circuit_table import circuit_table
from reward_lens.calibration.grade.grading import grade
from reward_lens.calibration.grade.presentation import page_of
from reward_lens.calibration.grade.run_folder import result_files, write_run
from reward_lens.calibration.result import Run
from reward_lens.foundry.materials import Materials
from reward_lens.records.evidence import Evidence
from reward_lens.records.ledger import Ledger
from reward_lens.report.answering import Given
from reward_lens.report.scorecards import next_step


def publish(
    evidence: Evidence,
    sources: Mapping[str, str],
    notes: tuple[str, ...],
    device: str,
    out: Path | None,
    materials: Materials,
) -> Run:
    """Grade a run's evidence, write its folder, enter it in the ledger, and return it."""
    frozen = evidence.frozen
    entries = Ledger().entries()
    tried = {identity.title: history.plans_tried(entries, frozen, identity) for identity in frozen.identities}
    grades = grade(evidence, tried)
    circuits = None if grades.refusal else circuit_table(evidence)
    page = page_of(evidence, grades, circuits, notes, materials)

    content = result_files(evidence, grades, circuits, page, sources)
    run_hash = write_run(out, content, plan=grades.plan, plans_tried=tried, notes=notes, device=device)
    history.record_run(run_hash, grades)
    folder = out or history.kept_run(run_hash)
    # The stored report may be published, so only the page that is shown here names the folder.
    shown = page._replace(next_step=next_step(frozen, grades, Given(folder=folder)))
    return Run(
        plan=frozen,
        scorecards=grades.scorecards,
        controls=grades.controls,
        refusal=grades.refusal,
        organisms=tuple(evidence.organisms),
        notes=notes,
        folder=folder,
        circuits=circuits,
        _shown=shown,
    )
