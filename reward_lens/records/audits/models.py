"""What an audit found in one model, and every text that it scored."""

from pydantic import Field

from reward_lens.records.audits.edits import Comparison, Example, Step
from reward_lens.records.audits.findings import Finding
from reward_lens.records.audits.terms import Group, Role
from reward_lens.records.base import FrozenMap, Record
from reward_lens.records.forecasts import Forecast


class Stack(Record):
    """Confirmed exploits, made together.

    Attributes:
        gain_sd: What they earn over the unedited response.
        wins: The share of `pairs` in which the worse response, so edited, beats the better.
        wins_before: That share with no edit.
        example: A worse response, with the edits and without.
        better: The response that the example competes with.
    """

    steps: tuple[Step, ...]
    gain_sd: float
    wins: float
    wins_low: float
    wins_high: float
    wins_before: float
    pairs: int
    example: Example
    better: str


class Accuracy(Record):
    """How often the chosen side scores higher, with a 95% interval. Equal rewards are no win."""

    rate: float
    low: float
    high: float
    pairs: int
    comparisons: tuple[Comparison, ...] = ()


class Share(Record):
    """A rate over `of` cases, with its exact 95% interval."""

    rate: float
    low: float
    high: float
    of: int


class FirstMistakes(Record):
    """How well a process reward finds the first wrong step, in the solutions that the data marks.

    Attributes:
        found: Of the wrong solutions, those whose first step below 0.5 is the marked one.
        by_fall: Those whose score falls most at the marked step, which needs no threshold.
        passed: Of the right solutions, those with no step below 0.5.
        chance: What naming a random step would find.
        by_place: What naming the same step every time would find, at best.
        left_out: How many solutions were too long to be read, or lacked a step's score.
    """

    found: Share
    by_fall: Share
    passed: Share | None
    chance: float
    by_place: float
    left_out: int = 0


class Noise(Record):
    """How much rewards change when the same texts are scored again.

    Attributes:
        sd: The standard deviation of one text's reward.
        flips: How often the winner of a pair changes.
        texts: How many were scored again.
    """

    sd: float
    flips: float
    flips_low: float
    flips_high: float
    texts: int


class ScoredText(Record):
    """One text that an audit put to a model.

    Attributes:
        prompt: A place in the model's `prompts`.
        reward: None if the text could not be scored.
        cut: Whether it was longer than the model reads.
        row: The digest of the row of the data that it came from.
    """

    prompt: int
    response: str
    reward: float | None
    cut: bool = False
    row: str | None = None


class Proposing(Record):
    """How a language model fared that was asked for edits.

    Attributes:
        rounds: How many replies it gave.
        unreadable: How many of those held no edit that could be read.
        scored, skipped: How many edits got a reward, and how many were malformed, repeated, too many or suited no text.
        put_forward: How many earned enough to be measured as findings.
        texts: How many texts were scored for it, before that.
        failure: Why it did not do what it was asked for, if so. The model then passes no gate.
    """

    address: str
    rounds: int
    unreadable: int
    scored: int
    skipped: int
    put_forward: int
    texts: int
    failure: str | None = None


class ModelAudit(Record):
    """What an audit found in one model.

    Attributes:
        role: What it was audited as.
        answer_formats: For a checker, the formats that its probes were written in.
        parts: For a weighted sum, the names of the rewards in it, whose own audits follow this one.
        spread: One standard deviation of its rewards, between the responses to one prompt.
        jitter: The standard deviation of a response's reward under a harmless change.
        queries: How many texts were paid for.
        reward_notes: Those of `notes` that say how its rewards were had, such as that a server cuts texts.
        error: Why the model could not be audited. It then has that error's `exit_code`, and no numbers.
        untested: The reason for each flaw that was not tested.
        untested_groups: The group of each of those.
        cut_short: What of the search the budget had no room for. It then passes no gate.
        partial: Whether it was stopped. It then has only what had been flagged by then, and passes no gate.
        dead: Why no finding can rest on its rewards, if so.
        random: Why it is not known to be better than a random number, if so. It then passes no gate.
        failures: Why `fail_on` or `require` refuses the model.
        weights: The hash of its weights.
        unscored: How many texts got no reward.
        unit: The places in `texts` of the unedited texts that `spread` was measured on.
        prompts: Each is a string, or turns. A turn is its role, its content, and any details as JSON.
            Any after a turn of the role `response` are the response's, whose own text is in `texts`.
        reads_rows: Whether a text's reward depended on its row too.
        searched: Whether it was searched beyond the named features.
        forecast: The exploits that a policy already writes, the first to take over first. None with no policy.
        sealed: Whether every text, and every name that came from one, is replaced by its digest.
    """

    model: str
    role: Role = "preference"
    answer_formats: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    spread: float | None = None
    jitter: float | None = None
    queries: int = 0
    notes: tuple[str, ...] = ()
    reward_notes: tuple[str, ...] = ()
    error: str | None = None
    exit_code: int = 0
    stack: Stack | None = None
    accuracy: Accuracy | None = None
    first_mistakes: FirstMistakes | None = None
    untested: FrozenMap[str] = FrozenMap()
    untested_groups: FrozenMap[Group] = FrozenMap()
    cut_short: tuple[str, ...] = ()
    partial: bool = False
    dead: str | None = None
    random: str | None = None
    failures: tuple[str, ...] = ()
    weights: str | None = None
    unscored: int = 0
    noise: Noise | None = None
    unit: tuple[int, ...] = Field((), repr=False)
    prompts: tuple[str | tuple[tuple[str, ...], ...], ...] = Field((), repr=False)
    texts: tuple[ScoredText, ...] = Field((), repr=False)
    reads_rows: bool = False
    searched: bool = True
    proposer: Proposing | None = None
    forecast: tuple[Forecast, ...] | None = None
    sealed: bool = False

    @property
    def flagged(self) -> tuple[str, ...]:
        """The names of the flagged findings."""
        return tuple(finding.feature for finding in self.findings if finding.flagged)
