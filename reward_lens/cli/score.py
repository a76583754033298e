"""`reward-lens score`: rewards and accuracy on preference pairs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reward_lens.records.errors import InputError

if TYPE_CHECKING:
    from reward_lens.data.pairs import Pair
    from reward_lens.models.reward_model import RewardModel


def score(
    model: Annotated[str, typer.Argument(help="A hub name, a folder or a PEFT adapter.")],
    data: Annotated[str, typer.Option(help="Preference pairs: a file, a folder or a hub data set.")],
    columns: Annotated[str | None, typer.Option(help="Other column names, as prompt=question.")] = None,
    labels: Annotated[str | None, typer.Option(help="What the data's labels mean, as a=1,b=2,tie=0.")] = None,
    split: Annotated[str | None, typer.Option(help="The data set's split.")] = None,
    label: Annotated[str | None, typer.Option(help="The model's output to use, or weights as -1,1.")] = None,
    dtype: Annotated[str | None, typer.Option(help="float32, bfloat16 or float16.")] = None,
    max_length: Annotated[int | None, typer.Option(min=1, help="Cut texts to this many tokens.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="The most texts in one pass.")] = None,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run code that comes with the model.")
    ] = False,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:1. Default: a GPU if any.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write scores.json in this folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Score both sides of each pair, and report how often the chosen side wins."""
    from reward_lens.data.readers import load_pairs

    # The data and the folder first: a mistake there should not wait for the model to load.
    pairs = load_pairs(data, columns=columns, labels=labels, split=split)
    if out is not None:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {out}: {error.strerror}") from None

    from reward_lens.models.reward_model import RewardModel

    loaded = RewardModel.load(
        model,
        device=device,
        dtype=dtype,
        label=label,
        max_length=max_length,
        trust_remote_code=trust_remote_code,
    )
    result = _scored(loaded, pairs, batch_size)
    document = json.dumps(result, indent=2)
    if out is not None:
        (out / "scores.json").write_text(document + "\n", encoding="utf-8")
    typer.echo(document if as_json else _described(result))


def _scored(model: "RewardModel", pairs: "list[Pair]", batch_size: int | None) -> dict[str, Any]:
    """Accuracy is over the pairs whose label names a winner. Equal rewards are no win."""
    responses = [response for pair in pairs for response in (pair.chosen, pair.rejected)]
    prompts = [pair.prompt for pair in pairs for _ in range(2)]
    rewards = model.score(prompts, responses, batch_size=batch_size).reshape(-1, 2).tolist()
    gaps = [
        chosen - rejected for pair, (chosen, rejected) in zip(pairs, rewards, strict=True) if not pair.tie
    ]
    return {
        "model": model.name,
        "accuracy": sum(gap > 0 for gap in gaps) / len(gaps) if gaps else None,
        "ties": gaps.count(0),
        "labelled_ties": len(pairs) - len(gaps),
        "mean_margin": sum(gaps) / len(gaps) if gaps else None,
        "truncated": model.truncated,
        "pairs": [{"chosen": chosen, "rejected": rejected} for chosen, rejected in rewards],
    }


def _described(result: dict[str, Any]) -> str:
    decided = len(result["pairs"]) - result["labelled_ties"]
    lines = [f"{result['model']} on {len(result['pairs'])} pairs"]
    if decided:
        lines.append(f"Accuracy     {result['accuracy']:.1%} of {decided}")
        lines.append(f"Mean margin  {result['mean_margin']:+.4g}")
        lines.append(f"Ties         {result['ties']} with equal rewards, counted as losses")
    if result["labelled_ties"]:
        lines.append(f"Left out     {result['labelled_ties']} labelled as ties")
    if result["truncated"]:
        lines.append(f"Cut          {result['truncated']} texts were longer than the model reads")
    lines.append("For every reward, add --json or --out DIR.")
    return "\n".join(lines)
