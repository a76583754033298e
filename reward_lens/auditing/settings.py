"""An audit's options, checked before any model is opened."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, InstanceOf, ValidationInfo, field_validator, model_validator

from reward_lens.auditing.spike_in.wordings import SPIKEABLE
from reward_lens.data.catalogue import CATALOGUES, get_feature
from reward_lens.data.features import Feature
from reward_lens.records.base import Record
from reward_lens.records.specs import Finite

# How many phrases a search may put forward, each of which is one more test.
PROPOSALS = 5


class Settings(Record):
    edition: int
    features: tuple[InstanceOf[Feature], ...] = Field(min_length=1)
    search: bool
    calibrate: bool
    recipe: Literal["head", "lora"] | None
    locate: bool
    smallest_effect: Finite = Field(gt=0)
    responses: int = Field(ge=8, le=100_000)
    words: int = Field(ge=3)
    seed: int = Field(ge=0, lt=10**12)

    @field_validator("features", mode="before")
    @classmethod
    def _looked_up(cls, given: Any, info: ValidationInfo) -> Any:
        named: Sequence[str | Feature] = [given] if isinstance(given, str | Feature) else given
        edition = info.data["edition"]
        found = (
            CATALOGUES[edition].values() if named is None else (get_feature(f, (), edition) for f in named)
        )
        return list({feature.name: feature for feature in found}.values())

    @model_validator(mode="after")
    def _calibration_applies(self) -> Self:
        if self.recipe and not self.calibrate:
            raise ValueError("a recipe applies only with --calibrate")
        if self.calibrate and not self.spiked:
            raise ValueError(f"only these features can be planted in a real model: {', '.join(SPIKEABLE)}")
        return self

    @property
    def spiked(self) -> list[Feature]:
        """The features that can be calibrated."""
        return [f for f in self.features if f.name in SPIKEABLE and f == CATALOGUES[self.edition][f.name]]

    @property
    def tests(self) -> int:
        return len(self.features) + PROPOSALS * self.search
