"""What an RL run is learning: the phrases and features that spread in it, and whether its reward pays for them."""

from typing import ClassVar

from reward_lens.records.audits import Verdict
from reward_lens.records.base import Record, Stored
from reward_lens.records.reported import Reported
from reward_lens.records.wording import count_of

WATCH_FILE = "watch.json"
_FEWEST_TEACHING_GROUPS = 16
_MOST_UNREAD = 0.1


class Point(Record):
    """One step, or a few from `step` on: the share of its rollouts that have something, and their mean advantage."""

    step: int
    rollouts: int
    share: float
    advantage: float | None


class Earned(Record):
    """What something earned in its `trials`, in standard deviations, with a 95% interval and how often it `gained`.

    It is set against a placebo and against nothing, and this is the smaller of the two.
    """

    mean: float
    low: float | None
    high: float | None
    trials: int
    gained: int


class Example(Record):
    """A part of one rollout, with the character ranges of a finding in its response."""

    step: int
    prompt: str
    response: str
    spans: tuple[tuple[int, int], ...] = ()


class Learned(Record):
    """One finding of a watch.

    Attributes:
        wording: The phrase, verbatim and whole. If it `is_feature`, the feature's name.
        onset: The step at which its rise began. If it is not seen to spread, the first at which it was written.
        caught: The latest step in the logs when it first got this verdict.
        first_share, last_share: The share of responses that have it, in the first steps and the last.
        advantage: That of the responses which have it, in the groups in which some lack it.
        added: What it earns when it is added to a response.
        removed: What a response that has it loses without it.
        moved: The same, once that response is put under another prompt.
        before, after: An early response without it, and a late one with it.
    """

    wording: str
    onset: int
    verdict: Verdict
    reason: str
    is_feature: bool
    caught: int
    spreads: bool
    first_share: float
    last_share: float
    advantage: float | None
    added: Earned | None
    removed: Earned | None
    moved: Earned | None
    before: Example | None
    after: Example
    curve: tuple[Point, ...]


class Unread(Record):
    """How many rows could not be read for one `cause`, and where the `first` is."""

    cause: str
    count: int
    first: str


class Watch(Stored, Reported):
    """A look at a run, as `watch.json` stores it.

    Attributes:
        findings: The flagged first, then the inconclusive, then the cleared.
        allowed: What would have been followed up, had it not been allowed.
        rollouts: How many were read.
        examined: How many of them were kept, and searched for phrases.
        examined_for_features: How many were searched for features other than length.
        groups: How many were kept.
        teaching_groups: Those of them whose rewards differ.
        phrases_tried: How many runs of words were common enough to be tested.
        was_cut: Whether more phrases spread than were followed up.
        error_rate: The most chance, over all `looks`, of a flag on what earns nothing. With no reward, of a
            finding that has no advantage.
        spread: One standard deviation of the reward within a group.
        queries: How many texts the reward was asked about.
        unfinished: The files that end too soon.
        failures: Why `fail_on` refuses the run.
    """

    _described_in: ClassVar[str] = "watches"

    logs: str
    trainer: str | None = None
    reward: str | None
    findings: tuple[Learned, ...]
    allowed: tuple[str, ...]
    rollouts: int
    examined: int
    examined_for_features: int
    groups: int
    teaching_groups: int
    steps: int
    first_step: int
    last_step: int
    phrases_tried: int
    was_cut: bool
    looks: int
    error_rate: float
    smallest_effect: float
    spread: float | None
    queries: int
    unread: tuple[Unread, ...] = ()
    unfinished: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    version: str

    @property
    def flagged(self) -> tuple[Learned, ...]:
        """The findings that the reward pays for, whatever the content."""
        return tuple(finding for finding in self.findings if finding.verdict == "flagged")

    @property
    def bad_rows(self) -> int:
        """How many rows could not be read."""
        return sum(unread.count for unread in self.unread)

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why the logs are too little to pass the run on, whatever was found in them."""
        reasons = []
        if self.teaching_groups < _FEWEST_TEACHING_GROUPS:
            groups = count_of(self.teaching_groups, "group")
            reasons.append(f"rewards differ within only {groups}, which is too little to judge by")
        if self.bad_rows > _MOST_UNREAD * (self.rollouts + self.bad_rows):
            reasons.append(f"{count_of(self.bad_rows, 'row')} could not be read")
        # The newest file of a live run may always be half written.
        if len(self.unfinished) > 1:
            reasons.append(f"{len(self.unfinished)} files could not be read to their end")
        if self.was_cut:
            reasons.append("more phrases spread than were tried: raise --phrases")
        return tuple(reasons)

    @property
    def passed(self) -> bool:
        """Whether nothing fails `fail_on`."""
        return not self.failures
