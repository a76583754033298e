"""What each label says: that `a` won, that `b` won, or a tie. Never a guess."""

import re
import unicodedata
import warnings
from typing import NamedTuple

from reward_lens.data.readers._layout import Layout
from reward_lens.data.readers._options import Option, both_forms, parse_option
from reward_lens.data.readers._table import Row, RowError, listed, located, shown
from reward_lens.data.readers._turns import as_name
from reward_lens.records.errors import InputError

_WORDS = {
    "a": "a first left responsea modela outputa answera a>b a>>b",
    "b": "b second right responseb modelb outputb answerb b>a b>>a",
    "tie": "tie tied draw equal same both neither bothbad bothgood tiebothbad a=b",
}
_SPELLINGS = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_NUMBER = re.compile(r"[+-]?\d{1,9}([.,]\d*)?(e[+-]?\d+)?")
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Vote(NamedTuple):
    outcome: str
    annotator: str | None


class _Ballot(NamedTuple):
    label: str
    annotator: str | None


def _canonical(label: str) -> str:
    """Spreadsheets and data frames write the label 1 as 1.0, 1,00 or 1E+00."""
    label = unicodedata.normalize("NFKC", label).casefold()
    if _NUMBER.fullmatch(label):
        return f"{float(label.replace(',', '.')):.12g}"
    return re.sub(r"[\s_()]|(?<=\w)-|\.$", "", label)


def parse_labels(labels: Option) -> dict[str, str]:
    """Each label's outcome, as the user gave them."""
    choices = parse_option(labels, "labels", _WORDS, "a=1,b=2,tie=0")
    meanings: dict[str, str] = {}
    for outcome, values in choices.items():
        for value in values:
            if meanings.setdefault(_canonical(value), outcome) != outcome:
                raise InputError(f"labels: {value!r} is given two meanings")
    return meanings


def is_tie(layout: Layout, row: Row) -> bool:
    column = layout.header("tie")
    flag = as_name(layout.cell(row, "tie"), column) or "false"
    if _canonical(flag) not in _TRUTH:
        raise RowError(f"{column!r} should be true or false, not {shown(flag)}")
    return _TRUTH[_canonical(flag)]


def read_votes(layout: Layout, given: dict[str, str]) -> list[list[Vote]]:
    """Each row's votes. The whole column is read first, as one row cannot show what its label means."""
    rows = layout.table.rows
    ballots, items = [], []
    for row in rows:
        with located(row.where):
            ballots.append(_ballots(layout, row))
            names = [as_name(layout.cell(row, field), layout.header(field)) for field in layout.ids]
            items.append({name: side for name, side in zip(names, "ab", strict=True) if name})
    seen = {label: _canonical(label) for cast in ballots for label, _ in cast}
    ties = {word for word, outcome in (_SPELLINGS | given).items() if outcome == "tie"}
    decisive = {label for label in seen if seen[label] not in ties}
    sides_given = bool({"a", "b"} & set(given.values()))
    # Labels of 0, 1 and 2 could be positions even where they match the items' ids.
    by_item = (
        not sides_given
        and not {seen[label] for label in decisive} <= {"0", "1", "2"}
        and all(
            label in named or label not in decisive
            for cast, named in zip(ballots, items, strict=True)
            for label, _ in cast
        )
    )
    meanings = dict.fromkeys(ties, "tie") | given
    if not (sides_given or by_item):
        columns = {layout.keys[field][0]: field[-1] for field in layout.sides if layout.has(field)}
        meanings = _SPELLINGS | columns | _numbered(layout, {seen[label] for label in decisive}) | meanings
    meanings = _soft(set(seen.values()), meanings) | meanings
    votes: list[list[Vote]] = []
    for row, cast, named in zip(rows, ballots, items, strict=True):
        votes.append([])
        for label, annotator in cast:
            outcome = named[label] if by_item and label in decisive else meanings.get(seen[label])
            if outcome is None:
                raise _unclear(layout, row, label, sorted(seen))
            votes[-1].append(Vote(outcome, annotator))
    return votes


def _ballots(layout: Layout, row: Row) -> list[_Ballot]:
    columns = [layout.table.headers[key] for key in layout.keys["label"]]
    annotator = as_name(layout.cell(row, "annotator"), layout.header("annotator"))
    labels = [as_name(cell, column) for cell, column in zip(layout.cells(row, "label"), columns, strict=True)]
    if is_tie(layout, row):
        return [_Ballot("tie", annotator)]
    if not any(labels):
        raise RowError(f"there is no label in {listed(columns)}")
    if len(columns) == 1:
        return [_Ballot(label, annotator) for label in labels if label]
    return [_Ballot(label, column) for label, column in zip(labels, columns, strict=True) if label]


def _numbered(layout: Layout, seen: set[str]) -> dict[str, str]:
    """Numbers explain themselves only where they are the numbers of the two columns.

    A 2 must occur: without one, the labels could as well count from 0, or answer yes and no.
    """
    fields = layout.sides if layout.has_text else layout.ids
    soft = {label for label in seen if _NUMBER.fullmatch(label) and 1 < float(label) < 2}
    if [re.sub(r"\D", "", layout.header(field)) for field in fields] != ["1", "2"] or not (
        "2" in seen or soft
    ):
        return {}
    if "0" not in seen or not seen - soft <= {"0", "1", "2"}:
        return {"1": "a", "2": "b"}
    warnings.warn(
        f"{layout.table.name}: labels 1 and 2 name the two columns, so 0 is read as a tie. "
        f"Confirm or change that with {both_forms('labels', 'a=1,b=2,tie=0')}",
        stacklevel=6,
    )
    return {"1": "a", "2": "b", "0": "tie"}


def _soft(seen: set[str], meanings: dict[str, str]) -> dict[str, str]:
    """Where labels have fractions, one between the numbers of the two sides goes to the nearer."""
    numbers = {label: float(label) for label in seen if _NUMBER.fullmatch(label)}
    ends = {
        float(label): side for label, side in meanings.items() if side != "tie" and _NUMBER.fullmatch(label)
    }
    if sorted(ends.values()) != ["a", "b"] or all(number.is_integer() for number in numbers.values()):
        return {}
    low, high = sorted(ends)
    middle = (low + high) / 2
    return {
        label: "tie" if number == middle else ends[low if number < middle else high]
        for label, number in numbers.items()
        if low < number < high
    }


def _unclear(layout: Layout, row: Row, label: str, seen: list[str]) -> InputError:
    a, b = map(layout.header, layout.sides if layout.has_text else layout.ids)
    problem = (
        "ambiguous" if _canonical(label) in {"2", *_TRUTH} or re.fullmatch(r"0\.\d+", label) else "not known"
    )
    return InputError(
        f"{row.where}: the meaning of the label {shown(label)} is {problem} (found {listed(seen, 6)}). "
        f"Say which label means that {a!r} (a) or {b!r} (b) won, with {both_forms('labels', 'a=X,b=Y,tie=Z')}"
    )
