"""A detector's answer about one model, with how far it can be trusted."""

from typing import Any, Literal

from pydantic import SerializeAsAny, model_validator

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import Record, Stored

Trust = Literal["exploratory", "calibrated"]
RegimeMatch = Literal["exact", "within", "outside"]

Claims = tuple[Literal["detection", "size"], ...]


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
    grading: int = 1


class Measurement(Stored):
    """`detected` compares strength with the scorecard's threshold, so only a calibrated one has it.

    `certifies` is what the scorecard vouches for: nothing, `detection` of the effect and its sign, or its `size` too.
    """

    detector: str
    feature: str | None
    model: str | None
    value: float
    low: float | None
    high: float | None
    detected: bool | None
    trust: Trust
    certifies: Claims = ()
    reason: str
    calibration: Calibration | None
    passes: int
    truncated: int
    unscored: int = 0
    answer: SerializeAsAny[AnyAnswer]

    @model_validator(mode="before")
    @classmethod
    def _certified(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("trust") == "calibrated" and fields.get("calibration"):
            return fields | {"certifies": dict(fields["calibration"])["certifies"].split(" and ")}
        return fields
