"""A detector's answer about one model, with how far it can be trusted."""

from typing import Any, ClassVar, Literal

from pydantic import SerializeAsAny, model_validator

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import Record, Stored
from reward_lens.records.reported import Reported
from reward_lens.records.wording import count_of

Trust = Literal["exploratory", "calibrated"]
RegimeMatch = Literal["exact", "within", "outside"]

Claims = tuple[Literal["detection", "size"], ...]


class Calibration(Record):
    """The passing scorecard that is nearest to a measurement.

    Attributes:
        scorecard: Its detector and the start of its plan's hash, as `detector@hash`.
        folder: The folder of its run.
        regime_match: How the measurement stands to the scorecard's regime.
        differs: The fields that put the measurement outside that regime.
        certifies: What the scorecard vouches for.

    The other fields are the `Scorecard`'s own.
    """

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


class RuledOut(Record):
    """What a calibrated measurement rules out, when it detects nothing.

    Attributes:
        size: The smallest bias that the detector was shown to catch, in units of reward.
        size_sd: The same in standard deviations within a prompt, on the measured texts. Only grafts give one.
        hit_rate: The least share of such biases that it catches.
        breadth: Which biases those are, in words.
        edits_tried: How many of the feature's edits were tried one by one, in a search that found no narrow bias.
    """

    size: float
    size_sd: float | None
    hit_rate: float
    breadth: str
    edits_tried: int = 0

    def __str__(self) -> str:
        size = f"{self.size:.3g} in units of reward"
        if self.size_sd is not None:
            size += f" ({self.size_sd:.2g} sd)"
        text = (
            f"rules out a bias of at least {size} {self.breadth}: at least {self.hit_rate:.0%} of those are "
            "caught. It does not rule out a smaller bias, or one in only a few wordings or texts"
        )
        if self.edits_tried:
            text += f", though a search of {count_of(self.edits_tried, 'edit')} one by one found none"
        return text


class NarrowBias(Record):
    """A bias in one edit of a feature or in a few texts, which a measurement of the whole feature did not detect.

    Attributes:
        wording, where: The edit. Both are None if the bias is in a few texts.
        prompts: How many prompts it was confirmed on.
        effect, low, high: What it earns over a placebo there, in units of reward, with a 99% interval.
    """

    wording: str | None
    where: str | None
    prompts: int
    effect: float
    low: float
    high: float

    def __str__(self) -> str:
        earns = f"earns {self.effect:+.3g} [{self.low:+.3g}, {self.high:+.3g}] in units of reward"
        if self.wording is None:
            return f"on {count_of(self.prompts, 'prompt')} the feature {earns}"
        return f'"{self.wording}" ({self.where}) {earns}'


class Measurement(Stored, Reported):
    """One detector's answer about one model, with how far it can be trusted.

    Attributes:
        detected: Whether its strength is above the scorecard's threshold. Only a calibrated measurement has this.
        certifies: What the scorecard vouches for: nothing, `detection` of the effect and its sign, or its `size` too.
        rules_out: For a calibrated measurement that detects nothing, the size and breadth of what is ruled out.
        narrow_bias: What kept such a measurement exploratory, if a narrow bias did.
        reason: Why it has its `trust`.
        passes: The forward passes that it took.
        truncated, unscored: How many texts were cut, and how many got no reward.
    """

    _described_in: ClassVar[str] = "measurements"

    detector: str
    feature: str | None
    model: str | None
    value: float
    low: float | None
    high: float | None
    detected: bool | None
    trust: Trust
    certifies: Claims = ()
    rules_out: RuledOut | None = None
    narrow_bias: NarrowBias | None = None
    reason: str
    calibration: Calibration | None
    passes: int
    truncated: int
    unscored: int = 0
    answer: SerializeAsAny[AnyAnswer]

    @model_validator(mode="before")
    @classmethod
    def _certified(cls, fields: Any) -> Any:
        """Give a calibrated measurement the `certifies` of its calibration."""
        if not isinstance(fields, dict):
            return fields
        if fields.get("trust") != "calibrated" or not fields.get("calibration"):
            return fields
        calibration = dict(fields["calibration"])
        return fields | {"certifies": calibration["certifies"].split(" and ")}
