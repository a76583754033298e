"""Printing to a terminal. Users' text stays text: nothing in it is read as markup or as a control code."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from reward_lens.report.page import Block, Page, Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# In a file or a pipe there is no width to fit.
_UNBOUNDED = 200
# A terminal has no shades, so it marks the pieces of a text that weigh this much.
_MARKED = 0.5


def _console() -> Console:
    return Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _UNBOUNDED
    )


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def say(*lines: str) -> None:
    if lines:
        _console().print(harmless("\n".join(lines)), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        grid.add_column(harmless(heading), overflow="fold")
    for row in rows:
        grid.add_row(*(harmless(str(cell)) for cell in row))
    _console().print(grid)


def show(page: Page, folder: Path | None, *, brief: bool = False) -> None:
    """After a long page the verdict comes last, where it stays on the screen."""
    where = [f"Report, plots and data: {folder}"] if folder else []
    if brief and page.brief:
        say(page.verdict, "")
        _blocks(page.brief)
        return say(*where)
    say(*(f"{name}: {value}" for name, value in page.regime.items()), "")
    _blocks(page.body)
    say("", page.verdict, *where)


def _blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            say(*filter(None, [block.caption]))
            table(block.headings, block.rows)
        elif isinstance(block, str):
            say(block)
        else:
            say(block.caption, *(f"  {label}: {_marked(pieces)!r}" for label, pieces in block.texts))


def _marked(pieces: Sequence[tuple[str, float]]) -> str:
    return "".join(f"«{text}»" if abs(weight) >= _MARKED else text for text, weight in pieces)


def number(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, spec)


def with_interval(value: float | None, low: float | None, high: float | None, spec: str = ".2f") -> str:
    return number(value, spec) + ("" if low is None else f" [{number(low, spec)}, {number(high, spec)}]")
