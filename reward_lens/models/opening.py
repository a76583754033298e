"""From whatever a user calls a model to its handle."""

import inspect
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from reward_lens.data.pairs import Pair
from reward_lens.models.reward_model import RewardModel
from reward_lens.models.scorer import FunctionScorer, Scorer
from reward_lens.records.errors import KeywordError, TemplateError, TextWarning, unknown_name
from reward_lens.records.imports import load_object

_OBJECT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def open_model(source: Any, **loading: Any) -> Scorer:
    """A handle, an organism, a reward function or its `module:object`, or anything that `RewardModel.load` takes."""
    source = looked_up(source)
    if isinstance(source, Scorer):
        return source
    if callable(source) and not hasattr(source, "config"):
        return FunctionScorer(source, name_of(source))
    return RewardModel.load(source, **loading)


def readable(model: Scorer, pairs: Sequence[Pair]) -> list[int]:
    """Which pairs the model's chat template accepts. The others are reported."""
    causes = [model._refusal(p.prompt, p.chosen) or model._refusal(p.prompt, p.rejected) for p in pairs]
    if refused := [i for i, cause in enumerate(causes) if cause is not None]:
        said = (
            f"the model's chat template refuses {len(refused)} of {len(pairs)} pairs, first pair {refused[0]} "
            f"(counted from 0): {causes[refused[0]]}"
        )
        if len(refused) == len(pairs):
            raise TemplateError(said)
        warnings.warn(f"{said}. They are left out", TextWarning, stacklevel=2)
    return [i for i, cause in enumerate(causes) if cause is None]


def looked_up(source: Any) -> Any:
    """The function that a `module:object` names, or an organism's model. Any other source stays as it is."""
    if isinstance(source, str) and _OBJECT_PATH.fullmatch(source) and not Path(source).exists():
        return FunctionScorer(load_object(source, "reward function"), source)
    return model if isinstance(model := getattr(source, "model", None), Scorer) else source


def name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    model = looked_up(source)
    return model.name if isinstance(model, Scorer) else getattr(model, "__name__", type(model).__name__)


def refuse_unknown_keywords(caller: Callable[..., Any], loading: Mapping[str, Any]) -> None:
    """A caller passes on what it does not know, and a model that is already open would never look at it."""
    known = [
        name
        for function in (caller, RewardModel.load)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    ]
    if unknown := [name for name in loading if name not in known]:
        raise KeywordError(f"{caller.__name__}: {unknown_name('keyword', unknown[0], set(known))}")
