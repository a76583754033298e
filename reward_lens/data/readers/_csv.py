"""Records from CSV and TSV. The header row shows the separator and where the table starts."""

import ast
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from reward_lens.data.readers._table import MAX_ROW_CHARACTERS, REPEATED, TOO_LONG, key_of, refuse_long_lines
from reward_lens.records.errors import InputError

_SEPARATORS = ",\t;|"
_HEADER_LINES = 50
_HEADER_CHARACTERS = 100_000
_MESSAGES = re.compile(r"""\[\s*\{\s*(["'])(role|content|from|value)\1\s*:""")


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    padded: bool


def csv_records(name: str, text: str, known: frozenset[str]) -> Iterable[tuple[str, object]]:
    refuse_long_lines(name, text)
    lines = io.StringIO(text).readlines()
    header = _find_header(lines, known)
    if header is None:
        return []
    # The limit is the whole process's, so it is put back.
    previous = csv.field_size_limit(MAX_ROW_CHARACTERS)
    try:
        records = list(_records(name, lines, header))
    finally:
        csv.field_size_limit(previous)
    for column in records[0][1].keys() if records else ():
        if key_of(column) in known and all(_MESSAGES.match(str(cells[column])) for _, cells in records):
            for place, cells in records:
                cells[column] = _messages(cells[column], f"{name}, {place}: {column!r}")
    return records


def _messages(cell: str, where: str) -> object:
    """Chat messages that were flattened into a cell: as JSON, or by pandas as a Python literal."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    raise InputError(f"{where} holds chat messages that are not valid JSON; save the data as JSONL")


def _find_header(lines: list[str], known: frozenset[str]) -> _Header | None:
    """The first line that names two known columns; failing that, the likeliest header."""
    candidates = []
    filled = [(number, line) for number, line in enumerate(lines[:_HEADER_LINES], 1) if line.strip()]
    for number, line in filled:
        line = line[:_HEADER_CHARACTERS]
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            padded = len(names) > 1 and line.count(f"{separator} ") == len(names) - 1
            keys = {key_of(name) for name in names} - {""}
            hits = len(keys & known)
            rank = (hits > 1, hits == len(keys) == 1, len(keys) > 1, -number, hits, len(keys))
            candidates.append((rank, _Header(number, separator, names, padded)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _records(name: str, lines: list[str], header: _Header) -> Iterator[tuple[str, dict[str, Any]]]:
    reader = csv.reader(
        lines[header.line :], delimiter=header.separator, skipinitialspace=header.padded, strict=True
    )
    names = [column.strip() for column in header.names]
    repeated = {column: REPEATED for column, count in Counter(names).items() if column and count > 1}
    width = max((at for at, column in enumerate(names, 1) if column), default=0)
    line = header.line + 1
    try:
        for cells in reader:
            filled = any(cell.strip() for cell in cells)
            if filled and (len(cells) < width or any(cell.strip() for cell in cells[width:])):
                hint = f"; put quotes around text that holds {header.separator!r} or a line break"
                raise InputError(f"{name}, line {line}: expected {width} cells, found {len(cells)}{hint}")
            # Exports joined end to end repeat their header.
            if filled and [cell.strip("\ufeff ") for cell in cells] != names:
                record = {column: cell for column, cell in zip(names, cells, strict=False) if column}
                yield f"line {line}", record | repeated
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        quoting = 'a quoted cell is not closed properly; inside quotes, write " as ""'
        cause = TOO_LONG if "field limit" in str(error) else quoting
        raise InputError(f"{name}, line {line}: {cause}") from None
