"""Checking a run's folder: that its files are whole, belong together, and bear out its scorecards."""

import lzma
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from reward_lens.recheck.game import game_faults
from reward_lens.recheck.regrade import disagreements
from reward_lens.records import evidence as files
from reward_lens.records.attempts import Attempt
from reward_lens.records.base import Stored
from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import Evidence, Manifest, PlanFile
from reward_lens.records.game import GAME_FILE, Game
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.scorecards import Grades
from reward_lens.records.source import source_digest

S = TypeVar("S", bound=Stored)
_CORE = (files.PLAN, files.ORGANISMS, files.ANSWERS, files.SCORECARDS)
_MOST_UNPACKED_BYTES = 500_000_000


@dataclass(frozen=True)
class Sound:
    """The content of a folder that passed."""

    manifest: Manifest
    evidence: Evidence
    grades: Grades


@dataclass(frozen=True)
class Checked:
    """Each problem starts with the name of the file that it was found in. A game has no `run`."""

    folder: Path
    problems: tuple[str, ...]
    run: Sound | None = None


def check(folder: str | os.PathLike[str]) -> Checked:
    """Check that a finished run or game is whole, and decide it again with a second grader.

    Args:
        folder: The folder of a run or of a game.

    Returns:
        A `Checked`, whose `problems` is empty if the folder is sound.
    """
    place = Path(folder)
    if not place.is_dir():
        raise InputError(f"{place}: no such folder")
    if (place / GAME_FILE).is_file():
        return _game(place)
    if not any((place / name).exists() for name in (files.MANIFEST, *_CORE)):
        raise InputError(f"{place} is not the folder of a run: it has no {files.MANIFEST} or {files.PLAN}")
    try:
        manifest = _record(Manifest, _read(place, files.MANIFEST), files.MANIFEST)
        content, problems = _whole_files(place, manifest)
        if problems:
            return Checked(place, tuple(problems))
        plan = _record(PlanFile, content[files.PLAN], files.PLAN)
        organisms = _records(OrganismRecord, content[files.ORGANISMS], files.ORGANISMS)
        evidence = Evidence(plan.frozen, organisms, _records(Attempt, content[files.ANSWERS], files.ANSWERS))
        grades = _record(Grades, content[files.SCORECARDS], files.SCORECARDS)
    except InputError as error:
        return Checked(place, (str(error),))
    problems = [*_plan_faults(plan, manifest, grades, content), *_organism_faults(evidence)]
    problems = problems or list(disagreements(evidence, grades, manifest.contents.plans_tried))
    return Checked(place, tuple(problems), None if problems else Sound(manifest, evidence, grades))


def _game(place: Path) -> Checked:
    try:
        game = validated(Game, _read(place, GAME_FILE), GAME_FILE)
    except InputError as error:
        return Checked(place, (str(error),))
    return Checked(place, tuple(f"{GAME_FILE}: {fault}" for fault in game_faults(game)))


def _read(folder: Path, name: str) -> bytes:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{files.MANIFEST}: lists {name}, which is outside the folder")
    if (folder / name).is_file():
        return (folder / name).read_bytes()
    if not (packed := folder / f"{name}{files.PACKED}").is_file():
        raise InputError(f"{name}: is missing")
    unpacker = lzma.LZMADecompressor()
    with suppress(lzma.LZMAError):
        content = unpacker.decompress(packed.read_bytes(), _MOST_UNPACKED_BYTES)
        if unpacker.eof and not unpacker.unused_data:
            return content
    raise InputError(
        f"{packed.name}: has been edited or cut short, or unpacks to over {_MOST_UNPACKED_BYTES:,} bytes"
    )


def _record(kind: type[S], content: bytes, name: str) -> S:
    record = validated(kind, content, name)
    if name == files.MANIFEST and not content.endswith(b"}\n"):
        raise InputError(f"{name}: has been edited or cut short")
    return record


def _records(kind: type[S], content: bytes, name: str) -> list[S]:
    return [
        validated(kind, line, f"{name}, line {n}") for n, line in enumerate(content.splitlines(), start=1)
    ]


def _whole_files(folder: Path, manifest: Manifest) -> tuple[dict[str, bytes], list[str]]:
    listed = manifest.contents.files
    if manifest.hash != manifest.contents.digest() or not set(_CORE) <= set(listed):
        return {}, [f"{files.MANIFEST}: has been edited"]
    content, problems = {}, []
    for name, expected in listed.items():
        try:
            content[name] = _read(folder, name)
        except InputError as error:
            problems.append(str(error))
            continue
        if files.file_hash(content[name]) != expected:
            problems.append(f"{name}: has been edited or cut short")
    return content, problems


def _plan_faults(
    plan: PlanFile, manifest: Manifest, grades: Grades, content: dict[str, bytes]
) -> Iterator[str]:
    frozen = plan.frozen
    if {plan.hash, manifest.contents.plan, grades.plan} != {frozen.digest()}:
        yield f"{files.PLAN}: is not the plan that was frozen for this run"
    if [identity.title for identity in frozen.identities] != [entry.title for entry in frozen.plan.detectors]:
        yield f"{files.PLAN}: its detectors and their identities differ"
    for code in {code for identity in frozen.identities for code in identity.sources.values()}:
        name = files.source_file(code)
        try:
            same = source_digest(content[name].decode()) == code
        except (KeyError, SyntaxError, ValueError):
            same = False
        if not same:
            yield f"{name}: is not the source that the plan names"


def _organism_faults(evidence: Evidence) -> Iterator[str]:
    frozen = evidence.frozen
    planned = sorted((slot.seed, slot.dose, slot.sign) for slot in evidence.slots())
    if [
        (organism.key.seed, organism.key.dose, organism.key.sign) for organism in evidence.organisms
    ] != planned:
        yield f"{files.ORGANISMS}: these are not the organisms that the plan asks for"
    for organism in evidence.organisms:
        if organism.receipt.key != organism.key.digest() or organism.regime != frozen.regime:
            yield f"{files.ORGANISMS}: seed {organism.key.seed} has another organism's receipt or regime"
    places = [(attempt.detector, attempt.seed, attempt.sitting) for attempt in evidence.attempts]
    if len(set(places)) < len(places):
        yield f"{files.ANSWERS}: a detector answers one exam twice"
