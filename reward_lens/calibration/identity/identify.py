"""A detector's identity. A built-in is its name, version and parameters, and a user's is its source and parameters.

A user's parameters are its defaults, `functools.partial` arguments, closure, instance attributes and the globals that
it reads, so state that changes as it runs changes its identity. One that may be a key is stored as a hash. Code whose
file was edited after it was imported has no identity.
"""

import ast
import functools
import hashlib
import inspect
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any, get_type_hints

from reward_lens.calibration.identity.fingerprint import Fingerprint
from reward_lens.detectors.protocol import Declaration
from reward_lens.detectors.registry import built_in_name
from reward_lens.records.answers import ANSWER_TYPES
from reward_lens.records.base import FrozenMap, digest
from reward_lens.records.errors import InputError, UnboundError
from reward_lens.records.plans import Identity
from reward_lens.records.secrets import without_keys
from reward_lens.records.source import source_digest

_GIVEN_IN_EACH_CALL = ("feature", "seed")
_CONCEALED = "scrypt:"


def identify(detector: Any, title: str | None = None) -> tuple[Identity, dict[str, str]]:
    """Return a detector's identity, and the text of each source that it covers, by that source's digest."""
    core = _unwrapped(detector)
    function = _function_of(core, detector)
    named = core if hasattr(core, "__qualname__") else type(core)
    declared = getattr(detector, "declaration", getattr(core, "declaration", Declaration()))

    fingerprint = Fingerprint(function)
    fingerprint.describe(detector, "")
    # An argument may be code, which adds to the fingerprint, so they are described before it is read.
    arguments = _arguments(detector, fingerprint)
    digests = {name: source_digest(text) for name, text in fingerprint.sources.items()}
    built_ins = _sorted(fingerprint.built_ins)
    parameters = fingerprint.values | arguments
    entry = None if built_in_name(function) else _own_digest(function)

    identity = Identity(
        title=title or named.__name__,
        path=f"{named.__module__}:{named.__qualname__}",
        code=digest([named.__qualname__, entry, sorted(set(digests.values()))]),
        entry=entry,
        built_ins=built_ins,
        sources=_sorted(digests),
        parameters=_sorted({name: _publishable(name, text) for name, text in parameters.items()}),
        estimates=declared.estimates,
        role=declared.role,
        question=_declared_question(function),
    )
    return identity, {digests[name]: text for name, text in fingerprint.sources.items()}


def lapse(tested: Identity, now: Identity) -> str | None:
    """Say why a scorecard that `tested` earned does not cover the detector as it is `now`, or return None."""
    if tested.code != now.code:
        reason = "the detector's code has changed"
        changed = [name for name, code in now.sources.items() if code not in tested.sources.values()]
        if changed:
            reason += f" ({', '.join(changed)})"
        return reason
    versions = _changes(tested.built_ins or {}, now.built_ins or {})
    if versions:
        return f"the detector's version has changed ({versions})"
    parameters = _changes(*_comparable(tested.parameters, now.parameters))
    if parameters:
        return f"the detector's parameters have changed ({parameters})"
    return None


def _publishable(name: str, text: str) -> str:
    """Return a parameter's value as a run's folder may show it. One that may hold a key is known only by a hash."""
    written = f"{name}={text}"
    return text if without_keys(written) == written else _concealed(name, text)


def _concealed(name: str, text: str) -> str:
    """Hash a value slowly, since a password may be short enough to guess."""
    if text.startswith(_CONCEALED):
        return text
    hashed = hashlib.scrypt(ascii(text).encode(), salt=ascii(name).encode(), n=2**14, r=8, p=1, dklen=8)
    return _CONCEALED + hashed.hex()


