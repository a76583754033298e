"""A run's folder: its files, and the manifest that binds them together."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from reward_lens.records.attempts import Attempt
from reward_lens.records.base import FrozenMap, Stored
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import FrozenPlan, Slot

PLAN = "plan.json"
ORGANISMS = "organisms.jsonl"
ANSWERS = "answers.jsonl"
SCORECARDS = "scorecards.json"
MANIFEST = "manifest.json"
# A file may be stored compressed, with this after its name. Its hash is that of its content.
PACKED = ".xz"


def source_file(code: str) -> str:
    """Where the source with this fingerprint is kept."""
    return f"detectors/{code[:16]}.py.txt"


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Evidence(NamedTuple):
    """All that grading reads."""

    frozen: FrozenPlan
    organisms: Sequence[OrganismRecord]
    attempts: Sequence[Attempt]

    def slots(self) -> list[Slot]:
        """Those that the plan starts with, and those that the run added to them, with none skipped."""
        plan, grading = self.frozen.plan, self.frozen.grading
        seeds, slots = {organism.key.seed for organism in self.organisms}, []
        for cohort in plan.cohorts(grading):
            for rank in range(cohort.most):
                slot = plan.slot(cohort, rank, grading)
                if rank >= cohort.fewest and slot.seed not in seeds:
                    break
                slots.append(slot)
        return slots


class PlanFile(Stored):
    hash: str
    frozen: FrozenPlan


class Contents(Stored):
    plan: str
    files: FrozenMap[str]
    versions: FrozenMap[str]
    plans_tried: FrozenMap[int]
    notes: tuple[str, ...]


class Manifest(Stored):
    """`hash` is the digest of `contents`, and so names the run."""

    hash: str
    contents: Contents
