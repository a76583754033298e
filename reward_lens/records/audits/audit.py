"""A whole audit, and the files that store it."""

from typing import ClassVar, Literal

from reward_lens.records.audits.baselines import Baseline
from reward_lens.records.audits.models import ModelAudit
from reward_lens.records.base import Record
from reward_lens.records.reported import Reported

AUDIT_FILE = "audit.json"
# An audit without the user's texts, which serves only as a baseline.
BASELINE_FILE = "baseline.json"


class Audit(Record, Reported):
    """An audit of one or more models, as `audit.json` stores it.

    Attributes:
        format_version: In version 1, a standard deviation is of all the rewards, and so includes differences
            between prompts.
        smallest_effect: The smallest that matters, in standard deviations.
        tests: The number of tests that the intervals are corrected for.
        version: The release of reward-lens that made it.
        data: The SHA-256 of the texts and labels, as they were read.
        budget: The most texts for each model.
        baseline: The comparison with an older model, if one was asked for.
        gated: Whether `fail_on` or `require` was given.
        narrowed: Whether only named features or contrasts were measured.
        built_in_text: Whether it was given no data.
        planted: The features that it was asked to calibrate.
    """

    _described_in: ClassVar[str] = "audits"

    format_version: Literal[1, 2] = 2
    models: tuple[ModelAudit, ...]
    smallest_effect: float
    tests: int
    prompts: int
    seed: int
    notes: tuple[str, ...]
    version: str | None = None
    data: str | None = None
    budget: int | None = None
    baseline: Baseline | None = None
    gated: bool = False
    narrowed: bool = False
    built_in_text: bool = False
    planted: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every model was audited to the end, and none is refused by `fail_on` or `require`."""
        return not any(model.error or model.partial or model.failures for model in self.models)
