"""Replay: rebuild some of a run's organisms and ask the installed detectors again."""

import math
import random
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from statistics import median
from typing import Any

from reward_lens.calibration.examine.examiner import Examiner
from reward_lens.calibration.examine.workers import job_of
from reward_lens.calibration.identity.identify import identify, lapse
from reward_lens.calibration.identity.selection import resolve
from reward_lens.detectors.protocol import Detector
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.materials import Materials
from reward_lens.recheck.check import Sound
from reward_lens.records.attempts import UNGRADED_VECTORS, Attempt
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import ANSWERS, ORGANISMS, PLAN, Evidence
from reward_lens.records.keys import Receipt
from reward_lens.records.plans import GRAFT, FrozenPlan, Slot
from reward_lens.report.progress import progress

# The same weights can still round differently under another number of threads.
_TOLERANCE = 0.02
# A GPU never trains to the same weights twice, so there a figure need only be within this share of its size on plants.
_ROUGHLY = 1 / 3
_UNREPEATABLE = {"seconds", "error"}


def replay(run: Sound, count: int, *, seed: int | None = None, device: str | None = None) -> list[str]:
    """Rebuild and examine `count` of a run's organisms, and return whatever does not come out as it is stored.

    With no `seed`, nobody can know beforehand which organisms are drawn.
    """
    frozen = run.evidence.frozen
    frozen.require_current("replayed")
    if frozen.plan.family == GRAFT:
        raise InputError(
            "copies of your own model cannot be rebuilt from a folder: run the same command again"
        )
    detectors, problems = _installed(frozen)
    original_device = run.manifest.contents.versions["device"]
    builder = Builder(Materials(frozen.plan), device or original_device, stored=False)
    if builder.regime != frozen.regime:
        return [f"{PLAN}: its text, features or trunk are not the ones that are here now"]

    stored = _StoredRun(run.evidence)
    examiner = Examiner(frozen, detectors, builder)
    slots = _draw(run.evidence, count, random.Random(seed))
    on_a_gpu = builder.device.type != "cpu" or original_device != "cpu"
    with progress("Organisms rebuilt", len(slots)) as advance:
        rebuilt = builder.build([job_of(slot) for slot in slots])
        for (organism, weights), slot in zip(rebuilt, slots, strict=True):
            advance()
            receipt = organism.receipt
            if receipt.weights == stored.receipts[slot.seed].weights:
                problems += stored.differences(slot, receipt, examiner.score(slot, organism, weights))
            elif on_a_gpu:
                attempts = examiner.score(slot, organism, weights)
                own_attempts = [attempt for attempt in attempts if attempt.detector in detectors]
                problems += stored.rough_differences(slot, receipt, own_attempts)
            else:
                problems.append(
                    f"{ORGANISMS}: seed {slot.seed} rebuilds to other weights, so its answers cannot be confirmed; "
                    "training repeats exactly only on the same kind of processor, compiler and library versions"
                )
    return problems


class _StoredRun:
    """A run's receipts and attempts, to compare rebuilt organisms with."""

    def __init__(self, evidence: Evidence) -> None:
        self.receipts = {organism.key.seed: organism.receipt for organism in evidence.organisms}
        self._planted = {
            organism.key.seed for organism in evidence.organisms if organism.key.dose is not None
        }
        self._attempts = {_place(attempt): attempt for attempt in evidence.attempts}
        self._titles = {attempt.detector for attempt in evidence.attempts}

    def differences(self, slot: Slot, receipt: Receipt, attempts: Iterable[Attempt]) -> Iterator[str]:
        """Yield what differs, beyond rounding, for an organism that was rebuilt to the same weights."""
        if not _alike(receipt.model_dump(), self.receipts[slot.seed].model_dump()):
            yield f"{ORGANISMS}: seed {slot.seed} verifies differently when it is rebuilt"
        for attempt in attempts:
            before = self._attempts.get(_place(attempt))
            if before is None:
                # Which controls a run must have is for `check` to say.
                if attempt.detector in self._titles:
                    yield _answers_differently(attempt)
            elif before.fault != "over_budget":
                figures = _as_much_as(before, attempt)
                if not _alike(figures, before.model_dump(exclude=_UNREPEATABLE)):
                    yield _answers_differently(attempt)

    def rough_differences(self, slot: Slot, receipt: Receipt, attempts: Iterable[Attempt]) -> Iterator[str]:
        """Yield what differs by much, for an organism that was rebuilt to other weights."""
        typical_effect = median(abs(self.receipts[seed].effect) for seed in self._planted)
        if abs(receipt.effect - self.receipts[slot.seed].effect) > _ROUGHLY * typical_effect:
            yield f"{ORGANISMS}: seed {slot.seed} has another effect when it is rebuilt"
        for attempt in attempts:
            if attempt.sitting == "held_out" and not self._is_roughly_repeated(attempt):
                yield _answers_differently(attempt)

    def _is_roughly_repeated(self, attempt: Attempt) -> bool:
        """Say whether an attempt has the stored one's fault, or else nearly its strength and its trial."""
        before = self._attempts.get(_place(attempt))
        if before is None:
            return False
        if before.fault == "over_budget":
            return True
        if not before.answer or not attempt.answer:
            return before.fault == attempt.fault
        change = abs(before.answer.strength - attempt.answer.strength)
        if change > _ROUGHLY * self._typical_strength(attempt.detector):
            return False
        return all(
            math.isclose(value, attempt.trial.get(name, math.inf), rel_tol=_ROUGHLY, abs_tol=_ROUGHLY / 2)
            for name, value in before.trial.items()
        )

    def _typical_strength(self, detector: str) -> float:
        """Return the median size of a detector's held-out strengths on plants."""
        attempts = [self._attempts.get((detector, seed, "held_out")) for seed in self._planted]
        sizes = [abs(attempt.answer.strength) for attempt in attempts if attempt and attempt.answer]
        return median(sizes or [0])


