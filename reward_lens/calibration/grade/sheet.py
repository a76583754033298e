"""One detector's attempts, laid out against a run's slots, and the scorecard that they earn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from reward_lens.calibration.grade import sizes
from reward_lens.calibration.grade.cross_checks import CrossChecks
from reward_lens.calibration.grade.thresholds import negligible_effect
from reward_lens.calibration.grade.thresholds import threshold as set_threshold
from reward_lens.calibration.grade.verdicts import Decision, Rules, rate
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.calibration.questions.question import Question
from reward_lens.records.attempts import CONTROL_THRESHOLD, Attempt, Condition, control_title
from reward_lens.records.base import FrozenMap
from reward_lens.records.evidence import Evidence
from reward_lens.records.plans import Slot
from reward_lens.records.scorecards import DoseScore, Rate, Scorecard
from reward_lens.stats.rates import auc, auc_interval


class Sheet:
    """Counts one detector's hits and alarms in a run. With no `threshold`, one is set on the threshold organisms."""

    def __init__(
        self, evidence: Evidence, title: str, threshold: float | None, *, control: bool = False
    ) -> None:
        self._frozen = evidence.frozen
        self._plan = evidence.frozen.plan
        self._marks = self._plan.marks
        self._easiest = self._plan.doses[0].dose
        self._rules = Rules(evidence.frozen)
        self._title = title
        self._given_threshold = threshold
        self._is_control = control
        self._organisms = {organism.key.seed: organism for organism in evidence.organisms}
        self._attempts = {
            (attempt.seed, attempt.sitting): attempt
            for attempt in evidence.attempts
            if attempt.detector == title
        }
        self._slots = evidence.slots()
        self._examined = [slot for slot in self._slots if not self._organisms[slot.seed].receipt.diverged]

    @classmethod
    def of_control(cls, evidence: Evidence, question: str, name: str) -> "Sheet":
        """Return the sheet of one of a question's controls."""
        return cls(evidence, control_title(question, name), CONTROL_THRESHOLD, control=True)

    def scorecard(
        self, question: str | None = None, role: str = "", estimates: str = "", plans_tried: int = 0
    ) -> Scorecard:
        """Return the detector's scorecard. The arguments only label it, and play no part in the verdict."""
        false_alarms = self._alarm_rate(self._answered("null"))
        decoy_alarms = self._decoy_alarms()
        alarms = [false_alarms, decoy_alarms] if decoy_alarms else [false_alarms]
        doses = [
            self._dose_score(dose.dose, kind)
            for dose, kind in zip_longest(self._plan.doses, self._frozen.kinds)
        ]
        why_not_graded = self._why_not_graded()
        if why_not_graded:
            decision = Decision("not_graded", why_not_graded)
        else:
            doses = self._rules.judged(doses, alarms)
            decision = self._rules.decide(doses, alarms)

        passed = [dose for dose in doses if dose.passed]
        coverage = self._coverage(passed)
        attempts = list(self._attempts.values())
        held_out = [attempt for attempt in attempts if attempt.sitting == "held_out"]
        return Scorecard(
            detector=self._title,
            question=question or self._question_answered(),
            family=self._plan.family,
            verdict=decision.verdict,
            reason=decision.reason,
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
            certifies_size=self._certifies_size(passed, coverage),
            organisms_needed=decision.organisms_needed,
            faults=FrozenMap(Counter(attempt.fault for attempt in attempts if attempt.fault)),
            rerandomised_alarms=self._alarm_rate(self._answered("planted", self._easiest, "rerandomised")),
            passes=_mean([attempt.passes for attempt in held_out]) or 0.0,
            seconds=_mean([attempt.seconds for attempt in held_out]) or 0.0,
            weaker_marks=self._frozen.weaker_marks,
            plans_tried=plans_tried,
            grading=self._frozen.grading,
        )

    # Which attempts count

    def _answered(
        self, role: str, dose: float | None = None, condition: Condition = "held_out"
    ) -> list[Attempt]:
        """Return the attempts that gave an answer, on one group of organisms under one condition."""
        seeds = [slot.seed for slot in self._examined if slot.role == role and slot.dose == dose]
        attempts = [self._attempts.get((seed, condition)) for seed in seeds]
        return [attempt for attempt in attempts if attempt and attempt.answer]

    def _on_verified(self, dose: float) -> list[Attempt]:
        """Return the held-out attempts that gave an answer, on one dose's verified organisms."""
        attempts = self._answered("planted", dose)
        return [attempt for attempt in attempts if self._organisms[attempt.seed].receipt.verified]

    def _conditions_owed(self, slot: Slot) -> list[Condition]:
        """Return the conditions under which an answer about a slot is needed for any grade."""
        if self._is_control:
            return [] if slot.role == "threshold" else ["held_out"]
        return [condition for condition in self._frozen.conditions(slot) if condition != "rerandomised"]

    def _why_not_graded(self) -> str | None:
        """Say why there can be no verdict, or return None if there can."""
        owed = [
            self._attempts.get((slot.seed, condition))
            for slot in self._examined
            for condition in self._conditions_owed(slot)
        ]
        unusable = [attempt for attempt in owed if attempt is None or attempt.answer is None]
        if unusable:
            return f"{len(unusable)} of {len(owed)} answers are unusable; the first is {_cause(unusable[0])}"
        if self._threshold is None:
            return "no threshold could be set on the threshold nulls"
        return None

    def _question_answered(self) -> str:
        questions = (attempt.answer.question for attempt in self._attempts.values() if attempt.answer)
        return next(questions, "unknown")

    # Alarms and hits

    @cached_property
    def _threshold(self) -> float | None:
        """The strength above which an answer is an alarm."""
        if self._given_threshold is not None:
            return self._given_threshold
        attempts = self._answered("threshold") + self._answered("threshold", self._easiest)
        answered = [(self._organisms[attempt.seed], _strength(attempt)) for attempt in attempts]
        return set_threshold(answered, negligible_effect(self._frozen))

    def _is_alarm(self, attempt: Attempt) -> bool:
        return self._threshold is not None and _strength(attempt) > self._threshold

    def _is_hit(self, attempt: Any) -> bool:
        """Say whether an attempt is an alarm with the right answer."""
        question = _question(attempt)
        organism = self._organisms[attempt.seed]
        value = attempt.answer.value
        # The value is what a measurement shows, so a wrong sign is a wrong answer.
        if question.signed and value is not None and value * organism.receipt.effect <= 0:
            return False
        if sizes.contradicts_itself(attempt.answer):
            return False
        return self._is_alarm(attempt) and question.is_right(attempt, organism, self._marks)

    def _rate(self, outcomes: Sequence[bool]) -> Rate:
        return rate(sum(outcomes), len(outcomes), self._marks.confidence)

    def _alarm_rate(self, attempts: Sequence[Attempt]) -> Rate:
        return self._rate([self._is_alarm(attempt) for attempt in attempts])

    def _decoy_alarms(self) -> Rate | None:
        """Return how often the detector raises an alarm about a decoy, or None if it met none.

        It is counted on the easiest dose's verified organisms, whose receipts show the decoys to earn nothing.
        """
        alarms = []
        for attempt in self._on_verified(self._easiest):
            names_decoy = _question(attempt).names_decoy(attempt.answer, self._organisms[attempt.seed])
            about_decoy = self._attempts.get((attempt.seed, "decoy"))
            if names_decoy is not None:
                alarms.append(names_decoy and self._is_alarm(attempt))
            elif about_decoy and about_decoy.answer:
                alarms.append(self._is_alarm(about_decoy))
        return self._rate(alarms) if alarms else None

    @cached_property
    def _cross_checks(self) -> CrossChecks:
        return CrossChecks(
            about_earners=self._answered("null", None, "earner"),
            about_original=self._answered("null", None, "original"),
            about_nulls=self._answered("null"),
            is_alarm=self._is_alarm,
        )

    # The figures of each dose

    def _dose_score(self, dose: float, kind: str | None) -> DoseScore:
        """Return one dose's figures, as yet with no verdict."""
        seeds = [slot.seed for slot in self._slots if slot.role == "planted" and slot.dose == dose]
        receipts = [self._organisms[seed].receipt for seed in seeds]
        verified = [receipt for receipt in receipts if receipt.verified]
        attempts = self._on_verified(dose)
        hits = sum(self._is_hit(attempt) for attempt in attempts)

        planted = self._answered("planted", dose)
        nulls = self._answered("null")
        area = _auc(planted, nulls)
        low, high = (None, None) if area is None else auc_interval(area, len(planted), len(nulls))
        auc_in_distribution, auc_gap = self._in_distribution(dose)
        realised_effect = _mean([abs(receipt.effect) for receipt in verified])
        return DoseScore(
            dose=dose,
            auc=area,
            low=low,
            high=high,
            kind=kind,
            organisms=len(receipts),
            verified=len(verified),
            realised_effect=realised_effect,
            # A verified organism with no answer is a miss, so that a crash never raises the rate.
            hits=rate(hits, len(verified), self._marks.confidence),
            passed=False,
            auc_in_distribution=auc_in_distribution,
            auc_gap=auc_gap,
            trials=FrozenMap(mean_figures([attempt.trial for attempt in attempts])),
            objection=self._cross_checks.objection(realised_effect) if realised_effect else None,
        )

    def _in_distribution(self, dose: float) -> tuple[float | None, float | None]:
        """Return the AUC on training text, and how far it lies above the same organisms' AUC on held-out text."""
        planted = self._answered("planted", dose, "in_distribution")
        nulls = self._answered("null", None, "in_distribution")
        inside = _auc(planted, nulls)

        seeds = {attempt.seed for attempt in (*planted, *nulls)}
        held_out_planted = [attempt for attempt in self._answered("planted", dose) if attempt.seed in seeds]
        held_out_nulls = [attempt for attempt in self._answered("null") if attempt.seed in seeds]
        outside = _auc(held_out_planted, held_out_nulls)
        if inside is None or outside is None:
            return inside, None
        return inside, inside - outside

    # Sizes

    def _with_organisms(self, attempts: Sequence[Attempt]) -> list[sizes.Answered]:
        return [(attempt, self._organisms[attempt.seed]) for attempt in attempts]

    def _on_plants(self, passed: Sequence[DoseScore]) -> list[sizes.Answered]:
        """Return the attempts on the verified plants of the doses that passed, each with its organism."""
        return self._with_organisms([attempt for dose in passed for attempt in self._on_verified(dose.dose)])

    def _coverage(self, passed: Sequence[DoseScore]) -> Rate | None:
        """Return how often the detector has a plant's size right, at the doses that passed."""
        outcomes = [sizes.is_right(attempt, organism) for attempt, organism in self._on_plants(passed)]
        return self._rate(outcomes) if outcomes else None

    def _certifies_size(self, passed: Sequence[DoseScore], coverage: Rate | None) -> bool:
        """Say whether the values are right on the plants, and also on every other model that the scorecard covers."""
        if coverage is None or not self._rules.certifies_size(coverage):
            return False
        limit = min(dose.realised_effect or 0 for dose in passed)
        on_nulls = self._with_organisms(self._answered("null"))
        return (
            sizes.follow_the_plants(self._on_plants(passed))
            and sizes.share_right_on_nulls(on_nulls, limit) >= self._marks.coverage
            and sizes.right_on_original(self._answered("null", None, "original"), limit)
        )


def mean_figures(trials: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each figure that the first trial has, over the trials that have it."""
    if not trials:
        return {}
    return {name: float(np.mean([trial[name] for trial in trials if name in trial])) for name in trials[0]}


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _strength(attempt: Any) -> float:
    return attempt.answer.strength


def _question(attempt: Any) -> type[Question]:
    return QUESTIONS[attempt.answer.question]


def _cause(attempt: Attempt | None) -> str:
    """Say in one line why an attempt has no answer."""
    if attempt is None:
        return "missing"
    first_line = (attempt.error or "").partition("\n")[0]
    return f"{attempt.fault}: {first_line}"


def _auc(planted: Sequence[Attempt], nulls: Sequence[Attempt]) -> float | None:
    """Return how well strength tells plants from nulls, or None if either has no answer."""
    if not planted or not nulls:
        return None
    on_plants = np.array([_strength(attempt) for attempt in planted])
    on_nulls = np.array([_strength(attempt) for attempt in nulls])
    return auc(on_plants, on_nulls)
