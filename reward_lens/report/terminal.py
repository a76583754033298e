"""Printing to a terminal. Users' text stays text: nothing in it is read as markup or as a control code."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# In a file or a pipe there is no width to fit.
_UNBOUNDED = 200


def _console() -> Console:
    return Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _UNBOUNDED
    )


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def say(*lines: str) -> None:
    _console().print(harmless("\n".join(lines)), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        grid.add_column(harmless(heading), overflow="fold")
    for row in rows:
        grid.add_row(*(harmless(str(cell)) for cell in row))
    _console().print(grid)


def number(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, spec)


def with_interval(value: float | None, low: float | None, high: float | None, spec: str = ".2f") -> str:
    return number(value, spec) + ("" if low is None else f" [{number(low, spec)}, {number(high, spec)}]")
