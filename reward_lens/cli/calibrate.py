"""`reward-lens calibrate`: the main job."""

from typing import Annotated

from typer import Argument, Option

from reward_lens.cli import options
from reward_lens.records.errors import InputError, RewardLensError


def calibrate(
    plan: Annotated[str, Argument(help="A YAML file, a bundled name, or an organism's folder.")] = "spurious",
    detector: Annotated[
        list[str] | None, Option(help="A name or module:object, in place of the plan's. Repeat for more.")
    ] = None,
    require: Annotated[list[str] | None, Option(help="Exit 1 unless this detector passes.")] = None,
    data: options.Carriers = None,
    columns: options.Columns = None,
    trunk: options.Trunk = None,
    recipe: options.Recipe = None,
    seed: options.Seed = None,
    device: options.Device = None,
    ray: options.Ray = None,
    out: options.RunFolder = None,
    as_json: options.Json = False,
) -> None:
    """Plant, train and verify organisms, and give each detector a scorecard."""
    from reward_lens.foundry.materials import Materials
    from reward_lens.foundry.plans import load_plan

    loaded = load_plan(plan, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed, device=device)
    materials = Materials(loaded)

    from reward_lens.calibration.identity.selection import select
    from reward_lens.calibration.run import run_plan
    from reward_lens.report.terminal import show

    with options.quiet_stdout():
        selection = select(loaded, materials.family, detector)
        required = [_title(name, list(selection.detectors)) for name in require or ()]
        run = run_plan(selection, materials, device, options.run_folder(out, loaded.family), ray)
    if as_json:
        fields = {
            name: getattr(run, name)
            for name in ("folder", "scorecards", "controls", "refusal", "notes", "circuits")
        }
        rejected = sum(not organism.receipt.verified for organism in run.organisms)
        print(
            options.as_json(
                {"plan": run.plan.digest(), "trained": len(run.organisms), "rejected": rejected} | fields
            )
        )
    else:
        show(run._page(), run.folder)
    if run.refusal:
        raise RewardLensError(run.refusal)
    for card in map(run.scorecard, required):
        if card.verdict != "passed":
            raise RewardLensError(
                f"{card.detector} is required to pass, and is {card.verdict}: {card.reason}"
            )


def _title(name: str, titles: list[str]) -> str:
    """A detector given as module:object can be required by its object alone."""
    found = [name] if name in titles else [title for title in titles if title.partition(":")[2] == name]
    if len(found) != 1:
        raise InputError(f"--require {name} names no one detector of this run: they are {', '.join(titles)}")
    return found[0]
