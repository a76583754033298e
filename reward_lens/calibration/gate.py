"""The gate: one measurement, `calibrated` only where a passing scorecard covers it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reward_lens.calibration.asking import malformed
from reward_lens.calibration.identity import identify
from reward_lens.calibration.lineup import Named, resolve
from reward_lens.calibration.regime import Subject, match
from reward_lens.calibration.shelf import Shelved, scorecards_for
from reward_lens.data.catalogue import get_feature
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair, with_text
from reward_lens.foundry.organism import Organism, record_of
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.errors import InputError, RewardLensError, UnboundError
from reward_lens.records.ledger import Ledger
from reward_lens.records.measurements import Calibration, Measurement, RegimeMatch

_RANK = {"exact": 0, "within": 1, "outside": 2}


def measure(
    detector: Named,
    model: RewardModel | Organism | str | os.PathLike[str] | None,
    pairs: Sequence[Pair],
    *,
    feature: str | Feature | None = None,
    seed: int = 0,
    parameters: Mapping[str, Any] | None = None,
    scorecards: str | os.PathLike[str] | None = None,
) -> Measurement:
    """Run a detector on a model, and say how far its answer can be trusted.

    Scorecards come from the user's own runs, or only from the folder `scorecards`. With no model,
    a `structure` detector reads the pairs' own votes.
    """
    if model is None:
        return _of_votes(detector, resolve(detector, parameters), pairs, feature, seed)
    function, pairs = resolve(detector, parameters), with_text(pairs)
    model = model.model if isinstance(model, Organism) else model
    model = model if isinstance(model, RewardModel) else RewardModel.load(model)
    weights = model.weights_hash()
    organism = record_of(weights, model.folder)
    own = [Feature(**defined.model_dump()) for defined in organism.spec.features] if organism else []
    asked = None if feature is None else get_feature(feature, own)
    name, passing, reasons = _look_up(detector, function, None if scorecards is None else Path(scorecards))

    handle = model.metered()
    answer = _checked(name, function(handle, pairs, feature=asked, seed=seed))  # type: ignore[arg-type]
    if passing and model.weights_hash() != weights:
        passing, reasons = [], ["it changed the model's weights while it ran"]

    subject = Subject(weights, organism, pairs, asked, answer.question, handle.truncated)
    calibration, reason = _nearest(passing, subject)
    calibrated = calibration is not None and calibration.regime_match != "outside"
    if not calibrated:
        cause = reason or next(iter(reasons), "it has no scorecard")
        reason = f"{name}: {cause}. {_remedy(detector, model, subject, calibration)}"
    return Measurement(
        **_reading(name, answer, asked),
        model=model.name,
        detected=answer.strength > calibration.threshold if calibration and calibrated else None,
        trust="calibrated" if calibrated else "exploratory",
        reason=reason,
        calibration=calibration,
        passes=handle.passes,
        truncated=handle.truncated,
    )


def _of_votes(
    detector: Named, function: Any, votes: Sequence[Pair], feature: str | Feature | None, seed: int
) -> Measurement:
    identity, _ = identify(function, detector if isinstance(detector, str) else None)
    if identity.question not in ("structure", None):
        raise InputError(f"{identity.title} needs a model: only structure detectors read votes alone")
    asked = None if feature is None else get_feature(feature)
    answer = _checked(identity.title, function(None, list(votes), feature=asked, seed=seed))
    return Measurement(
        **_reading(identity.title, answer, asked),
        model=None,
        detected=None,
        trust="exploratory",
        reason=f"{identity.title}: raw votes have no answer key, and scorecards are earned on models",
        calibration=None,
        passes=0,
        truncated=0,
    )


def _checked(name: str, answer: Any) -> Any:
    if why := malformed(answer):
        raise RewardLensError(f"{name} gave a malformed answer: {why}")
    return answer


def _reading(name: str, answer: Any, feature: Feature | None) -> dict[str, Any]:
    value = answer.strength if answer.value is None else answer.value
    about = {"detector": name, "feature": feature.name if feature else None}
    return about | {"value": value, "low": answer.low, "high": answer.high, "answer": answer}


def _look_up(detector: Named, function: Any, folder: Path | None) -> tuple[str, list[Shelved], list[str]]:
    title = detector if isinstance(detector, str) else None
    try:
        identity, _ = identify(function, title)
    except UnboundError as error:
        return title or getattr(function, "__name__", "detector"), [], [str(error)]
    try:
        entries = Ledger().entries()
    except RewardLensError as error:
        return identity.title, [], [str(error)]
    return identity.title, *scorecards_for(identity, entries, folder)


def _nearest(passing: Sequence[Shelved], subject: Subject) -> tuple[Calibration | None, str]:
    if not passing:
        return None, ""
    matches = [(shelved, *match(shelved, subject)) for shelved in passing]
    shelved, how, differs = min(matches, key=lambda m: (len(m[2]), len(m[0].card.weaker_marks), _RANK[m[1]]))
    calibration = _citing(shelved, how, tuple(differs))
    if differs:
        fields = "; ".join(f"{field}: {difference}" for field, difference in differs.items())
        reason = f"outside the regime of scorecard {calibration.scorecard} ({fields})"
    else:
        limit = f"{shelved.run.evidence.frozen.dial} {calibration.detection_limit:g}"
        reason = (
            f"scorecard {calibration.scorecard} passed down to {limit} "
            f"(a realised effect of {calibration.realised_limit:.2f}); regime match {how}; "
            f"certifies {calibration.certifies}; plans tried: {calibration.plans_tried}"
        )
    if calibration.weaker_marks:
        reason += f"; weaker marks than the defaults: {', '.join(calibration.weaker_marks)}"
    return calibration, reason


def _citing(shelved: Shelved, how: RegimeMatch, differs: tuple[str, ...]) -> Calibration:
    card = shelved.card
    assert card.detection_limit is not None and card.threshold is not None
    return Calibration(
        scorecard=f"{card.detector}@{card.plan[:12]}",
        folder=str(shelved.folder),
        regime_match=how,
        differs=differs,
        detection_limit=card.detection_limit,
        realised_limit=card.realised_limit,
        threshold=card.threshold,
        certifies="detection and size" if card.certifies_size else "detection",
        weaker_marks=card.weaker_marks,
        plans_tried=shelved.plans_tried,
    )


def _remedy(detector: Named, model: RewardModel, subject: Subject, calibration: Calibration | None) -> str:
    named = getattr(detector, "__qualname__", None)
    name = (
        detector
        if isinstance(detector, str)
        else f"{detector.__module__}:{named}"
        if named
        else "MODULE:OBJECT"
    )
    option = f"--detector {shlex.quote(name)}"
    if subject.organism is None:
        return (
            "This model has no answer key. To score the detector on organisms with its trunk and your text: "
            f"reward-lens calibrate --trunk {shlex.quote(model.name)} --data FILE {option}"
        )
    plan = shlex.quote(str(model.folder)) if model.folder else subject.organism.key.family
    if calibration and "text" in calibration.differs:
        return f"To test it on your text, with organisms planted there: reward-lens calibrate {plan} --data FILE {option}"
    if calibration and "feature" in calibration.differs:
        return f"To test it on that feature, make it the target of a plan: reward-lens calibrate PLAN.yaml {option}"
    return f"To calibrate it: reward-lens calibrate {plan} {option}"
