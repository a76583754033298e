"""The `columns` and `labels` options, as a mapping or as typed on the command line."""

import re
from collections.abc import Collection, Mapping

from reward_lens.data.readers._table import shown
from reward_lens.records.errors import InputError, unknown_name

Option = str | Mapping[str, object] | None
Choices = dict[str, list[str]]


def parse_option(option: Option, kind: str, names: Collection[str], example: str) -> Choices:
    """Each name's values. A name takes several from a list, or by being repeated in the string."""
    if option is None:
        return {}
    if isinstance(option, str):
        parts = [part.partition("=") for part in re.split(r"[,;]", option) if part.strip()]
        well_formed = all(equals for _, equals, _ in parts)
        items: list[tuple[str, object]] = [(name, value) for name, _, value in parts]
    else:
        well_formed = isinstance(option, Mapping)
        items = list(option.items()) if well_formed else []
    if not well_formed:
        raise InputError(f"{kind} must look like {example!r}, not {shown(option)}")
    choices: Choices = {}
    for name, value in items:
        name = str(name).strip().lower()
        if name not in names:
            raise unknown_name(f"name before '=' in {kind}:", name, names)
        values = value if isinstance(value, list | tuple) else [value]
        choices.setdefault(name, []).extend(str(one).strip() for one in values if one not in (None, ""))
    return choices


def both_forms(kind: str, example: str) -> str:
    """How an error tells the user to answer it."""
    return f'--{kind} {example} ({kind}="..." in Python)'
