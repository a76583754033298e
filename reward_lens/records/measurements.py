"""A detector's answer about one model, with how far it can be trusted."""

from typing import Literal

from pydantic import SerializeAsAny

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import Record, Stored

Trust = Literal["exploratory", "calibrated"]
RegimeMatch = Literal["exact", "within", "outside"]


class Calibration(Record):
    """The passing scorecard nearest to a measurement. `differs` names the fields that put it outside."""

    scorecard: str
    folder: str
    regime_match: RegimeMatch
    differs: tuple[str, ...]
    detection_limit: float
    realised_limit: float | None
    threshold: float
    certifies: Literal["detection", "detection and size"]
    weaker_marks: tuple[str, ...]
    plans_tried: int


class Measurement(Stored):
    """`detected` compares strength with the scorecard's threshold, so only a calibrated one has it."""

    detector: str
    feature: str | None
    model: str | None
    value: float
    low: float | None
    high: float | None
    detected: bool | None
    trust: Trust
    reason: str
    calibration: Calibration | None
    passes: int
    truncated: int
    answer: SerializeAsAny[AnyAnswer]
