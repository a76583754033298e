"""Writing results so that none is lost, and none is left half written."""

import errno
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from reward_lens.records.errors import InputError

_LOCK = ".reward-lens.lock"


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a kill or a full disk leaves either all of it or none."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write names no file of itself, or only a draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place for a library to write in. Its files reach `folder` only once all are whole."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        draft = tempfile.TemporaryDirectory(dir=folder, prefix=".draft-")
    with draft as name:
        try:
            yield Path(name)
        except Exception as error:
            # safetensors and tokenizers report a failed write in types of their own.
            if not isinstance(error, OSError) and "os error" not in str(error):
                raise
            failed = max(Path(name).iterdir(), key=lambda file: file.stat().st_mtime_ns, default=Path(name))
            file = "model.safetensors" if "Safetensor" in type(error).__name__ else failed.relative_to(name)
            cause = getattr(error, "strerror", None) or str(error)
            raise OSError(getattr(error, "errno", errno.EIO), cause, str(folder / file)) from None
        for written in [path for path in Path(name).rglob("*") if path.is_file()]:
            (place := folder / written.relative_to(name)).parent.mkdir(exist_ok=True)
            written.replace(place)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}: permission denied")


@contextmanager
def claimed(
    out: str | os.PathLike[str] | None, *results: str, replaceable: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path | None]:
    """The folder for `results`, which are names or patterns, kept from any other run until this one ends.

    Earlier results must be `replaceable`. If the work fails, what it wrote goes, so that it can be tried again.
    The path is absolute, since a user's code may change the working folder.
    """
    if out is None:
        yield None
        return
    make_folder(Path(out).expanduser())
    folder = Path(out).expanduser().absolute()
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {out}: choose another --out") from None

    def present() -> list[Path]:
        return [path for pattern in results for path in sorted(folder.glob(pattern))]

    try:
        if (before := present()) and not replaceable(folder):
            raise InputError(
                f"{out} already holds {before[0].name}, which would be overwritten: choose another --out"
            )
        try:
            yield folder
        except BaseException:
            for path in set(present()) - set(before):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            raise
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


def write_beside(path: Path, content: bytes) -> Path | None:
    """As `write_whole`, but another result that is there is kept under a number, and its new path is returned."""
    kept = None
    if path.exists() and path.read_bytes() != content:
        numbered = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
        write_whole(kept := next(name for name in numbered if not name.exists()), path.read_bytes())
    write_whole(path, content)
    return kept