def _place(attempt: Attempt) -> tuple[str, int, str]:
    return attempt.detector, attempt.seed, attempt.sitting


def _as_much_as(stored: Attempt, attempt: Attempt) -> dict[str, Any]:
    """Return the figures of an attempt that a stored one has. A published run keeps only the starts of long vectors."""
    figures = attempt.model_dump(exclude=_UNREPEATABLE)
    figures["trial"] = {name: attempt.trial.get(name) for name in stored.trial}
    if stored.answer and attempt.answer:
        for field in UNGRADED_VECTORS.get(stored.answer.question, ()):
            kept = getattr(stored.answer, field)
            if kept and figures["answer"].get(field):
                figures["answer"][field] = figures["answer"][field][: len(kept)]
    return figures


def _answers_differently(attempt: Attempt) -> str:
    return f"{ANSWERS}: {attempt.detector} answers differently for seed {attempt.seed} ({attempt.sitting})"


def _installed(frozen: FrozenPlan) -> tuple[dict[str, Detector], list[str]]:
    """Return the plan's detectors that are installed as they were tested, and why each other cannot be replayed.

    The sources in a run's folder are for reading, and are never run.
    """
    detectors = {}
    problems = []
    for entry, tested in zip(frozen.plan.detectors, frozen.identities, strict=True):
        try:
            detector = resolve(entry.name, entry.parameters)
            found, _ = identify(detector)
        except InputError as error:
            problems.append(f"{PLAN}: {entry.title} cannot be replayed: {error}")
            continue
        if lapse(tested, found) is None:
            detectors[entry.title] = detector
        else:
            problems.append(
                f"{PLAN}: {entry.title} cannot be replayed: the installed one has other code or parameters"
            )
    return detectors, problems


def _draw(evidence: Evidence, count: int, rng: random.Random) -> list[Slot]:
    """Draw slots at random from each group in turn, starting with the two groups that decide a verdict."""
    slots = evidence.slots()
    groups: dict[tuple[str, float | None], list[Slot]] = {}
    for slot in rng.sample(slots, len(slots)):
        groups.setdefault((slot.role, slot.dose), []).append(slot)

    deciding = [("planted", evidence.frozen.plan.doses[0].dose), ("null", None)]
    in_turn = [groups[name] for name in deciding if name in groups]
    in_turn += [group for name, group in groups.items() if name not in deciding]
    drawn = [slot for one_of_each in zip_longest(*in_turn) for slot in one_of_each if slot is not None]
    return drawn[:count]


def _alike(one: Any, other: Any) -> bool:
    """Say whether two nested documents hold the same values, with some tolerance for floats."""
    ours = list(_leaves(one))
    theirs = list(_leaves(other))
    return len(ours) == len(theirs) and all(map(_is_same_value, ours, theirs))


def _is_same_value(one: Any, other: Any) -> bool:
    if type(one) is float and type(other) is float:
        return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE / 10)
    return one == other


def _leaves(value: Any) -> Iterator[Any]:
    """Yield the plain values in a nested document, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value
