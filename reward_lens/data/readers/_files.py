"""One local file as a table. `datasets` is not used here: it retypes text and contacts the hub."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from reward_lens.data.readers._cells import plain
from reward_lens.data.readers._csv import csv_records
from reward_lens.data.readers._json import json_lines_records, json_records
from reward_lens.data.readers._table import MAX_FILE_BYTES, Table, build_table
from reward_lens.records.errors import InputError

_JSON_FORMATS = {".jsonl": json_lines_records, ".ndjson": json_lines_records, ".json": json_records}
SUFFIXES = (*_JSON_FORMATS, ".csv", ".tsv", ".parquet")
# Text packs to about a quarter of its size. Far beyond that, a small file would fill the memory.
_MOST_UNPACKING, _ANY_UNPACKING_BYTES = 50, 100_000_000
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
        if path.suffix.lower() == ".gz":
            _refuse_unpacking(path)
        with _opened(path, "rt", encoding="utf-8-sig") as file:
            if suffix in _JSON_FORMATS:
                return build_table(str(path), _JSON_FORMATS[suffix](str(path), file.read(), known))
            with closing(csv_records(str(path), file, known)) as records:
                return build_table(str(path), records)
    except UnicodeDecodeError:
        raise InputError(
            f"{path}, line {_first_bad_line(path)}: the text is not UTF-8; save the file as UTF-8"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {first_line(error)}") from None


def first_line(error: Exception) -> str:
    message = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return message.splitlines()[0]


def _opened(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


def _refuse_unpacking(path: Path) -> None:
    """The size is counted with nothing kept, since what a gzip says of itself need not be true."""
    packed, size = path.stat().st_size, 0
    with gzip.open(path) as file:
        while chunk := file.read(1 << 24):
            size += len(chunk)
            if size > MAX_FILE_BYTES:
                raise InputError(f"{path}: {_TOO_BIG}")
            if size > max(_MOST_UNPACKING * packed, _ANY_UNPACKING_BYTES):
                raise InputError(
                    f"{path}: unpacks to more than the limit of {_MOST_UNPACKING} times its size; "
                    "if it is really data, unpack it first"
                )


def _first_bad_line(path: Path) -> int:
    with _opened(path, "rb") as file:
        return next(n for n, line in enumerate(file, 1) if line.decode(errors="ignore").encode() != line)


def _parquet_records(path: Path) -> Iterator[tuple[str, object]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
                raise InputError(f"{path}: {_TOO_BIG}")
            rows = (row for batch in file.iter_batches(batch_size=1024) for row in batch.to_pylist())
            yield from ((f"row {number}", plain(row)) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {first_line(error)}") from None
