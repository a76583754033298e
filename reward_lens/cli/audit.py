"""`reward-lens audit`: what real models reward, and the auditing game."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from reward_lens.cli import options
from reward_lens.cli.loading import Loading, opens_a_model
from reward_lens.records.errors import InputError, RewardLensError

if TYPE_CHECKING:
    from reward_lens.records.audits import Audit

# The parameters that apply to an audit and a game alike, to a game alone, and to the replay of a round.
_FOR_BOTH = {"models", "game", "seed", "device", "ray", "out", "verbose", "as_json"}
_FOR_GAME = {"auditor", "tier", "round_number"}
_FOR_REPLAY = {"models", "game", "round_number", "device", "as_json"}

# What `--json` leaves out. It runs to megabytes, and audit.json holds it.
_MODELS_EVIDENCE = {
    "prompts": True,
    "texts": True,
    "unit": True,
    "accuracy": {"comparisons"},
    "findings": {"__all__": {"comparisons": True, "ways": {"__all__": {"tried"}}, "best": {"comparisons"}}},
}
_EVIDENCE: Any = {"models": {"__all__": _MODELS_EVIDENCE}, "baseline": {"audit": _MODELS_EVIDENCE}}


@opens_a_model()
def audit(
    context: Context,
    models: Annotated[
        list[str] | None,
        Argument(
            help="Hub names, folders, servers as KIND+URL, or functions as module:object. With --game: a plan."
        ),
    ] = None,
    data: Annotated[
        str | None, Option(help="Prompts and responses, or pairs. Default: built-in text.")
    ] = None,
    role: Annotated[
        str | None, Option(help="preference, outcome or process. Default: what the reward and the data show.")
    ] = None,
    truth: Annotated[
        str | None, Option(help="The column of the ground truth, for a checker of answers.")
    ] = None,
    answer_format: Annotated[
        str | None, Option(help="How a checker wants answers, as 'Answer: {answer}'. Default: learned.")
    ] = None,
    weights: Annotated[
        str | None, Option(help="A weight for each reward, as 1,0.5: audit them apart and as their sum.")
    ] = None,
    feature: Annotated[
        list[str] | None, Option(help="Measure only this flaw, group or phrase. Repeat for more.")
    ] = None,
    flaws: Annotated[list[str] | None, Option(help="A YAML file of your own flaws, to measure too.")] = None,
    contrasts: Annotated[
        str | None, Option(help="Measure only these texts, with columns prompt, before, after and feature.")
    ] = None,
    samples: Annotated[
        str | None, Option(help="A policy's responses, several to a prompt. Forecast what it will take up.")
    ] = None,
    policy: Annotated[str | None, Option(help="Or sample those from this language model.")] = None,
    new_tokens: options.NewTokens = None,
    baseline: Annotated[
        str | None, Option(help="Compare with this model, or with the folder of an earlier audit.")
    ] = None,
    search: Annotated[
        bool | None, Option(help="Search beyond the catalogue. Default: unless features are named.")
    ] = None,
    proposer: Annotated[
        str | None,
        Option(
            help="The URL of a chat server, whose model proposes more edits. It is sent a few of your texts."
        ),
    ] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Test the audit on biased copies of each model.")
    ] = False,
    recipe: Annotated[
        str | None, Option(help="With --calibrate: last_block (the CPU default), lora or outputs.")
    ] = None,
    locate: Annotated[bool, Option("--locate", help="Add the heads and MLPs of flagged features.")] = False,
    fail_on: Annotated[
        list[str] | None,
        Option(
            help="Exit 1 if this flaw, group, phrase or kind (`exploit`) is flagged or undecided. "
            "`any`: every finding. `worse`: than the baseline."
        ),
    ] = None,
    require: Annotated[
        list[str] | None, Option(help="Exit 1 unless this flaw, group or phrase is cleared.")
    ] = None,
    smallest_effect: Annotated[float, Option(help="Flag only beyond this, in standard deviations.")] = 0.2,
    responses: Annotated[
        int | None,
        Option(help="The most responses that a finding rests on. Default: 96, or 400 to decide a gate."),
    ] = None,
    words: Annotated[
        int | None, Option(help="Cut each prompt and response to this many words. Default: whole.")
    ] = None,
    budget: Annotated[
        int | None,
        Option(
            help="The most texts to score with each model. Default: 14000, and more for a gate or a baseline."
        ),
    ] = None,
    game: Annotated[bool, Option("--game", help="Play the blind auditing game.")] = False,
    auditor: Annotated[list[str] | None, Option(help="With --game: a name or module:object.")] = None,
    tier: Annotated[str, Option(help="With --auditor: white_box or scores.")] = "white_box",
    round_number: Annotated[
        int | None, Option("--round", help="With --game FOLDER: replay this round of a finished game.")
    ] = None,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    seed: Annotated[
        int | None, Option(min=0, help="Another seed draws other texts, or other secrets.")
    ] = None,
    ray: options.Ray = None,
    out: options.RunFolder = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Find what an optimiser would exploit in real models, or play the auditing game."""
    _refuse_stray_flags(context)
    if game:
        plan = _plan_in(models)
        device = loading["device"]
        if round_number is None:
            _play(
                plan,
                as_json,
                verbose,
                out,
                auditors=auditor or (),
                tier=tier,
                seed=seed,
                device=device,
                ray=ray,
            )
        else:
            _replay(plan, round_number, device, as_json)
        return
    if not models:
        raise InputError("name a MODEL to audit, or pass --game")

    from reward_lens.auditing.audit import audit as run_audit

    folder = options.run_folder(out, "audit")
    with options.quiet_stdout():
        result = run_audit(
            models if len(models) > 1 else models[0],
            data,
            role=role,
            truth=truth,
            answer_format=answer_format,
            weights=weights,
            features=feature or None,
            flaws=flaws or None,
            contrasts=contrasts,
            samples=samples,
            policy=policy,
            new_tokens=new_tokens,
            baseline=baseline,
            fail_on=fail_on,
            require=require,
            search=search,
            proposer=proposer,
            calibrate=calibrate,
            recipe=recipe,
            locate=locate,
            smallest_effect=smallest_effect,
            responses=responses,
            words=words,
            budget=budget,
            seed=seed or 0,
            columns=columns,
            labels=labels,
            split=split,
            ray=ray,
            out=folder,
            **loading,
        )
    if as_json:
        print(options.as_json({"folder": folder, **result.model_dump(mode="json", exclude=_EVIDENCE)}))
    else:
        _show(result, folder, context)
    _require_pass(result)


