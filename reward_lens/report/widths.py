"""How wide a table needs to be in HTML. On a narrower page each of its rows is laid out as a card."""

from rich.cells import cell_len

from reward_lens.report.page import Table

# The widths of a page, in em, under which a table may turn into cards. The last is wider than any page.
STEPS = (20, 26, 34, 44, 56, 68, 999)
# A cell of up to this many characters stays on one line. A longer one wraps, and needs this many too.
_SHORT = 26
_WRAPPED = 16
# The widths in a table, in em, of a mark, of any other character, and of the gap between two columns. They allow for
# a wide font.
_MARKS = " .,:;[]()/-"
_MARK = 0.34
_CHARACTER = 0.57
_GAP = 0.8


def is_short(cell: object) -> bool:
    """Whether a cell stays on one line. Chinese characters are twice as wide as others."""
    return cell_len(str(cell)) <= _SHORT


def least_width(table: Table) -> int:
    """Return the first of the `STEPS` at which the table fits."""
    width = 0.0
    for place, heading in enumerate(table.headings):
        cells = [*heading.split(), *(row[place] for row in table.rows)]
        width += max(map(_width, cells), default=0) + _GAP
    return next((step for step in STEPS if width <= step), STEPS[-1])


def _width(cell: object) -> float:
    if not is_short(cell):
        return _WRAPPED * _CHARACTER
    return sum(_MARK if char in _MARKS else _CHARACTER * cell_len(char) for char in str(cell))
