"""Sending a run's slots to other processes, a few at a time, and taking back their organisms and attempts.

This needs a trunk from scratch and installed detectors. Beside a GPU, the card trains while the cores verify and run
the detectors.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from safetensors.torch import load, save

from reward_lens.calibration.examine.examiner import Examiner
from reward_lens.calibration.examine.executors import Executor
from reward_lens.calibration.examine.finished import Finished
from reward_lens.calibration.examine.units import is_installed
from reward_lens.calibration.identity.identify import identify
from reward_lens.detectors.protocol import Detector
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.errors import InputError
from reward_lens.records.plans import FrozenPlan, Identity, Slot

_SLOTS_PER_GPU_SHARE = 32
_MOST_SLOTS_PER_CPU_SHARE = 2

# What a run does with some of its slots, in whichever process they have been sent to.
Steps = Callable[[Builder, Examiner, Sequence[Slot]], Generator[Finished, None, None]]


class Work(NamedTuple):
    """The steps to take on each slot of a plan, and what they need."""

    steps: Steps
    frozen: FrozenPlan
    detectors: Mapping[str, Detector]
    builder: Builder


class Share:
    """Some slots on their way to a worker, where it stands in for the store of weights.

    `sent` holds the weights that the driver already has, and `fresh` those that the worker trains.
    """

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = list(slots)
        self.sent: dict[Job, bytes] = {}
        self.fresh: dict[Job, bytes] = {}

    def get(self, job: Job) -> Weights | None:
        return load(self.sent[job]) if job in self.sent else None

    def put(self, job: Job, weights: Weights) -> None:
        self.fresh[job] = save(weights)


def job_of(slot: Slot) -> Job:
    """Return what a trainer needs to know of a slot."""
    return Job(slot.dose, slot.seed, slot.sign)


def is_importable(identity: Identity) -> bool:
    """Say whether a worker can import a detector's module for itself."""
    return is_installed(identity.path.partition(":")[0])


def finish_on_workers(
    work: Work, slots: Sequence[Slot], executor: Executor
) -> Generator[Finished, None, None]:
    """Take the steps on these slots in other processes, and store any weights that are trained there."""
    store = work.builder.store
    importable = [identity.title for identity in work.frozen.identities if is_importable(identity)]
    context = (work.steps, work.frozen, work.detectors, importable, work.builder.materials, executor.device)
    shares = _shares(work.builder, slots, executor.device)
    with closing(executor.map(_Worker, context, shares)) as results:
        for finished, fresh in results:
            if store:
                for job, weights in fresh.items():
                    store.put(job, load(weights))
            yield from finished


def _shares(builder: Builder, slots: Sequence[Slot], device: str) -> Iterator[Share]:
    """Divide the slots among workers on this kind of device, each with whatever weights are known."""
    size = _SLOTS_PER_GPU_SHARE
    if device != "cuda":
        size = min(builder.trainer.together, _MOST_SLOTS_PER_CPU_SHARE)
    known = _known_weights(builder, [job_of(slot) for slot in slots], device)
    for first in range(0, len(slots), size):
        share = Share(slots[first : first + size])
        for slot in share.slots:
            weights = next(known)
            if weights is not None:
                share.sent[job_of(slot)] = save(weights)
        yield share


def _known_weights(builder: Builder, jobs: Sequence[Job], device: str) -> Iterator[Weights | None]:
    """Yield each job's weights, or None where the worker must train them."""
    if device != builder.trains_on:
        # Beside a GPU, this machine's cores only examine, while the GPU trains the next stack.
        return builder.train(builder.plant(jobs))
    store = builder.store
    return (store.get(job) if store else None for job in jobs)


class _Worker:
    """Takes the steps on each share that it is sent, once it has checked that it runs what the plan names."""

    def __init__(
        self,
        steps: Steps,
        frozen: FrozenPlan,
        detectors: Mapping[str, Detector],
        importable: Sequence[str],
        materials: Materials,
        device: str,
    ) -> None:
        self._steps = steps
        self._builder = builder_for(materials, device, stored=False)
        if self._builder.regime != frozen.regime:
            raise InputError("a worker found another trunk under the same name")
        for tested in frozen.identities:
            # Any other detector has come by value, so is the driver's own.
            if tested.title in importable:
                found, _ = identify(detectors[tested.title], tested.title)
                if found != tested:
                    raise InputError(
                        f"on a worker, {tested.title} has other code or parameters than it has here"
                    )
        self._examiner = Examiner(frozen, detectors, self._builder)

    def __call__(self, share: Share) -> tuple[list[Finished], dict[Job, bytes]]:
        """Return the share's finished slots, and the weights that were trained for them."""
        self._builder.store = share
        finished = list(self._steps(self._builder, self._examiner, share.slots))
        return finished, share.fresh
