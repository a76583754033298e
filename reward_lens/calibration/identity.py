"""A detector's identity: the code and the parameters that a scorecard is bound to."""

import ast
import dis
import functools
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_type_hints

import numpy as np

from reward_lens.detectors.protocol import Declaration
from reward_lens.records.answers import ANSWER_TYPES
from reward_lens.records.base import FrozenMap, Record, digest
from reward_lens.records.errors import InputError, UnboundError
from reward_lens.records.plans import Identity
from reward_lens.records.source import source_digest

_HELPERS = "reward_lens.detectors"
_LONGEST_SHOWN = 200
_DEEPEST = 20


def identify(detector: Any, title: str | None = None) -> tuple[Identity, dict[str, str]]:
    """The identity, and the text of each source that it covers, by that source's digest."""
    core = _core(detector)
    function = core if isinstance(core, FunctionType) else getattr(core, "__func__", type(core).__call__)
    if not isinstance(function, FunctionType):
        raise UnboundError(f"{detector!r} is not Python code, so no scorecard can be bound to it")
    named = core if hasattr(core, "__qualname__") else type(core)
    reach = _Reach(function)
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


def _settings(detector: Any, reach: "_Reach") -> dict[str, str]:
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


class _Reach:
    """What a detector can reach: its own modules' sources, and the values that its code reads."""

    def __init__(self, function: FunctionType) -> None:
        self.sources: dict[str, str] = {}
        self.values: dict[str, str] = {}
        self._package = function.__module__.partition(".")[0]
        self._folder = Path(function.__code__.co_filename).resolve().parent
        self._seen: set[Any] = set()

    def describe(self, value: Any, prefix: str, depth: int = 0) -> str:
        """A stable text for a value. The state of code and of objects goes in `values`, under `prefix`."""
        if depth > _DEEPEST:
            return "..."
        describe = functools.partial(self.describe, prefix=prefix, depth=depth + 1)
        if isinstance(value, functools.partial):
            return _short(f"{describe(value.func)}{describe(value.args)}{describe(value.keywords)}")
        if inspect.ismethod(value):
            return f"{describe(value.__self__)}.{value.__name__}"
        if isinstance(value, FunctionType | type):
            self._follow(value, prefix, depth)
            return value.__qualname__
        if isinstance(value, ModuleType):
            self._add_module(value.__name__)
            return value.__name__
        if isinstance(value, Record):
            return f"{type(value).__name__}({value.digest()[:16]})"
        if hasattr(value, "__array__") and hasattr(value, "shape"):
            array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
            return _short(repr(array.tolist())) if array.size < 100 else _hashed(array.tobytes())
        if isinstance(value, Mapping):
            pairs = (f"{describe(k)}: {describe(v, prefix=f'{prefix}{k}.')}" for k, v in value.items())
            return _short("{" + ", ".join(sorted(pairs)) + "}")
        if isinstance(value, list | tuple | set | frozenset):
            items = [describe(item, prefix=f"{prefix}{i}.") for i, item in enumerate(value)]
            return _short(f"[{', '.join(items if isinstance(value, list | tuple) else sorted(items))}]")
        if (
            self._covers(type(value).__module__)
            or hasattr(value, "state_dict")
            or hasattr(value, "get_params")
        ):
            describe(type(value))
            slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
            self._note(getattr(value, "__dict__", {}) | slots, prefix, depth)
            return type(value).__qualname__
        if hasattr(value, "__wrapped__"):
            return describe(value.__wrapped__)
        return type(value).__qualname__ if " at 0x" in repr(value) else _short(repr(value))

    def _note(self, named: Mapping[str, Any], prefix: str, depth: int) -> None:
        for name, value in named.items():
            text = self.describe(value, f"{prefix}{name}.", depth + 1)
            # Code that goes by its own name is already in the sources.
            if not isinstance(value, ModuleType) and text != name:
                self.values[prefix + name] = text

    def _follow(self, code: FunctionType | type, prefix: str, depth: int) -> None:
        if code in self._seen:
            return
        self._seen.add(code)
        if hasattr(code, "__wrapped__"):
            self.describe(code.__wrapped__, prefix, depth + 1)
        module = code.__module__ if isinstance(code, type) else code.__globals__.get("__name__", "")
        if not self._covers(module) or (isinstance(code, type) and issubclass(code, Record)):
            return
        self._add_module(module)
        if isinstance(code, type):
            for base in code.__bases__:
                self._follow(base, prefix, depth)
            for name, member in vars(code).items():
                if isinstance(member := getattr(member, "__func__", member), FunctionType):
                    self._follow(member, prefix, depth)
                elif not name.startswith("_") and not inspect.isdatadescriptor(member):
                    self._note({name: member}, f"{code.__name__}.", depth)
            return
        if module not in self.sources:
            self._add_cell(code)
        names = set(_names(code.__code__))
        read = inspect.getclosurevars(code).nonlocals
        self._note({name: value for name, value in read.items() if name != "__class__"}, prefix, depth)
        self._note(
            {name: code.__globals__[name] for name in sorted(names & set(code.__globals__))}, "", depth
        )

    def _covers(self, module: str) -> bool:
        """The shipped helpers, the detector's own package, and files beside a detector that has none."""
        if module.partition(".")[0] == "reward_lens":
            return module.startswith(f"{_HELPERS}.")
        file = getattr(sys.modules.get(module), "__file__", None)
        beside = file and Path(file).resolve().parent == self._folder and self._folder.name != "site-packages"
        return module.partition(".")[0] == self._package or bool(beside)

    def _add_module(self, name: str) -> None:
        file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if name in self.sources or not self._covers(name) or file.suffix != ".py" or not file.is_file():
            return
        self.sources[name] = inspect.getsource(sys.modules[name]) if file.stat().st_size else ""
        for imported in _imports(self.sources[name], sys.modules[name].__package__ or ""):
            self._load(imported)
            self._add_module(imported)

    def _load(self, name: str) -> None:
        """A helper that is imported inside a function counts, whether or not that has run yet."""
        own = name.startswith((f"{_HELPERS}.", f"{self._package}.")) and self._covers(name)
        if name not in sys.modules and (own or (self._folder / f"{name}.py").is_file()):
            try:
                __import__(name)
            except ImportError:
                return

    def _add_cell(self, function: FunctionType) -> None:
        """A notebook has no module file, so each function stands for itself."""
        try:
            self.sources[function.__qualname__] = textwrap.dedent(inspect.getsource(function))
        except OSError:
            return


def _imports(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _names(code: CodeType) -> Iterator[str]:
    """The globals that code reads. Attributes that happen to share a name are not among them."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN else _hashed(text.encode())


def _hashed(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()[:16]}"
