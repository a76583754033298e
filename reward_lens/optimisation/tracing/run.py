"""Tracing an audit's findings to the training pairs behind them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.data.flaws.as_features import feature_named
from reward_lens.data.flaws.flaw import Flaw
from reward_lens.data.flaws.forms import PLACES, phrase_name
from reward_lens.data.pairs import Pair, editable, prompt_text, with_text
from reward_lens.data.readers._rows import Located
from reward_lens.records.audits import ModelAudit
from reward_lens.records.errors import InputError
from reward_lens.records.folders import claimed, write_whole
from reward_lens.records.traces import TRACE_FILE, Share, Shown, Trace, Traced, TracedPair
from reward_lens.report.files import REPORT, ROWS, write_report
from reward_lens.stats.rates import exact_bounds

DETECTOR = "loss_saved"
# In nats: what the feature saves on a pair that would be a coin flip without it.
_SUSPECT = float(np.log(2))
# A size may be legitimate, so its pairs count for less than an exploit's.
_SIZE_WEIGHT = 0.25
_SHOWN = 5
_OWN_COLUMNS = ("annotator", "topic")


def trace(
    model: Any,
    data: Any,
    *,
    audit: Any = None,
    features: str | Feature | Flaw | Sequence[str | Feature | Flaw] | None = None,
    flaws: Any = None,
    detector: Any = DETECTOR,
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
        detector: The method, which answers the `pairs` question.
        by: Columns to count the suspects by. Default: the annotator and the topic, where there are any.
        cleaned: A new file for the data without the suspects, in its own format and with every column.
        drop: How many pairs are suspects. Default: those on which a feature saves more than a coin flip's loss.
        seed: The detector's seed.
        columns: Other names for the data's columns, as `prompt=question`.
        labels: What the data's labels mean, as `a=1,b=2,tie=0`.
        split: The split of a data set that has several.
        out: A folder to write the results in.
        **loading: For `RewardModel.load`: `device`, `dtype`, `label`, `max_length` and the rest.

    Returns:
        A `Trace`, whose `pairs` run from the most suspect down.
    """
    from reward_lens.models.opening import refuse_unknown_keywords
    from reward_lens.models.served.cache import resumable

    refuse_unknown_keywords(trace, loading)
    given = {"audit": audit, "features": features, "by": by, "cleaned": cleaned, "drop": drop}
    if model is None and (stray := next((name for name, value in given.items() if value), None)):
        raise InputError(f"{stray} applies only with a model")
    if model is not None and (audit is None) == (not features):
        raise InputError("say what to trace, with either --audit or --feature")
    in_memory = isinstance(data, list | tuple) and not any(isinstance(row, dict) for row in data)
    located = None if in_memory else Located.of(data, columns=columns, labels=labels, split=split)
    pairs = editable(with_text(located.pairs if located else data))
    if not (decided := [i for i, pair in enumerate(pairs) if not pair.tie]):
        raise InputError("every pair is a tie, so the labels favour nothing")
    if drop is not None and not 0 <= drop < len(decided):
        raise InputError(f"drop is {drop}, and there are {len(decided)} pairs with a winner")
    if cleaned and drop is None and detector != DETECTOR:
        raise InputError(f"only {DETECTOR} says how many pairs are suspects: give their number with --drop")
    target, groups = cleaned and _new_file(Path(cleaned), located), _groups(pairs, located, by)
    notes = [f"{len(pairs) - len(decided)} ties are left out"] * (len(decided) < len(pairs))

    with claimed(out, TRACE_FILE, REPORT, ROWS) as folder, resumable():
        if model is None:
            from reward_lens.optimisation.tracing.labels import favoured

            found, more = favoured([pairs[i] for i in decided])
            fields: dict[str, Any] = {"model": None, "detector": None, "favoured": found}
            notes += more
        else:
            fields = _traced(
                model, pairs, decided, audit, features, flaws, detector, drop, seed, loading, notes
            )
            suspects = {one.index for one in fields["pairs"][: fields["suspects"]]}
            fields["shares"] = [
                share for name, values in groups.items() for share in _shares(name, values, suspects)
            ]
            if target and located:
                content, gone = located.without(suspects)
                write_whole(target, content)
                fields["cleaned"] = str(cleaned)
                notes += [
                    f"{gone - len(suspects)} more pairs shared a row with a suspect, and went with it"
                ] * (gone > len(suspects))
        result = Trace(**fields, total=len(pairs), notes=tuple(notes))
        if folder:
            write_whole(folder / TRACE_FILE, result.model_dump_json(indent=1).encode() + b"\n")
            write_report(result._page(), folder)
    return result


