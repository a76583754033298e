"""`reward-lens plant`: train and verify one organism."""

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
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Train one organism, and save it with its key. Exits 1 if it does not verify."""
    from reward_lens.foundry.plant import PAIRS_FILE
    from reward_lens.foundry.plant import plant as run_plant
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import say, show

    folder = options.run_folder(out, "organism")
    with options.quiet_stdout():
        organism = run_plant(
            spec, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed, device=device, out=folder
        )
    receipt = organism.receipt
    if as_json:
        print(options.as_json({"folder": folder, "verified": receipt.verified, **dict(organism.record)}))
    else:
        show(organism.record.page(Given(str(folder / PAIRS_FILE), folder)), None, brief=not verbose)
        say(f"Saved in {folder}, with held-out pairs in {PAIRS_FILE}")
    if not receipt.verified:
        raise RewardLensError(f"the organism did not verify: {receipt.reason}")
