"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 15

errors = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each unit of work ends."""
    if errors.is_terminal:
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=errors, transient=True, redirect_stdout=False) as bar:
            handle = bar.add_task(task, total=total)
            yield lambda: bar.advance(handle)
        return

    done, started = 0, time.monotonic()
    last = started

    def advance() -> None:
        nonlocal done, last
        done += 1
        if (now := time.monotonic()) - last >= _SECONDS_BETWEEN_LINES:
            errors.print(f"{task}: {done} of {total} after {now - started:.0f} s")
            last = now

    yield advance
