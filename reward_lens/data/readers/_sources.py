"""Tell a file from a folder, a hub name and rows already in memory."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reward_lens.data.readers._cells import decoded, plain
from reward_lens.data.readers._files import SUFFIXES, first_line, read_file, suffix_of
from reward_lens.data.readers._formats import reshaped
from reward_lens.data.readers._join import combine
from reward_lens.data.readers._layout import known_keys, prompt_keys
from reward_lens.data.readers._options import Choices
from reward_lens.data.readers._table import Table, build_table, listed
from reward_lens.records.errors import InputError

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]] | Mapping[str, Iterable[Mapping[str, Any]]]

_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<config>[\w.-]+))?")
_SHARD = re.compile(r"(\d+)-of-(\d+)")
_FILE_ENDING = re.compile(r"\.[A-Za-z]{2,7}$")


def read_source(source: Source, columns: Choices, split: str | None, *, with_votes: bool) -> Table:
    table = _as_it_is(source, columns, split, with_votes)
    return reshaped(decoded(table, known_keys(columns), prompt_keys(columns)), columns)


def _as_it_is(source: Source, columns: Choices, split: str | None, with_votes: bool) -> Table:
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
    if (folder / "dataset_dict.json").is_file() or (
        (folder / "state.json").is_file() and any(folder.glob("*.arrow"))
    ):
        return _read_saved(folder, split)
    files = sorted(path for path in folder.glob("[!.]*") if suffix_of(path) in SUFFIXES)
    if split is not None:
        files = [path for path in files if re.search(rf"(^|[_.-]){re.escape(split)}[_.-]", path.name)]
    if not files:
        named = f" named for the split {split!r}" if split else ""
        raise InputError(f"{folder}: holds no data file ({', '.join(SUFFIXES)}){named}")
    shards = len({re.sub(r"\d+-of-\d+(-[0-9a-f]{16})?", "", path.name) for path in files}) == 1
    _require_every_shard(folder, files)
    if shards or len(files) == 2:
        tables = [read_file(path, known_keys(columns)) for path in files]
        if table := combine(str(folder), tables, columns, shards=shards, with_votes=with_votes):
            return table
    raise InputError(f"{folder}: holds several data sets; pass one of {listed(p.name for p in files)}")


def _require_every_shard(folder: Path, files: list[Path]) -> None:
    """Shards are numbered from 0 or from 1."""
    series: dict[tuple[str, str], dict[int, str]] = {}
    for path in files:
        if shard := _SHARD.search(path.name):
            series.setdefault((path.name[: shard.start()], shard[2]), {})[int(shard[1])] = shard[1]
    for (stem, total), present in series.items():
        starts = [first for first in (0, 1) if first <= min(present) and max(present) < first + int(total)]
        if starts and len(present) < int(total):
            width = len(next(iter(present.values())))
            numbers = [next(n for n in itertools.count(first) if n not in present) for first in starts]
            names = " or ".join(dict.fromkeys(f"{stem}{n:0{width}}-of-{total}" for n in numbers))
            raise InputError(
                f"{folder}: holds {len(present)} of {int(total)} shards, and lacks {names}. "
                "To read only part of the data, pass one file"
            )


def _read_saved(folder: Path, split: str | None) -> Table:
    import datasets

    try:
        data = datasets.load_from_disk(str(folder))
    except Exception as error:  # Its failures share no base class.
        raise InputError(f"{folder}: cannot be read as a saved data set: {first_line(error)}") from error
    return _read_rows(str(folder), data, split)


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
    if hasattr(data, "iterrows"):
        data = data.to_dict("records")  # type: ignore[attr-defined]
    if hasattr(data, "with_format"):
        data = data.with_format(None)  # A Dataset may be set to give tensors.
    return build_table(name, ((f"row {number}", plain(row)) for number, row in enumerate(data, 1)))
