"""Records from CSV and TSV. The header row shows the separator and where the table starts."""

import csv
import itertools
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from reward_lens.data.readers._table import MAX_ROW_CHARACTERS, REPEATED, TOO_LONG, key_of
from reward_lens.records.errors import InputError

_SEPARATORS = ",\t;|"
_HEADER_LINES = 50
_HEADER_CHARACTERS = 100_000


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    padded: bool


def csv_records(name: str, file: TextIO, known: frozenset[str]) -> Generator[tuple[int, object], None, None]:
    """A line at a time, so that the file is never held whole."""
    lines = _lines(name, file)
    first = list(itertools.islice(lines, _HEADER_LINES))
    if header := _find_header(first, known):
        # The limit is the whole process's, so it is put back.
        previous = csv.field_size_limit(MAX_ROW_CHARACTERS)
        try:
            yield from _records(name, itertools.chain(first[header.line :], lines), header)
        finally:
            csv.field_size_limit(previous)


def separator_of(lines: list[str], known: frozenset[str]) -> dict[str, Any]:
    """As keywords for `csv.reader`."""
    header = _find_header(lines, known)
    assert header
    return {"delimiter": header.separator, "skipinitialspace": header.padded}


def _lines(name: str, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS and not line.endswith("\n"):
            raise InputError(f"{name}, line {number}: {TOO_LONG}")
        yield line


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


def _records(name: str, lines: Iterable[str], header: _Header) -> Iterator[tuple[int, dict[str, Any]]]:
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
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
                yield line, record | repeated
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        quoting = 'a quoted cell is not closed properly; inside quotes, write " as ""'
        cause = TOO_LONG if "field limit" in str(error) else quoting
        raise InputError(f"{name}, line {line}: {cause}") from None
