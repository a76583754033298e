"""A detector's identity: the code and the parameters that a scorecard is bound to."""

import ast
import functools
import inspect
from types import FunctionType
from typing import Any, get_type_hints

from reward_lens.calibration.reach import Reach
from reward_lens.detectors.protocol import Declaration
from reward_lens.records.answers import ANSWER_TYPES
from reward_lens.records.base import FrozenMap, digest
from reward_lens.records.errors import InputError, UnboundError
from reward_lens.records.plans import Identity
from reward_lens.records.source import source_digest


def identify(detector: Any, title: str | None = None) -> tuple[Identity, dict[str, str]]:
    """The identity, and the text of each source that it covers, by that source's digest."""
    core = _core(detector)
    if isinstance(core, type):
        raise InputError(f"{core.__name__} is a class: give an instance of it, or a function")
    function = core if isinstance(core, FunctionType) else getattr(core, "__func__", type(core).__call__)
    if not isinstance(function, FunctionType):
        raise InputError(f"{detector!r} is not Python code, so is no detector")
    named = core if hasattr(core, "__qualname__") else type(core)
    reach = Reach(function)
    reach.describe(detector, "")
    declared = getattr(detector, "declaration", getattr(core, "declaration", Declaration()))
    digests = {name: source_digest(text) for name, text in reach.sources.items()}
    identity = Identity(
        title=title or named.__name__,
        path=f"{named.__module__}:{named.__qualname__}",
        code=digest([named.__qualname__, _own_digest(function), sorted(set(digests.values()))]),
        sources=FrozenMap(dict(sorted(digests.items()))),
        parameters=FrozenMap(dict(sorted((reach.values | _settings(detector, reach)).items()))),
        estimates=declared.estimates,
        role=declared.role,
        question=_question(function),
    )
    return identity, {digests[name]: text for name, text in reach.sources.items()}


def _core(detector: Any) -> Any:
    while isinstance(detector, functools.partial):
        detector = detector.func
    return inspect.unwrap(detector)


def _settings(detector: Any, reach: Reach) -> dict[str, str]:
    """The arguments as they will be in the call, so that naming a default changes nothing."""
    try:
        signature = inspect.signature(detector)
        signature.bind("model", "texts", feature=None, seed=0)
    except (TypeError, ValueError) as error:
        reason = error.__cause__ or error
        raise InputError(
            f"the detector cannot be called as (model, texts, *, feature, seed): {reason}"
        ) from None
    given: dict[Any, Any] = {
        name: p.default for name, p in signature.parameters.items() if p.default is not p.empty
    }
    given |= getattr(detector, "keywords", {}) | dict(enumerate(getattr(detector, "args", ())))
    if fixed := {"feature", "seed"} & set(getattr(detector, "keywords", ())):
        raise InputError(f"{min(fixed)} is given in each call, so cannot be one of the detector's parameters")
    return {str(k): reach.describe(v, f"{k}.") for k, v in given.items() if k not in ("feature", "seed")}


def _question(function: FunctionType) -> str | None:
    try:
        returned = get_type_hints(function).get("return")
    except Exception:
        return None
    kinds = ANSWER_TYPES.items()
    return next(
        (name for name, kind in kinds if isinstance(returned, type) and issubclass(returned, kind)), None
    )


def _own_digest(function: FunctionType) -> str:
    """Tells apart the functions of one module that share a name, as lambdas do."""
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        raise UnboundError(
            f"the source of {function.__qualname__} cannot be read, so no scorecard can be bound to it: "
            "define it in a file or a notebook cell"
        ) from None
    found = [
        node
        for node in ast.walk(ast.parse("".join(lines)))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
    ]
    if len(found) != 1:
        cause = "shares its line with another lambda" if found else "has been edited since it was imported"
        raise UnboundError(f"{function.__qualname__} {cause}, so its source cannot be told for certain")
    return source_digest(found[0])