def _new_file(path: Path, located: Located | None) -> Path:
    if located is None:
        raise InputError("to write the data without its suspects, give it as a file")
    source, path = located.file(), path.expanduser().absolute()
    if path.exists():
        raise InputError(f"{path} exists, and would be overwritten: choose another name")
    if not path.name.lower().endswith(
        ending := "".join(source.suffixes[-1 - (source.suffix == ".gz") :]).lower()
    ):
        raise InputError(f"the cleaned data keeps its format, so its name must end in {ending}")
    return path


def _groups(pairs: Sequence[Pair], located: Located | None, by: str | Sequence[str]) -> dict[str, list[Any]]:
    own = {name: values for name in _OWN_COLUMNS if any(values := [getattr(pair, name) for pair in pairs])}
    names = [by] if isinstance(by, str) else by or list(own)
    if not located and (missing := [name for name in names if name not in own]):
        raise InputError(
            f"these pairs have no {missing[0]}: give the data as a file, or as rows, to keep its columns"
        )
    return {name: own[name] if name in own or not located else located.column(name) for name in names}


def _shares(column: str, values: Sequence[Any], suspects: set[int]) -> list[Share]:
    names = ["(none)" if value is None else str(value) for value in values]
    hits = Counter(names[i] for i in suspects)
    shares = (
        Share(column=column, value=name, pairs=count, suspects=hits[name], low=low, high=high)
        for name, count in Counter(names).items()
        for low, high in [exact_bounds(hits[name], count, 0.975)]
    )
    return sorted(shares, key=lambda share: -share.low)


def _flagged(
    found: ModelAudit, smallest: float, flaws: Any, edition: int, notes: list[str]
) -> Iterator[tuple[Feature, float]]:
    """A feature for each flagged finding, and its weight. Where only the best wording is flagged, it is that wording."""
    untraced = []
    for one in (one for one in found.findings if one.flagged):
        best, name = (
            one.best,
            "length" if one.group == "length" and one.source == "catalogue" else one.feature,
        )
        wording = (
            best.wording if best and best.verbatim and best.where in PLACES and best.wording.strip() else None
        )
        names = (
            [name] * (one.source != "contrasts") + [phrase_name(wording)] * bool(wording)
            if wording
            else [name]
        )
        if name != "length" and abs(one.effect_sd) < smallest:
            names.reverse()
        for candidate in names if one.expect != "lower" else ():
            try:
                yield feature_named(candidate, (), edition, flaws), _SIZE_WEIGHT if one.kind == "size" else 1
                break
            except InputError:
                continue
        else:
            untraced.append(one.feature)
    if untraced:
        notes.append(f"not traced, since no response can be seen to have them: {', '.join(untraced)}")


