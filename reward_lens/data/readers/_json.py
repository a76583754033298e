"""Records from JSON and JSON Lines, with the line on which each starts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from reward_lens.data.readers._table import (
    MAX_ROW_CHARACTERS,
    REPEATED,
    TOO_DEEP,
    TOO_LONG,
    Spelt,
    key_of,
    refuse_long_lines,
)
from reward_lens.records.errors import InputError

# Files joined end to end keep their byte-order marks.
_GAP = re.compile(r"[\s\ufeff]*")


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in items:
        fields[name] = REPEATED if name in fields and fields[name] != value else value
    return fields


# Numbers keep their spelling, so a response of 1.10 does not become 1.1.
_DECODER = json.JSONDecoder(parse_int=Spelt, parse_float=Spelt, object_pairs_hook=_object, strict=True)


class _Cursor:
    """Walks the text once, decoding a value at a time and counting lines as it goes."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.at, self.line, self.span = 0, 1, (0, 0)
        self.window, self.window_start = text[: 2 * MAX_ROW_CHARACTERS], 0
        self.advance(0)

    def advance(self, to: int) -> None:
        gap = _GAP.match(self.text, to)
        end = gap.end() if gap else to
        self.line += self.text.count("\n", self.at, end)
        self.at = end

    def take(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.at)
        if found:
            self.advance(self.at + 1)
        return found

    def done(self) -> bool:
        return self.at == len(self.text)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {cause}")

    def row(self) -> Any:
        """As `value`, but the parser sees only a window, so it cannot spend long on an overlong row."""
        if self.at - self.window_start >= MAX_ROW_CHARACTERS:
            self.window, self.window_start = self.text[self.at : self.at + 2 * MAX_ROW_CHARACTERS], self.at
        return self._decode(self.window, self.window_start, MAX_ROW_CHARACTERS)

    def value(self) -> Any:
        return self._decode(self.text, 0, len(self.text))

    def _decode(self, window: str, offset: int, limit: int) -> Any:
        try:
            value, end = _DECODER.raw_decode(window, self.at - offset)
        except RecursionError:
            raise self.error(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            reached = len(window) if error.msg.startswith("Unterminated") else error.pos
            if offset + reached - self.at > limit:
                raise self.error(TOO_LONG) from None
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            in_file = json.JSONDecodeError(cause, self.text, offset + error.pos)
            spot = f"line {in_file.lineno}, column {in_file.colno}"
            raise self.error(f"not valid JSON: {cause[0].lower()}{cause[1:]} at {spot}") from None
        if offset + end - self.at > limit:
            raise self.error(TOO_LONG)
        self.span = self.at, offset + end
        self.advance(offset + end)
        return value


def json_lines_records(name: str, text: str, known: frozenset[str]) -> Iterator[tuple[str, object]]:
    """As `json_records`, refusing an overlong line before any time goes into parsing it."""
    refuse_long_lines(name, text)
    return json_records(name, text, known)


def json_records(name: str, text: str, known: frozenset[str]) -> Iterator[tuple[str, object]]:
    """Objects one after another, an array of them, or one object around such an array."""
    return _records(_Cursor(name, text), known)


def spans_of_rows(text: str, known: frozenset[str]) -> list[tuple[str, int, int]]:
    """Each row's place and its characters. Rows that are wrapped in an object have none."""
    cursor = _Cursor("", text)
    return [(place, *cursor.span) for place, _ in _records(cursor, known) if place.startswith("line")]


def _records(cursor: _Cursor, known: frozenset[str]) -> Iterator[tuple[str, object]]:
    alone = True
    while not cursor.done():
        if cursor.take("["):
            yield from _array(cursor)
        else:
            place, value = f"line {cursor.line}", cursor.value()
            if alone and cursor.done() and (wrapped := _wrapped_rows(value, known)):
                yield from ((f"row {number}", row) for number, row in enumerate(wrapped, 1))
            else:
                yield place, value
            cursor.take(",")
        alone = False


def _array(cursor: _Cursor) -> Iterator[tuple[str, object]]:
    # A minified array is all on one line, so the line alone would not find the row.
    number = 0
    while not cursor.take("]"):
        if cursor.done():
            raise cursor.error("not valid JSON: the file ends before the array's closing ]")
        number += 1
        yield f"line {cursor.line} (row {number})", cursor.row()
        if not (cursor.take(",") or cursor.done() or cursor.text.startswith("]", cursor.at)):
            raise cursor.error("not valid JSON: expecting , or ] before this")


def _wrapped_rows(value: object, known: frozenset[str]) -> list[Any] | None:
    if not isinstance(value, dict):
        return None
    columns = list(value.values())
    if all(
        isinstance(c, dict) and c and all(map(str.isdigit, c)) and c.keys() == columns[0].keys()
        for c in columns
    ):
        # What a data frame's `to_json` writes unless it is told otherwise.
        return (
            [{name: column[index] for name, column in value.items()} for index in columns[0]]
            if columns
            else None
        )
    lists = [
        rows
        for name, rows in value.items()
        if key_of(name) not in known and isinstance(rows, list) and rows and isinstance(rows[0], dict)
    ]
    is_a_row = sum(key_of(name) in known for name in value) > 1
    return lists[0] if len(lists) == 1 and not is_a_row else None
