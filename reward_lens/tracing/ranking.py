"""One ranking of the pairs, across everything that is traced."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reward_lens.calibration.trust.gate import measure
from reward_lens.calibration.trust.lookup import passed_on
from reward_lens.data.messages import Prompt, prompt_text
from reward_lens.data.samples import Pair
from reward_lens.features.feature import Feature, Span
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.errors import InputError
from reward_lens.records.measurements import Measurement
from reward_lens.records.traces import DETECTOR, Shown, Traced, TracedPair
from reward_lens.report.progress import progress
from reward_lens.rewards.reward import Reward
from reward_lens.tracing.leads import Held, Lead
from reward_lens.tracing.options import SUSPECT_ABOVE, TraceOptions
from reward_lens.tracing.weighing import SUSPECT_SCORE, credibility, pooled

_SHOWN_PAIRS = 5


class Ranking(NamedTuple):
    """The pairs from the most suspect down. These are fields of a `Trace`, which explains them."""

    detector: str
    pairs: tuple[TracedPair, ...] = ()
    suspects: int = 0
    features: tuple[Traced, ...] = ()
    shown: tuple[Shown, ...] = ()
    notes: tuple[str, ...] = ()


class _Answer(NamedTuple):
    """What the detector says of one lead, with its score for each pair."""

    lead: Lead
    differences: np.ndarray
    measurement: Measurement
    scores: np.ndarray


def ranked(model: Reward, pairs: Mapping[int, Pair], leads: Sequence[Held], options: TraceOptions) -> Ranking:
    """Rank pairs, given by their numbers in the data, by how far any lead explains their labels."""
    if options.detector is None:
        options = replace(options, detector=_default_detector(model, leads))
    if isinstance(model, RewardModel) and options.scores_have_a_unit:
        model = _reading_once(model)
    answers = []
    with progress("Features traced", len(leads)) as advance:
        for held in leads:
            answers.append(_answer(model, list(pairs.values()), held, options))
            advance()
    if not answers:
        return Ranking(detector=str(options.detector))

    listed = _most_suspect_first(list(pairs), answers, options)
    if options.drop is None:
        line = SUSPECT_ABOVE[options.detector] if options.scores_have_a_unit else SUSPECT_SCORE
        suspects = sum(one.score > line for one in listed)
    else:
        suspects = min(options.drop, len(listed))

    features = {lead.feature.name: lead.feature for lead, _ in leads}
    shown = [_shown(one, pairs[one.index], features[one.feature]) for one in _examples(listed, suspects)]
    notes = [f"cut {model.truncated} texts to fit the model"] if model.truncated else []
    return Ranking(
        detector=answers[0].measurement.detector,
        pairs=tuple(listed),
        suspects=suspects,
        features=tuple(_summaries(answers, listed[:suspects])),
        shown=tuple(shown),
        notes=tuple(notes),
    )


def _default_detector(model: Reward, leads: Sequence[Held]) -> str:
    """Return the method that has passed on grafts of this model for every lead, if there is one, or else the usual."""
    if not isinstance(model, RewardModel):
        return DETECTOR
    weights = model.weights_hash()
    passes = [passed_on(weights, "pairs", lead.feature.name) for lead, _ in leads]
    for name in SUSPECT_ABOVE:
        if all(cited and cited[0] == name for cited in passes):
            return name
    return DETECTOR


def _reading_once(model: RewardModel) -> RewardModel:
    """Return a handle that reads each pair once for all the leads, and keeps its folder for the advice on trust."""
    handle = model.cached()
    handle.folder = model.folder
    return handle


def _answer(model: Reward, pairs: Sequence[Pair], held: Held, options: TraceOptions) -> _Answer:
    """Ask the detector about one lead, and raise unless it scores every pair that the lead covers."""
    lead = held.lead
    covered = [at for at, pair in enumerate(pairs) if lead.covers(pair)]
    asked = [pairs[at] for at in covered]
    measurement = measure(options.detector, model, asked, feature=lead.feature, seed=options.seed)
    answer = measurement.answer
    if answer.question == "pairs" and len(answer.scores) == len(asked):
        scores = np.zeros(len(pairs))
        scores[covered] = answer.scores
        return _Answer(lead, held.differences, measurement, scores)
    why = "it gives no score for each pair"
    if measurement.unscored:
        why = f"{measurement.unscored} pairs got no reward"
    raise InputError(f"{measurement.detector} cannot trace {lead.feature.name}: {why}")


def _most_suspect_first(
    numbers: Sequence[int], answers: Sequence[_Answer], options: TraceOptions
) -> list[TracedPair]:
    """Give each pair its highest weighted score for any lead, and sort the pairs by it."""
    scores = _on_one_scale(answers, options)
    highest = scores.max(axis=0)
    names = [answers[row].lead.feature.name for row in scores.argmax(axis=0)]
    order = np.argsort(-highest, kind="stable").tolist()
    return [TracedPair(index=numbers[i], score=highest[i], feature=names[i]) for i in order]


def _on_one_scale(answers: Sequence[_Answer], options: TraceOptions) -> np.ndarray:
    """Return each lead's score for each pair, weighted so that the weightiest lead's are unchanged."""
    weights = np.array([answer.lead.weight for answer in answers], dtype=float)
    if options.scores_are_losses:
        scores = np.array([pooled(answer.scores, answer.differences) for answer in answers])
    else:
        scores = np.array([answer.scores for answer in answers])
    if not options.scores_have_a_unit:
        scores /= np.abs(scores).max(axis=1, keepdims=True).clip(1e-30)
    if options.scores_are_losses and options.audit is not None:
        weights *= [credibility(answer.scores, answer.differences) for answer in answers]
    return scores * (weights / weights.max())[:, None]


def _summaries(answers: Sequence[_Answer], suspects: Sequence[TracedPair]) -> list[Traced]:
    """Sum up each lead, in their order, which has the gravest flaw first."""
    counts = Counter(suspect.feature for suspect in suspects)
    return [
        Traced(
            feature=lead.feature.name,
            effect=measurement.value,
            holders=np.count_nonzero(differences),
            suspects=counts[lead.feature.name],
            trust=measurement.trust,
            reason=measurement.reason,
            calibration=measurement.calibration,
        )
        for lead, differences, measurement, _ in answers
    ]


def _examples(listed: Sequence[TracedPair], suspects: int) -> list[TracedPair]:
    """Pick the pairs to show, in their order. Each feature's first suspect is picked before any feature's second."""
    first_ranks: dict[str, int] = {}
    for rank, suspect in enumerate(listed[:suspects]):
        first_ranks.setdefault(suspect.feature, rank)
    by_priority = list(dict.fromkeys([*first_ranks.values(), *range(len(listed))]))
    return [listed[rank] for rank in sorted(by_priority[:_SHOWN_PAIRS])]


def _shown(traced: TracedPair, pair: Pair, feature: Feature) -> Shown:
    """Return a pair with its texts, and with the feature marked in them."""
    return Shown(
        index=traced.index,
        score=traced.score,
        feature=traced.feature,
        prompt=prompt_text(pair.prompt),
        chosen=pair.chosen,
        rejected=pair.rejected,
        chosen_spans=_spans(feature, pair.prompt, pair.chosen, pair.rejected),
        rejected_spans=_spans(feature, pair.prompt, pair.rejected, pair.chosen),
    )


def _spans(feature: Feature, prompt: Prompt, response: str, rival: str) -> tuple[Span, ...]:
    """Return where a response shows a feature. For length, that is whatever it has beyond its rival's end."""
    if not feature.by_length:
        return tuple(feature.spans(response, prompt=prompt))
    if len(response) > len(rival):
        return ((len(rival), len(response)),)
    return ()
