"""One local file as a table. `datasets` is not used here: it retypes text and contacts the hub."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from reward_lens.data.readers._csv import csv_records
from reward_lens.data.readers._json import json_lines_records, json_records
from reward_lens.data.readers._table import MAX_FILE_BYTES, Table, build_table
from reward_lens.records.errors import InputError

_TEXT_FORMATS = {
    ".jsonl": json_lines_records,
    ".ndjson": json_lines_records,
    ".json": json_records,
    ".csv": csv_records,
    ".tsv": csv_records,
}
SUFFIXES = (*_TEXT_FORMATS, ".parquet")
_TOO_BIG = f"the data is larger than the limit of {MAX_FILE_BYTES // 10**9} GB; split it"


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, known: frozenset[str]) -> Table:
    """`known` holds the keys of the columns that mean something, which tell a header from a title."""
    suffix = suffix_of(path)
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: unknown kind of file; save it as one of {', '.join(SUFFIXES)}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: {_TOO_BIG}")
        if suffix == ".parquet":
            return build_table(str(path), _parquet_records(path))
        text = _read_text(path)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {first_line(error)}") from None
    return build_table(str(path), _TEXT_FORMATS[suffix](str(path), text, known))


def first_line(error: Exception) -> str:
    message = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return message.splitlines()[0]


def _read_text(path: Path) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        data = bytearray()
        while chunk := file.read(1 << 24):
            data += chunk
            if len(data) > MAX_FILE_BYTES:
                raise InputError(f"{path}: {_TOO_BIG}")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8; save the file as UTF-8") from None


def _parquet_records(path: Path) -> Iterator[tuple[str, object]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
                raise InputError(f"{path}: {_TOO_BIG}")
            rows = (row for batch in file.iter_batches(batch_size=1024) for row in batch.to_pylist())
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {first_line(error)}") from None
