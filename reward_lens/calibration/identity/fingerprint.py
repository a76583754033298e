"""What a user's detector depends on: its own sources, the values that its code reads, and our detectors."""

import argparse
import ast
import contextlib
import dis
import functools
import hashlib
import inspect
import logging
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from reward_lens.detectors.registry import BUILT_IN, built_in_name, module_of
from reward_lens.records.base import Record
from reward_lens.records.errors import UnboundError

_LONGEST_SHOWN = 200
_DEEPEST = 20
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def is_library(path: Path) -> bool:
    standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return standard or bool({"site-packages", "dist-packages"} & set(path.parts))


class Fingerprint:
    def __init__(self, function: FunctionType) -> None:
        self.sources: dict[str, str] = {}
        self.values: dict[str, str] = {}
        self.built_ins: dict[str, int] = {}
        self._entry, self._package = function, function.__globals__.get("__name__", "").partition(".")[0]

        self._seen: set[Any] = set()

    def describe(self, value: Any, prefix: str, depth: int = 0) -> str:
        """A stable text for a value. The state of code and of objects goes in `values`, under `prefix`."""
        if depth > _DEEPEST or isinstance(value, logging.Logger):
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
            by_value = array.size < 100 or array.dtype == object
            return _short(repr(array.tolist())) if by_value else _hashed(array.tobytes())
        if isinstance(value, Mapping):
            pairs = (f"{describe(k)}: {describe(v, prefix=f'{prefix}{k}.')}" for k, v in value.items())
            return _short("{" + ", ".join(sorted(pairs)) + "}")
        if isinstance(value, list | tuple | set | frozenset):
            items = [describe(item, prefix=f"{prefix}{i}.") for i, item in enumerate(value)]
            return _short(f"[{', '.join(items if isinstance(value, list | tuple) else sorted(items))}]")
        if self._holds_settings(value):
            describe(type(value))
            slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
            self._note(getattr(value, "__dict__", {}) | slots, prefix, depth)
            return type(value).__qualname__
        if hasattr(value, "__wrapped__"):
            return describe(value.__wrapped__)
        return _short(_ADDRESS.sub("", repr(value)))

    def _holds_settings(self, value: Any) -> bool:
        """The user's own objects, namespaces, torch modules and scikit-learn estimators."""
        known = isinstance(value, SimpleNamespace | argparse.Namespace) or self._covers(
            type(value).__module__
        )
        return known or hasattr(value, "state_dict") or hasattr(value, "get_params")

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
        if name := built_in_name(code):
            self.built_ins[name] = BUILT_IN[name]
            return
        if hasattr(code, "__wrapped__"):
            self.describe(code.__wrapped__, prefix, depth + 1)
        module = code.__module__ if isinstance(code, type) else code.__globals__.get("__name__", "")
        if not self._covers(module) or (isinstance(code, type) and issubclass(code, Record)):
            return
        self._add_module(module)
        if isinstance(code, type):
            self._follow_class(code, prefix, depth)
        else:
            self._follow_function(code, module, prefix, depth)

    def _follow_class(self, kind: type, prefix: str, depth: int) -> None:
        for base in kind.__bases__:
            self._follow(base, prefix, depth)
        for name, member in vars(kind).items():
            if isinstance(
                member := getattr(member, "__func__", getattr(member, "fget", member)), FunctionType
            ):
                self._follow(member, prefix, depth)
            elif not name.startswith("_") and not inspect.isdatadescriptor(member):
                self._note({name: member}, f"{kind.__name__}.", depth)

    def _follow_function(self, function: FunctionType, module: str, prefix: str, depth: int) -> None:
        if module in self.sources:
            _refuse_stale(function, self.sources[module])
        else:
            # A notebook has no module file, so each function stands for itself.
            with contextlib.suppress(OSError):
                self.sources[function.__qualname__] = textwrap.dedent(inspect.getsource(function))
        enclosed = inspect.getclosurevars(function).nonlocals
        self._note({name: value for name, value in enclosed.items() if name != "__class__"}, prefix, depth)
        if function is not self._entry and (function.__defaults__ or function.__kwdefaults__):
            self._note(
                {"defaults": (function.__defaults__, function.__kwdefaults__)},
                f"{function.__qualname__}.",
                depth,
            )

        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        names = sorted(
            {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} & set(function.__globals__)
        )
        read = {name: function.__globals__[name] for name in names}
        self._note(read, "", depth)
        attributes = {name for code in _nested(function.__code__) for name in code.co_names}
        for name, value in read.items():
            if isinstance(value, ModuleType) and self._covers(value.__name__):
                self._note(
                    {a: vars(value)[a] for a in sorted(attributes & set(vars(value)))}, f"{name}.", depth
                )

    def _covers(self, module: str) -> bool:
        """The detector's own package, and any module that is no library, wherever it lies."""
        top = module.partition(".")[0]
        if top == "reward_lens":
            return module == self._entry.__globals__.get("__name__") and not built_in_name(self._entry)
        file = getattr(sys.modules.get(module), "__file__", None)
        return top == self._package or (bool(file) and not is_library(Path(str(file)).resolve()))

    def _add_module(self, name: str) -> None:
        self.built_ins |= {own: version for own, version in BUILT_IN.items() if module_of(own) == name}
        file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if name in self.sources or not self._covers(name) or file.suffix != ".py" or not file.is_file():
            return
        self.sources[name] = inspect.getsource(sys.modules[name]) if file.stat().st_size else ""
        for imported in _imports(self.sources[name], sys.modules[name].__package__ or ""):
            self._load(imported)
            self._add_module(imported)

    def _load(self, name: str) -> None:
        """A helper that is imported inside a function counts, whether or not that has run yet."""
        top = name.partition(".")[0]
        if name in sys.modules or top == "reward_lens":
            return
        with contextlib.suppress(ImportError, ValueError):
            found = find_spec(top)
            places = found and (found.submodule_search_locations or [str(found.origin)] * found.has_location)
            if top == self._package or any(
                place and not is_library(Path(place).resolve()) for place in places or ()
            ):
                __import__(name)


def _refuse_stale(function: FunctionType, source: str) -> None:
    """A file that was edited and not imported again holds code that is not the code that runs."""
    code, names = function.__code__, function.__globals__
    # Generated methods are in no file, and pytest rewrites the assertions of its test modules.
    if code.co_filename != names.get("__file__") or "@pytest_ar" in names:
        return
    if _instructions(code) not in _compiled(source):
        raise UnboundError(f"{code.co_filename} has been edited since it was imported: restart, or reload it")


@functools.lru_cache(maxsize=64)
def _compiled(source: str) -> set[Any]:
    return {_instructions(code) for code in _nested(compile(source, "", "exec", dont_inherit=True))}


def _instructions(code: CodeType) -> tuple[Any, ...]:
    constants = (_instructions(c) if isinstance(c, CodeType) else (type(c), c) for c in code.co_consts)
    return code.co_qualname, code.co_code, code.co_names, *constants


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imports(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN else _hashed(text.encode())


def _hashed(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()[:16]}"
