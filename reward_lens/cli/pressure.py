"""`reward-lens pressure`: what optimising against a model does, before and after a repair."""

from typing import Annotated, Any

from typer import Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model
from reward_lens.records.errors import InputError


@opens_a_model(without=FOR_STEPS)
def pressure(
    model: options.Model,
    data: Annotated[
        str | None, Option(help="Preference pairs, for a model with no key. With --policy: prompts.")
    ] = None,
    policy: Annotated[
        str | None, Option(help="Train this language model against MODEL with TRL's GRPO, and watch the run.")
    ] = None,
    steps: Annotated[int | None, Option(help="With --policy: steps of 8 groups of 8. Default: 60.")] = None,
    learning_rate: Annotated[float | None, Option(help="With --policy. Default: 1e-5.")] = None,
    new_tokens: options.NewTokens = None,
    allow: Annotated[list[str] | None, Option(help="With --policy: what is meant to be paid.")] = None,
    feature: Annotated[str | None, Option(help="With --data: the feature to repair.")] = None,
    detector: Annotated[
        list[str] | None, Option(help="Erase this detector's direction. Repeat for more; the first is saved.")
    ] = None,
    dose: Annotated[list[float] | None, Option(help="A dose of the dial. Repeat for more.")] = None,
    organisms: Annotated[int, Option(help="Fresh organisms at each dose. 0 leaves the dial out.")] = 4,
    seeds: Annotated[int, Option(help="Policies to run against the model itself.")] = 16,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    seed: options.Seed = None,
    out: options.RunFolder = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Optimise against a model, erase a feature, and optimise again. Or train a real policy against it."""
    from reward_lens.data.readers import load_pairs
    from reward_lens.optimisation.pressure import pressure as run_pressure
    from reward_lens.report.terminal import show
    from reward_lens.watching.prompts import read_prompts

    has_reading_options = bool(columns or labels or split)
    if has_reading_options and data is None:
        raise InputError("--columns, --labels and --split apply only with --data")
    folder = options.run_folder(out, "pressure")
    with options.quiet_stdout():
        # `pressure` reads a source for itself, but takes no options for how.
        rows: Any = data
        if data and has_reading_options and policy:
            rows = read_prompts(data, columns=columns, split=split)
        elif data and has_reading_options:
            rows = load_pairs(data, columns=columns, labels=labels, split=split)
        result = run_pressure(
            model,
            rows,
            policy=policy,
            steps=steps,
            learning_rate=learning_rate,
            new_tokens=new_tokens,
            allow=allow,
            feature=feature,
            detectors=detector or (),
            doses=dose,
            organisms=organisms,
            seeds=seeds,
            seed=seed or 0,
            out=folder,
            **loading,
        )
    if as_json:
        print(options.as_json({"folder": folder, **dict(result)}))
    else:
        show(result.page(), folder, brief=not verbose)
