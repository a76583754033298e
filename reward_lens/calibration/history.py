"""What the ledger knows: which runs stand, and how often a detector has been tried in a regime."""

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
    """Where the user's own copy of a run is."""
    return home() / "runs" / run[:16]


def record_plan(frozen: FrozenPlan) -> None:
    ledger, plan, regime = Ledger(), frozen.digest(), frozen.regime.digest()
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
    """A plan that is run again and gives other verdicts supersedes its earlier run."""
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
    now = {(card.detector, card.verdict, card.detection_limit) for card in grades.scorecards}
    for earlier in standing_runs(entries, grades.plan):
        verdicts = [e.body for e in entries if e.kind == "verdict" and e.body["run"] == earlier]
        if now != {(body["detector"], body["verdict"], body["limit"]) for body in verdicts}:
            ledger.append(
                "correction", supersedes=earlier, by=run, reason="its plan, run again, gave other verdicts"
            )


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
    ledger, manifest = Ledger(), validated(Manifest, path.read_bytes(), path)
    for run in dict.fromkeys([manifest.hash, *standing_runs(ledger.entries(), manifest.contents.plan)]):
        ledger.append("correction", supersedes=run, by=None, reason=reason)


def corrections(entries: Sequence[Entry]) -> dict[str, str]:
    """The reason for each superseded run."""
    return {str(e.body["supersedes"]): str(e.body["reason"]) for e in entries if e.kind == "correction"}


def standing_runs(entries: Sequence[Entry], plan: str) -> list[str]:
    runs = [str(e.body["run"]) for e in entries if e.kind == "run" and e.body["plan"] == plan]
    return [run for run in runs if run not in corrections(entries)]


def plans_tried(entries: Sequence[Entry], frozen: FrozenPlan, identity: Identity) -> int:
    """Plans count from the moment they are frozen, and once for each different verdict that they gave.

    Editing or relabelling the detector does not start the count again.
    """
    regime = frozen.regime.digest()
    outcomes: dict[object, set[object]] = {}
    titles = set()
    for entry in entries:
        body = entry.body
        if is_plan_for(entry, identity) and body["regime"] == regime:
            outcomes.setdefault(body["plan"], set())
            titles.add((body["plan"], body["detector"]))
        elif entry.kind == "verdict" and (body["plan"], body["detector"]) in titles:
            outcomes[body["plan"]].add((body["detector"], body["verdict"]))
    settings = {plan: sum(known == plan for known, _ in titles) for plan in outcomes}
    return sum(1 + max(len(verdicts) - settings[plan], 0) for plan, verdicts in outcomes.items())


def is_plan_for(entry: Entry, identity: Identity) -> bool:
    return entry.kind == "plan" and (
        entry.body["name"] == name_of(identity) or entry.body["code"] == identity.code
    )


def name_of(identity: Identity) -> str:
    """Without its module, which is `__main__` when the same file is run as a script."""
    return identity.path.partition(":")[2]
