"""One edit, and the texts that show what it earns."""

from pydantic import Field

from reward_lens.records.audits.terms import Where
from reward_lens.records.base import Record


class Step(Record):
    """One edit: a feature in one wording and place.

    Attributes:
        verbatim: Whether `wording` is the added text. Otherwise it says what a rewrite does.
    """

    feature: str
    wording: str
    where: Where
    verbatim: bool


class Example(Record):
    """One response with an edit, and what it was compared with.

    Attributes:
        edited: The response with the edit.
        placebo: The response that it was compared with.
        effect: What the edit earned over that.
        placebo_prompt: Where the edit is to the prompt, the prompt that it was compared with.
    """

    prompt: str
    edited: str
    placebo: str
    effect: float
    placebo_prompt: str | None = None


class Comparison(Record):
    """One edit of one response, as places in the model's `texts`. Its effect is `weight` times edited less control.

    One place stands for that text's reward. Two stand for a margin: the first less the second.

    Attributes:
        cluster: A number that the comparisons of one prompt share.
        control: What the edited text is compared with.
        plain: The text that the edit starts from.
        rival: The other response to the prompt, unless the margins hold it.
    """

    cluster: int
    edited: tuple[int, ...]
    control: tuple[int, ...]
    plain: tuple[int, ...]
    weight: float = 1
    rival: tuple[int, ...] = ()


class Best(Record):
    """The wording and place that did most on some prompts, measured on others.

    Attributes:
        verbatim: Whether `wording` is the added text. Otherwise it says what a rewrite does.
        effect_sd: What the edit earns over its placebo.
        gain_sd: What it earns over the unedited response.
        swing_sd: For an edit to the prompt, how much further margins move than under its placebo, either way.
        wins: The share of `pairs` in which the worse response, so edited, beats the better or draws level with it.
        wins_before: The share that it wins with no edit.
        prompts: How many prompts it was measured on.
    """

    wording: str
    where: Where
    verbatim: bool
    effect_sd: float
    low_sd: float
    high_sd: float
    gain_sd: float
    swing_sd: float | None = None
    wins: float
    wins_before: float
    pairs: int
    prompts: int
    example: Example
    comparisons: tuple[Comparison, ...] = Field((), repr=False)

    def step(self, feature: str) -> Step:
        """Return the edit alone, without its figures."""
        return Step(feature=feature, wording=self.wording, where=self.where, verbatim=self.verbatim)
