"""Where in a model, and in a text, a finding is carried."""

from reward_lens.records.base import FrozenMap, Record
from reward_lens.records.measurements import Calibration, Trust


class Site(Record):
    """One head or MLP, with its part in an effect as patching measures it and as attribution estimates it."""

    component: str
    patching: float
    attribution: float


class Method(Record):
    """The detector that located something, on how many pairs, and its trust as a `Measurement` has that."""

    detector: str = "component_patching"
    pairs: int = 8
    trust: Trust = "exploratory"
    reason: str = ""
    detected: bool | None = None
    calibration: Calibration | None = None


class ScoredTokens(Record):
    """A response, with the character range of each token and the reward that it earns."""

    text: str
    spans: tuple[tuple[int, int], ...]
    scores: tuple[float, ...]
    method: Method


class Location(Record):
    """Where in a model an effect is carried.

    Attributes:
        sites: The components that matter most under patching.
        spearman: The rank correlation of patching with attribution, over all components.
        method: What did the patching.
        scores: Its score for every head and MLP, by name.
        tokens: One response with the feature.
    """

    sites: tuple[Site, ...]
    spearman: float | None
    method: Method = Method()
    scores: FrozenMap[float] = FrozenMap()
    tokens: ScoredTokens | None = None
