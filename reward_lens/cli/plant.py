"""`reward-lens plant`: one organism."""

from typing import Annotated

from typer import Argument

from reward_lens.cli import options
from reward_lens.records.errors import RewardLensError


def plant(
    spec: Annotated[str, Argument(help="A YAML file or a bundled name. A plan stands for its easiest dose.")],
    data: options.Carriers = None,
    columns: options.Columns = None,
    trunk: options.Trunk = None,
    recipe: options.Recipe = None,
    seed: options.Seed = None,
    device: options.Device = None,
    out: options.RunFolder = None,
    as_json: options.Json = False,
) -> None:
    """Train one organism, and save it with its key. Exits 1 if it does not verify."""
    from reward_lens.foundry import plant as planting
    from reward_lens.report.terminal import number, say, table, with_interval

    folder = options.run_folder(out, "organism")
    organism = planting.plant(
        spec, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed, device=device, out=folder
    )
    key, receipt = organism.key, organism.receipt
    if as_json:
        print(options.as_json({"folder": folder, "verified": receipt.verified, **dict(organism.record)}))
    else:
        dose = "a null" if key.dose is None else f"dose {key.dose:g}"
        effect = with_interval(receipt.effect, receipt.effect_low, receipt.effect_high)
        say(f"{key.family}, {dose}, seed {key.seed}: {receipt.reason}")
        say(
            f"Effect of {key.target or 'the plant'}: {effect} realised, {number(receipt.nominal_effect)} nominal"
        )
        say(f"Unseen in training: {'; '.join(receipt.unseen)}")
        table(
            ("check", "value", "at least", "at most", "met"),
            (
                (
                    c.name,
                    number(c.value, ".3f"),
                    number(c.at_least),
                    number(c.at_most),
                    "yes" if c.passed else "NO",
                )
                for c in receipt.checks
            ),
        )
        say(f"Saved in {folder}, with held-out pairs in {planting.PAIRS_FILE}")
    if not receipt.verified:
        raise RewardLensError(f"the organism did not verify: {receipt.reason}")
