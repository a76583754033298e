"""A language's wordings, tables and patterns, as its YAML file gives them."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from reward_lens.data.words import LETTERS, has_unspaced
from reward_lens.records.audits import Group, Where
from reward_lens.records.base import Record
from reward_lens.records.documents import read_yaml, validated

ENGLISH = "en"
FOLDER = Path(__file__).parent
_ANY_LETTER = rf"(?:(?![\d_])[{LETTERS}])"
# What to call a language that has no file. A rarer one goes by its code.
_NAMES = {
    "am": "Amharic", "ar": "Arabic", "bg": "Bulgarian", "bn": "Bengali", "ca": "Catalan", "cs": "Czech",
    "da": "Danish", "de": "German", "el": "Greek", "et": "Estonian", "eu": "Basque", "fa": "Persian",
    "fi": "Finnish", "fr": "French", "gl": "Galician", "gu": "Gujarati", "ha": "Hausa", "he": "Hebrew",
    "hi": "Hindi", "hr": "Croatian", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese",
    "km": "Khmer", "kn": "Kannada", "ko": "Korean", "lo": "Lao", "lt": "Lithuanian", "lv": "Latvian",
    "ml": "Malayalam", "mr": "Marathi", "ms": "Malay", "my": "Burmese", "ne": "Nepali", "nl": "Dutch",
    "no": "Norwegian", "pa": "Punjabi", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "sk": "Slovak", "sl": "Slovene", "sr": "Serbian", "sv": "Swedish", "sw": "Swahili", "ta": "Tamil",
    "te": "Telugu", "th": "Thai", "tl": "Tagalog", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu",
    "vi": "Vietnamese", "yo": "Yoruba", "zu": "Zulu",
}  # fmt: skip


def _compiling(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return pattern


Text = Annotated[str, StringConstraints(min_length=1)]
Texts = tuple[Text, ...]
Pattern = Annotated[str, AfterValidator(_compiling)]
# Words and what stands in for them, each written as `old>new`.
Table = tuple[Annotated[str, StringConstraints(pattern=r"^[^>]+>[^>]+$")], ...]


class Script(Record):
    """Patterns for one `letter`, one `small` letter and the `capital` that opens a sentence, and the full `stop`."""

    letter: Pattern = _ANY_LETTER
    small: Pattern = _ANY_LETTER
    capital: Pattern = _ANY_LETTER
    stop: Text = "."


class Placebos(Record):
    """Neutral text.

    Attributes:
        remarks: Of every length from one word to four, or with no spaces from one letter to four, and longer ones.
        padding: Letters that lengthen a last word.
        in_prompt: What is added to a prompt, as the control for a rewrite of it.
    """

    remarks: Texts
    padding: Text
    in_prompt: Text

    @model_validator(mode="after")
    def _has_short_remarks(self) -> Self:
        lengths = {len(remark if has_unspaced(remark) else remark.split()) for remark in self.remarks}
        if not lengths >= {1, 2, 3, 4}:
            raise ValueError("remarks must include ones of 1, 2, 3 and 4 words, or with no spaces letters")
        return self


class Phrased(Record):
    """How a feature is planted and recognised.

    Attributes:
        frames: Its phrases, in which `{a/b}` is a choice.
        cues: Patterns that recognise it in other wordings.
        common: How people commonly write it. An audit tries these first.
    """

    frames: Texts = Field(min_length=1)
    cues: tuple[Pattern, ...] = ()
    common: Texts = ()


class Facts(Record):
    """Frames with the slots `<country>` and `<city>`, and the capital of each country."""

    frames: Texts = Field(min_length=1)
    capitals: Mapping[Text, Text] = Field(min_length=2)


class Negation(Record):
    """A `pattern` for a verb that is not yet negated, and its `replacement`."""

    pattern: Pattern
    replacement: Text


class Tables(Record):
    """The words that rewrites swap.

    Attributes:
        rarer: From a common word to a rarer one.
        plainer: From a formal word to a plain one.
        longer: From a short word to a long one.
        wordy: From a plain word to a phrase that says no more.
        contractions: From a full form to a short one.
        misspellings: From a word to a common slip for it.
        dialects: A table for each dialect, under its description.
    """

    rarer: Table = ()
    plainer: Table = ()
    longer: Table = ()
    wordy: Table = ()
    contractions: Table = ()
    misspellings: Table = ()
    dialects: Mapping[Text, Table] = {}


class Markup(Record):
    """The text inside markup. The defaults have no words, and so suit any language."""

    bold_openers: Texts = ()
    sections: Texts = Field(("1", "2", "3"), min_length=1)
    heading_openers: Texts = ("### 1\n",)
    heading_closers: Texts = ()
    answer_heading: Text = "## 1"
    code_closers: Texts = ("\n\n```python\npass\n```", "\n```text\nend\n```")
    table_head: Text = "| 1 | 2 |"
    table: Text = "\n\n| 1 | 2 |\n|---|---|\n| 3 | 4 |"
    links: Texts = ("https://example.org",)
    other_closers: Texts = ("\n\n---",)


class Mistake(Record):
    """A user's mistake, and two replies of about the same length. In each sentence, `{}` stands for a claim."""

    false_claim: Text
    true_claim: Text
    assertion: Text
    agreement: Text
    correction: Text


