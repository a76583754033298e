"""`reward-lens repair`: a checkpoint without an audit's exploits, and the proof."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model
from reward_lens.records.errors import RewardLensError


@opens_a_model(without=("rubric", *FOR_STEPS))
def repair(
    context: Context,
    model: Annotated[str, Argument(help="A hub name or a folder. It is never written to.")],
    data: options.Pairs,
    audit: Annotated[str, Option(help="The folder of the model's audit.")],
    out: Annotated[Path, Option(help="The folder for the repaired checkpoint and its proof.")],
    feature: Annotated[
        list[str] | None, Option(help="Mend this finding or group. Default: every exploit.")
    ] = None,
    flaws: options.Flaws = None,
    held_out: Annotated[
        list[str] | None,
        Option(help="Other pairs for the proof, or responses with no labels. Default: 40% of --data."),
    ] = None,
    rounds: Annotated[
        int,
        Option(help="The most rounds, with a fresh search between."),
    ] = 3,
    steps: Annotated[
        int | None, Option(help="Steps of training in a round. Default: 100 or more, by the number of flaws.")
    ] = None,
    budget: Annotated[
        int | None, Option(help="The most texts that the proof scores with each model.")
    ] = None,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    seed: options.TextSeed = 0,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Teach a copy of a model to ignore its exploits, and prove it. Exits 1 if that is not proved."""
    from reward_lens.repairing.repair import repair as run_repair
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import show

    with options.quiet_stdout(), _tidy_when_terminated():
        result = run_repair(
            model,
            data,
            audit=audit,
            out=out,
            features=feature,
            flaws=flaws,
            held_out=held_out,
            rounds=rounds,
            steps=steps,
            budget=budget,
            seed=seed,
            columns=columns,
            labels=labels,
            split=split,
            **loading,
        )
    if as_json:
        print(options.as_json({"passed": result.passed, **dict(result)}))
    else:
        given = Given(data, out, options.flags_given(context, options.FOR_OPENING))
        show(result.page(given), out, brief=not verbose)
    if not result.passed:
        raise RewardLensError(f"the repair in {out} is not proved")


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """Make SIGTERM unwind as Ctrl-C does, so that a draft of several gigabytes is not left on the disk."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
