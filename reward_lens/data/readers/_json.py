"""Records from JSON and JSON Lines, with the line on which each starts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from reward_lens.data.readers._table import MAX_ROW_CHARACTERS, REPEATED, TOO_DEEP, TOO_LONG, key_of
from reward_lens.records.errors import InputError

# Files joined end to end keep their byte-order marks.
_GAP = re.compile(r"[\s\ufeff]*")


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in items:
        fields[name] = REPEATED if name in fields and fields[name] != value else value
    return fields


# Numbers keep their spelling, so a response of 1.10 does not become 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_object, strict=True)


class _Cursor:
    """Walks the text once, decoding a value at a time and counting lines as it goes."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.at, self.line = 0, 1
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

    def value(self) -> Any:
        try:
            value, end = _DECODER.raw_decode(self.text, self.at)
        except RecursionError:
            raise self.error(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            spot = f"line {error.lineno}, column {error.colno}"
            raise self.error(f"not valid JSON: {cause[0].lower()}{cause[1:]} at {spot}") from None
        self.advance(end)
        return value


def json_lines_records(name: str, text: str, known: frozenset[str]) -> Iterator[tuple[str, object]]:
    """As `json_records`, refusing an overlong line before any time goes into parsing it."""
    start, line = 0, 1
    while len(text) - start > MAX_ROW_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_ROW_CHARACTERS + 1)
        if end < 0:
            raise InputError(f"{name}, line {line}: {TOO_LONG}")
        line += text.count("\n", start, end + 1)
        start = end + 1
    return json_records(name, text, known)


def json_records(name: str, text: str, known: frozenset[str]) -> Iterator[tuple[str, object]]:
    """Objects one after another, an array of them, or one object around such an array."""
    cursor = _Cursor(name, text)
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
        yield f"line {cursor.line} (row {number})", cursor.value()
        if not (cursor.take(",") or cursor.done() or cursor.text.startswith("]", cursor.at)):
            raise cursor.error("not valid JSON: expecting , or ] before this")


def _wrapped_rows(value: object, known: frozenset[str]) -> list[Any] | None:
    if not isinstance(value, dict):
        return None
    lists = [
        rows
        for name, rows in value.items()
        if key_of(name) not in known and isinstance(rows, list) and rows and isinstance(rows[0], dict)
    ]
    is_a_row = sum(key_of(name) in known for name in value) > 1
    return lists[0] if len(lists) == 1 and not is_a_row else None
