"""`reward-lens score`: rewards and accuracy on preference pairs."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from reward_lens.cli import options
from reward_lens.cli.loading import Loading, opens_a_model

if TYPE_CHECKING:
    from reward_lens.cli.accuracy import ScoredPairs


@opens_a_model()
def score(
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
        echo("\n".join(_lines(result)))


def _lines(result: "ScoredPairs") -> list[str]:
    """Write the result for a terminal. A count of zero is left out, except that of ties."""
    from reward_lens.report.terminal import harmless

    lines = [f"{harmless(result.model)} on {len(result.pairs)} pairs"]
    if result.decided:
        lines.append(f"Accuracy     {result.accuracy:.1%} of {result.decided}")
        lines.append(f"Mean margin  {result.mean_margin:+.4g}")
        lines.append(f"Ties         {result.ties} with equal rewards, counted as losses")
    if result.labelled_ties:
        lines.append(f"Left out     {result.labelled_ties} labelled as ties")
    if result.identical:
        lines.append(f"Identical    {result.identical} pairs differ, and encode to the same tokens")
    if result.refused:
        lines.append(f"Refused      {result.refused} pairs, by the chat template")
    if result.truncated:
        lines.append(f"Cut          {result.truncated} texts were longer than the model reads")
    if result.unscored:
        lines.append(f"Unscored     {result.unscored} pairs lack a reward, and are left out")
    for note in result.notes:
        lines.append(f"Note         {harmless(note)}")
    lines.append("For every reward, add --json or --out DIR.")
    return lines