def _comparable(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Conceal in both whatever either conceals. What is taken for a key depends on the environment."""
    hidden = {name for name, text in (*before.items(), *after.items()) if text.startswith(_CONCEALED)}

    def alike(values: Mapping[str, str]) -> dict[str, str]:
        return {name: _concealed(name, text) if name in hidden else text for name, text in values.items()}

    return alike(before), alike(after)


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """Put into words each value that differs between two mappings."""
    return "; ".join(
        f"{name} is {after.get(name, 'not set')} and was {before.get(name, 'not set')}"
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    )


def _sorted(mapping: Mapping[str, Any]) -> FrozenMap[Any]:
    return FrozenMap(dict(sorted(mapping.items())))


def function_called(given: Any) -> FunctionType:
    """Return the Python function that does a callable's work, under any partials and decorators."""
    return _function_of(_unwrapped(given), given)


def _unwrapped(detector: Any) -> Any:
    """Return a detector without its partials and decorators. Whatever wraps a built-in is the user's own, so stays."""
    while isinstance(detector, functools.partial):
        detector = detector.func
    return inspect.unwrap(detector, stop=_wraps_a_built_in)


def _wraps_a_built_in(wrapper: Any) -> bool:
    return bool(built_in_name(inspect.getattr_static(wrapper, "__wrapped__", None)))


def _function_of(core: Any, detector: Any) -> FunctionType:
    """Return the Python function that runs when a function, a bound method or an object is called."""
    if isinstance(core, type):
        raise InputError(f"{core.__name__} is a class: give an instance of it, or a function")
    if isinstance(core, FunctionType):
        return core
    function = getattr(core, "__func__", type(core).__call__)
    if not isinstance(function, FunctionType):
        raise InputError(f"{detector!r} is not Python code, so is no detector")
    return function


def _arguments(detector: Any, fingerprint: Fingerprint) -> dict[str, str]:
    """Describe a detector's own arguments as they will be in the call, so that naming a default changes nothing."""
    signature = _checked_signature(detector)
    keywords = getattr(detector, "keywords", {})
    for name in _GIVEN_IN_EACH_CALL:
        if name in keywords:
            raise InputError(f"{name} is given in each call, so cannot be one of the detector's parameters")

    arguments: dict[Any, Any] = {
        name: parameter.default
        for name, parameter in signature.parameters.items()
        if parameter.default is not parameter.empty
    }
    arguments.update(keywords)
    arguments.update(enumerate(getattr(detector, "args", ())))
    return {
        str(name): fingerprint.describe(value, f"{name}.")
        for name, value in arguments.items()
        if name not in _GIVEN_IN_EACH_CALL
    }


def _checked_signature(detector: Any) -> inspect.Signature:
    """Return a detector's signature, or raise if it cannot be called as detectors are."""
    try:
        signature = inspect.signature(detector)
        signature.bind("model", "texts", feature=None, seed=0)
    except (TypeError, ValueError) as error:
        reason = error.__cause__ or error
        raise InputError(
            f"the detector cannot be called as (model, texts, *, feature, seed): {reason}"
        ) from None
    return signature


def _declared_question(function: FunctionType) -> str | None:
    """Return the question whose answer the function is annotated to return, if any."""
    try:
        returned = get_type_hints(function).get("return")
    except Exception:
        return None
    for question, answer_type in ANSWER_TYPES.items():
        if isinstance(returned, type) and issubclass(returned, answer_type):
            return question
    return None


def _own_digest(function: FunctionType) -> str:
    """Hash a function's own definition. That tells apart those of one module that share a name, as lambdas do."""
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        raise UnboundError(
            f"the source of {function.__qualname__} cannot be read, so no scorecard can be bound to it: "
            "define it in a file or a notebook cell"
        ) from None
    definitions = [node for node in ast.walk(ast.parse("".join(lines))) if _defines(node, code)]
    if len(definitions) != 1:
        cause = (
            "shares its line with another lambda" if definitions else "has been edited since it was imported"
        )
        raise UnboundError(f"{function.__qualname__} {cause}, so its source cannot be told for certain")
    return source_digest(definitions[0])


def _defines(node: ast.AST, code: CodeType) -> bool:
    """Say whether a node is a function with this code's name and first line, which may be a decorator's."""
    if isinstance(node, ast.Lambda):
        return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return code.co_name == node.name and first_line == code.co_firstlineno
    return False
