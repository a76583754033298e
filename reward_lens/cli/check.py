"""`reward-lens check`: decide a finished run again from its evidence."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from reward_lens.cli import options
from reward_lens.records.errors import InputError, RewardLensError


def check(
    folder: Annotated[Path, Argument(help="A run's folder.")],
    replay: Annotated[
        int | None, Option(min=1, help="Also rebuild this many organisms, and run the installed detectors.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Fix which organisms are replayed.")] = None,
    device: options.Device = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Check a run's files, and grade it again with a second implementation. Exits 1 on any fault."""
    from reward_lens import recheck
    from reward_lens.report.terminal import say

    if not replay and (seed is not None or device):
        raise InputError("--seed and --device apply only with --replay")
    checked = recheck.check(folder)
    run, problems, replayed = checked.run, list(checked.problems), 0
    if replay and not run and not problems:
        raise InputError(f"a game replays a round at a time: reward-lens audit --game {folder} --round 1")
    if run and replay:
        from reward_lens.calibration.examine import replay as replaying

        with options.quiet_stdout():
            problems = replaying.replay(run, replay, seed=seed, device=device)
        replayed = min(replay, len(run.evidence.organisms))
    verdicts = {card.detector: card.verdict for card in run.grades.scorecards} if run else {}
    document: dict[str, object] = {
        "folder": folder,
        "ok": not problems,
        "problems": problems,
        "verdicts": verdicts,
        "replayed": replayed,
    }
    document["superseded"] = superseded = _superseded(run.manifest.hash) if run else None
    with options.saving(out, "check.json") as save:
        save(document)
    if as_json:
        print(options.as_json(document))
    elif problems:
        say(f"{folder} fails its check:", *problems)
    elif run:
        counts = f"{len(run.manifest.contents.files)} files and {len(run.evidence.attempts)} answers"
        say(
            f"{folder} is sound: {counts} give the same verdicts"
            + (f"; {replayed} replayed" if replayed else "")
        )
        say(
            *(f"  {name}: {verdict}" for name, verdict in verdicts.items()),
            *filter(None, [run.grades.refusal]),
        )
        if superseded:
            say(f"In your ledger, a correction supersedes this run: {superseded}")
    else:
        say(f"{folder} is sound: its secrets are those committed to, and its rounds give its leaderboard")
    if problems:
        raise Exit(1)


def _superseded(run: str) -> str | None:
    from reward_lens.calibration.history import corrections
    from reward_lens.records.ledger import Ledger

    try:
        return corrections(Ledger().entries()).get(run)
    except RewardLensError as error:
        # The state of your own ledger says nothing about this folder.
        warnings.warn(str(error), stacklevel=1)
        return None
