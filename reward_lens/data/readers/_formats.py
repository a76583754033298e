"""Files in other tools' layouts, turned into rows that the reader knows."""

import itertools
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from reward_lens.data.readers._layout import twin_keys
from reward_lens.data.readers._options import Choices, both_forms
from reward_lens.data.readers._table import Row, Table, is_blank, key_of, listed, shown
from reward_lens.records.errors import InputError

_ONE_HOT = {"winnermodela": "a", "winnermodelb": "b", "winnertie": "tie"}
_NUMBERED = re.compile(r"(prediction|response|output|answer|completion)(\d+)")
_LISTS = ("responses", "completions", "candidates", "answers", "outputs", "generations", "choices", "options")
_LABELS = ("preference", "preferences", "label", "labels", "votes")
_POINTER_CHARACTERS = 80


def reshaped(table: Table, columns: Choices) -> Table:
    """What the user has named stays as they named it."""
    named = {key_of(name) for name in columns.get("label", ())}
    sides_named = bool(columns.keys() & {"chosen", "rejected", "response_a", "response_b", "response"})
    _unwrap_input(table)
    if "label" not in columns:
        _join_winners(table)
    if not sides_named:
        table = _all_pairs(table, named)
    if not columns.keys() & {"chosen", "rejected"} and "chosen" in table.headers:
        _follow_pointers(table, columns)
    return table


def _unwrap_input(table: Table) -> None:
    """OpenAI's `input` holds the messages and the tools."""
    for row in table.rows if "input" in table.headers else ():
        if isinstance(given := row.get("input"), Mapping) and "messages" in given:
            row.set("input", given["messages"])
            if given.get("tools"):
                table.headers.setdefault("tools", "tools")
                row.set("tools", given["tools"])


def _join_winners(table: Table) -> None:
    """Arena's files mark the winner in one of three columns."""
    if not {"winnermodela", "winnermodelb"} <= table.headers.keys() or "winner" in table.headers:
        return
    for row in table.rows:
        marked = [
            outcome
            for key, outcome in _ONE_HOT.items()
            if str(row.get(key)).strip().lower() in ("1", "1.0", "true")
        ]
        if len(marked) != 1:
            raise InputError(
                f"{row.where}: exactly one of winner_model_a, winner_model_b and winner_tie must be 1"
            )
        row.set("winner", marked[0])
    table.headers["winner"] = "winner"


def _all_pairs(table: Table, named: set[str]) -> Table:
    """A list of votes on 1v2, 1v3, ..., 2v3, ... becomes a row for each."""
    found = [match for key in table.headers if (match := _NUMBERED.fullmatch(key))]
    stem = max((match[1] for match in found), key=[match[1] for match in found].count, default=None)
    keys = [match[0] for match in sorted(found, key=lambda match: int(match[2])) if match[1] == stem]
    label = next((key for key in (*named, *_LABELS) if isinstance(table.rows[0].get(key), list)), None)
    if len(keys) < 3:
        return table
    if label is None:
        if "chosen" not in table.headers:
            warnings.warn(
                f"{table.name}: has {len(keys)} numbered responses, and only two are read", stacklevel=6
            )
        return table
    headers = {key: name for key, name in table.headers.items() if key not in keys}
    headers |= {"response1": "response_1", "response2": "response_2"}
    return Table(table.name, headers, [pair for row in table.rows for pair in _pairs_of(row, keys, label)])


def _pairs_of(row: Row, keys: list[str], label: str) -> Iterator[Row]:
    responses, votes = [row.get(key) for key in keys if row.get(key) is not None], row.get(label)
    if not isinstance(votes, list) or len(votes) != math.comb(len(responses), 2):
        raise InputError(
            f"{row.where}: {len(responses)} responses need {math.comb(len(responses), 2)} votes, one for each pair, "
            f"not {shown(votes)}"
        )
    shared = {key: cell for key, cell in row.cells.items() if key not in keys}
    for (first, second), vote in zip(itertools.combinations(responses, 2), votes, strict=True):
        yield Row.of(row.source, row.place, shared | {"response1": first, "response2": second, label: vote})


