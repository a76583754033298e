"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 15

errors = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(task: str, total: int, most: int = 0) -> Iterator[Callable[..., None]]:
    """Yields a function to call as each unit of work ends. `more` units may be added, up to `most` in all."""
    done, started = 0, time.monotonic()
    last = started
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TextColumn("{task.fields[left]}"))
    bar = Progress(*columns, console=errors, transient=True, redirect_stdout=False)
    handle = bar.add_task(task, total=total, left="")

    def advance(units: int = 1, *, more: int = 0) -> None:
        nonlocal done, last, total
        done, total, now = done + units, total + more, time.monotonic()
        left = f"after {_duration(now - started)}"
        if done:
            each = (now - started) / done
            left += f", about {_duration(each * (total - done))} left"
            left += f", or {_duration(each * (most - done))} if verdicts stay undecided up to the cap" * (
                most > total
            )
        bar.update(handle, completed=done, total=total, left=left)
        if not errors.is_terminal and now - last >= _SECONDS_BETWEEN_LINES:
            errors.print(f"{task}: {done} of {total} {left}")
            last = now

    with bar if errors.is_terminal else nullcontext():
        yield advance


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
