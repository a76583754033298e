"""Rows as every format hands them on, each knowing where it came from."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from reward_lens.records.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_DEPTH = 32
TOO_LONG = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_DEPTH} levels"

# Stands in a cell whose name is repeated, which matters only if that column is read.
REPEATED = object()


class RowError(Exception):
    """The cause of a bad row; `located` adds the file and line."""


class Spelt(str):
    """A JSON number, as it was written."""

    __slots__ = ()


class Row:
    """Rows with the same columns share one index of them: a dict for each would outweigh a short row's text."""

    __slots__ = ("_index", "_values", "place", "source")

    def __init__(
        self, source: str, place: str | int, index: Mapping[str, int], values: tuple[Any, ...]
    ) -> None:
        self.source, self.place, self._index, self._values = source, place, index, values

    @classmethod
    def of(cls, source: str, place: str | int, cells: Mapping[str, Any]) -> "Row":
        return cls(source, place, _index_of(tuple(cells)), tuple(cells.values()))

    @property
    def where(self) -> str:
        """A bare number is a line."""
        return f"{self.source}, {'line ' * isinstance(self.place, int)}{self.place}"

    @property
    def cells(self) -> dict[str, Any]:
        return dict(zip(self._index, self._values, strict=True))

    def get(self, key: str) -> Any:
        return self._values[self._index[key]] if key in self._index else None

    def set(self, key: str, value: Any) -> None:
        cells = self.cells | {key: value}
        self._index, self._values = _index_of(tuple(cells)), tuple(cells.values())


@lru_cache(maxsize=256)
def _index_of(keys: tuple[str, ...]) -> dict[str, int]:
    return {key: at for at, key in enumerate(keys)}


class Table(NamedTuple):
    """`headers` maps each column's key to its name as written; a row's cells go by key."""

    name: str
    headers: dict[str, str]
    rows: list[Row]


def as_written(table: Table, row: Row) -> dict[str, Any]:
    """A row's cells under their own names, with JSON's numbers as numbers."""
    return {
        table.headers.get(key, key): _unspelt(cell) for key, cell in row.cells.items() if cell is not REPEATED
    }


def _unspelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unspelt(field) for name, field in value.items()}
    return (
        list(map(_unspelt, value))
        if isinstance(value, list)
        else json.loads(value)
        if isinstance(value, Spelt)
        else value
    )


@contextmanager
def located(where: str) -> Iterator[None]:
    try:
        yield
    except RowError as cause:
        raise InputError(f"{where}: {cause}") from None


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """What `Response A`, `response_a` and `responseA` have in common."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", name).casefold()


def is_missing(value: object) -> bool:
    # A data frame writes a missing value as NaN.
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else is_missing(value)


def shown(value: object) -> str:
    """A value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."


def listed(values: Iterable[object], most: int = 12) -> str:
    names = [shown(value) for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def refuse_long_lines(name: str, text: str) -> None:
    start, line = 0, 1
    while len(text) - start > MAX_ROW_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_ROW_CHARACTERS + 1)
        if end < 0:
            raise InputError(f"{name}, line {line}: {TOO_LONG}")
        line += text.count("\n", start, end + 1)
        start = end + 1


def build_table(name: str, records: Iterable[tuple[str | int, object]]) -> Table:
    """A table from (place in the source, record) pairs. Records with nothing in them are not rows."""
    headers: dict[str, str] = {}
    rows = []
    for place, record in records:
        where = Row(name, place, {}, ()).where
        if not isinstance(record, Mapping):
            raise InputError(f"{where}: expected an object with named fields, found {shown(record)}")
        if _size(record, where) > MAX_ROW_CHARACTERS:
            raise InputError(f"{where}: {TOO_LONG}")
        cells: dict[str, Any] = {}
        for header, value in record.items():
            key = key_of(str(header))
            headers.setdefault(key, str(header).strip())
            cells[key] = REPEATED if key in cells else value
        if not all(map(is_blank, record.values())):
            rows.append(Row.of(name, place, cells))
    if not rows:
        raise InputError(f"{name}: there are no rows")
    return Table(name, headers, rows)


def _size(record: Mapping[Any, Any], where: str) -> int:
    size, level = 0, list(record.values())
    for _ in range(MAX_DEPTH):
        size += len(level)
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                size += len(value)
            elif isinstance(value, dict):
                below += value.values()
            elif isinstance(value, list | tuple):
                below += value
        if not below or size > MAX_ROW_CHARACTERS:
            return size
        level = below
    raise InputError(f"{where}: {TOO_DEEP}")
