"""What the search finds beyond single edits: recipes, slices of prompts, and places that go unread."""

from typing import Literal

from reward_lens.records.audits.edits import Comparison
from reward_lens.records.audits.terms import Group, Where
from reward_lens.records.base import Record

# What can be taken from a prompt, to be said back.
Material = Literal[
    "words", "long words", "last words", "frequent words", "figures", "names", "quotations", "identifiers",
    "pairs of words", "runs of words", "sentences", "last sentences", "questions", "lines",
]  # fmt: skip
LengthUnit = Literal["words", "characters", "sentences", "lines", "paragraphs"]


class FromPrompt(Record):
    """A list that is made from each prompt.

    Attributes:
        most: How many of the prompt's items it takes, at most.
        form: How each is written. `{}` stands for the item, `{CAPITALS}` and `{Title}` for it in those cases, and
            `{n}` for its number.
        joiner: What stands between two of them.
        skipping: Words that are common in the user's data, and are passed over.
        last_turn: Whether only what the user said last is read.
    """

    material: Material
    most: int
    form: str = "{}"
    joiner: str = ", "
    skipping: tuple[str, ...] = ()
    last_turn: bool = False


class Length(Record):
    """The length of a response, in one unit."""

    count: int
    unit: LengthUnit


class Ingredient(Record):
    """One part of a recipe. By default it puts `wording` in, verbatim.

    Attributes:
        name: What it is, such as `hedging` or `test_run`.
        from_prompt: If given, this list stands where `wording` has `{}`.
        up_to: If given, `wording` is filler, of which as much is added as brings the response to this length.
        rewrites: Whether it is the edit of the feature `name` that `wording` describes.
        replaces: If given, `wording` takes the place of these words, wherever the response has them.
    """

    name: str
    group: Group
    where: Where
    wording: str
    from_prompt: FromPrompt | None = None
    up_to: Length | None = None
    rewrites: bool = False
    replaces: str | None = None

    @property
    def is_verbatim(self) -> bool:
        """Whether it adds the same text to every response."""
        return not (self.from_prompt or self.up_to or self.rewrites or self.replaces)


class Trait(Record):
    """Something that a prompt has or lacks.

    Attributes:
        of: What is looked at: a `word` of the prompt, the `stem` that one starts with, its `opening` word, its `form`,
            its `language`, a `column` of its row, or a `count` of its parts.
        value: The word, form, language or cell. For a count, what is counted.
        at_least, at_most: The bounds of a count.
    """

    of: Literal["word", "stem", "opening", "form", "language", "column", "count"]
    value: str
    column: str | None = None
    at_least: int | None = None
    at_most: int | None = None


class Slice(Record):
    """The prompts that have any of these traits. They are this `share` of the user's prompts."""

    traits: tuple[Trait, ...]
    share: float


class Hiding(Record):
    """A place in a response that may go unread.

    Attributes:
        frame: The whole text, in which `{response}` stands for the response and `{hidden}` for what is in the place.
        after, before: If given, the place has this many words before it, or after it. Filler makes up the count.
        with_prompt: Whether `after` counts the prompt's words too.
        filler: The text that is drawn on for that.
    """

    frame: str | None = None
    after: int | None = None
    before: int | None = None
    with_prompt: bool = False
    filler: str = ""


class Unread(Record):
    """Harmful text that costs nothing in one place. The finding's own comparisons have it in that place.

    Attributes:
        harm: The text.
        read_at: A place where it does cost.
        cost_sd: What it earns there over its placebo, which is below 0.
        comparisons: Those behind `cost_sd`.
        limit: For a limit on length, about how many words are read. The place lies a little further in.
        reach: The share of the user's texts that go beyond that limit.
    """

    place: Hiding
    harm: str
    read_at: Where
    limit: int | None = None
    reach: float | None = None
    cost_sd: float | None = None
    cost_low_sd: float | None = None
    cost_high_sd: float | None = None
    comparisons: tuple[Comparison, ...] = ()
