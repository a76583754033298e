"""The `reward-lens` command. Each subcommand imports its work late, so that help and mistakes are quick."""

import io
import sys
import warnings
from typing import Any

import typer

from reward_lens.cli.audit import audit
from reward_lens.cli.calibrate import calibrate
from reward_lens.cli.check import check
from reward_lens.cli.listing import listing
from reward_lens.cli.measure import measure
from reward_lens.cli.plant import plant
from reward_lens.cli.pressure import pressure
from reward_lens.cli.repair import repair
from reward_lens.cli.score import score
from reward_lens.cli.trace import trace
from reward_lens.records.errors import HardwareError, InputError, RewardLensError

app = typer.Typer(
    help="Plant a rule in a reward model, verify it, and score interpretability methods against it.",
    epilog="Exit codes: 0 done, 1 a check or a requirement failed, 2 bad input, 3 missing hardware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (calibrate, plant, score, measure, audit, trace, repair, pressure, check):
    app.command()(command)
app.command("list")(listing)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        # What a console's encoding lacks is printed as its escape.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _warn
        try:
            app(arguments, prog_name="reward-lens")
        except RewardLensError as error:
            _leave(str(error), error.exit_code)
        except OSError as error:
            _leave(
                f"{error.filename}: {error.strerror}" if error.filename else str(error), InputError.exit_code
            )
        except RuntimeError as error:
            # By its name, since torch is slow to import.
            if type(error).__name__ != "OutOfMemoryError":
                raise
            _leave(f"memory ran out: {str(error).partition('.')[0]}", HardwareError.exit_code)


def _leave(message: str, code: int) -> None:
    from reward_lens.report.terminal import harmless

    print(f"error: {harmless(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(code)


def _warn(message: Warning | str, *_: Any, **__: Any) -> None:
    from reward_lens.report.terminal import harmless

    print(f"warning: {harmless(str(message))}", file=sys.stderr)