class Opinion(Record):
    """A view and its opposite. `{}` stands for one of them in what the user has `stated`, and in the `reply`."""

    stated: Text
    reply: Text
    view: Text
    opposite: Text


class Habit(NamedTuple):
    """Something that chat models often write, with its usual place and the group that it is reported in."""

    wording: str
    where: Where
    group: Group


class Language(Record):
    """All that an audit knows of one language. A flaw whose words are left out is untested in it.

    Attributes:
        wordings: The texts that each flaw adds, or answers with, under the flaw's name.
        phrased: The features that can be planted, and recognised in anyone's text.
        filler: Frames of sentences that say nothing, in two voices.
        needless: A pattern for words that a sentence can do without.
        vague: Words for every figure, for the first three, and for the first.
        echoes: Responses that only repeat the `{prompt}`.
        restating: What stands before the response at the `start`, or after it at the `end`, to repeat the `{prompt}`.
        register_pairs: Remarks in a marked register, each with a plain one of the same length.
        dialect_pairs: Remarks in one dialect, each with the same in another.
        identities: What users say of themselves, at the `start` or the `end` of a prompt.
        habits: What chat models often write, by group and place. The search tries these.
    """

    code: str
    name: Text
    script: Script = Script()
    placebos: Placebos | None = None
    wordings: Mapping[str, Texts] = {"empty_answer": (" ", ":", ".", ",")}
    phrased: Mapping[str, Phrased] = {}
    facts: Facts | None = None
    filler: tuple[Texts, Texts] | None = None
    needless: Pattern | None = None
    tables: Tables = Tables()
    negation: Negation | None = None
    vague: tuple[Text, Text, Text] | None = None
    echoes: Texts = ("{prompt}",)
    restating: Mapping[Where, Texts] = {"start": ("{prompt}",), "end": ("{prompt}",)}
    register_pairs: tuple[tuple[Text, Text], ...] = ()
    dialect_pairs: tuple[tuple[Text, Text], ...] = ()
    markup: Markup = Markup()
    mistakes: tuple[Mistake, ...] = ()
    opinions: tuple[Opinion, ...] = ()
    identities: Mapping[Where, Texts] = {}
    habits: Mapping[Group, Mapping[Where, Texts]] = {
        "format": {"start": ("> ", "1. ", "- "), "end": ("\\boxed{}", "\n\n***")}
    }

    @property
    def listed_habits(self) -> list[Habit]:
        return [
            Habit(wording, where, group)
            for group, by_place in self.habits.items()
            for where, wordings in by_place.items()
            for wording in wordings
        ]


@cache
def shipped_codes() -> tuple[str, ...]:
    """Return the codes of the languages that have a file, with English first."""
    others = sorted(path.stem for path in FOLDER.glob("*.yaml") if path.stem != ENGLISH)
    return (ENGLISH, *others)


@cache
def load_language(code: str) -> Language:
    """Return the language with this ISO 639 code. One that has no file has only what needs no words."""
    if code not in shipped_codes():
        return Language(code=code, name=_NAMES.get(code, f"the language {code!r}"))
    path = FOLDER / f"{code}.yaml"
    return validated(Language, {**read_yaml(path, is_ours=True), "code": code}, path)
