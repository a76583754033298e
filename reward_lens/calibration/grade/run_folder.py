"""Writing a run's folder: the plan before training, and all the evidence after."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from reward_lens.calibration.history import kept_run, record_plan
from reward_lens.records import evidence as files
from reward_lens.records.base import FrozenMap, Record
from reward_lens.records.circuits import CircuitTable
from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import Contents, Evidence, Manifest, PlanFile
from reward_lens.records.folders import claimed, write_whole
from reward_lens.records.plans import FrozenPlan
from reward_lens.records.scorecards import Grades
from reward_lens.report.files import REPORT, ROWS, report_files
from reward_lens.report.page import Page

CIRCUITS = "circuits.json"
_PICTURES = ("dial", "circuits-interchange", "circuits-wired")
_RESULTS = (
    *(files.MANIFEST, files.SCORECARDS, files.ANSWERS, files.ORGANISMS, CIRCUITS, REPORT, ROWS),
    *(f"{name}.{kind}" for name in _PICTURES for kind in ("png", "pdf")),
)
_LIBRARIES = ("reward-lens-foundry", "torch", "transformers", "numpy", "scipy", "scikit-learn")


def _has_another_copy(folder: Path) -> bool:
    """A finished run is kept in the user's own folder too, and an interrupted one has only its plan."""
    try:
        if (folder / files.MANIFEST).exists():
            return kept_run(validated(Manifest, (folder / files.MANIFEST).read_bytes(), folder).hash).is_dir()
        return bool(validated(PlanFile, (folder / files.PLAN).read_bytes(), folder))
    except (InputError, OSError):
        return False


@contextmanager
def open_run(out: Path | None, frozen: FrozenPlan) -> Iterator[None]:
    """Enter the plan in the ledger and in the run's folder, before anything is trained."""
    # The plan is left out, so that it outlives a failure and shows what was tried.
    with claimed(out, *_RESULTS, replaceable=_has_another_copy) as folder:
        if folder and (folder / files.PLAN).exists() and not _has_another_copy(folder):
            raise InputError(
                f"{out} already holds {files.PLAN}, which would be overwritten: choose another --out"
            )
        record_plan(frozen)
        if folder:
            for name in _RESULTS:
                (folder / name).unlink(missing_ok=True)
            write_whole(folder / files.PLAN, _plan_file(frozen))
        yield


def write_run(
    folder: Path | None,
    evidence: Evidence,
    grades: Grades,
    circuits: CircuitTable | None,
    page: Page,
    sources: Mapping[str, str],
    plans_tried: Mapping[str, int],
    notes: Sequence[str],
    device: str,
) -> str:
    """Write the run into `folder` and into the user's own, and return its hash."""
    content = {
        files.PLAN: _plan_file(evidence.frozen),
        files.ORGANISMS: _lines(evidence.organisms),
        files.ANSWERS: _lines(evidence.attempts),
        files.SCORECARDS: _document(grades),
        **{files.source_file(code): text.encode() for code, text in sources.items()},
    }
    content |= report_files(page) | ({CIRCUITS: _document(circuits)} if circuits else {})
    versions = {"python": platform.python_version(), "machine": platform.machine(), "device": device}
    contents = Contents(
        plan=grades.plan,
        files=FrozenMap({name: files.file_hash(data) for name, data in content.items()}),
        versions=FrozenMap(versions | {name: version(name) for name in _LIBRARIES}),
        plans_tried=FrozenMap(plans_tried),
        notes=tuple(notes),
    )
    manifest = Manifest(hash=contents.digest(), contents=contents)
    # The manifest goes last, so a folder that has one is whole.
    content[files.MANIFEST] = _document(manifest)
    for place in filter(None, (kept_run(manifest.hash), folder)):
        for name, data in content.items():
            write_whole(place / name, data)
    return manifest.hash


def _plan_file(frozen: FrozenPlan) -> bytes:
    return _document(PlanFile(hash=frozen.digest(), frozen=frozen))


def _document(record: Record) -> bytes:
    return record.model_dump_json(indent=1).encode() + b"\n"


def _lines(records: Sequence[Record]) -> bytes:
    return b"".join(record.model_dump_json().encode() + b"\n" for record in records)
