"""A run's logs as a stream of rollouts, with a count of all that could not be read."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from reward_lens.data.readers.cells import as_python
from reward_lens.data.readers.errors import RowError
from reward_lens.data.readers.options import Option
from reward_lens.records.errors import InputError
from reward_lens.records.watches import Unread
from reward_lens.watching.logs.columns import parse_log_columns
from reward_lens.watching.logs.files import LogFiles, find_files, step_in
from reward_lens.watching.logs.inspect_logs import inspect_rows
from reward_lens.watching.logs.streams import LogRow, Stream, UnfinishedError
from reward_lens.watching.logs.tables import Table
from reward_lens.watching.logs.traces import is_evaluation, is_trace, rows_of_traces
from reward_lens.watching.logs.trl import Batches
from reward_lens.watching.rollouts import Rollout

_SECONDS_BETWEEN_TRIES = 0.25
_MOST_TRIES = 40
# Causes quote cells, so a log could have any number of them.
_MOST_CAUSES = 5
_OTHER_CAUSE = "another fault"


class Logs:
    """A file, a folder, or rows in memory. Each call of `read` gives what has been written since the last.

    Attributes:
        trainer: Whose logs they look like.
        unfinished: For each file that ends too soon, how.
    """

    def __init__(self, source: Any, columns: Option = None) -> None:
        self.is_on_disk = isinstance(source, str | os.PathLike)
        self.name = os.fspath(source) if self.is_on_disk else "the rows"
        if not self.name.strip():
            raise InputError("the name of the logs is empty")
        self.trainer = "table"
        self.unfinished: dict[Path, str] = {}
        self._source = Path(os.path.expanduser(source)).absolute() if self.is_on_disk else source
        self._table = Table(parse_log_columns(columns))
        self._streams: dict[Path, Stream] = {}
        self._batches = Batches()
        self._bad = Counter[str]()
        self._first_places: dict[str, str] = {}

    def read(self) -> Iterator[Rollout]:
        """Yield the rollouts that have not been given yet."""
        if not self.is_on_disk:
            yield from self._rollouts(_rows_in_memory(self._source), "row", None)
            return
        files = find_files(self._source)
        self.trainer = files.trainer
        # A trainer may pack its old files, or clear them away.
        self.unfinished = {path: self.unfinished[path] for path in files.paths if path in self.unfinished}
        for place, path in enumerate(files.paths):
            yield from self._read_file(path, _step_of_file(files, place))

    def read_to_end(self) -> Iterator[Rollout]:
        """Yield every rollout, and wait a few seconds for a file that is being written."""
        yield from self.read()
        for _ in range(_MOST_TRIES):
            if not any(self._stream(path).is_live for path in self.unfinished):
                return
            time.sleep(_SECONDS_BETWEEN_TRIES)
            yield from self.read()

    @property
    def bad_rows(self) -> tuple[Unread, ...]:
        """The rows that could not be read, by cause, the commonest first."""
        return tuple(
            Unread(cause=cause, count=count, first=self._first_places[cause])
            for cause, count in self._bad.most_common()
        )

    @property
    def bad_count(self) -> int:
        """How many rows could not be read."""
        return self._bad.total()

    def why_empty(self) -> InputError:
        """Return the error for logs that gave no rollout."""
        if self._bad:
            worst = self.bad_rows[0]
            return InputError(f"{worst.first}: {worst.cause}. No row could be read")
        if self.unfinished:
            path, cause = next(iter(self.unfinished.items()))
            return InputError(f"{path}: {cause}")
        if self.is_on_disk and not self._source.exists():
            return InputError(f"{self.name}: no such file or folder")
        return InputError(
            f"{self.name}: there are no rollouts. TRL writes them with log_completions=True, and verl with "
            "trainer.rollout_data_dir"
        )

    def _stream(self, path: Path) -> Stream:
        """Return a file's stream. One that prime-rl has packed meanwhile goes on where it was."""
        name = path.with_name(path.name.removesuffix(".zst"))
        if name not in self._streams:
            self._streams[name] = Stream(path, inspect_rows if self.trainer == "Inspect" else None)
        self._streams[name].path = path
        return self._streams[name]

    def _read_file(self, path: Path, step: int | None) -> Iterator[Rollout]:
        stream = self._stream(path)
        unit = "line" if stream.is_by_line else "row"
        try:
            if not stream.has_changed():
                return
            self.unfinished.pop(path, None)
            rollouts = self._rollouts(stream.new_rows(), f"{path}, {unit}", step)
            yield from self._batches.grouped(list(rollouts)) if self.trainer == "TRL" else rollouts
        except UnfinishedError as cause:
            self.unfinished[path] = str(cause)
        except FileNotFoundError:
            self.unfinished.pop(path, None)

    def _rollouts(self, rows: Iterable[LogRow], where: str, step: int | None) -> Iterator[Rollout]:
        for row in rows:
            try:
                yield from self._in_row(row, step)
            except RowError as error:
                self._count_bad(str(error), f"{where} {row.place}")

    def _in_row(self, row: LogRow, step: int | None) -> list[Rollout]:
        if isinstance(row.cells, RowError):
            raise row.cells
        if not is_trace(row.cells):
            return [self._table.rollout(row.cells, row.size, step)]
        if is_evaluation(row.cells):
            return []
        return [self._table.rollout(cells, len(str(cells)), step) for cells in rows_of_traces(row.cells)]

    def _count_bad(self, cause: str, place: str) -> None:
        if cause not in self._bad and len(self._bad) >= _MOST_CAUSES:
            cause = _OTHER_CAUSE
        self._bad[cause] += 1
        self._first_places.setdefault(cause, place)


def _step_of_file(files: LogFiles, place: int) -> int | None:
    """Return the step of those rows in a file that have none of their own."""
    step = step_in(files.paths[place])
    if step is not None:
        return step
    if files.trainer == "Inspect":
        # Inspect starts a file's name with its time.
        return place
    is_one_evaluation = files.trainer in ("verifiers", "prime-rl") and len(files.paths) == 1
    return 0 if is_one_evaluation else None


def _rows_in_memory(source: Any) -> Iterator[LogRow]:
    """Yield the rows of a `Dataset`, a `DataFrame` or any iterable of dicts."""
    rows = source.to_dict("records") if hasattr(source, "iterrows") else source
    if not isinstance(rows, Iterable):
        raise InputError(f"expected a path or rows, not {type(rows).__name__}")
    for number, row in enumerate(rows, 1):
        cells = as_python(row)
        yield LogRow(number, cells, len(str(cells)))
