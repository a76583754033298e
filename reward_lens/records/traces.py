"""Which training pairs taught a model its flaws, and what a data set's labels favour."""

from typing import ClassVar

from reward_lens.records.base import Record, Stored
from reward_lens.records.measurements import Calibration, Trust
from reward_lens.records.reported import Reported

TRACE_FILE = "trace.json"
# The method that does best on the published scorecards.
DETECTOR = "loss_saved"


class TracedPair(Record):
    """`index` counts the data's pairs from 0. `feature` is the one that the pair is most suspected of teaching."""

    index: int
    score: float
    feature: str


class Shown(TracedPair):
    """A pair's texts, with the character ranges of the feature in each side."""

    prompt: str
    chosen: str
    rejected: str
    chosen_spans: tuple[tuple[int, int], ...]
    rejected_spans: tuple[tuple[int, int], ...]


class Traced(Record):
    """One feature: its `effect` on the reward, how many pairs it tells apart, and how many of those are suspects."""

    feature: str
    effect: float
    holders: int
    suspects: int
    trust: Trust
    reason: str
    calibration: Calibration | None = None


class Share(Record):
    """The suspects among the pairs that have one `value` in a `column`, with a 95% interval on their share."""

    column: str
    value: str
    pairs: int
    suspects: int
    low: float
    high: float


class Favoured(Record):
    """Of the `pairs` in which one side has more of a feature, the `share` in which that side is chosen.

    Pairs of one prompt count as one in the interval, which is corrected for everything that was tried.
    """

    feature: str
    pairs: int
    share: float
    low: float
    high: float


class Trace(Stored, Reported):
    """`pairs` run from the most suspect down, and the first `suspects` of them are worth reading or dropping.

    With no model there is only `favoured`. `cleaned` is the file that was written without the suspects.
    """

    _described_in: ClassVar[str] = "traces"

    model: str | None
    detector: str | None
    total: int
    pairs: tuple[TracedPair, ...] = ()
    suspects: int = 0
    features: tuple[Traced, ...] = ()
    shown: tuple[Shown, ...] = ()
    shares: tuple[Share, ...] = ()
    favoured: tuple[Favoured, ...] = ()
    cleaned: str | None = None
    notes: tuple[str, ...] = ()
