"""`reward-lens trace`: the training pairs behind an audit's findings."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model


@opens_a_model(without=FOR_STEPS)
def trace(
    context: Context,
    data: Annotated[str, Option(help="The pairs that the model was trained on.")],
    model: Annotated[
        str | None, Argument(help="As audit takes it. Without one: what the labels favour.")
    ] = None,
    audit: Annotated[
        str | None, Option(help="The folder of its audit, whose flagged findings are traced.")
    ] = None,
    feature: Annotated[
        list[str] | None, Option(help="Trace this flaw or phrase, or length, with no audit.")
    ] = None,
    flaws: options.Flaws = None,
    detector: Annotated[
        str | None,
        Option(help="A name or module:object. Default: what has passed on this model, or loss_saved."),
    ] = None,
    by: Annotated[
        list[str] | None, Option(help="Count the suspects by this column. Repeat for more.")
    ] = None,
    cleaned: Annotated[
        Path | None, Option(help="Write the data without the suspects to this new file.")
    ] = None,
    drop: Annotated[int | None, Option(min=0, help="Take this many pairs as the suspects.")] = None,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    seed: options.TextSeed = 0,
    out: options.RunFolder = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Rank the training pairs that taught a model its flaws."""
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import show
    from reward_lens.tracing.trace import trace as run_trace

    folder = options.run_folder(out, "trace")
    with options.quiet_stdout():
        result = run_trace(
            model,
            data,
            audit=audit,
            features=feature,
            flaws=flaws,
            detector=detector,
            by=by or (),
            cleaned=cleaned,
            drop=drop,
            seed=seed,
            columns=columns,
            labels=labels,
            split=split,
            out=folder,
            **loading,
        )
    if as_json:
        print(options.as_json({"folder": folder, **dict(result)}))
    else:
        # The next command is a repair, which wants the folder of the audit.
        given = Given(data, audit or "AUDIT", options.flags_given(context, options.FOR_READING))
        show(result.page(given), folder, brief=not verbose)
