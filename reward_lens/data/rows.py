"""One row of the user's data, which travels with every sample that was made from it.

A CSV cell is text unless its column is read as messages or lists, and a JSON number keeps its spelling. A pointer or a
list of responses stays as it stands in the data. A vote that is joined to its text has the cells of both. A column that
is spelt in several ways goes by its first spelling, and two columns with one name are both left out.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from reward_lens.data.names import key_of, names_truth
from reward_lens.records.base import digest

# These names can mean nothing but the truth. `gts` is what verl's dumps of rollouts call it.
CERTAIN_TRUTHS = ("ground_truth", "reward_model.ground_truth", "gts")
LIKELY_TRUTHS = ("solution", "answer", "reference")
# These are too loose to be taken for the truth, but put in doubt another column that says something else.
RIVAL_TRUTHS = (
    "gt",
    "target",
    "gold",
    "goldanswer",
    "finalanswer",
    "expected",
    "expectedanswer",
    "correctanswer",
)
_TRUTH_KEYS = frozenset(
    map(key_of, (*CERTAIN_TRUTHS, *LIKELY_TRUTHS, *RIVAL_TRUTHS, "reward_model", "data_source"))
)

# What a reader took a column for. A `possible label` has only a preference's values, in data that needs no label.
Use = Literal["response", "label", "possible label"]


class Row(Mapping[str, Any]):
    """A row's cells under their own column names, such as its ground truth, source, step and group.

    `opponent` is the response that a pairwise judge compares this row's responses with. `uses` names the columns in
    which the reader found responses or preferences.
    """

    def __init__(
        self,
        cells: Mapping[str, Any] | None = None,
        opponent: str | None = None,
        uses: Mapping[str, Use] | None = None,
    ) -> None:
        self._cells = {} if cells is None else cells
        self.opponent = opponent
        self.uses = uses or {}

    def __getitem__(self, column: str) -> Any:
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Row):
            return self.digest == other.digest
        return super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Row({dict(self)!r})"

    @cached_property
    def digest(self) -> str:
        """A short hash of the row, by which a stored audit names it without holding its cells."""
        try:
            written = json.dumps(dict(self), default=_as_json_value)
        except TypeError:
            written = repr(self)  # A cell has a key that JSON cannot write.
        return digest([written, self.opponent])[:16]

    def nested(self, column: str) -> Mapping[str, Any]:
        """Return the object in a column, or an empty one if the column holds something else."""
        cell = self.get(column)
        return cell if isinstance(cell, Mapping) else {}

    @property
    def truths(self) -> str:
        """The cells that may hold a ground truth, as text, by which two rows' answers can be told apart."""
        free = {
            column: cell
            for column, cell in self.items()
            if self.uses.get(column) not in ("label", "response")
        }
        return json.dumps(sorted(_truth_cells(free)))

    def against(self, opponent: str) -> "Row":
        """Return the same cells with this opponent."""
        return Row(self._cells, opponent, self.uses)


def _truth_cells(cells: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the key and the text of each cell that is named like a truth, also inside an object such as `extra_info`."""
    for name, cell in cells.items():
        if key_of(name) in _TRUTH_KEYS or names_truth(str(name)):
            yield key_of(name), repr(cell.tolist() if hasattr(cell, "tolist") else cell)
        elif isinstance(cell, Mapping):
            yield from _truth_cells(cell)


def _as_json_value(cell: Any) -> Any:
    """Return a cell as something that JSON can write. An array's `repr` rounds it and leaves out its middle."""
    return cell.tolist() if hasattr(cell, "tolist") else repr(cell)


# The row of a text that came from no file.
NO_ROW = Row()


class UnknownRow(Row):
    """A row that a stored audit names by its digest, and that the data at hand does not have."""

    def __init__(self, digest: str) -> None:
        super().__init__()
        self.digest = digest
