"""The rows of one file that may still be growing, each given once."""

import gzip
import io
import itertools
import json
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from reward_lens.data.readers.cells import as_python
from reward_lens.data.readers.csv_rows import parse_csv
from reward_lens.data.readers.errors import RowError, first_line
from reward_lens.data.readers.files import CSV_SUFFIXES, is_gzip, suffix_of
from reward_lens.data.readers.json_rows import parse_json
from reward_lens.data.readers.limits import MAX_ROW_CHARACTERS, TOO_LONG, check_file_size, checked_lines
from reward_lens.records.errors import InputError
from reward_lens.watching.logs.columns import KNOWN_KEYS

_BATCH = 1024
_SKIPPED_AT_ONCE = 1 << 20
# A file that changed within this many seconds is being written.
_STILL_WRITTEN = 2.0


class LogRow(NamedTuple):
    """One row of a log: its `place` from 1, its cells or the `RowError` that stands for them, and its bytes."""

    place: int
    cells: Any
    size: int


class UnfinishedError(Exception):
    """A file ends too soon. It is being written, or was cut."""


class Stream:
    """A file's rows. Each call of `new_rows` goes on from the last, and raises `UnfinishedError` at a torn end."""

    def __init__(self, path: Path, parse: Callable[[Path], Iterator[LogRow]] | None = None) -> None:
        self.path = path
        self.is_by_line = parse is None and suffix_of(path) in (".jsonl", ".ndjson", ".zst")
        self.is_live = False
        self._parse = parse or _parsed
        self._stamp: tuple[int, int] | None = None
        self._rows = 0
        self._offset = 0
        self._last_line = b""

    def has_changed(self) -> bool:
        """Say whether the file is another size or age than when this was last asked."""
        status = self.path.stat()
        earlier = self._stamp
        self._stamp = status.st_size, status.st_mtime_ns
        was_live = self.is_live
        self.is_live = _is_being_written(self.path)
        # A last line with no line break is held back while the file is live, so it is read once more after that.
        return self._stamp != earlier or (was_live and not self.is_live)

    def new_rows(self) -> Iterator[LogRow]:
        """Yield the rows that have not been given yet."""
        try:
            if self.is_by_line:
                yield from self._new_lines()
                return
            for row in itertools.islice(self._parse(self.path), self._rows, None):
                self._rows += 1
                yield row
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnfinishedError(first_line(error)) from None

    def _new_lines(self) -> Iterator[LogRow]:
        if not self._is_as_it_was_left():
            # A run that is resumed from a checkpoint writes its later steps again.
            self._offset = 0
            self._rows = 0
            self._last_line = b""
        with _opened_at(self.path, self._offset) as file:
            while line := file.readline(MAX_ROW_CHARACTERS):
                size = len(line)
                cells = _decoded(line)
                if size == MAX_ROW_CHARACTERS:
                    cells = RowError(TOO_LONG)
                    while line and not line.endswith(b"\n"):
                        line = file.readline(MAX_ROW_CHARACTERS)
                        size += len(line)
                if isinstance(cells, RowError) and not line.endswith(b"\n"):
                    raise UnfinishedError("its last line is cut short")
                self._offset += size
                self._rows += 1
                self._last_line = line
                if cells is not None:
                    yield LogRow(self._rows, cells, size)

    def _is_as_it_was_left(self) -> bool:
        """Whether the last line that was read is still in its place."""
        with _opened_at(self.path, self._offset - len(self._last_line)) as file:
            return file.read(len(self._last_line)) == self._last_line


@contextmanager
def _opened_at(path: Path, offset: int) -> Iterator[io.BufferedIOBase]:
    """Open a file, unpacked, at this many bytes from its start."""
    if path.suffix != ".zst":
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            file.seek(offset)
            yield file
        return

    import pyarrow

    try:
        with (
            path.open("rb") as packed,
            io.BufferedReader(pyarrow.CompressedInputStream(packed, "zstd")) as file,
        ):
            for start in range(0, offset, _SKIPPED_AT_ONCE):
                file.read(min(offset - start, _SKIPPED_AT_ONCE))
            yield file
    except OSError as error:
        if error.errno:
            raise
        raise UnfinishedError("it is not a whole Zstandard file") from None


def _decoded(line: bytes) -> Any:
    """Return a line's value, None for a blank line, or the `RowError` that says why it has none."""
    try:
        text = line.decode("utf-8-sig")
        return json.loads(text) if text.strip() else None
    except UnicodeDecodeError:
        return RowError("the text is not UTF-8")
    except (ValueError, RecursionError):
        return RowError("it is not a line of valid JSON (a file that is one array is named .json)")


def _parsed(path: Path) -> Iterator[LogRow]:
    """Yield the rows of a file that can only be read from its start."""
    if suffix_of(path) == ".parquet":
        yield from _parquet_rows(path)
        return
    opened = gzip.open if is_gzip(path) else open
    try:
        with opened(path, "rt", encoding="utf-8-sig", newline="") as file:
            if suffix_of(path) in CSV_SUFFIXES:
                rows = parse_csv(str(path), _whole_lines(path, file), KNOWN_KEYS, with_bad_rows=True)
            else:
                check_file_size(path, path.stat().st_size)
                rows = parse_json(str(path), file.read(), KNOWN_KEYS)
            for number, row in enumerate(rows, 1):
                yield LogRow(number, row.value, len(str(row.value)))
    except UnicodeDecodeError:
        raise UnfinishedError("the text is not UTF-8; save the file as UTF-8") from None
    except InputError as error:
        raise UnfinishedError(str(error).removeprefix(str(path)).lstrip(",: ")) from None


def _whole_lines(path: Path, file: TextIO) -> Iterator[str]:
    """Yield the lines of a CSV file. Half a row may look like a whole one, with `0.7` for `0.75`."""
    for line in checked_lines(str(path), file):
        if not line.endswith(("\n", "\r")) and _is_being_written(path):
            raise UnfinishedError("its last line is being written")
        yield line


def _is_being_written(path: Path) -> bool:
    return abs(time.time() - path.stat().st_mtime) < _STILL_WRITTEN


def _parquet_rows(path: Path) -> Iterator[LogRow]:
    import pyarrow
    import pyarrow.parquet

    numbers = itertools.count(1)
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            is_nested = any(pyarrow.types.is_nested(field.type) for field in file.schema_arrow)
            for batch in file.iter_batches(batch_size=_BATCH):
                size = batch.nbytes // max(len(batch), 1)
                for cells in batch.to_pylist():
                    yield LogRow(next(numbers), as_python(cells) if is_nested else cells, size)
    except (pyarrow.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise UnfinishedError("it is not a whole Parquet file") from None
