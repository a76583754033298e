"""`reward-lens score`: rewards and accuracy on preference pairs."""

from dataclasses import asdict
from typing import Annotated

from typer import Context, Option, echo

from reward_lens.cli import options
from reward_lens.cli.loading import Loading, opens_a_model


@opens_a_model()
def score(
    context: Context,
    model: options.Model,
    data: options.Pairs,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    batch_size: Annotated[int | None, Option(min=1, help="The most texts in one pass.")] = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Score both sides of each pair, and report how often the chosen side wins."""
    from reward_lens.data.readers import load_pairs
    from reward_lens.data.samples import with_text

    # The data and the folder first: a mistake there should not wait for the model to load.
    pairs = with_text(load_pairs(data, columns=columns, labels=labels, split=split))
    with options.saving(out, "scores.json") as save, options.quiet_stdout():
        from reward_lens.cli.accuracy import score_pairs
        from reward_lens.opening import open_reward
        from reward_lens.rewards.resuming import resumable

        with resumable():
            reward = open_reward(model, **loading)
            result = score_pairs(reward, pairs, batch_size)
            document = asdict(result)
            save(document)
    if as_json:
        echo(options.as_json(document))
    else:
        from reward_lens.report.answering import Given
        from reward_lens.report.terminal import show

        given = Given(data, flags=options.flags_given(context, options.FOR_READING))
        show(result.page(given), None, brief=True)
