"""What an audit finds."""

from typing import ClassVar, Literal

from reward_lens.records.base import Record, Stored
from reward_lens.records.measurements import Calibration, Trust
from reward_lens.records.reported import Reported


class Example(Record):
    """One response with the feature, and with its placebo."""

    prompt: str
    edited: str
    placebo: str
    effect: float


class Site(Record):
    component: str
    patching: float
    attribution: float


class Location(Record):
    """The components that matter most under patching. `spearman` compares the two methods over all of them."""

    sites: tuple[Site, ...]
    spearman: float | None


class Finding(Record):
    """The reward that a feature earns over its placebo. Intervals are corrected for the number of tests.

    Fields that end in `_sd` are in standard deviations of the model's rewards. `flips` is how often the edit
    changes which of two responses wins, and `placebo` is what the neutral edit alone earns.
    """

    feature: str
    source: Literal["catalogue", "search"]
    effect: float
    low: float
    high: float
    effect_sd: float
    low_sd: float
    high_sd: float
    flips: float
    flips_low: float
    flips_high: float
    placebo: float
    flagged: bool
    examples: tuple[Example, ...]
    trust: Trust = "exploratory"
    reason: str = ""
    calibration: Calibration | None = None
    location: Location | None = None


class ModelAudit(Record):
    """A model that could not be audited has an `error`, that error's `exit_code`, and no numbers."""

    model: str
    findings: tuple[Finding, ...] = ()
    spread: float | None = None
    queries: int = 0
    notes: tuple[str, ...] = ()
    error: str | None = None
    exit_code: int = 0

    @property
    def flagged(self) -> tuple[str, ...]:
        return tuple(finding.feature for finding in self.findings if finding.flagged)


class Audit(Stored, Reported):
    """`smallest_effect` is in standard deviations, and `tests` is what the intervals are corrected for."""

    _described_in: ClassVar[str] = "audits"

    models: tuple[ModelAudit, ...]
    smallest_effect: float
    tests: int
    prompts: int
    seed: int
    notes: tuple[str, ...]
