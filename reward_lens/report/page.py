"""A result as it is shown: one description, for the terminal, the HTML report and a notebook alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Picture(NamedTuple):
    """`name` is the stem of its files. It is drawn only when it is wanted."""

    name: str
    caption: str
    draw: Callable[[], "Figure"]


class Highlighted(NamedTuple):
    """Texts by label, each in pieces with a weight from -1 to 1."""

    caption: str
    texts: Sequence[tuple[str, Sequence[tuple[str, float]]]]


Block = str | Table | Highlighted


class Page(NamedTuple):
    """`limits` is what the result does not show, and `data` its figures as flat rows.

    `brief` is what a terminal shows after the verdict, unless it is asked for everything.
    """

    title: str
    verdict: str
    pictures: Sequence[Picture]
    body: Sequence[Block]
    regime: Mapping[str, object]
    limits: Sequence[str]
    data: Sequence[Mapping[str, Any]]
    brief: Sequence[Block] = ()


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
