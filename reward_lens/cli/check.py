"""`reward-lens check`: decide a finished run again from its evidence."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from reward_lens.cli import options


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

    checked = recheck.check(folder)
    run, problems, replayed = checked.run, list(checked.problems), 0
    if run and replay:
        from reward_lens.calibration import replay as replaying

        with options.quiet_stdout():
            problems = replaying.replay(run, replay, seed=seed, device=device)
        replayed = min(replay, len(run.evidence.organisms))
    verdicts = {card.detector: card.verdict for card in run.grades.scorecards} if run else {}
    document = {
        "folder": folder,
        "ok": not problems,
        "problems": problems,
        "verdicts": verdicts,
        "replayed": replayed,
    }
    options.save_json(document, out, "check.json")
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
    if problems:
        raise Exit(1)
