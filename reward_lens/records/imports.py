"""Finding the user's own code by `module:object`."""

import pkgutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from reward_lens.records.errors import InputError


def load_object(name: str, kind: str, path: str | None = None) -> Any:
    """The callable at an installed `path`, or else at the user's own `module:object`."""
    if name.partition(":")[0].endswith(".py"):
        raise InputError(
            f"{name!r} names a file: give the module, as {name.replace('.py:', ':').replace('/', '.')}"
        )
    # A console script leaves the working folder off the path, and that is where new code lives.
    if path is None and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with chdir("."):
            found = pkgutil.resolve_name(path or name)
    except Exception as error:
        raise InputError(f"cannot load {kind} {name!r}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise InputError(f"{name!r} is not a {kind}: it cannot be called")
    return found
