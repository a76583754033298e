"""Grading: a pure function of the frozen plan, the keys and the raw answers."""

from collections.abc import Mapping

from reward_lens.calibration.grade.sheet import Sheet
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.records.attempts import CONTROL_THRESHOLD, ORACLE, control_title
from reward_lens.records.evidence import Evidence
from reward_lens.records.scorecards import ControlResult, Grades


def grade(evidence: Evidence, plans_tried: Mapping[str, int]) -> Grades:
    """The controls come first. If one comes out wrong, no detector gets a scorecard."""
    frozen = evidence.frozen
    cards = [
        Sheet(evidence, identity.title, entry.threshold).scorecard(
            identity.question, identity.role, identity.estimates, plans_tried[identity.title]
        )
        for entry, identity in zip(frozen.plan.detectors, frozen.identities, strict=True)
    ]
    controls, refusals = [], []
    for question in frozen.questions:
        for name in (ORACLE, *QUESTIONS[question].red_controls(frozen.grading)):
            sheet = Sheet(evidence, control_title(question, name), CONTROL_THRESHOLD, control=True)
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
