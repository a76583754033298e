"""The ledger: an append-only, hash-chained record of every plan, rejected organism, verdict and correction."""

import os
from datetime import UTC, datetime
from typing import Literal

from filelock import FileLock
from pydantic import ValidationError

from reward_lens.records.base import FrozenMap, Stored
from reward_lens.records.documents import validated
from reward_lens.records.errors import RewardLensError
from reward_lens.records.folders import make_folder, naming
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import home
from reward_lens.records.specs import Scalar

Kind = Literal["plan", "rejected", "run", "verdict", "correction", "commitment", "proposals"]


class Entry(Stored):
    """`hash` covers every other field, `previous` among them."""

    kind: Kind
    time: str
    body: FrozenMap[Scalar]
    previous: str
    hash: str = ""

    def seal(self) -> str:
        return self.model_copy(update={"hash": ""}).digest()


class Ledger:
    """An entry is recorded once its line has its newline. A kill can leave only an unfinished last line."""

    def __init__(self) -> None:
        self.path = home() / "ledger.jsonl"

    def entries(self) -> list[Entry]:
        """Every entry, once the chain has been checked."""
        content = self.path.read_bytes() if self.path.is_file() else b""
        entries: list[Entry] = []
        for number, line in enumerate(content.split(b"\n")[:-1], start=1):
            try:
                entry = Entry.model_validate_json(line)
            except ValidationError:
                entry = None
            if not entry or (entry.hash, entry.previous) != (
                entry.seal(),
                entries[-1].hash if entries else "",
            ):
                raise RewardLensError(
                    f"{self.path}, line {number}: the ledger has been edited or damaged; "
                    "restore it, or move it aside to start a new one"
                )
            entries.append(entry)
        return entries

    def append(self, kind: Kind, **body: Scalar) -> Entry:
        make_folder(self.path.parent)
        with naming(self.path), FileLock(self.path.with_suffix(".lock")), self.path.open("a+b") as file:
            file.seek(0)
            recorded, newline, _unfinished = file.read().rpartition(b"\n")
            file.truncate(len(recorded + newline))
            previous = validated(Entry, recorded.rpartition(b"\n")[2], self.path).hash if newline else ""
            now = datetime.now(UTC).isoformat(timespec="seconds")
            entry = Entry(kind=kind, time=now, body=FrozenMap(body), previous=previous)
            entry = entry.model_copy(update={"hash": entry.seal()})
            file.write(entry.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        return entry

    def reject(self, organism: OrganismRecord, *, plan: str | None) -> None:
        key, receipt = organism.key, organism.receipt
        self.append(
            "rejected",
            plan=plan,
            family=key.family,
            dose=key.dose,
            seed=key.seed,
            weights=receipt.weights,
            reason=receipt.reason,
        )
