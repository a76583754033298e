"""Tell a file from a folder, a hub name and rows already in memory."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reward_lens.data.readers._files import SUFFIXES, first_line, read_file, suffix_of
from reward_lens.data.readers._join import combine
from reward_lens.data.readers._layout import known_keys
from reward_lens.data.readers._options import Choices
from reward_lens.data.readers._table import Table, build_table, listed
from reward_lens.records.errors import InputError

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]] | Mapping[str, Iterable[Mapping[str, Any]]]

_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<config>[\w.-]+))?")
_FILE_ENDING = re.compile(r"\.[A-Za-z]{2,7}$")


def read_source(source: Source, columns: Choices, split: str | None, *, with_votes: bool) -> Table:
    if not isinstance(source, str | os.PathLike):
        return _read_rows("the data set", source, split)
    if not str(source).strip():
        raise InputError("the name of the data is empty")
    path = Path(os.path.expanduser(source))
    if os.path.isdir(path):
        return _read_folder(path, columns, split, with_votes)
    if os.path.exists(path):
        if split is not None:
            raise InputError(f"{path}: a single file has no splits, so {split!r} cannot be chosen")
        return read_file(path, known_keys(columns))
    hub = _HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    if hub is None or _FILE_ENDING.search(path.name) or os.path.isdir(path.parent):
        raise InputError(f"{source}: no such file or folder")
    return _read_hub(hub["repository"], hub["config"], split)


def _read_folder(folder: Path, columns: Choices, split: str | None, with_votes: bool) -> Table:
    files = sorted(path for path in folder.glob("[!.]*") if suffix_of(path) in SUFFIXES)
    if split is not None:
        files = [path for path in files if re.search(rf"(^|[_.-]){re.escape(split)}[_.-]", path.name)]
    if not files:
        named = f" named for the split {split!r}" if split else ""
        raise InputError(f"{folder}: holds no data file ({', '.join(SUFFIXES)}){named}")
    shards = len({re.sub(r"\d+-of-\d+", "", path.name) for path in files}) == 1
    if shards or len(files) == 2:
        tables = [read_file(path, known_keys(columns)) for path in files]
        if table := combine(str(folder), tables, columns, shards=shards, with_votes=with_votes):
            return table
    raise InputError(f"{folder}: holds several data sets; pass one of {listed(p.name for p in files)}")


def _read_hub(repository: str, config: str | None, split: str | None) -> Table:
    import datasets

    try:
        data = datasets.load_dataset(repository, config, split=split)
    except Exception as error:  # Its failures share no base class.
        cause = f"no such file, and no data set could be loaded from the hub: {first_line(error)}"
        raise InputError(f"{repository}: {cause}") from error
    return _read_rows(repository, data, None)


def _read_rows(name: str, data: Any, split: str | None) -> Table:
    if isinstance(data, Mapping):
        if split is None and len(data) == 1:
            [split] = data
        if split not in data:
            raise InputError(f"{name}: choose a split with --split (split= in Python): {listed(data)}")
        data = data[split]
    elif split is not None:
        raise InputError(f"{name}: has no splits, so {split!r} cannot be chosen")
    if not isinstance(data, Iterable):
        raise InputError(f"expected a path, a hub name, a Dataset or rows, not {type(data).__name__}")
    if hasattr(data, "with_format"):
        data = data.with_format(None)  # A Dataset may be set to give tensors.
    return build_table(name, ((f"row {number}", row) for number, row in enumerate(data, 1)))