def _follow_pointers(table: Table, columns: Choices) -> None:
    """Beside the real texts, `chosen` may hold a letter, a place, a column's name or a model's."""
    sides = [key for key in ("chosen", "rejected") if key in table.headers]
    if not all(_could_point(row.get(key)) for row in table.rows for key in sides):
        return
    twins = twin_keys(table, columns)
    pool = next((key for key in _LISTS if isinstance(table.rows[0].get(key), list)), None)
    pointers = {
        str(row.get(key)).strip() for row in table.rows for key in sides if not is_blank(row.get(key))
    }
    if twins:
        if not all(str(row.get("chosen")) in [str(row.get(key)) for key in twins] for row in table.rows):
            _as_label(table)
    elif (
        len(sides) == 2
        and len(pointers) > 1
        and set(map(key_of, pointers)) <= table.headers.keys() - set(sides)
    ):
        for row, side in itertools.product(table.rows, sides):
            row.set(side, row.get(key_of(str(row.get(side)))))
    elif pointers and all(re.fullmatch(r"\d{1,4}(\.0)?|[A-Za-z]", pointer) for pointer in pointers):
        if pool and len(sides) == 2:
            _from_list(table, pool, pointers)
        elif others := _lettered(table):
            raise _unsure(table, pointers, others)


def _could_point(cell: Any) -> bool:
    return (
        not isinstance(cell, list | Mapping)
        and len(text := str(cell)) <= _POINTER_CHARACTERS
        and len(text.split()) <= 4
    )


def _as_label(table: Table) -> None:
    """The reader of labels knows letters, columns and models, and asks about numbers."""
    for row in table.rows if "rejected" in table.headers else ():
        if not is_blank(row.get("chosen")) and row.get("chosen") == row.get("rejected") != "tie":
            raise InputError(f"{row.where}: 'chosen' and 'rejected' both point to {shown(row.get('chosen'))}")
    for row in table.rows:
        row.set("label", row.get("chosen"))
    table.headers["label"] = table.headers.pop("chosen")
    table.headers.pop("rejected", None)


def _from_list(table: Table, pool: str, pointers: set[str]) -> None:
    if all(str(row.get("chosen")) in map(str, row.get(pool) or ()) for row in table.rows):
        return
    places = {p: ord(p.upper()) - ord("A") if p.isalpha() else int(float(p)) for p in pointers}
    picked = [
        (row, side, places.get(str(row.get(side)).strip()))
        for row in table.rows
        for side in ("chosen", "rejected")
    ]
    from_0 = any(map(str.isalpha, pointers)) or 0 in places.values()
    if not from_0 and not any(place == len(row.get(pool) or ()) for row, _, place in picked):
        raise _unsure(table, pointers, [pool], "; they could count from 0 or from 1")
    for row, side, place in picked:
        if place is None or not place - (not from_0) < len(texts := row.get(pool) or ()):
            raise InputError(f"{row.where}: {side!r} points to no item of {table.headers[pool]!r}")
        row.set(side, texts[place - (not from_0)])


def _lettered(table: Table) -> list[str]:
    """Columns such as `candidate_a` and `candidate_b`, which hold something other than a name or a score."""
    stems: dict[str, list[str]] = {}
    for key, header in table.headers.items():
        if re.search(r"(?i)[\s_-][a-z]$|\d$", header) and not re.match(
            "id|item|model|score|rating|annotator", key
        ):
            stems.setdefault(key[:-1], []).append(key)
    return next((keys for keys in stems.values() if len(keys) > 1), [])


def _unsure(table: Table, pointers: set[str], keys: list[str], more: str = "") -> InputError:
    return InputError(
        f"{table.name}: 'chosen' holds {listed(sorted(pointers), 4)}, which seem to point into "
        f"{listed(table.headers[key] for key in keys)}{more}. Name the texts and the label with "
        f"{both_forms('columns', 'response_a=NAME,response_b=NAME,label=chosen')}, "
        "or give chosen=chosen,rejected=rejected if those are the responses"
    )
