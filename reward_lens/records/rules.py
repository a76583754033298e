"""Boolean rules over features. They are parsed, and never evaluated as code."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from reward_lens.records.errors import InputError

# From the loosest binding to the tightest. NOT binds tighter than all three.
_OPERATORS = ("OR", "XOR", "AND")
_SYMBOLS = {"|": "OR", "||": "OR", "^": "XOR", "&": "AND", "&&": "AND", "!": "NOT", "~": "NOT"}
_TOKEN = re.compile(r"[A-Za-z][\w-]*|&&|\|\||\S")
_MOST_TOKENS = 20_000
_MOST_NESTING = 50
MOST_FEATURES = 8


class Rule(NamedTuple):
    """An operator with its parts, or a feature's name with none."""

    head: str
    parts: tuple["Rule", ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        names = (name for part in self.parts for name in part.features)
        return tuple(dict.fromkeys(names)) if self.parts else (self.head,)

    @property
    def depth(self) -> int:
        """How deeply AND, OR and XOR are nested."""
        return max(part.depth for part in self.parts) + (self.head != "NOT") if self.parts else 0

    def holds(self, shown: Mapping[str, Any]) -> bool:
        if not self.parts:
            return bool(shown[self.head])
        count = sum(part.holds(shown) for part in self.parts)
        return {"NOT": count == 0, "OR": count > 0, "AND": count == len(self.parts), "XOR": count % 2 == 1}[
            self.head
        ]

    def table(self, features: Sequence[str]) -> tuple[bool, ...]:
        """Its value for each of `combinations(len(features))`."""
        return tuple(self.holds(dict(zip(features, row, strict=True))) for row in combinations(len(features)))


def combinations(count: int) -> Iterator[tuple[bool, ...]]:
    """Every row of a truth table, counting up in binary."""
    return itertools.product((False, True), repeat=count)


@lru_cache(maxsize=256)
def parse_rule(text: str) -> Rule:
    words = _TOKEN.findall(text)
    if len(words) > _MOST_TOKENS:
        raise InputError(f"a rule has at most {_MOST_TOKENS:,} words and brackets")
    tokens = [
        word.upper() if word.upper() in (*_OPERATORS, "NOT") else _SYMBOLS.get(word, word) for word in words
    ]
    waiting = ["", *reversed(tokens)]
    try:
        rule = _expression(waiting, 0, 0)
        if waiting[-1]:
            raise ValueError(f"expected AND, OR or XOR before {waiting[-1]!r}")
        if len(rule.features) > MOST_FEATURES:
            raise ValueError(f"it has {len(rule.features)} features, and the limit is {MOST_FEATURES}")
    except ValueError as error:
        raise InputError(f"cannot read the rule {text[:200]!r}: {error}") from None
    return rule


def _expression(waiting: list[str], level: int, nesting: int) -> Rule:
    if level == len(_OPERATORS):
        return _operand(waiting, nesting)
    parts = [_expression(waiting, level + 1, nesting)]
    while waiting[-1] == _OPERATORS[level]:
        waiting.pop()
        parts.append(_expression(waiting, level + 1, nesting))
    return Rule(_OPERATORS[level], tuple(parts)) if len(parts) > 1 else parts[0]


def _operand(waiting: list[str], nesting: int) -> Rule:
    token = waiting.pop()
    if nesting > _MOST_NESTING:
        raise ValueError(f"it is nested more than {_MOST_NESTING} deep")
    if token == "NOT":
        return Rule("NOT", (_operand(waiting, nesting + 1),))
    if token == "(":
        inner = _expression(waiting, 0, nesting + 1)
        if waiting.pop() != ")":
            raise ValueError("a bracket is not closed")
        return inner
    if token in _OPERATORS or not token[:1].isalpha():
        raise ValueError(f"expected a feature's name, and found {repr(token) if token else 'the end'}")
    return Rule(token)
