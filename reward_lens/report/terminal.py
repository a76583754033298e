"""Printing to a terminal. Users' text stays text: nothing in it is read as markup or as a control code."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from reward_lens.report.answering import CARE, SHIP, STOP, WAIT, stance_of
from reward_lens.report.page import Block, Highlighted, Page, Table

# Control characters, but for the tab and the line break, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# A file or a pipe has no width to fit, so tables there may be this wide.
_WIDTH_WITHOUT_TERMINAL = 200
# A terminal has no shades, so it marks the pieces of a text that weigh at least this much.
_LEAST_MARKED_WEIGHT = 0.5
_AS_WRITTEN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
_COLOURS = {STOP: "red", WAIT: "yellow", CARE: "yellow", SHIP: "green"}
_INDENT = "   "


def show(page: Page, folder: Path | None, *, brief: bool = False) -> None:
    """Print a page's answer, and then where its files are. Unless it is `brief`, the whole report follows."""
    console = _console()
    _print_answer(console, page)
    if not brief:
        _print_details(console, page)
    if folder:
        hint = " (--verbose prints the report)" if brief and page.body else ""
        _print_line(console, f"Report, plots and data: {folder}{hint}", "dim")


def as_text(page: Page) -> str:
    """Return a page's answer as a terminal has it, without colour."""
    text = io.StringIO()
    _print_answer(Console(file=text, width=_WIDTH_WITHOUT_TERMINAL, force_jupyter=False, **_AS_WRITTEN), page)
    return text.getvalue().rstrip()


def say(*lines: str) -> None:
    """Print each line as it is, without wrapping it."""
    if lines:
        _console().print(harmless("\n".join(lines)), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table that fits the terminal. A long cell is folded, and never cut."""
    _print_table(_console(), Table("", headings, list(rows)))


def harmless(text: str) -> str:
    """Return the text with each control character written out as its Python escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def number(value: float | None, spec: str = ".2f") -> str:
    """Write a number in the format `spec`, or a dash if there is none."""
    return "-" if value is None else format(value, spec)


def interval(low: float | None, high: float | None, spec: str = ".2f") -> str:
    """Write the ends of an interval: `[0.40, 0.60]`."""
    return f"[{number(low, spec)}, {number(high, spec)}]"


def with_interval(value: float | None, low: float | None, high: float | None, spec: str = ".2f") -> str:
    """Write a number with its interval, if it has one: `0.50 [0.40, 0.60]`."""
    if low is None:
        return number(value, spec)
    return f"{number(value, spec)} {interval(low, high, spec)}"


def _console() -> Console:
    width = None if sys.stdout.isatty() else _WIDTH_WITHOUT_TERMINAL
    return Console(width=width, **_AS_WRITTEN)


def _print_answer(console: Console, page: Page) -> None:
    _print_line(console, page.verdict, f"bold {_COLOURS.get(stance_of(page.verdict), '')}")
    console.print()
    _print_blocks(console, page.brief)
    if page.untested:
        _print_labelled(console, "Not tested:", f"{'; '.join(page.untested)}.")
    if page.next_step:
        _print_labelled(console, "Next:", page.next_step)


def _print_details(console: Console, page: Page) -> None:
    for block in page.body:
        console.print()
        _print_blocks(console, [block])
    if page.regime:
        console.print()
    for name, value in page.regime.items():
        _print_labelled(console, f"{name}:", str(value))


def _print_blocks(console: Console, blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            _print_table(console, block)
        elif isinstance(block, Highlighted):
            _print_highlighted(console, block)
        else:
            _print_line(console, block)


def _print_line(console: Console, line: str, style: str = "") -> None:
    console.print(Text(harmless(line), style), soft_wrap=True)


def _print_labelled(console: Console, label: str, line: str) -> None:
    console.print(Text.assemble((harmless(label), "bold"), " ", harmless(line)), soft_wrap=True)


def _print_table(console: Console, block: Table) -> None:
    if block.caption:
        _print_line(console, block.caption)
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in block.headings:
        grid.add_column(harmless(heading), overflow="fold")
    for row in block.rows:
        grid.add_row(*(harmless(str(cell)) for cell in row))
    console.print(grid)


def _print_highlighted(console: Console, block: Highlighted) -> None:
    """Print each text on one line, with its heavy pieces «between guillemets»."""
    _print_line(console, block.caption, "bold")
    if block.note:
        _print_line(console, f"{_INDENT}{block.note}")
    width = max((len(label) for label, _ in block.texts), default=0)
    for label, pieces in block.texts:
        line = Text.assemble((f"{_INDENT}{harmless(label):{width}}  ", "dim"))
        for text, weight in pieces:
            if abs(weight) >= _LEAST_MARKED_WEIGHT:
                line.append(f"«{_visible(text)}»", "cyan" if weight > 0 else "yellow")
            else:
                line.append(_visible(text))
        console.print(line, soft_wrap=True)


def _visible(text: str) -> str:
    """Return the text with line breaks, and whatever else would not show, written out as Python's escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
