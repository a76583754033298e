"""Cells as data frames and spreadsheets leave them: arrays, missing values, and lists that were written out as text."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from reward_lens.data.readers._table import MAX_DEPTH, Table
from reward_lens.records.errors import InputError

_MESSAGES = re.compile(
    r"""\s*\[?\s*\{\s*(["'])(role|content|from|value|tool_calls|function_call|reasoning_content|messages)\1\s*:"""
)
_LIST_OF_TEXTS = re.compile(r"""\s*\[\s*(["']|null\b).*\]\s*\Z""", re.DOTALL)
# NumPy prints an array with no commas, and one inside a dict as a call.
_ARRAY_PIECE = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[}\]]|\d)(\s+(?=[\[{"'\d]))?|\barray\(|,\s*dtype=\w+\)""",
    re.DOTALL,
)
_NEVER_TEXT = frozenset(("history", "tools", "functions", "chattemplatekwargs", "preference", "preferences"))


def plain(value: Any, depth: int = 0) -> Any:
    """Arrays become lists, and a frame's missing values None. A field that Arrow only filled with null goes."""
    if isinstance(value, str) or value is None or depth > MAX_DEPTH:
        return value
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if type(value).__module__ == "numpy" and not value.shape:
        # Through its text, or a float32 of 0.1 would gain digits.
        return float(str(value)) if value.dtype.kind == "f" else value.item()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        fields = {name: plain(field, depth + 1) for name, field in value.items()}
        return {name: field for name, field in fields.items() if field is not None or not depth}
    return [plain(item, depth + 1) for item in value] if type(value) in (list, tuple) else value


def decoded(table: Table, known: frozenset[str], prompts: tuple[str, ...]) -> Table:
    """Columns whose every filled cell is a written-out structure get that structure back."""
    lists = [key for key in prompts if key in table.headers][:1]
    # Where the prompt is a list of turns, as in Arena's files, so are the responses.
    in_turns = any(_share(table, key, _LIST_OF_TEXTS) == 1 for key in lists)
    listed = [
        key for key in table.headers if key in known and in_turns and _share(table, key, _LIST_OF_TEXTS) == 1
    ]
    for key, header in table.headers.items():
        if key not in known and key not in _NEVER_TEXT:
            continue
        chats = _share(table, key, _MESSAGES)
        structured = key in _NEVER_TEXT and _share(table, key, re.compile(r"\s*[\[{]")) == 1
        if chats == 1 or structured or (key in listed and len(listed) > 2):
            for row in table.rows:
                if isinstance(cell := row.get(key), str) and cell.strip():
                    row.set(key, _parsed(cell, f"{row.where}: {header!r}"))
        elif chats or _share(table, key, _LIST_OF_TEXTS) == 1:
            kind = "some cells look like chat messages" if chats else "every cell looks like a list"
            warnings.warn(
                f"{table.name}: in {header!r}, {kind}, and all are read as text. If they are not text, "
                "save the data as JSONL with real lists",
                stacklevel=5,
            )
    return table


def _share(table: Table, key: str, pattern: re.Pattern[str]) -> float:
    """Of the cells that hold any text."""
    filled = matched = 0
    for row in table.rows:
        if isinstance(cell := row.get(key), str) and cell and not cell.isspace():
            filled, matched = filled + 1, matched + bool(pattern.match(cell))
    return matched / max(filled, 1)


def _parsed(cell: str, where: str) -> object:
    """As JSON, or as Python or NumPy prints it."""
    for parse in (
        json.loads,
        lambda text: plain(ast.literal_eval(_ARRAY_PIECE.sub(_as_python, text.strip())), 1),
    ):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    raise InputError(f"{where} holds chat messages or a list that is not valid JSON; save the data as JSONL")


def _as_python(piece: re.Match[str]) -> str:
    return (piece[1] or "") + "," * bool(piece[2])
