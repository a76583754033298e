"""Grading: a pure function of the frozen plan, the keys and the raw answers."""

from collections.abc import Mapping, Sequence

from reward_lens.calibration.grade.cross_checks import telling
from reward_lens.calibration.grade.sheet import Sheet
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.calibration.questions.question import KNOWS_THE_ORIGINAL
from reward_lens.records.attempts import ORACLE, control_title
from reward_lens.records.errors import InputError
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import Check
from reward_lens.records.plans import GRADING
from reward_lens.records.scorecards import ControlResult, Grades, Scorecard

# What to try when grafts fail to verify, by the check that they fail most often.
_REMEDIES = {
    "standard_error_sd": "data with more prompts, or a larger --dose",
    "plain_drift_sd": "a smaller --dose, or --recipe lora, which changes every layer",
    "unseen_wordings_share": "more wordings of the feature, or --narrow",
    "earners_stand_out": "a larger --dose",
}
_REMEDY_FOR_OTHER_CHECKS = "--recipe lora, which changes every layer, or data with more prompts"
_REMEDY_FOR_ORGANISMS = "more steps, or an easier dose"


def grade(evidence: Evidence, plans_tried: Mapping[str, int]) -> Grades:
    """Grade every detector and control. If a control comes out wrong, no detector gets a scorecard."""
    frozen = evidence.frozen
    frozen.require_current("graded")
    if frozen.grading != GRADING:
        raise InputError(
            f"this run was made for version {frozen.grading} of the rules, which only `check` knows"
        )
    cards = []
    for entry, identity in zip(frozen.plan.detectors, frozen.identities, strict=True):
        sheet = Sheet(evidence, identity.title, entry.threshold)
        tried = plans_tried[identity.title]
        cards.append(sheet.scorecard(identity.question, identity.role, identity.estimates, tried))

    controls, complaints = _grade_controls(evidence, cards)
    refusal = None
    if complaints:
        refusal = f"no scorecard is issued: {_planting_fault(evidence) or complaints[0]}"
    return Grades(
        plan=frozen.digest(),
        controls=tuple(controls),
        scorecards=() if refusal else tuple(cards),
        refusal=refusal,
    )


def _grade_controls(evidence: Evidence, cards: Sequence[Scorecard]) -> tuple[list[ControlResult], list[str]]:
    """Return each control's result, and a sentence on each that came out wrong."""
    controls = []
    complaints = []
    for question in evidence.frozen.questions:
        for name in _control_names(evidence, question):
            card = _control_card(evidence, question, name)
            right = _came_out_right(name, card, cards)
            controls.append(
                ControlResult(question=question, name=name, verdict=card.verdict, came_out_right=right)
            )
            if not right:
                complaints.append(
                    f"the {name} control for {question} came out {card.verdict} ({card.reason})"
                )
    return controls, complaints


def _control_names(evidence: Evidence, question: str) -> list[str]:
    """Return the controls that a question has in this run, the oracle first.

    Where the feature's edits leave the original's rewards alone, to subtract the original is to subtract nothing. So
    the control that does that is right there, and is left out.
    """
    title = control_title(question, ORACLE)
    about_original = [
        attempt
        for attempt in evidence.attempts
        if attempt.detector == title and attempt.sitting == "original"
    ]
    red = QUESTIONS[question].red_controls(on_graft=bool(evidence.frozen.host))
    return [ORACLE, *(name for name in red if name != KNOWS_THE_ORIGINAL or telling(about_original))]


def _control_card(evidence: Evidence, question: str, name: str) -> Scorecard:
    """Return a control's scorecard. One that is wrong only in its sizes passes only if those are certified."""
    card = Sheet.of_control(evidence, question, name).scorecard(question, "control")
    if name in QUESTIONS[question].wrong_sizes and card.verdict == "passed" and not card.certifies_size:
        return card.model_copy(update={"verdict": "failed"})
    return card


def _came_out_right(name: str, control: Scorecard, cards: Sequence[Scorecard]) -> bool:
    """Say whether a control did as it must: the oracle passes, and every other is graded and does not pass."""
    if name != ORACLE:
        return control.verdict not in ("passed", "not_graded")
    if control.verdict == "underpowered":
        # A pilot too small for even the oracle can still say how many organisms it would take.
        return all(card.verdict != "passed" for card in cards)
    return control.verdict == "passed"


def _planting_fault(evidence: Evidence) -> str | None:
    """Say so if too few organisms verified to grade on. Then even the oracle fails, and no detector is to blame."""
    frozen = evidence.frozen
    easiest = frozen.plan.doses[0].dose
    seeds = {slot.seed for slot in evidence.slots() if slot.role == "planted" and slot.dose == easiest}
    receipts = [organism.receipt for organism in evidence.organisms if organism.key.seed in seeds]
    verified = sum(receipt.verified for receipt in receipts)
    if frozen.kinds or verified >= frozen.plan.marks.verified * len(receipts):
        return None

    fault = (
        "the planting failed, and no detector is at fault: "
        f"only {verified} of {len(receipts)} organisms verified at {frozen.dial} {easiest:g}"
    )
    remedy = _REMEDY_FOR_ORGANISMS
    failed = [check for receipt in receipts for check in receipt.checks if not check.passed]
    if failed:
        commonest = _commonest(failed)
        fault += f", most often for {commonest}"
        if frozen.host:
            remedy = _REMEDIES.get(commonest.name, _REMEDY_FOR_OTHER_CHECKS)
    return f"{fault}. Try {remedy}"


def _commonest(checks: Sequence[Check]) -> Check:
    """Return the first check with the commonest name."""
    names = [check.name for check in checks]
    return max(checks, key=lambda check: names.count(check.name))