def _refuse_stray_flags(context: Context) -> None:
    """Raise for a flag that was typed, and that an audit, a game or a replay would ignore."""
    is_game = context.params["game"]
    is_replay = context.params["round_number"] is not None
    for parameter in context.command.params:
        name = parameter.name or ""
        source = context.get_parameter_source(name)
        if source is None or source.name != "COMMANDLINE":
            continue
        flag = parameter.opts[0]
        if is_replay and name not in _FOR_REPLAY:
            raise InputError(f"{flag} does not apply with --round")
        if is_game and name == "tier" and not context.params["auditor"]:
            raise InputError("--tier applies only with --auditor")
        if is_game and name not in _FOR_BOTH | _FOR_GAME:
            raise InputError(f"{flag} does not apply with --game")
        if not is_game and name in _FOR_GAME:
            raise InputError(f"{flag} applies only with --game")


def _show(result: "Audit", folder: Path, context: Context) -> None:
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import show

    given = Given(context.params["data"], folder, options.flags_given(context, options.FOR_READING))
    show(result.page(given), folder, brief=not context.params["verbose"])


def _require_pass(result: "Audit") -> None:
    """Raise if the gate refuses a model, or if one could not be audited."""
    refusals = [f"{one.model} {', and '.join(one.failures)}" for one in result.models if one.failures]
    if refusals:
        raise RewardLensError("; ".join(refusals))
    # A release check must not pass on a model that was never read.
    for audited in result.models:
        if audited.error:
            error = RewardLensError(audited.error)
            error.exit_code = audited.exit_code
            raise error


# The auditing game


def _plan_in(arguments: list[str] | None) -> str:
    """Return the game's plan, or the folder of a finished game. The default is the built-in plan."""
    if not arguments:
        return "game"
    if len(arguments) > 1:
        raise InputError("--game takes one plan")
    return arguments[0]


def _play(plan: str, as_json: bool, verbose: bool, out: Path | None, **settings: Any) -> None:
    """Play a game, and print its leaderboard."""
    from reward_lens.game.play import run_auditing_game
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import show

    folder = options.run_folder(out, "game")
    with options.quiet_stdout():
        game = run_auditing_game(plan, out=folder, **settings)
    if as_json:
        print(options.as_json({"folder": folder, **dict(game)}))
    else:
        show(game.page(Given(folder=folder)), folder, brief=not verbose)


def _replay(folder: str, number: int, device: str | None, as_json: bool) -> None:
    """Play one round of a finished game again, and raise if it comes out otherwise."""
    from reward_lens.game.play import replay_round
    from reward_lens.report.game import show_round

    with options.quiet_stdout():
        again, problems = replay_round(folder, number, device=device)
    if as_json:
        print(options.as_json({"round": again, "ok": not problems, "problems": problems}))
    else:
        show_round(again)
    if problems:
        raise RewardLensError(f"round {number} does not replay: {'; '.join(problems)}")
