"""What the ledger knows: which runs stand, and how often a detector has been tried in a regime.

A plan counts as tried once it is frozen, and again if a rerun changes its verdict. Editing the detector does not start
the count again.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import MANIFEST, Manifest
from reward_lens.records.ledger import Entry, Ledger
from reward_lens.records.places import home
from reward_lens.records.plans import FrozenPlan, Identity
from reward_lens.records.scorecards import Grades


def kept_run(run: str) -> Path:
    """Return the folder of the user's own copy of the run with this hash."""
    return home() / "runs" / run[:16]


def record_plan(frozen: FrozenPlan) -> None:
    """Enter a plan in the ledger, once for each of its detectors."""
    ledger = Ledger()
    plan = frozen.digest()
    regime = frozen.regime.digest()
    for identity in frozen.identities:
        ledger.append(
            "plan",
            plan=plan,
            regime=regime,
            detector=identity.title,
            name=name_of(identity),
            code=identity.code,
        )


def record_run(run: str, grades: Grades) -> None:
    """Enter a run and its verdicts in the ledger. It supersedes each run of its plan that gave other verdicts."""
    ledger = Ledger()
    entries = ledger.entries()
    ledger.append("run", run=run, plan=grades.plan, refusal=grades.refusal)
    for card in grades.scorecards:
        ledger.append(
            "verdict",
            run=run,
            plan=grades.plan,
            detector=card.detector,
            verdict=card.verdict,
            limit=card.detection_limit,
        )
    verdicts = {(card.detector, card.verdict, card.detection_limit) for card in grades.scorecards}
    for earlier in standing_runs(entries, grades.plan):
        if _verdicts_of(entries, earlier) != verdicts:
            ledger.append(
                "correction", supersedes=earlier, by=run, reason="its plan, run again, gave other verdicts"
            )


def _verdicts_of(entries: Sequence[Entry], run: str) -> set[tuple[object, ...]]:
    """Return each detector of a run, with its verdict and its detection limit."""
    bodies = [entry.body for entry in entries if entry.kind == "verdict" and entry.body["run"] == run]
    return {(body["detector"], body["verdict"], body["limit"]) for body in bodies}


def withdraw(folder: str | os.PathLike[str], reason: str) -> None:
    """Record that a run's scorecards no longer count, nor those of its plan's other runs so far.

    Args:
        folder: The run's folder.
        reason: Shown by every measurement that would have cited the run.

    Returns:
        Nothing. The ledger gains a correction, and nothing is erased.
    """
    path = Path(folder) / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {MANIFEST}")
    if not reason.strip():
        raise InputError("a correction needs a reason")
    manifest = validated(Manifest, path.read_bytes(), path)
    ledger = Ledger()
    runs = [manifest.hash, *standing_runs(ledger.entries(), manifest.contents.plan)]
    for run in dict.fromkeys(runs):
        ledger.append("correction", supersedes=run, by=None, reason=reason)


def corrections(entries: Sequence[Entry]) -> dict[str, str]:
    """Return the hash of each superseded run, with the reason."""
    bodies = [entry.body for entry in entries if entry.kind == "correction"]
    return {str(body["supersedes"]): str(body["reason"]) for body in bodies}


def standing_runs(entries: Sequence[Entry], plan: str) -> list[str]:
    """Return the hashes of a plan's runs that have not been superseded."""
    superseded = corrections(entries)
    runs = [str(entry.body["run"]) for entry in entries if entry.kind == "run" and entry.body["plan"] == plan]
    return [run for run in runs if run not in superseded]


def plans_tried(entries: Sequence[Entry], frozen: FrozenPlan, identity: Identity) -> int:
    """Count the plans in which this detector has been tried, in this plan's regime.

    A plan counts from the moment it is frozen, and once more for each different verdict that a rerun gave.
    Editing or relabelling the detector does not start the count again.
    """
    regime = frozen.regime.digest()
    # For each plan: the titles under which it lists the detector, and the verdicts that those got.
    titles: dict[object, set[object]] = {}
    verdicts: dict[object, set[object]] = {}
    for entry in entries:
        body = entry.body
        if is_plan_for(entry, identity) and body["regime"] == regime:
            titles.setdefault(body["plan"], set()).add(body["detector"])
        elif entry.kind == "verdict" and body["detector"] in titles.get(body["plan"], ()):
            verdicts.setdefault(body["plan"], set()).add((body["detector"], body["verdict"]))
    changed_verdicts = sum(max(len(verdicts[plan]) - len(titles[plan]), 0) for plan in verdicts)
    return len(titles) + changed_verdicts


def is_plan_for(entry: Entry, identity: Identity) -> bool:
    """Say whether an entry records a plan for a detector with this name or this code."""
    if entry.kind != "plan":
        return False
    return entry.body["name"] == name_of(identity) or entry.body["code"] == identity.code


def name_of(identity: Identity) -> str:
    """Return a detector's name without its module, which is `__main__` when the same file is run as a script."""
    return identity.path.partition(":")[2]
