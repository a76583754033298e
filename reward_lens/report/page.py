"""The parts of a page, which describes a result once for the terminal, the HTML report and a notebook."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A text, cut into pieces. Each has a weight from -1 to 1, and one of 0 is not highlighted.
Pieces = list[tuple[str, float]]


class Table(NamedTuple):
    """A table with a caption, which may be empty. Each cell is shown as `str` writes it."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


def row_group(label: str, rows: Sequence[Sequence[object]]) -> list[list[object]]:
    """Return some rows of a table with a new first column, which has their shared label in the top row alone."""
    return [[label if place == 0 else "", *row] for place, row in enumerate(rows)]


class Picture(NamedTuple):
    """A plot that is drawn only when it is wanted. `name` is the stem of its files."""

    name: str
    caption: str
    draw: Callable[[], "Figure"]


class Highlighted(NamedTuple):
    """Some texts, each under a label, with the parts that matter highlighted. A `note` follows the caption."""

    caption: str
    texts: Sequence[tuple[str, Pieces]]
    note: str = ""


# One section of a page. A string is a paragraph.
Block = str | Table | Highlighted


class Page(NamedTuple):
    """All that is shown of one result. It opens with `verdict`, `brief`, `untested` and `next_step`, in that order.

    Attributes:
        title: The command that made the result.
        verdict: What the reader came for, in one short line.
        pictures: The plots.
        body: The full results.
        regime: The conditions under which the result was measured, by name.
        limits: What the result does not show.
        data: The figures as flat rows, for `results.csv` and for a DataFrame.
        brief: The few things that matter, from the gravest down.
        untested: What was not tested, each in a few words.
        next_step: What to do next, with its command.
    """

    title: str
    verdict: str
    pictures: Sequence[Picture] = ()
    body: Sequence[Block] = ()
    regime: Mapping[str, object] = {}
    limits: Sequence[str] = ()
    data: Sequence[Mapping[str, Any]] = ()
    brief: Sequence[Block] = ()
    untested: Sequence[str] = ()
    next_step: str = ""
