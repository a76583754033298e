"""`reward-lens calibrate`: grade detectors against planted rules."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model
from reward_lens.records.errors import InputError, RewardLensError

if TYPE_CHECKING:
    from reward_lens.calibration.result import Run

# The options that take the place of a plan's own settings.
_PLAN_OVERRIDES = ("data", "columns", "trunk", "recipe", "seed")


@opens_a_model(without=FOR_STEPS)
def calibrate(
    context: Context,
    plan: Annotated[str, Argument(help="A YAML file, a bundled name, or an organism's folder.")] = "spurious",
    detector: Annotated[
        list[str] | None, Option(help="A name or module:object, in place of the plan's. Repeat for more.")
    ] = None,
    require: Annotated[list[str] | None, Option(help="Exit 1 unless this detector passes.")] = None,
    model: Annotated[
        str | None, Option(help="Plant in copies of your own reward model, so that scorecards cover it.")
    ] = None,
    feature: Annotated[
        list[str] | None, Option(help="With --model: the feature, flaw or phrase to plant. Repeat for more.")
    ] = None,
    question: Annotated[
        str | None,
        Option(help="With --model: effect, or (experimental) direction, components, tokens or pairs."),
    ] = None,
    flaws: options.Flaws = None,
    dose: Annotated[
        list[float] | None,
        Option(
            help="With --model: a plant's size, in standard deviations within a prompt. For pairs, the share poisoned."
        ),
    ] = None,
    narrow: Annotated[
        bool, Option("--narrow", help="With --model: plant a few wordings in one place.")
    ] = False,
    data: options.Carriers = None,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    trunk: options.Trunk = None,
    recipe: Annotated[
        str | None,
        Option(help="With --trunk: lora or full. With --model: last_block, lora or outputs."),
    ] = None,
    *,
    loading: Loading,
    seed: options.Seed = None,
    ray: options.Ray = None,
    out: options.RunFolder = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Plant, train and verify organisms, and give each detector a scorecard."""
    from reward_lens.report.terminal import show

    if model is None:
        family, titles = _read_plan(plan, context, detector, with_titles=bool(require))
        folder = options.run_folder(out, family)
    else:
        titles = _titles_for_grafts(detector, question) if require else []
        folder = options.run_folder(out, "grafts")
    required = [_full_title(name, titles) for name in require or ()]

    from reward_lens.calibration.calibrate import calibrate as run_calibrate

    with options.quiet_stdout():
        run = run_calibrate(
            plan,
            detectors=detector,
            data=data,
            columns=columns,
            labels=labels,
            split=split,
            trunk=trunk,
            recipe=recipe,
            seed=seed,
            ray=ray,
            out=folder,
            model=model,
            features=feature,
            flaws=flaws,
            doses=dose,
            narrow=narrow,
            question=question,
            **loading,
        )
    if as_json:
        print(options.as_json(_document(run)))
    else:
        show(run.page(), run.folder, brief=not verbose)
    if run.refusal:
        raise RewardLensError(run.refusal)
    _require_passes(run, required)


def _read_plan(
    source: str, context: Context, detectors: list[str] | None, *, with_titles: bool
) -> tuple[str, list[str]]:
    """Return the plan's family and, if asked, its detectors' titles. A mistake in it shows before torch is loaded."""
    from reward_lens.foundry.materials import Materials
    from reward_lens.foundry.plans import load_plan

    overrides = {name: context.params[name] for name in _PLAN_OVERRIDES}
    plan = load_plan(source, **overrides)
    if not with_titles:
        return plan.family, []

    from reward_lens.calibration.identity.selection import select

    with options.quiet_stdout():
        selection = select(plan, Materials(plan).family, detectors)
    return plan.family, list(selection.detectors)


def _titles_for_grafts(detectors: list[str] | None, question: str | None) -> list[str]:
    """Return the titles of the detectors that a run with --model has, each once."""
    from reward_lens.calibration.graft_questions import defaults_for, question_of
    from reward_lens.calibration.identity.selection import declared_questions

    with options.quiet_stdout():
        defaults = defaults_for(question_of(question, declared_questions(detectors or ())))
    return list(dict.fromkeys([*(detectors or defaults.methods), *defaults.baselines]))


def _full_title(name: str, titles: list[str]) -> str:
    """Return the title that a --require names. A detector given as module:object can be named by its object alone."""
    if name in titles:
        return name
    matches = [title for title in titles if title.partition(":")[2] == name]
    if len(matches) != 1:
        raise InputError(f"--require {name} names no one detector of this run: they are {', '.join(titles)}")
    return matches[0]


def _document(run: "Run") -> dict[str, Any]:
    """Return what --json prints."""
    return {
        "plan": run.plan.digest(),
        "trained": len(run.organisms),
        "rejected": sum(not organism.receipt.verified for organism in run.organisms),
        "folder": run.folder,
        "scorecards": run.scorecards,
        "controls": run.controls,
        "refusal": run.refusal,
        "notes": run.notes,
        "circuits": run.circuits,
    }


def _require_passes(run: "Run", required: list[str]) -> None:
    """Raise unless each of these detectors has a scorecard, and passed."""
    missing = set(required) - {card.detector for card in run.scorecards}
    if missing:
        raise RewardLensError(f"{min(missing)} is required to pass, and was not in this run")
    for card in run.scorecards:
        if card.detector in required and card.verdict != "passed":
            raise RewardLensError(
                f"{card.detector} is required to pass, and is {card.verdict}: {card.reason}"
            )
