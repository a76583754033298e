"""`reward-lens check`: decide a finished run again from its evidence."""

import shlex
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from reward_lens.cli import options
from reward_lens.records.errors import InputError, RewardLensError

if TYPE_CHECKING:
    from reward_lens.recheck.check import Sound


@dataclass(frozen=True)
class CheckResult:
    """What the command found, as --json prints it.

    `replayed` counts organisms, and `superseded` is the correction in the user's ledger that replaces the run.
    If the run was graded by retired rules, `retired` says for each detector that passed how to renew its scorecard.
    """

    folder: Path
    ok: bool
    problems: list[str]
    verdicts: dict[str, str]
    replayed: int
    superseded: str | None
    retired: dict[str, str]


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
    if checked.run:
        result = _result_of_run(folder, checked.run, replay, seed, device)
    else:
        # The folder either has problems, or is a sound game.
        problems = list(checked.problems)
        if replay and not problems:
            raise InputError(f"a game replays a round at a time: reward-lens audit --game {folder} --round 1")
        result = CheckResult(
            folder, not problems, problems, verdicts={}, replayed=0, superseded=None, retired={}
        )

    with options.saving(out, "check.json") as save:
        save(asdict(result))
    if as_json:
        print(options.as_json(asdict(result)))
    else:
        say(*_lines(result, checked.run))
    if not result.ok:
        raise Exit(1)


def _result_of_run(
    folder: Path, run: "Sound", replay: int | None, seed: int | None, device: str | None
) -> CheckResult:
    """Return the verdicts of a run whose files are sound, after replaying some of its organisms if that is asked."""
    problems = []
    replayed = 0
    if replay:
        from reward_lens.calibration.examine.replay import replay as run_replay

        with options.quiet_stdout():
            problems = run_replay(run, replay, seed=seed, device=device)
        replayed = min(replay, len(run.evidence.organisms))
    return CheckResult(
        folder=folder,
        ok=not problems,
        problems=problems,
        verdicts={card.detector: card.verdict for card in run.grades.scorecards},
        replayed=replayed,
        superseded=_superseded(run.manifest.hash),
        retired=_retired(run),
    )


def _retired(run: "Sound") -> dict[str, str]:
    """Return why each pass of a run under earlier rules counts for less than it says, or for nothing."""
    from reward_lens.recheck.standing import withheld

    frozen = run.evidence.frozen
    if not frozen.retired:
        claims = {card.detector: withheld(run.evidence, card) for card in run.grades.scorecards}
        return {detector: claim.reason for detector, claim in claims.items() if claim}
    passed = {card.detector for card in run.grades.scorecards if card.verdict == "passed"}
    return {
        tested.title: frozen.why_retired(tested) for tested in frozen.identities if tested.title in passed
    }


def _superseded(run_hash: str) -> str | None:
    """Return the correction in the user's ledger that replaces this run, if there is one."""
    from reward_lens.calibration.history import corrections
    from reward_lens.records.ledger import Ledger

    try:
        return corrections(Ledger().entries()).get(run_hash)
    except RewardLensError as error:
        # The state of the user's own ledger says nothing about this folder.
        warnings.warn(str(error), stacklevel=1)
        return None


def _lines(result: CheckResult, run: "Sound | None") -> list[str]:
    """Write the result for a terminal."""
    if result.problems:
        return [f"{result.folder} fails its check:", *result.problems]
    if run is None:
        return [
            f"{result.folder} is sound: its secrets are those committed to, and its rounds give its leaderboard"
        ]

    files = len(run.manifest.contents.files)
    answers = len(run.evidence.attempts)
    headline = f"{result.folder} is sound: {files} files and {answers} answers give the same verdicts"
    if result.replayed:
        headline += f"; {result.replayed} replayed"
    lines = [headline]
    lines += [f"  {detector}: {verdict.replace('_', ' ')}" for detector, verdict in result.verdicts.items()]
    if run.grades.refusal:
        lines.append(run.grades.refusal)
    lines += [f"{detector} {why}" for detector, why in result.retired.items()]
    if result.superseded:
        lines.append(f"In your ledger, a correction supersedes this run: {result.superseded}")
    if not result.replayed:
        lines.append("Not tested: that the detectors give these answers again.")
        lines.append(f"Next: reward-lens check {shlex.quote(str(result.folder))} --replay 1")
    return lines
