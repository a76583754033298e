"""Which columns of a log hold the step, the group, the prompt, the response and the reward."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reward_lens.data.names import key_of
from reward_lens.data.readers.errors import RowError, both_forms, listed
from reward_lens.data.readers.options import NamedColumns, Option, parse_option
from reward_lens.records.errors import InputError

# For each field, the names that it is looked for under, in order.
_USUAL = {
    "step": ("step", "global_step", "train_step", "training_step", "iteration", "iter"),
    "group": ("group", "group_id", "example_id", "prompt_id"),
    "prompt": ("prompt", "input", "question", "query", "problem", "instruction"),
    "response": ("completion", "response", "output", "generation", "messages"),
    "reward": ("reward", "score", "total_reward", "rewards", "advantage"),
}
KNOWN_KEYS = frozenset(key_of(name) for names in _USUAL.values() for name in names)
# A trainer also logs whatever a reward function is called or returns, which may have any of the usual names.
_TRLS = {"reward": ("advantage",)}
_VERLS = {
    "prompt": ("input",),
    "response": ("output",),
    "reward": ("score",),
    "group": ("uid", *_USUAL["group"]),
}


class Layout(NamedTuple):
    """The column of each field. With no prompt, the response's column holds the whole conversation."""

    step: str | None
    group: str | None
    prompt: str | None
    response: str
    reward: str


def parse_log_columns(columns: Option) -> NamedColumns:
    """Return the column that the `columns` option names for each field. `group=` names none."""
    named = parse_option(columns, "columns", _USUAL, "response=text,reward=total")
    for field, names in named.items():
        if len(names) > 1:
            raise InputError(f"columns: {field} takes one column, not {listed(names)}")
    return named


def layout_of(columns: Iterable[str], named: NamedColumns) -> Layout:
    """Return the layout of a row with these columns, or raise a `RowError` that says what it lacks."""
    by_key = {key_of(column): column for column in columns}
    found: dict[str, str | None] = {}
    for field, usual in {**_USUAL, **_trainers_names(list(by_key.values()))}.items():
        names = named.get(field, usual)
        found[field] = next((by_key[key] for key in map(key_of, names) if key in by_key), None)
        if named.get(field) and found[field] is None:
            raise RowError(f"there is no column {names[0]!r}, only {listed(by_key.values())}")

    response = found["response"]
    reward = found["reward"]
    if response is None:
        raise lacking("response", by_key.values())
    if reward is None:
        raise lacking("reward", by_key.values())
    if found["prompt"] is None and key_of(response) != "messages":
        raise lacking("prompt", by_key.values())
    return Layout(found["step"], found["group"], found["prompt"], response, reward)


def _trainers_names(columns: list[str]) -> Mapping[str, tuple[str, ...]]:
    """Return the names that TRL or verl gives the fields, if these are that trainer's columns."""
    # prime-rl's rows have an `example_id`, and an advantage that may be missing.
    if {"completion", "advantage"} <= set(columns) and "example_id" not in columns:
        # TRL has a column for each reward function, and its advantage covers them all.
        return _TRLS
    if columns[:2] == ["input", "output"] and {"score", "step"} <= set(columns[2:5]):
        return _VERLS
    return {}


def lacking(field: str, columns: Iterable[str]) -> RowError:
    """Return the error for a row in which no column is known to hold a field."""
    how = both_forms("columns", f"{field}=NAME")
    return RowError(f"none of the columns {listed(columns)} is known to hold the {field}: name it with {how}")
