"""What every command's answer shares: whether to ship, the room on a first screen, and the next command."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from reward_lens.report.page import Block, Highlighted, Table

# A verdict opens with one of these, and then a colon. They go from the gravest down.
STOP = "Do not ship"
WAIT = "Do not ship yet"
CARE = "Ship with care"
SHIP = "Ship"
STANCES = (STOP, WAIT, CARE, SHIP)

# From the verdict to the next command, an answer has this many lines.
FIRST_SCREEN = 15
# Those are the verdict, the gap under it, what was not tested, and the next command.
_FRAME = 4


class Given(NamedTuple):
    """What a command was given, so that the next one can be written out. Python's results have placeholders.

    Attributes:
        data: The value of `--data`, or None if there was none.
        folder: Where the results are.
        flags: Those that say how to read the data and open the model.
    """

    data: str | None = "DATA"
    folder: str | Path = "FOLDER"
    flags: tuple[str, ...] = ()

    @property
    def reading(self) -> list[str]:
        """`--data` and the flags, as the next command takes them."""
        return ["--data", self.data, *self.flags] if self.data else list(self.flags)


def stance_of(verdict: str) -> str:
    """Return the words before a verdict's colon, which are one of the `STANCES` if it says whether to ship."""
    return verdict.partition(":")[0]


def command(*words: str | Path) -> str:
    """Write a `reward-lens` command so that a shell reads each word as it is."""
    return shlex.join(["reward-lens", *map(str, words)])


def as_many_as_fit(items: Iterable[Highlighted], beside: Iterable[Block]) -> list[Highlighted]:
    """Number the first few items, as many as fit on the first screen beside some other blocks. One always does."""
    room = FIRST_SCREEN - _FRAME - sum(map(_lines_in, beside))
    shown: list[Highlighted] = []
    for item in items:
        room -= _lines_in(item)
        if room < 0 and shown:
            break
        shown.append(item._replace(caption=f"{len(shown) + 1}. {item.caption}"))
    return shown


def _lines_in(block: Block) -> int:
    if isinstance(block, Table):
        # Its headings and the rule under them take a line each.
        return bool(block.caption) + 2 + len(block.rows)
    if isinstance(block, Highlighted):
        return 1 + bool(block.note) + len(block.texts)
    return 1
