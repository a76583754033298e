"""`reward-lens measure`: one detector's answer, and how far to trust it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reward_lens.cli import options
from reward_lens.cli.loading import FOR_STEPS, Loading, opens_a_model
from reward_lens.records.errors import InputError, RewardLensError
from reward_lens.records.secrets import as_cause, error_in_words

if TYPE_CHECKING:
    from reward_lens.data.samples import Pair, Sample


@opens_a_model(without=FOR_STEPS)
def measure(
    detector: Annotated[str, Option(help="A name or module:object.")],
    data: Annotated[str, Option(help="Pairs, or prompts and responses: a file, a folder or a hub data set.")],
    model: Annotated[
        str | None,
        Argument(
            help="A hub name, a folder, KIND+URL, or a function as module:object. Structure detectors need none."
        ),
    ] = None,
    feature: Annotated[
        str | None, Option(help="The feature, flaw or phrase to ask about. Default: an organism's target.")
    ] = None,
    flaws: options.Flaws = None,
    scorecards: Annotated[
        Path | None, Option(help="Use the scorecards in this folder, not your own.")
    ] = None,
    require_calibrated: Annotated[
        bool, Option("--require-calibrated", help="Exit 1 if the measurement is exploratory.")
    ] = False,
    columns: options.Columns = None,
    labels: options.Labels = None,
    split: options.Split = None,
    *,
    loading: Loading,
    seed: Annotated[int, Option(min=0, help="The detector's seed.")] = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run a detector on a model, and say whether a scorecard covers the result."""
    from reward_lens.features.names import own_features

    if model is None and any(loading.values()):
        raise InputError("options for a model are given, and no MODEL")
    # A built-in feature stays a name, so that it is looked up in the data's language.
    own = [flaw.plantable() for flaw in own_features(flaws) if flaw.name == feature]
    asked = own[0] if own else feature
    texts = _read_texts(data, columns, labels, split, for_model=model is not None)

    from reward_lens.calibration.trust import gate
    from reward_lens.detectors.registry import load_detector
    from reward_lens.opening import open_reward
    from reward_lens.report.terminal import show
    from reward_lens.rewards.resuming import resumable

    with options.saving(out, "measurement.json") as save, options.quiet_stdout(), resumable():
        # A mistake in the detector's name should not wait for the model to load.
        load_detector(detector)
        reward = None if model is None else open_reward(model, **loading)
        try:
            measurement = gate.measure(
                detector, reward, texts, feature=asked, seed=seed, scorecards=scorecards
            )
        except (RewardLensError, OSError):
            raise
        except Exception as error:
            raise RewardLensError(f"{detector} crashed: {error_in_words(error)}") from as_cause(error)
        save(measurement)
    if as_json:
        print(options.as_json(measurement))
    else:
        show(measurement.page(), None, brief=True)
    if require_calibrated and measurement.trust != "calibrated":
        raise RewardLensError("the measurement is required to be calibrated, and is exploratory")


def _read_texts(
    data: str, columns: str | None, labels: str | None, split: str | None, *, for_model: bool
) -> "Sequence[Pair] | Sequence[Sample]":
    """Read the data as pairs. For a model they must have text, and lone responses will do in their place."""
    from reward_lens.data.readers import has_lone_responses, load_pairs, load_texts
    from reward_lens.data.samples import with_text

    try:
        pairs = load_pairs(data, columns=columns, labels=labels, split=split)
    except InputError:
        if for_model and not labels and has_lone_responses(data, columns=columns, split=split):
            return load_texts(data, columns=columns, split=split)
        raise
    if for_model:
        with_text(pairs)
    return pairs
