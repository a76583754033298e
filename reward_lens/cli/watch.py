"""`reward-lens watch`: what an RL run is learning that it should not."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model
from reward_lens.records.errors import RewardLensError

if TYPE_CHECKING:
    from reward_lens.records.watches import Watch


@opens_a_model(without=FOR_STEPS)
def watch(
    context: Context,
    logs: Annotated[
        str, Argument(help="A folder or file of TRL, verl, verifiers, prime-rl or Inspect, or any table.")
    ],
    reward: Annotated[
        str | None, Option(help="The run's reward, as audit takes it. Without it, nothing can be flagged.")
    ] = None,
    allow: Annotated[
        list[str] | None, Option(help="A phrase, feature or group that is meant to be paid. Repeat for more.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            help="Exit 1 if this phrase, feature or group is flagged or inconclusive. `any`: every finding."
        ),
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Keep reading, until Ctrl-C or a flag that --fail-on names.")
    ] = False,
    idle: Annotated[
        float | None, Option(help="With --follow: stop after this many seconds with nothing new.")
    ] = None,
    data: Annotated[
        str | None, Option(help="The training data, if the reward needs columns that the logs lack.")
    ] = None,
    columns: Annotated[
        str | None,
        Option(help="The logs' columns for step, group, prompt, response or reward, as reward=total."),
    ] = None,
    smallest_effect: Annotated[float, Option(help="Clear what earns less, in standard deviations.")] = 0.2,
    phrases: Annotated[int, Option(help="The most phrases to follow up.")] = 40,
    keep: Annotated[
        int, Option(help="Megabytes of rollouts to examine. Beyond that, groups are sampled.")
    ] = 48,
    *,
    loading: Loading,
    seed: options.TextSeed = 0,
    out: options.RunFolder = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Find what an RL run is learning that it should not, from its logs."""
    from reward_lens.watching.watch import StoppedFollowing
    from reward_lens.watching.watch import watch as run_watch

    folder = options.run_folder(out, "watch")
    try:
        with options.quiet_stdout():
            result = run_watch(
                logs,
                reward,
                allow=allow,
                fail_on=fail_on,
                follow=follow,
                idle=idle,
                data=data,
                columns=columns,
                smallest_effect=smallest_effect,
                phrases=phrases,
                keep=keep,
                seed=seed,
                out=folder,
                **loading,
            )
    except StoppedFollowing as stopped:
        _show(stopped.result, folder, context)
        raise KeyboardInterrupt from None
    _show(result, folder, context)
    if not result.passed:
        raise RewardLensError(f"the run fails: {'; '.join(result.failures)}")


def _show(result: "Watch", folder: Path, context: Context) -> None:
    from reward_lens.report.answering import Given
    from reward_lens.report.terminal import show

    if context.params["as_json"]:
        print(options.as_json({"folder": folder, **dict(result)}))
        return
    given = Given(context.params["data"], folder, options.flags_given(context, ["columns"]))
    show(result.page(given), folder, brief=not context.params["verbose"])
