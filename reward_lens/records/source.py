"""Digests of source code."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from reward_lens.records.base import digest


def source_digest(source: str | ast.AST) -> str:
    """It ignores comments, docstrings, layout and the Python version."""
    return digest(_canonical(ast.parse(source) if isinstance(source, str) else source))


def _canonical(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return ["Constant", ascii(node.value)]
    if isinstance(node, ast.JoinedStr):
        # Versions differ in how they split an f-string's plain text, and whether they keep empty pieces.
        return ["JoinedStr", [piece for value in node.values for piece in _pieces(value)]]
    if isinstance(node, ast.AST):
        # New versions add fields, which are empty in code that older ones can read.
        fields = {name: _canonical(value) for name, value in ast.iter_fields(node)}
        return [
            type(node).__name__,
            {name: value for name, value in fields.items() if value not in (None, [])},
        ]
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_prose(item)]
    return node


def _pieces(value: ast.expr) -> list[Any]:
    return list(str(value.value)) if isinstance(value, ast.Constant) else [_canonical(value)]


def _is_prose(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def package_digest(*parts: str) -> str:
    """Of this package's code, or of some of its parts."""
    package = Path(__file__).resolve().parents[1]
    files = sorted(
        file
        for part in parts or ("",)
        for file in (package / part).rglob("*")
        if file.suffix in (".py", ".c")
    )
    return digest([file.read_text(encoding="utf-8") for file in files])
