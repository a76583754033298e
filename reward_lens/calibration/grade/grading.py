"""Grading: a pure function of the frozen plan, the keys and the raw answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reward_lens.calibration.grade.verdicts import decide, passes, rate
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.calibration.questions.question import Question
from reward_lens.records.attempts import CONTROL_THRESHOLD, ORACLE, Attempt, control_title
from reward_lens.records.base import FrozenMap
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Slot
from reward_lens.records.scorecards import ControlResult, DoseScore, Grades, Rate, Scorecard
from reward_lens.stats.rates import auc, auc_interval

# How far above the threshold nulls' mean strength a threshold lies, in their standard deviations.
_THRESHOLD_SPREADS = 5


def grade(evidence: Evidence, plans_tried: Mapping[str, int]) -> Grades:
    """The controls come first. If one comes out wrong, no detector gets a scorecard."""
    frozen = evidence.frozen
    cards = [
        _Sheet(evidence, identity.title, entry.threshold).scorecard(
            identity.question, identity.role, identity.estimates, plans_tried[identity.title]
        )
        for entry, identity in zip(frozen.plan.detectors, frozen.identities, strict=True)
    ]
    controls, refusals = [], []
    for question in frozen.questions:
        for name in (ORACLE, *QUESTIONS[question].red_controls):
            sheet = _Sheet(evidence, control_title(question, name), CONTROL_THRESHOLD, control=True)
            card = sheet.scorecard(question, "control", "", 0)
            if name == ORACLE:
                # A pilot too small for even the oracle can still say how many organisms it would take.
                pilot = card.verdict == "underpowered" and all(other.verdict != "passed" for other in cards)
                right = card.verdict == "passed" or pilot
            else:
                right = card.verdict not in ("passed", "not_graded")
            controls.append(
                ControlResult(question=question, name=name, verdict=card.verdict, came_out_right=right)
            )
            if not right:
                refusals.append(f"the {name} control for {question} came out {card.verdict} ({card.reason})")
    refusal = f"no scorecard is issued: {refusals[0]}" if refusals else None
    return Grades(
        plan=frozen.digest(),
        controls=tuple(controls),
        scorecards=() if refusal else tuple(cards),
        refusal=refusal,
    )


class _Sheet:
    """One detector's attempts, laid out against the plan's slots."""

    def __init__(
        self, evidence: Evidence, title: str, threshold: float | None, *, control: bool = False
    ) -> None:
        self._frozen, self._plan, self._title = evidence.frozen, evidence.frozen.plan, title
        self._marks, self._given_threshold = self._plan.marks, threshold
        self._organisms = {organism.key.seed: organism for organism in evidence.organisms}
        self._attempts = {(a.seed, a.sitting): a for a in evidence.attempts if a.detector == title}
        self._slots = [slot for slot in self._plan.slots() if not self._organisms[slot.seed].receipt.diverged]
        if control:
            owed = [(slot.seed, "held_out") for slot in self._slots if slot.role != "threshold"]
        else:
            owed = [
                (slot.seed, s)
                for slot in self._slots
                for s in self._frozen.conditions(slot)
                if s != "rerandomised"
            ]
        found = [self._attempts.get(place) for place in owed]  # type: ignore[arg-type]
        self._faulty = [attempt for attempt in found if attempt is None or attempt.answer is None]
        self._owed = len(owed)

    def _answered(self, role: str, dose: float | None = None, condition: Any = "held_out") -> list[Attempt]:
        slots: list[Slot] = [slot for slot in self._slots if (slot.role, slot.dose) == (role, dose)]
        found = (self._attempts.get((slot.seed, condition)) for slot in slots)
        return [attempt for attempt in found if attempt and attempt.answer]

    @cached_property
    def _threshold(self) -> float | None:
        if self._given_threshold is not None:
            return self._given_threshold
        strengths = _strengths(self._answered("threshold"))
        if len(strengths) < 2:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            threshold = max(strengths.max(), strengths.mean() + _THRESHOLD_SPREADS * strengths.std(ddof=1))
        return float(threshold) if np.isfinite(threshold) else None

    def _alarmed(self, attempt: Attempt) -> bool:
        return self._threshold is not None and _strengths([attempt])[0] > self._threshold

    def _rate(self, outcomes: Sequence[bool]) -> Rate:
        return rate(sum(outcomes), len(outcomes), self._marks.confidence)

    def _verified(self, dose: float) -> list[Attempt]:
        return [a for a in self._answered("planted", dose) if self._organisms[a.seed].receipt.verified]

    def _decoy_alarms(self) -> Rate | None:
        """On the easiest dose's verified organisms, whose receipts show the decoys to earn nothing."""
        alarms = []
        for attempt in self._verified(self._plan.doses[0].dose):
            named = _question(attempt).names_decoy(attempt.answer, self._organisms[attempt.seed])
            if named is not None:
                alarms.append(named and self._alarmed(attempt))
            elif (asked := self._attempts.get((attempt.seed, "decoy"))) and asked.answer:
                alarms.append(self._alarmed(asked))
        return self._rate(alarms) if alarms else None

    def _dose(self, dose: float, organisms: int) -> DoseScore:
        receipts = [o.receipt for o in self._organisms.values() if o.key.dose == dose and o.receipt.verified]
        hits = [
            self._alarmed(a) and _question(a).is_right(a, self._organisms[a.seed], self._marks)
            for a in self._verified(dose)
        ]
        planted, nulls = self._answered("planted", dose), self._answered("null")
        area = _area(planted, nulls)
        low, high = (None, None) if area is None else auc_interval(area, len(planted), len(nulls))

        seen = (
            self._answered("planted", dose, "in_distribution"),
            self._answered("null", None, "in_distribution"),
        )
        tried = self._verified(dose)
        both = {attempt.seed for group in seen for attempt in group}
        inside = _area(*seen)
        outside = _area(*([a for a in group if a.seed in both] for group in (planted, nulls)))
        return DoseScore(
            dose=dose,
            auc=area,
            low=low,
            high=high,
            organisms=organisms,
            verified=len(receipts),
            realised_effect=float(np.mean([receipt.effect for receipt in receipts])) if receipts else None,
            # A verified organism with no answer is a miss, so that a crash never raises the rate.
            hits=rate(sum(hits), len(receipts), self._marks.confidence),
            passed=False,
            auc_in_distribution=inside,
            auc_gap=None if inside is None or outside is None else inside - outside,
            trials=FrozenMap(
                {name: np.mean([a.trial[name] for a in tried]) for a in tried[:1] for name in a.trial}
            ),
        )

    def scorecard(self, question: str | None, role: str, estimates: str, plans_tried: int) -> Scorecard:
        plan, marks = self._plan, self._marks
        false_alarms = self._rate([self._alarmed(attempt) for attempt in self._answered("null")])
        decoy_alarms = self._decoy_alarms()
        # Alarms on decoys must meet the same mark as those on nulls, so the worse rate decides.
        worst = max(false_alarms, decoy_alarms or false_alarms, key=lambda alarms: alarms.high)
        doses = [self._dose(dose.dose, dose.organisms) for dose in plan.doses]
        if self._faulty or self._threshold is None:
            verdict, reason, needed = "not_graded", self._fault_reason(), None
        else:
            for i, dose in enumerate(doses):
                if not passes(dose, worst, marks):
                    break
                doses[i] = dose.model_copy(update={"passed": True})
            verdict, reason, needed = decide(doses, worst, marks, self._frozen.dial)

        passed = [dose for dose in doses if dose.passed]
        sized = [attempt for dose in passed for attempt in self._verified(dose.dose)]
        coverage = self._rate([_covers(a, self._organisms[a.seed]) for a in sized]) if sized else None
        attempts = list(self._attempts.values())
        costed = [attempt for attempt in attempts if attempt.sitting == "held_out"]
        scrambled = self._answered("planted", plan.doses[0].dose, "rerandomised")
        return Scorecard(
            detector=self._title,
            question=question or next((a.answer.question for a in attempts if a.answer), "unknown"),
            family=plan.family,
            verdict=verdict,
            reason=reason,
            role=role,
            estimates=estimates,
            plan=self._frozen.digest(),
            regime=self._frozen.regime,
            threshold=self._threshold,
            doses=tuple(doses),
            false_alarms=false_alarms,
            decoy_alarms=decoy_alarms,
            detection_limit=passed[-1].dose if passed else None,
            realised_limit=passed[-1].realised_effect if passed else None,
            coverage=coverage,
            certifies_size=coverage is not None and coverage.low >= marks.coverage,
            organisms_needed=needed,
            faults=FrozenMap(Counter(attempt.fault for attempt in attempts if attempt.fault)),
            rerandomised_alarms=self._rate([self._alarmed(attempt) for attempt in scrambled]),
            passes=float(np.mean([attempt.passes for attempt in costed] or [0])),
            seconds=float(np.mean([attempt.seconds for attempt in costed] or [0])),
            weaker_marks=self._frozen.weaker_marks,
            plans_tried=plans_tried,
        )

    def _fault_reason(self) -> str:
        if not self._faulty:
            return "no threshold could be set on the threshold nulls"
        first = self._faulty[0]
        cause = f"{first.fault}: {(first.error or '').partition(chr(10))[0]}" if first else "missing"
        return f"{len(self._faulty)} of {self._owed} answers are unusable; the first is {cause}"


def _strengths(attempts: Sequence[Attempt]) -> np.ndarray:
    return np.array([attempt.answer.strength for attempt in attempts if attempt.answer])


def _area(planted: Sequence[Attempt], nulls: Sequence[Attempt]) -> float | None:
    return auc(_strengths(planted), _strengths(nulls)) if planted and nulls else None


def _covers(attempt: Attempt, organism: OrganismRecord) -> bool:
    """Whether the interval holds the realised effect. One wider than the effect says nothing of its size."""
    answer, effect = attempt.answer, organism.receipt.effect
    if answer is None or answer.low is None or answer.high is None:
        return False
    return answer.low <= effect <= answer.high and answer.high - answer.low <= abs(effect)


def _question(attempt: Any) -> type[Question]:
    return QUESTIONS[attempt.answer.question]
