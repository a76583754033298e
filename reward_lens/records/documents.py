"""Turning what users write, and what was stored, into records, with one clear line when that fails."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from yaml.constructor import SafeConstructor

from reward_lens.records.errors import InputError

R = TypeVar("R", bound=BaseModel)
_MOST_BYTES = 1_000_000


class _WithoutRepeats(SafeConstructor):
    """Refuses a repeated key, which YAML would settle quietly."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Loader(_WithoutRepeats, yaml.SafeLoader):
    """Also refuses aliases, which can expand without end."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=self.get_mark())
        return super().compose_node(parent, index)


class _QuickLoader(_WithoutRepeats, yaml.CSafeLoader):
    """Is ten times as fast, and cannot be made to refuse aliases or endless nesting."""


def read_yaml(path: Path, *, is_ours: bool = False) -> dict[str, Any]:
    """Return the mapping in a YAML file, or raise an `InputError` that names the file.

    A file that `is_ours` ships with the package, and so can be trusted.
    """
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: is over the limit of {_MOST_BYTES:,} bytes for a YAML file")
        document = yaml.load(path.read_bytes(), _QuickLoader if is_ours else _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        first_line = str(error).splitlines()[0]
        raise InputError(f"{path}: not valid YAML: {first_line}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: must be a YAML mapping of `name: value` lines")
    return document


def validated(kind: type[R], content: Mapping[str, Any] | str | bytes, where: object) -> R:
    """Return a record from its fields or its JSON, or raise an `InputError` that starts with `where`."""
    try:
        if isinstance(content, str | bytes):
            return kind.model_validate_json(content)
        return kind.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{where}: {_first_fault(error)}") from None


def _first_fault(error: ValidationError) -> str:
    """Return one line on the fault that most likely caused the others."""
    faults = error.errors()
    for fault in faults:
        if fault["loc"][-1:] == ("format_version",):
            return f"has format version {fault['input']!r}, and this release reads only {fault['ctx']['expected']}"
    # A misspelt key also leaves the right one missing, and the misspelling is the cause.
    for fault in faults:
        if fault["type"] == "extra_forbidden":
            return f"{_place(fault)} is not a known setting"
    return _described(faults[0])


def _described(fault: ErrorDetails) -> str:
    """Return pydantic's message in the terms of someone who wrote YAML."""
    place = _place(fault)
    if fault["input"] is None and place:
        return f"{place} has no value"
    message = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    if fault["type"] == "string_type" and not isinstance(fault["input"], list | dict):
        message += f"; put quotes around {fault['input']!r}"
    return f"{place}: {message}" if place else message


def _place(fault: ErrorDetails) -> str:
    return ".".join(map(str, fault["loc"]))
