"""`trace`: read the training pairs, choose what to trace, rank the pairs, and write the data without its suspects."""

import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reward_lens.auditing.earlier import audit_of, required_audit
from reward_lens.data.samples import Pair, samples_of
from reward_lens.data.text_lists import with_turns_guarded
from reward_lens.features.catalogue import CATALOGUE, features_for
from reward_lens.features.feature import Feature
from reward_lens.features.flaw import Flaw
from reward_lens.opening import open_reward, refuse_unknown_keywords
from reward_lens.records.base import FrozenMap
from reward_lens.records.folders import claimed
from reward_lens.records.traces import TRACE_FILE, Trace, Untraced
from reward_lens.report.files import files_of, write_result
from reward_lens.rewards.refusals import readable
from reward_lens.rewards.resuming import resumable
from reward_lens.rewards.reward import Reward
from reward_lens.tracing.labels import favoured
from reward_lens.tracing.leads import Leads, flagged_leads, located, named_leads
from reward_lens.tracing.options import TraceOptions
from reward_lens.tracing.ranking import ranked
from reward_lens.tracing.training_data import TrainingData, refuse_clash, shares_of_suspects


def trace(
    model: Any,
    data: Any,
    *,
    audit: Any = None,
    features: str | Feature | Flaw | Sequence[str | Feature | Flaw] | None = None,
    flaws: Any = None,
    detector: Any = None,
    by: str | Sequence[str] = (),
    cleaned: str | os.PathLike[str] | None = None,
    drop: int | None = None,
    seed: int = 0,
    columns: str | None = None,
    labels: str | None = None,
    split: str | None = None,
    out: str | os.PathLike[str] | None = None,
    **loading: Any,
) -> Trace:
    """Rank the training pairs that taught a model its flaws.

    Args:
        model: A model as `audit` takes it. With None, say only which features and phrases the labels favour.
        data: The pairs that it was trained on, or a file or data set of them.
        audit: An `Audit` of this model, or its folder. Its flagged findings are traced.
        features: What to trace instead: features, flaws, phrases or `length`.
        flaws: Your own, as `audit` takes them, for the findings or `features` to name.
        detector: The method, which answers the `pairs` question. Default: `loss_saved`, or `unsupported_labels` if that
            has passed on grafts of this model.
        by: Columns to count the suspects by. Default: the annotator and the topic, where there are any.
        cleaned: A new file for the data without the suspects, in its own format and with every column.
        drop: How many pairs are suspects. Default: those on which a feature saves a clear part of the loss.
        seed: The detector's seed.
        columns: Other names for the data's columns, as `prompt=question`.
        labels: What the data's labels mean, as `a=1,b=2,tie=0`.
        split: The split of a data set that has several.
        out: A folder to write the results in.
        **loading: For `RewardModel.load`: `device`, `dtype`, `label`, `max_length` and the rest.

    Returns:
        A `Trace`, whose `pairs` run from the most suspect down.
    """
    refuse_unknown_keywords("trace", inspect.signature(trace).parameters, loading)
    options = TraceOptions(
        audit=audit,
        features=features,
        flaws=flaws,
        detector=detector,
        by=by,
        cleaned=cleaned,
        drop=drop,
        seed=seed,
    )
    options.check_subject(has_model=model is not None)

    training = TrainingData.read(data, columns, labels, split)
    options.check_drop(len(training.decided))
    cleaned_path = training.cleaned_path(cleaned) if cleaned else None
    counted_by = training.columns(by)
    results = (TRACE_FILE, *files_of())
    if cleaned_path and out is not None:
        refuse_clash(cleaned_path, out, results)

    with claimed(out, *results) as folder, resumable():
        if model is None:
            result = _trace_labels(training)
        else:
            result = _trace_model(model, loading, training, options, counted_by, cleaned_path)
        if folder:
            write_result(result, folder / TRACE_FILE)
    return result


def _trace_labels(training: TrainingData) -> Trace:
    """Say what the labels favour, which needs no model."""
    pairs = training.at(training.decided)
    features = features_for(samples_of(pairs))
    found, notes = favoured(pairs, features)
    untraced = [
        Untraced(feature=name, reason=feature.why_untried)
        for name, feature in features.items()
        if name in CATALOGUE and feature.why_untried
    ]
    return Trace(
        model=None,
        detector=None,
        total=len(training.pairs),
        favoured=tuple(found),
        untraced=tuple(untraced),
        notes=(*training.notes, *notes),
    )


def _trace_model(
    source: Any,
    loading: Mapping[str, Any],
    training: TrainingData,
    options: TraceOptions,
    counted_by: Mapping[str, Sequence[Any]],
    cleaned_path: Path | None,
) -> Trace:
    """Rank the pairs for one model, count the suspects by some columns, and write the data without them."""
    model, leads = _model_and_leads(source, loading, options, training.at(training.decided))
    numbers, refusal_notes = _readable_numbers(model, training)
    pairs = model.for_detector(with_turns_guarded(training.at(numbers)))
    found = located(leads.traced, pairs)

    ranking = ranked(model, dict(zip(numbers, pairs, strict=True)), found.held, options)
    suspects = {pair.index for pair in ranking.pairs[: ranking.suspects]}
    cleaning_notes = training.write_without(suspects, cleaned_path) if cleaned_path else []

    return Trace(
        model=model.name,
        detector=ranking.detector,
        total=len(training.pairs),
        pairs=ranking.pairs,
        suspects=ranking.suspects,
        features=ranking.features,
        shown=ranking.shown,
        shares=tuple(shares_of_suspects(counted_by, suspects)),
        same_as=FrozenMap(
            {lead.feature.name: lead.flaw for lead, _ in found.held if lead.flaw != lead.feature.name}
        ),
        absent=tuple(found.absent),
        untraced=tuple(leads.untraced),
        cleaned=str(options.cleaned) if cleaned_path else None,
        notes=(*training.notes, *leads.notes, *refusal_notes, *found.notes, *ranking.notes, *cleaning_notes),
    )


def _model_and_leads(
    source: Any, loading: Mapping[str, Any], options: TraceOptions, pairs: Sequence[Pair]
) -> tuple[Reward, Leads]:
    """Return the model, and what to trace in it. A mistaken name or folder shows before it is loaded."""
    if options.audit is None:
        leads = named_leads(options.features, options.flaws, pairs)
        return open_reward(source, **loading), leads
    earlier = required_audit(options.audit)
    model = open_reward(source, **loading)
    return model, flagged_leads(audit_of(model, earlier), earlier.smallest_effect, options.flaws, pairs)


def _readable_numbers(model: Reward, training: TrainingData) -> tuple[list[int], list[str]]:
    """Return the numbers of the pairs with a winner that the model can read, and a note on any that it cannot."""
    numbers = [training.decided[i] for i in readable(model, training.at(training.decided))]
    refused = len(training.decided) - len(numbers)
    if not refused:
        return numbers, []
    return numbers, [f"the chat template refuses {refused} pairs, which are left out"]
