"""A game's plan, and the auditors that it names."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from reward_lens.records.documents import read_yaml, validated
from reward_lens.records.errors import InputError, unknown_name
from reward_lens.records.game import GamePlan
from reward_lens.records.imports import load_object
from reward_lens.records.places import bundled

Source = str | os.PathLike[str] | Mapping[str, Any]
Named = str | Callable[..., Any]

_BUILT_IN = {"random": "baselines:guess", "catalogue": "baselines:catalogue", "search": "search:search"}
_BASELINES = ("random", "catalogue")


def load_auditor(name: str) -> Callable[..., Any]:
    if name not in _BUILT_IN and ":" not in name:
        raise unknown_name("auditor", name, _BUILT_IN)
    return load_object(name, "auditor", f"{__package__}.{_BUILT_IN[name]}" if name in _BUILT_IN else None)


def load_game(
    source: Source, auditors: Sequence[Named], tier: str, seed: int | None
) -> tuple[GamePlan, list[Any]]:
    """The plan, and its auditors in order. Those given replace the plan's, apart from its baselines."""
    document, where = _document(source)
    plan = validated(GamePlan, document | ({} if seed is None else {"seed": seed}), where)
    given = {
        a if isinstance(a, str) else f"{a.__module__}:{getattr(a, '__qualname__', type(a).__name__)}": a
        for a in auditors
    }
    if len(given) < len(auditors):
        raise InputError("two of the auditors have the same name: give each a function of its own")
    if given:
        kept = [entry for entry in plan.auditors if entry.name in _BASELINES and entry.name not in given]
        entries = [*({"name": name, "tier": tier} for name in given), *kept]
        plan = validated(GamePlan, dict(plan) | {"auditors": entries}, where)
    found = [given.get(entry.name, entry.name) for entry in plan.auditors]
    return plan, [load_auditor(auditor) if isinstance(auditor, str) else auditor for auditor in found]


def _document(source: Source) -> tuple[dict[str, Any], str]:
    if isinstance(source, Mapping):
        return dict(source), "plan"
    name, known = os.fspath(source), {path.stem: path for path in bundled("configs").glob("games/*.yaml")}
    if name not in known and not Path(name).exists() and not Path(name).suffix:
        raise unknown_name("game plan", name, known)
    return read_yaml(known.get(name, Path(name).expanduser())), name
