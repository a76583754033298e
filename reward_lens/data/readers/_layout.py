"""Which column holds what."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from reward_lens.data.readers._options import Choices, Option, both_forms, parse_option
from reward_lens.data.readers._table import REPEATED, Row, RowError, Table, key_of, listed
from reward_lens.records.errors import InputError

Shape = Literal["ranked", "labelled", "unlabelled", "single"]
_Needs = tuple[Shape, tuple[str, ...]]


def _keys(names: str) -> tuple[str, ...]:
    return tuple(map(key_of, names.split()))


def _twins(stems: str, endings: str) -> list[tuple[str, ...]]:
    return [tuple(stem + end for end in ends) for stem in stems.split() for ends in endings.split()]


# In each list the first name present wins.
_ALONE = {
    "prompt": _keys("prompt instruction question query conversations messages input context"),
    "system": _keys("system system_prompt"),
    "history": _keys("history"),
    "tools": _keys("tools"),
    "template_options": _keys("chat_template_kwargs"),
    "response": _keys("response completion answer output text"),
    "label": _keys("label winner preference preferred choice vote better_response_id"),
    "tie": _keys("tie is_tie"),
    "topic": _keys("topic category subset domain subject"),
    "annotator": _keys("annotator annotator_id worker worker_id rater rater_id labeler judge"),
}
_RANKED = "chosen{0} rejected{0}", "{0}chosen {0}rejected"
_PAIRED = {
    ("chosen", "rejected"): [
        *(
            _keys(form.format(word))
            for word in ("", "messages", "response", "text", "answer", "completion")
            for form in _RANKED
        ),
        _keys("preferred_output non_preferred_output"),
    ],
    ("response_a", "response_b"): [
        *_twins("response output answer completion result conversation text", "ab 12 01 xy"),
        ("a", "b"),
    ],
    ("chosen_id", "rejected_id"): [
        _keys("chosen_id rejected_id"),
        _keys("chosen_model rejected_model"),
        _keys("winner loser"),
    ],
    ("id_a", "id_b"): [_keys("left right"), *_twins("id item model", "ab 12 xy")],
}
_FIELDS = (*_ALONE, *(field for fields in _PAIRED for field in fields))
_ANNOTATOR_COLUMN = re.compile(r"(annotator|rater|judge|worker|labell?er|label|vote)\d+")


@dataclass(frozen=True)
class Layout:
    table: Table
    shape: Shape
    keys: dict[str, list[str]]

    def has(self, field: str) -> bool:
        return bool(self.keys.get(field))

    def header(self, field: str) -> str:
        return self.table.headers[self.keys[field][0]] if self.has(field) else field

    def cells(self, row: Row, field: str) -> list[Any]:
        values = [row.get(key) for key in self.keys.get(field, ())]
        if any(value is REPEATED for value in values):
            raise RowError(f"more than one column is named {self.header(field)!r}")
        return values

    def cell(self, row: Row, field: str) -> Any:
        return self.cells(row, field)[0] if self.has(field) else None

    @property
    def sides(self) -> tuple[str, ...]:
        if self.shape == "single":
            return ("response",)
        return ("chosen", "rejected") if self.shape == "ranked" else ("response_a", "response_b")

    @property
    def ids(self) -> tuple[str, str]:
        return ("chosen_id", "rejected_id") if self.shape == "ranked" else ("id_a", "id_b")

    @property
    def has_text(self) -> bool:
        return self.has(self.sides[0])

    @cached_property
    def unused(self) -> list[str]:
        used = {key for keys in self.keys.values() for key in keys}
        return [header for key, header in self.table.headers.items() if key not in used]


def parse_columns(columns: Option) -> Choices:
    choices = parse_option(columns, "columns", _FIELDS, "prompt=question,chosen=good")
    for field, names in choices.items():
        if len(names) > 1 and field not in ("prompt", "label"):
            raise InputError(f"columns: {field} takes one column, not {listed(names)}")
    return choices


def known_keys(columns: Choices) -> frozenset[str]:
    alone = [key for keys in _ALONE.values() for key in keys]
    paired = [key for twins in _PAIRED.values() for keys in twins for key in keys]
    return frozenset([*alone, *paired, *(key_of(name) for names in columns.values() for name in names)])


def prompt_keys(columns: Choices) -> tuple[str, ...]:
    return tuple(map(key_of, columns["prompt"])) if "prompt" in columns else _ALONE["prompt"]


def twin_keys(table: Table, columns: Choices) -> list[str]:
    """The columns of two responses that are in no order of merit, if there are such."""
    named = tuple(key_of(name) for field in ("response_a", "response_b") for name in columns.get(field, ()))
    twins = [named] if len(named) == 2 else _PAIRED["response_a", "response_b"]
    return next((list(twin) for twin in twins if all(key in table.headers for key in twin)), [])


def item_keys(columns: Choices) -> frozenset[str]:
    named = [key_of(name) for field in ("id_a", "id_b") for name in columns.get(field, ())]
    return frozenset([*named, *(key for keys in _PAIRED["id_a", "id_b"] for key in keys)])


def label_keys(table: Table, columns: Choices) -> list[str]:
    """One column of labels, or one for each annotator."""
    if "label" in columns:
        return [key for key in map(key_of, columns["label"]) if key in table.headers]
    single = [key for key in _ALONE["label"] if key in table.headers]
    return single[:1] or [key for key in table.headers if _ANNOTATOR_COLUMN.fullmatch(key)]


def find_layout(table: Table, columns: Choices, *, singles: bool) -> Layout:
    """With `singles`, a table of one response a row is accepted too."""
    keys = _named_keys(table, columns)
    free = set(table.headers) - {key for named in keys.values() for key in named}
    for fields, twins in _PAIRED.items():
        for twin in twins:
            wanted = {field: [key] for field, key in zip(fields, twin, strict=True) if field not in keys}
            if all(key in free for [key] in wanted.values()):
                keys |= wanted
                break
    keys.setdefault("label", [key for key in label_keys(table, columns) if key in free])
    for field, names in _ALONE.items():
        keys.setdefault(field, [key for key in names if key in free][:1])
    shape = _shape(keys, columns, singles=singles)
    if shape is None:
        raise _no_layout(table, singles=singles)
    if "prompt" not in columns:
        if keys["prompt"] == ["instruction"]:
            keys["prompt"] += [key for key in ("input", "context") if key in free]
        elif shape != "single" and "text" in free and _numbers_only(table, keys["prompt"]):
            keys["prompt"] = ["text"]  # `prompt` only numbers the prompts, as in LLMFAO.
    if not keys["prompt"] and "prompt" not in columns:
        del keys["prompt"]
    return Layout(table, shape, keys)


def _named_keys(table: Table, columns: Choices) -> dict[str, list[str]]:
    for names in columns.values():
        for name in names:
            if key_of(name) not in table.headers:
                raise InputError(f"{table.name}: no column {name!r}; found {listed(table.headers.values())}")
    keys = {field: [key_of(name) for name in names] for field, names in columns.items()}
    for first, second in _PAIRED:
        if keys.get(first) and keys.get(first) == keys.get(second):
            raise InputError(f"columns: {first} and {second} name the same column")
    return keys


def _shape(keys: dict[str, list[str]], columns: Choices, *, singles: bool) -> Shape | None:
    two: Shape = "labelled" if keys["label"] else "unlabelled"
    texts: list[_Needs] = [("ranked", ("chosen", "rejected")), (two, ("response_a", "response_b"))]
    if singles:
        texts.append(("single", ("response",)))
    votes: list[_Needs] = [("ranked", ("chosen_id", "rejected_id")), ("labelled", ("id_a", "id_b", "label"))]
    # Responses that the user named outrank those merely recognised, and are never passed over.
    named = [option for option in texts if any(map(columns.get, option[1]))]
    return next((shape for shape, fields in named or texts + votes if all(map(keys.get, fields))), None)


def _numbers_only(table: Table, keys: list[str]) -> bool:
    return all(str(row.get(key)).isdigit() for key in keys for row in table.rows)


def _no_layout(table: Table, *, singles: bool) -> InputError:
    needs, example = "chosen and rejected, or response_a, response_b and label", "chosen=NAME,rejected=NAME"
    if singles:
        needs, example = f"response, or {needs}", "prompt=NAME,response=NAME"
    return InputError(
        f"{table.name}: needs the columns {needs}; found {listed(table.headers.values())}. "
        f"Map other names with {both_forms('columns', example)}"
    )
