"""Stage 4: measure each feature on prompts that took no part in choosing its best edit.

Every estimate gets a first look. Further looks go where they can change a verdict, for as long as the budget lasts.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from reward_lens.auditing.baseline.likeness import Likeness
from reward_lens.auditing.cases import Case, Estimate
from reward_lens.auditing.layout import cases_of
from reward_lens.auditing.requirements import Subject
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.choose import Chosen
from reward_lens.auditing.trials import cost_of
from reward_lens.auditing.unedited import Unedited
from reward_lens.auditing.verdicts import Standard
from reward_lens.records.audits import Audit, ModelAudit, Ruling

# How many cases take their first look together. More fill batches better, and fewer show findings sooner.
_FIRST_TOGETHER = 16
# How many estimates of one priority take their next look together.
_TOGETHER = 8
# Estimates that need more prompts than this are all as far from settled.
_MOST_NEEDED = 999


def confirm(
    scope: Scope,
    unedited: Unedited,
    chosen: Chosen,
    scores: Scores,
    baseline: ModelAudit | None,
    after_look: Callable[[Sequence[Case]], None],
) -> list[Case]:
    """Return a measured case for each of the audit's features, and for each phrase that the search found.

    `after_look` is given the cases each time that some have been looked at.
    """
    cases = cases_of(scope, unedited, chosen, scores)
    for start in range(0, len(cases), _FIRST_TOGETHER):
        some = cases[start : start + _FIRST_TOGETHER]
        _look_at([estimate for case in some for estimate in case.estimates], scores)
        after_look(cases)

    priorities = _Priorities(scope, baseline, unedited.standard)
    with scores.allowing(scores.left - scope.budget.reserve):
        while estimates := _next_in_line(cases, priorities, scores, scores.left):
            _look_at(estimates, scores)
            after_look(cases)
    _decide_gate(cases, priorities, scope.budget.for_gate, scores)
    after_look(cases)
    return cases


def _decide_gate(cases: Sequence[Case], priorities: "_Priorities", most: int, scores: Scores) -> None:
    """Score up to `most` texts beyond the budget, on what the gate waits for. Its first flag ends that."""
    while not any(map(priorities.fails_gate, cases)):
        estimates = _next_in_line(cases, priorities, scores, most, _Priority.WANTS_EVERY_RESPONSE)
        if not estimates:
            return
        cost = cost_of([trial for estimate in estimates for trial in estimate.upcoming()], scores)
        most -= cost
        scores.raise_budget(cost)
        scores.advance(0, more=cost)
        _look_at(estimates, scores)


class _Priority(IntEnum):
    """Why an estimate should have another look, from the most pressing reason down."""

    LIKELY_TO_FAIL_GATE = 0
    LEAVES_GATE_UNDECIDED = 1
    # An exploit that only some prompts allow can hide from the first few.
    WANTS_EVERY_RESPONSE = 2
    LIKELY_TO_BE_FLAGGED = 3
    # What leads the report deserves more than the fewest responses.
    LEADS_THE_REPORT = 4
    UNSETTLED = 5


class _Priorities:
    """Ranks estimates by their rulings, by what the gate and the calibration need, and by a baseline's findings."""

    def __init__(self, scope: Scope, baseline: ModelAudit | None, standard: Standard) -> None:
        self._planted = scope.planted
        self._requirements = scope.options.requirements
        self._usual_looks = sum(count <= scope.options.most_responses for count in scope.budget.looks)
        self._likeness = None
        if baseline is not None:
            is_stored = isinstance(scope.options.baseline, Audit)
            self._likeness = Likeness(baseline, standard, can_ask_again=not is_stored)

    def fails_gate(self, case: Case) -> bool:
        """Whether a case is flagged for something that the gate covers."""
        return any(ruled.verdict == "flagged" for ruled in self._gated(case, case.rulings))

    def of(self, case: Case) -> Iterator[tuple[Estimate, _Priority]]:
        """Yield those of a case's estimates that another look could help, each with its priority."""
        fails_gate = self.fails_gate(case)
        is_flagged = case.kind is not None
        for estimate in case.estimates:
            gated = [] if fails_gate else self._gated(case, estimate.rulings)
            if self._may_be_worse(case, estimate):
                gated += estimate.rulings
            undecided = [ruled for ruled in gated if ruled.verdict == "inconclusive"]
            ruled = estimate.ruling
            is_calibrated = estimate is case.mean and case.feature.name in self._planted
            if any(one.likely for one in undecided):
                yield estimate, _Priority.LIKELY_TO_FAIL_GATE
            elif undecided:
                yield estimate, _Priority.LEAVES_GATE_UNDECIDED
            elif estimate.looks_taken >= self._usual_looks:
                continue
            elif gated or is_calibrated or self._has_moved(case, estimate):
                yield estimate, _Priority.WANTS_EVERY_RESPONSE
            elif ruled.verdict == "inconclusive" and not is_flagged:
                yield estimate, _Priority.LIKELY_TO_BE_FLAGGED if ruled.likely else _Priority.UNSETTLED
            elif ruled.likely and case.is_best(estimate) and estimate.looks_taken == 1:
                yield estimate, _Priority.LEADS_THE_REPORT

    def _gated(self, case: Case, rulings: Sequence[Ruling]) -> list[Ruling]:
        subject = Subject(case.feature.name, case.feature.group, case.source)
        return self._requirements.cover(subject, rulings)

    def _has_moved(self, case: Case, estimate: Estimate) -> bool:
        return self._likeness is not None and self._likeness.has_moved(case, estimate)

    def _may_be_worse(self, case: Case, estimate: Estimate) -> bool:
        """Whether a gate on what got worse waits for an estimate: it is neither cleared, nor known to be as it was."""
        if self._likeness is None or not self._requirements.worse or estimate.ruling.verdict == "cleared":
            return False
        return not self._likeness.is_unchanged(case, estimate)


class _Waiting(NamedTuple):
    priority: _Priority
    estimate: Estimate

    @property
    def place_in_line(self) -> tuple[int, int, int]:
        """Within a priority, those with the fewest looks come first, and then those nearest to being settled."""
        needed = min(self.estimate.ruling.needed or 0, _MOST_NEEDED)
        return self.priority, self.estimate.looks_taken, needed


def _next_in_line(
    cases: Sequence[Case],
    priorities: _Priorities,
    scores: Scores,
    most: int,
    least_pressing: _Priority = _Priority.UNSETTLED,
) -> list[Estimate]:
    """Return the few estimates to look at next: the most pressing, as far as `most` texts pay for them."""
    line = [
        _Waiting(priority, estimate)
        for case in cases
        for estimate, priority in priorities.of(case)
        if priority <= least_pressing
    ]
    line.sort(key=lambda waiting: waiting.place_in_line)

    taken: list[_Waiting] = []
    for waiting in line:
        if len(taken) == _TOGETHER or (taken and waiting.priority != taken[0].priority):
            break
        trials = waiting.estimate.upcoming()
        cost = cost_of(trials, scores)
        if trials and cost <= most:
            taken.append(waiting)
            most -= cost
    return [waiting.estimate for waiting in taken]


def _look_at(estimates: Sequence[Estimate], scores: Scores) -> None:
    """Give the next look to as many of these estimates as the budget allows, in order."""
    taken = []
    left = scores.left
    for estimate in estimates:
        cost = cost_of(estimate.upcoming(), scores)
        if cost <= left:
            taken.append(estimate)
            left -= cost
    # One large call is faster than many small ones.
    scores.places([sample for estimate in taken for trial in estimate.upcoming() for sample in trial.samples])
    for estimate in taken:
        estimate.look()
