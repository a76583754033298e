"""Gathering a run's evidence, here or with a crew. Finished seats are stored, so a run that is stopped resumes."""

import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from importlib.metadata import version
from typing import NamedTuple

import loky
import torch
from safetensors.torch import load, save

from reward_lens.calibration.crews import Cores, Crew, is_installed
from reward_lens.calibration.examiner import Examiner
from reward_lens.calibration.identity import identify
from reward_lens.detectors.protocol import Detector
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.stack import Weights
from reward_lens.foundry.threads import one_thread
from reward_lens.foundry.trainer import Job
from reward_lens.foundry.workshop import Workshop
from reward_lens.records.attempts import Attempt
from reward_lens.records.base import Stored, digest
from reward_lens.records.documents import validated, write_whole
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.ledger import Ledger
from reward_lens.records.places import home
from reward_lens.records.plans import FrozenPlan, Seat
from reward_lens.records.source import package_digest
from reward_lens.report.progress import errors, progress

# A process takes seconds to start, which this many organisms for each one repay.
_SEATS_PER_PROCESS = 32
_SEATS_PER_GPU_UNIT = 32


class Finished(Stored):
    organism: OrganismRecord
    attempts: tuple[Attempt, ...]


class Parcel(NamedTuple):
    """A seat, and its weights if it is already trained."""

    seat: Seat
    weights: bytes | None


class Answers:
    """A run's finished seats. They go once it is graded, so that a rerun asks its detectors again."""

    def __init__(self, frozen: FrozenPlan, device: str) -> None:
        made_by = [frozen.digest(), package_digest(), device, version("torch"), version("transformers")]
        self._folder = home() / "store" / f"answers-{digest(made_by)[:32]}"

    def get(self, seat: Seat) -> Finished | None:
        with suppress(OSError, InputError):
            return validated(Finished, (self._folder / f"{seat.seed}.json").read_bytes(), "store")
        return None

    def put(self, finished: Finished) -> None:
        write_whole(self._folder / f"{finished.organism.key.seed}.json", finished.model_dump_json().encode())

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def gather(
    frozen: FrozenPlan,
    detectors: Mapping[str, Detector],
    workshop: Workshop,
    answers: Answers,
    crew: Crew | None,
) -> Evidence:
    # In a scrambled order, so that a detector that drifts as it runs cannot seem to tell the groups apart.
    seats = sorted(frozen.plan.seats(), key=lambda seat: digest(seat.seed))
    stored = {seat: answers.get(seat) for seat in seats}
    done, waiting = (
        [found for found in stored.values() if found],
        [seat for seat in seats if not stored[seat]],
    )
    if done:
        errors.print(f"Resuming: {len(done)} of {len(seats)} organisms are already examined")
    crew = crew or _cores(frozen, workshop, len(waiting))
    source = (
        _by_crew(crew, frozen, detectors, workshop, waiting)
        if crew
        else _here(frozen, detectors, workshop, waiting)
    )
    with progress("Organisms trained and examined", len(waiting)) as advance, closing(source):
        for finished in source:
            if not finished.organism.receipt.verified:
                Ledger().reject(finished.organism, plan=frozen.digest())
            answers.put(finished)
            done.append(finished)
            advance()
    done.sort(key=lambda finished: finished.organism.key.seed)
    return Evidence(frozen, [f.organism for f in done], [attempt for f in done for attempt in f.attempts])


def _cores(frozen: FrozenPlan, workshop: Workshop, seats: int) -> Crew | None:
    """A detector of the user's own stays in this process, where it can be debugged."""
    count = min(loky.cpu_count(), torch.get_num_threads(), seats // _SEATS_PER_PROCESS)
    installed = all(is_installed(identity.path.partition(":")[0]) for identity in frozen.identities)
    return Cores(count) if count > 1 and installed and not workshop.materials.pretrained else None


def _here(
    frozen: FrozenPlan, detectors: Mapping[str, Detector], workshop: Workshop, seats: Sequence[Seat]
) -> Generator[Finished, None, None]:
    examiner = Examiner(frozen, detectors, workshop)
    with closing(workshop.build(_jobs(seats))) as built:
        for (organism, weights), seat in zip(built, seats, strict=True):
            yield Finished(
                organism=organism.record, attempts=tuple(examiner.examine(seat, organism, weights))
            )


def _by_crew(
    crew: Crew,
    frozen: FrozenPlan,
    detectors: Mapping[str, Detector],
    workshop: Workshop,
    seats: Sequence[Seat],
) -> Generator[Finished, None, None]:
    """Beside a GPU, this machine's cores only examine, while the GPU trains the next stack."""
    store, jobs = workshop.store, _jobs(seats)
    assert store
    known: Iterator[Weights | None] = (
        map(store.get, jobs) if crew.device == workshop.trains_on else workshop.trained(jobs)
    )
    parcels = (
        Parcel(seat, None if weights is None else save(weights))
        for seat, weights in zip(seats, known, strict=True)
    )
    size = _SEATS_PER_GPU_UNIT if crew.device == "cuda" else min(workshop.trainer.together, 2)
    units = (
        [parcel for _, parcel in zip(range(size), parcels, strict=False)] for _ in range(0, len(seats), size)
    )
    checked = [i.title for i in frozen.identities if is_installed(i.path.partition(":")[0])]
    with closing(
        crew.map(_Station, (frozen, detectors, checked, workshop.materials, crew.device), units)
    ) as results:
        for result in results:
            for finished, fresh in result:
                if fresh:
                    store.put(Job(finished.organism.key.dose, finished.organism.key.seed), load(fresh))
                yield finished


class _Station:
    """A worker's side: it trains what is not yet trained, verifies and examines. The driver stores the results."""

    def __init__(
        self,
        frozen: FrozenPlan,
        detectors: Mapping[str, Detector],
        checked: Sequence[str],
        materials: Materials,
        device: str,
    ) -> None:
        self._workshop = Workshop(materials, device, stored=False)
        if self._workshop.regime != frozen.regime:
            raise InputError("a worker found another trunk under the same name")
        for tested in frozen.identities:
            if tested.title in checked and identify(detectors[tested.title], tested.title)[0] != tested:
                raise InputError(f"on a worker, {tested.title} has other code or parameters than it has here")
        self._examiner = Examiner(frozen, detectors, self._workshop)

    def __call__(self, unit: Sequence[Parcel]) -> list[tuple[Finished, bytes | None]]:
        workshop, results = self._workshop, []
        with one_thread() if workshop.small_work else nullcontext():
            fresh = iter(workshop.train(_jobs([seat for seat, sent in unit if sent is None])))
            for seat, sent in unit:
                weights = next(fresh) if sent is None else load(sent)
                organism = workshop.organism(Job(seat.dose, seat.seed), weights)
                attempts = tuple(self._examiner.examine(seat, organism, weights))
                results.append(
                    (Finished(organism=organism.record, attempts=attempts), None if sent else save(weights))
                )
        return results


def _jobs(seats: Sequence[Seat]) -> list[Job]:
    return [Job(seat.dose, seat.seed) for seat in seats]
