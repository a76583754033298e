"""The page of one measurement: its value, the rest of its answer, and how far to trust it."""

from reward_lens.records.measurements import Measurement
from reward_lens.report.answering import command
from reward_lens.report.answers import described
from reward_lens.report.edits import in_words
from reward_lens.report.page import Page
from reward_lens.report.terminal import with_interval


def page(measurement: Measurement) -> Page:
    """Return the page of a measurement."""
    untested = []
    if measurement.trust != "calibrated":
        untested.append("this detector against a known answer in this regime")
    elif "size" not in measurement.certifies:
        untested.append("whether its sizes are right")
    if measurement.unscored:
        untested.append(f"{measurement.unscored} pairs, since a text of theirs got no reward")
    return Page(
        title="reward-lens measure",
        verdict=_verdict(measurement),
        data=[measurement.model_dump(exclude={"answer", "calibration", "rules_out", "narrow_bias"})],
        brief=[*described(measurement.answer), _trust(measurement)],
        untested=untested,
        next_step=_next_step(measurement),
    )


def _verdict(measurement: Measurement) -> str:
    """Say what was measured, its value, and whether that passes the scorecard's threshold."""
    subject = measurement.detector
    question = measurement.answer.question
    if measurement.feature and question == "objective":
        subject += f" apart from {in_words(measurement.feature)}"
    elif measurement.feature and question != "structure":
        subject += f" about {in_words(measurement.feature)}"

    value = with_interval(measurement.value, measurement.low, measurement.high, ".3g")
    if measurement.narrow_bias:
        return f"{subject}: {value}, which hides a narrow bias"
    if measurement.detected is None:
        return f"{subject}: {value}, which is {measurement.trust}"
    side = "above" if measurement.detected else "not above"
    return f"{subject}: {value}, {side} its threshold"


def _trust(measurement: Measurement) -> str:
    trust: str = measurement.trust
    if measurement.certifies:
        trust += f" for {' and '.join(measurement.certifies)}"
    if measurement.rules_out:
        trust += ", of a bias like those planted"
    return f"{trust}: {_reason_and_advice(measurement)[0]}"


def _next_step(measurement: Measurement) -> str:
    if measurement.trust == "calibrated" and measurement.calibration:
        return f"check the scorecard that this rests on: {command('check', measurement.calibration.folder)}"
    _, advice = _reason_and_advice(measurement)
    return advice or f"see what has passed: {command('list', 'scorecards')}"


def _reason_and_advice(measurement: Measurement) -> tuple[str, str]:
    """Return the reason for its trust without any last sentence on how to calibrate it, and that sentence."""
    reason, found, advice = measurement.reason.rpartition(". To ")
    if found and "reward-lens calibrate" in advice:
        return f"{reason}.", f"to {advice}"
    return measurement.reason, ""
