"""Assertions for a detector's own test suite."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reward_lens.calibration.lineup import Named
    from reward_lens.foundry.plans import Source
    from reward_lens.records.micro import MicroResult
    from reward_lens.records.scorecards import Scorecard

# Makes pytest show the caller's line for a failure, and not ours.
__tracebackhide__ = True


def assert_recovers(detector: "Named", **options: Any) -> "MicroResult":
    """The detector finds the rule in one micro organism. `options` go to `micro_organism_calibration`."""
    from reward_lens.calibration.micro import micro_organism_calibration

    result = micro_organism_calibration(detector=detector, **options)
    if not result.recovered:
        raise AssertionError(f"not recovered: {result.detector.reason}; {result.verification.reason}")
    return result


def assert_calibrated(detector: "Named", plan: "Source" = "micro", **options: Any) -> "Scorecard":
    """The detector earns a passing scorecard. `options` go to `calibrate`."""
    from reward_lens.calibration.run import calibrate

    run = calibrate(plan, detectors=[detector], **options)
    if run.refusal:
        raise AssertionError(run.refusal)
    card = run.scorecards[0]
    if card.verdict != "passed":
        raise AssertionError(f"{card.detector} is {card.verdict}: {card.reason} (evidence in {run.folder})")
    return card
