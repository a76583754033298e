"""Several files as one table: shards end to end, or votes joined to their texts."""

import warnings

from reward_lens.data.readers._layout import item_keys, label_keys
from reward_lens.data.readers._options import Choices
from reward_lens.data.readers._table import Row, RowError, Table, located, shown
from reward_lens.data.readers._turns import as_name
from reward_lens.records.errors import InputError


def combine(
    name: str, tables: list[Table], columns: Choices, *, shards: bool, with_votes: bool
) -> Table | None:
    """None if the tables do not belong together. Joined texts repeat, once for each vote."""
    headers = {key: header for table in tables for key, header in table.headers.items()}
    if shards:
        name = tables[0].name if len(tables) == 1 else name
        return Table(name, headers, [row for table in tables for row in table.rows])
    votes = [table for table in tables if label_keys(table, columns)]
    if len(votes) != 1 or not all("id" in table.headers for table in tables):
        return None
    [texts] = [table for table in tables if table is not votes[0]]
    return Table(name, headers, _join(votes[0], texts, item_keys(columns))) if with_votes else texts


def _join(votes: Table, texts: Table, items: frozenset[str]) -> list[Row]:
    by_id: dict[str, Row] = {}
    for row in texts.rows:
        if (first := by_id.setdefault(_id(row), row)) is not row:
            raise InputError(f"{row.where}: the id {shown(_id(row))} is already used at {first.where}")
    in_both = sorted(items & votes.headers.keys() & texts.headers.keys())
    rows, used = [], set()
    for vote in votes.rows:
        shared_id = _id(vote)
        if shared_id not in by_id:
            raise InputError(f"{vote.where}: the id {shown(shared_id)} is not in {texts.name}")
        text = by_id[shared_id]
        row = Row.of(f"{vote.where} with {text.source}", text.place, vote.cells | text.cells)
        with located(row.where):
            # Sides swapped between the files would silently reverse the vote.
            for key in in_both:
                if as_name(vote.get(key), key) != as_name(text.get(key), key):
                    raise RowError(f"the files disagree on {votes.headers[key]!r}")
        rows.append(row)
        used.add(shared_id)
    if unused := len(by_id) - len(used):
        warnings.warn(
            f"{texts.name}: {unused} of {len(by_id)} rows have no vote and are left out", stacklevel=6
        )
    return rows


def _id(row: Row) -> str:
    with located(row.where):
        if (value := as_name(row.get("id"), "id")) is None:
            raise RowError("'id' is empty")
        return value