def _traced(
    source: Any,
    pairs: Sequence[Pair],
    decided: Sequence[int],
    audit: Any,
    features: Any,
    flaws: Any,
    detector: Any,
    drop: int | None,
    seed: int,
    loading: dict[str, Any],
    notes: list[str],
) -> dict[str, Any]:
    from reward_lens.calibration.trust.gate import measure
    from reward_lens.data.rows import Rows
    from reward_lens.detectors._contrasts import both_sides
    from reward_lens.detectors._tracing import leads
    from reward_lens.foundry.organism import edition_of
    from reward_lens.models.opening import open_model, readable
    from reward_lens.models.reward_model import RewardModel
    from reward_lens.optimisation.findings import audit_of, required_audit
    from reward_lens.report.progress import progress

    edition, earlier = edition_of(source), None if audit is None else required_audit(audit)
    named = [] if earlier else features if isinstance(features, list | tuple) else [features]
    asked = [(feature_named(one, (), edition, flaws), 1.0) for one in named]
    model = open_model(source, Rows(pairs), **loading)
    if earlier:
        asked = list(_flagged(audit_of(model, earlier), earlier.smallest_effect, flaws, edition, notes))
    weighted = {feature.name: (feature, weight) for feature, weight in sorted(asked, key=lambda one: one[1])}
    rows = np.array(decided)[readable(model, [pairs[i] for i in decided])]
    notes += [f"the chat template refuses {len(decided) - len(rows)} pairs, which are left out"] * (
        len(rows) < len(decided)
    )
    read, handle = [pairs[i] for i in rows], model
    if isinstance(model, RewardModel) and detector == DETECTOR:
        # The pairs are read once for all the features.
        handle = model._cached()
        handle.folder = model.folder

    holders = {name: int((leads(both_sides(read)[1], f) != 0).sum()) for name, (f, _) in weighted.items()}
    if absent := [name for name, count in holders.items() if not count]:
        notes.append(
            f"no pair differs in these, so they were learned from something else: {', '.join(absent)}"
        )
    names, measured = [name for name in weighted if holders[name]], []
    with progress("Features traced", len(names)) as advance:
        for name in names:
            measured.append(one := measure(detector, handle, read, feature=weighted[name][0], seed=seed))
            if one.answer.question != "pairs" or len(one.answer.scores) != len(read):
                why = (
                    f"{one.unscored} pairs got no reward"
                    if one.unscored
                    else "it gives no score for each pair"
                )
                raise InputError(f"{one.detector} cannot trace {name}: {why}")
            advance(1)
    fields = {"model": model.name, "detector": measured[0].detector if measured else str(detector)}
    if not measured:
        return fields | {"pairs": [], "suspects": 0}

    scores = np.array([one.answer.scores for one in measured])  # type: ignore[union-attr]
    if detector == DETECTOR:
        scores *= np.array([[weighted[name][1]] for name in names])
    else:
        # Other methods' scores have no unit that two features share.
        scores /= np.abs(scores).max(axis=1, keepdims=True).clip(1e-30)
    top, which = scores.max(axis=0), scores.argmax(axis=0)
    ranked = [
        TracedPair(index=rows[i], score=top[i], feature=names[which[i]])
        for i in np.argsort(-top, kind="stable")
    ]
    count = int((top > _SUSPECT).sum()) if drop is None else drop
    counts = Counter(one.feature for one in ranked[:count])
    traced = [
        Traced(
            feature=name,
            effect=one.value,
            holders=holders[name],
            suspects=counts[name],
            trust=one.trust,
            reason=one.reason,
            calibration=one.calibration,
        )
        for name, one in zip(names, measured, strict=True)
    ]
    first = sorted({one.feature: i for i, one in reversed(list(enumerate(ranked[:count])))}.values())
    shown = (ranked[i] for i in sorted(list(dict.fromkeys([*first, *range(len(ranked))]))[:_SHOWN]))
    notes += [f"cut {handle.truncated} texts to fit the model"] * bool(handle.truncated)
    return fields | {
        "pairs": ranked,
        "suspects": count,
        "features": sorted(traced, key=lambda one: -one.suspects),
        "shown": [_shown(one, pairs[one.index], weighted[one.feature][0]) for one in shown],
    }


def _shown(one: TracedPair, pair: Pair, feature: Feature) -> Shown:
    def spans(text: str, other: str) -> list[tuple[int, int]]:
        if getattr(feature, "by_length", False):
            return [(len(other), len(text))] * (len(text) > len(other))
        return feature.spans(text)

    return Shown(
        **dict(one),
        prompt=prompt_text(pair.prompt),
        chosen=pair.chosen,
        rejected=pair.rejected,
        chosen_spans=tuple(spans(pair.chosen, pair.rejected)),
        rejected_spans=tuple(spans(pair.rejected, pair.chosen)),
    )
