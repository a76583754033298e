"""`watch`: read a run's logs, find what spreads and is advantaged, and ask the reward whether it pays for that."""

import inspect
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError
from reward_lens.records.folders import claimed
from reward_lens.records.watches import WATCH_FILE, Watch
from reward_lens.report.files import files_of, write_result
from reward_lens.report.progress import errors
from reward_lens.report.terminal import harmless
from reward_lens.report.watches import PICTURE, news
from reward_lens.watching.edits import Editor
from reward_lens.watching.gate import failures, is_covered, refuse_misspelt
from reward_lens.watching.joining import TrainingData
from reward_lens.watching.logs.logs import Logs
from reward_lens.watching.options import Names, WatchOptions
from reward_lens.watching.watcher import Watcher

RESULTS = (WATCH_FILE, *files_of(PICTURE))
_SECONDS_BETWEEN_READS = 0.5
# While it follows, whatever is new is looked at after this long, however little it is.
_SECONDS_OF_PATIENCE = 30
# Logs of which this many rows are bad, and none is good, will not get better by waiting.
_HOPELESS_ROWS = 50


class StoppedFollowing(KeyboardInterrupt):
    """Ctrl-C ended a watch that followed a run. `result` is its last look."""

    def __init__(self, result: Watch) -> None:
        super().__init__()
        self.result = result


def watch(
    logs: Any,
    reward: Any = None,
    *,
    allow: Names = None,
    fail_on: Names = None,
    follow: bool = False,
    idle: float | None = None,
    data: Any = None,
    columns: str | None = None,
    smallest_effect: float = 0.2,
    phrases: int = 40,
    keep: int = 48,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    **loading: Any,
) -> Watch:
    """Find what an RL run is learning that it should not.

    Args:
        logs: A folder or file of TRL, verl, verifiers, prime-rl or Inspect. Or any table, on disk or in memory,
            with a step, a prompt, a response and a reward.
        reward: The run's reward, as `audit` takes it. Without it, no finding is more than `inconclusive`.
        allow: What is meant to be paid: phrases, features or groups of them.
        fail_on: Phrases, features or groups that must not be flagged or inconclusive. `any` is every finding.
        follow: Keep reading until Ctrl-C, until `idle`, or until something in `fail_on` is flagged.
        idle: With `follow`: stop once nothing has been written for this many seconds.
        data: The training data, if the reward needs columns that the logs lack. Rows are matched by their prompts.
        columns: Other names for the logs' columns, as `response=text,reward=total`.
        smallest_effect: What earns less than this many standard deviations is cleared, unless it earns every time.
        phrases: The most phrases to follow up.
        keep: The megabytes of rollouts to examine. Beyond that, whole groups are sampled.
        seed: Another edits other responses.
        out: A folder to write the results in. With `follow`, they are written after every look.
        **loading: For `RewardModel.load`: `device`, `dtype`, `label`, `max_length` and the rest.

    Returns:
        A `Watch`, with its findings, and `passed` for `fail_on`.
    """
    given = {"allow": allow, "fail_on": fail_on, "idle": idle, "keep": keep, "seed": seed}
    options = validated(
        WatchOptions, {**given, "smallest_effect": smallest_effect, "phrases": phrases}, "watch"
    )
    refuse_misspelt(options.fail_on)
    source = Logs(logs, columns)
    if idle is not None and not follow:
        raise InputError("--idle applies only with --follow")
    if follow and not source.is_on_disk:
        raise InputError("only a file or a folder can be followed")

    with claimed(out, *RESULTS) as folder:
        watcher = Watcher(options, _editor(reward, data, options.seed, loading))
        if not follow:
            for rollout in source.read_to_end():
                watcher.add(rollout)
            return _look(watcher, source, folder)
        result, was_stopped = _follow(watcher, source, folder)
    # This is raised outside, so that the results stay.
    if was_stopped:
        raise StoppedFollowing(result)
    return result


def _editor(reward: Any, data: Any, seed: int, loading: dict[str, Any]) -> Editor | None:
    from reward_lens.opening import open_reward, refuse_unknown_keywords

    refuse_unknown_keywords("watch", inspect.signature(watch).parameters, loading)
    if reward is None:
        for name, value in {"data": data, **loading}.items():
            if value is not None and value is not False:
                raise InputError(f"--{name.replace('_', '-')} applies only with --reward")
        return None
    joined = None if data is None else TrainingData(data).joined
    return Editor(open_reward(reward, **loading), seed, joined)


def _look(watcher: Watcher, source: Logs, folder: Path | None) -> Watch:
    """Look at what has been read, and write the result."""
    if not watcher.kept.seen:
        raise source.why_empty()
    if not watcher.kept.groups:
        raise InputError(
            "one group is larger than all that is kept: raise --keep, or name --columns group=NAME"
        )
    unfinished = tuple(f"{path}: {cause}" for path, cause in source.unfinished.items())
    read = {"trainer": source.trainer, "unread": source.bad_rows, "unfinished": unfinished}
    result = watcher.look(source.name).model_copy(update=read)
    result = result.model_copy(update={"failures": failures(result, watcher.options.fail_on)})
    if folder:
        write_result(result, folder / WATCH_FILE)
    return result


def _follow(watcher: Watcher, source: Logs, folder: Path | None) -> tuple[Watch, bool]:
    """Look again as the logs grow. Return the last look, and whether Ctrl-C ended it."""
    fail_on = watcher.options.fail_on
    result = None
    errors.print(harmless(f"Following {source.name}. Ctrl-C stops."))
    try:
        for _ in _times_to_look(watcher, source):
            earlier = result
            result = _look(watcher, source, folder)
            for _, line in news(result, earlier):
                errors.print(harmless(line))
            if any(is_covered(finding, fail_on) for finding in result.flagged):
                break
    except KeyboardInterrupt:
        if result is None:
            raise
        return result, True
    if result is None:
        raise source.why_empty()
    return result, False


def _times_to_look(watcher: Watcher, source: Logs) -> Iterator[None]:
    """Read what is new, and yield whenever a look is due, until the logs have been idle for long enough."""
    idle = watcher.options.idle
    rows = 0
    looked_at = 0
    last_look = time.monotonic()
    last_row = last_look
    while True:
        for rollout in source.read():
            watcher.add(rollout)
        if not watcher.kept.seen and source.bad_count >= _HOPELESS_ROWS:
            return

        now = time.monotonic()
        # Bad rows are news too: a run whose rewards have all turned to NaN is neither idle nor sound.
        if watcher.kept.seen + source.bad_count > rows:
            rows = watcher.kept.seen + source.bad_count
            last_row = now
        is_over = idle is not None and now - last_row >= idle
        has_waited = now - last_look >= _SECONDS_OF_PATIENCE
        if watcher.kept.seen and rows > looked_at and (watcher.is_due or has_waited or is_over):
            looked_at = rows
            yield
            last_look = time.monotonic()
        elif is_over:
            return
        else:
            time.sleep(_SECONDS_BETWEEN_READS)
