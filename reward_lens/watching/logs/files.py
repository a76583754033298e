"""Finding a run's log files, and whose they are."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from reward_lens.data.readers.files import SUFFIXES, suffix_of
from reward_lens.records.errors import InputError

Trainer = Literal["TRL", "prime-rl", "Inspect", "verifiers", "verl", "table"]

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".bin")
_STEP_IN_NAME = re.compile(r"(?:^|[^a-z])(?:step|iter|iteration|checkpoint)[_=-]?(\d+)", re.IGNORECASE)
_NUMBER_AS_NAME = re.compile(r"(?:completions_|rollouts?_)?(\d+)")
# How many folders above a file may name its step, as in `step_3/train/all/traces.jsonl`.
_FOLDERS_WITH_STEP = 4
# What trainers write beside their rollouts.
_NOT_ROLLOUTS = ("metrics", "metadata", "config", "trainer_state", "summary")


class LogFiles(NamedTuple):
    """A run's files, in the order of their steps, and the trainer that writes such files."""

    trainer: Trainer
    paths: list[Path]


def _named(pattern: str) -> Callable[[Path], bool]:
    return lambda path: bool(re.fullmatch(pattern, path.name))


def _is_table(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES and not any(name in path.name for name in _NOT_ROLLOUTS)


def _is_prime_rls(path: Path) -> bool:
    """prime-rl has written a file of rollouts for each step, then of traces, and then one stream, whole or in chunks."""
    if re.fullmatch(r"(train_rollouts|traces)\.jsonl(\.gz)?", path.name):
        return True
    return bool(re.search(r"/traces/stream(/\d+)?\.jsonl(\.zst)?$", path.as_posix()))


# In a folder, the first kind that is there is the one that is read.
_KINDS: dict[Trainer, Callable[[Path], bool]] = {
    "TRL": _named(r"completions_\d+\.parquet"),
    "prime-rl": _is_prime_rls,
    "Inspect": _named(r".*\.eval|\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d.*_\w{22}\.json"),
    "verifiers": _named(r"results\.jsonl(\.gz)?"),
    "verl": _named(r"\d+\.jsonl(\.gz)?"),
    "table": _is_table,
}


def find_files(source: Path) -> LogFiles:
    """Return the log files at a path. A folder that has none yet, or does not exist yet, gives none."""
    if source.is_file():
        return LogFiles(_trainer_of_file(source), [source])
    every = _files_under(source)
    for trainer, is_log in _KINDS.items():
        paths = [path for path in every if is_log(path)]
        if trainer == "prime-rl":
            paths = _training_traces(paths, source)
        if paths:
            _require_one_run(paths)
            return LogFiles(trainer, sorted(paths, key=_in_order))
    for path in every:
        if path.suffix in (".pkl", ".pickle") or re.fullmatch(r"(rollout_?)?\d+\.pt", path.name):
            raise _pickle_refused(path)
    return LogFiles("table", [])


def step_in(path: Path) -> int | None:
    """Return the step that a file's name, or a folder near it, gives."""
    number = _NUMBER_AS_NAME.fullmatch(path.name.partition(".")[0])
    if number:
        return int(number[1])
    for part in reversed(path.parts[-1 - _FOLDERS_WITH_STEP :]):
        found = _STEP_IN_NAME.search(part)
        if found:
            return int(found[1])
    return None


def _trainer_of_file(path: Path) -> Trainer:
    if path.suffix.lower() in _PICKLES:
        raise _pickle_refused(path)
    for trainer, is_log in _KINDS.items():
        if is_log(path):
            return trainer
    if suffix_of(path) in SUFFIXES:
        return "table"
    raise InputError(f"{path}: unknown kind of file; save it as one of {', '.join(SUFFIXES)}")


def _pickle_refused(path: Path) -> InputError:
    return InputError(
        f"{path}: a pickle can run code as it is read, so it is never opened. "
        "Save the rollouts as JSON Lines, with a step, a prompt, a response and a reward"
    )


def _files_under(source: Path) -> list[Path]:
    """List the files under a folder, but for hidden ones, checkpoints and our own results."""
    paths = []
    for folder, inner, names in os.walk(source):
        inner[:] = [name for name in inner if not name.startswith((".", "wandb", "__"))]
        if "config.json" in names and any(name.endswith(".safetensors") for name in names):
            names = [name for name in names if not name.endswith(".json")]
        if "watch.json" in names:
            names = [name for name in names if name not in ("watch.json", "results.csv")]
        paths += [Path(folder, name) for name in names if not name.startswith(".")]
    return paths


def _training_traces(paths: list[Path], source: Path) -> list[Path]:
    """Leave out prime-rl's evaluations, its filtered copies of the rollouts in `all`, and a chunk with a packed twin."""
    packed = {path.with_suffix("") for path in paths if path.suffix == ".zst"}
    paths = [path for path in paths if path not in packed]
    in_training = [path for path in paths if "eval" not in path.relative_to(source).parts]
    paths = in_training or paths
    return [path for path in paths if path.parent.name == "all"] or paths


def _require_one_run(paths: list[Path]) -> None:
    """Raise if files lie in folders that differ by more than a step, as two runs' do, or training's and validation's."""
    folders: dict[str, Path] = {}
    for path in sorted(paths):
        if step_in(path.parent / "file") is None:
            folders.setdefault(str(path.parent), path.parent)
        elif path.name.startswith(("results.", "traces.")):
            # Each evaluation of verifiers has a folder with a random name, under its step's.
            folders.setdefault(_STEP_IN_NAME.split(str(path.parent))[0], path.parent)
        else:
            folders.setdefault(_STEP_IN_NAME.sub("", str(path.parent)), path.parent)
    if len(folders) > 1:
        first, second, *_ = folders.values()
        raise InputError(
            f"there are logs in {first} and in {second}, which may be of two runs: name one of them, "
            "or give each step a folder named as step_10"
        )


def _in_order(path: Path) -> tuple[int, list[int | str]]:
    """Return a key that sorts by step, and then by name with 9 before 10."""
    pieces = re.split(r"(\d+)", str(path))
    return step_in(path) or 0, [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]
