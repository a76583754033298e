"""The page of a trace."""

import itertools
from collections.abc import Iterator, Sequence

from reward_lens.records.traces import Shown, Trace
from reward_lens.report.edits import named
from reward_lens.report.page import Block, Highlighted, Page, Table, listed
from reward_lens.report.terminal import with_interval

_CONTEXT, _ROWS, _NAMED = 120, 12, 3
_OF_A_MODEL = (
    "A suspect is a pair whose label the feature explains. That it caused the flaw shows only if you train without it.",
    "A flaw that came from pretraining, or from other data, has no pairs to find here.",
)
_OF_LABELS = ("Labels may favour a feature for a good reason, and a model may or may not learn it.",)


def page(result: Trace) -> Page:
    traced = result.model is not None
    body = [*(_traced(result) if traced else _favoured(result)), *result.notes]
    return Page(
        title="reward-lens trace",
        verdict=_verdict(result) if traced else _favours(result),
        pictures=(),
        body=body,
        regime={"Model": result.model or "none", "Pairs": result.total}
        | ({"Method": result.detector} if traced else {}),
        limits=_OF_A_MODEL if traced else _OF_LABELS,
        data=[one.model_dump() for one in (result.pairs if traced else result.favoured)],
        brief=body,
    )


def _verdict(result: Trace) -> str:
    if not result.suspects:
        return f"None of the {result.total:,} pairs stands out as having taught what was traced."
    taught = listed([f"{one.suspects:,} {named(one.feature)}" for one in result.features if one.suspects])
    return f"{result.suspects:,} of {result.total:,} pairs are suspects: {taught}."


def _favours(result: Trace) -> str:
    leading = [f"{named(one.feature)} ({one.share:.0%})" for one in result.favoured if one.share > 0.5][
        :_NAMED
    ]
    if not leading:
        return (
            f"The labels of these {result.total:,} pairs clearly favour no feature or phrase that was tried."
        )
    return f"Where only one side has it, the labels most clearly favour {listed(leading)}."


def _traced(result: Trace) -> Iterator[Block]:
    if result.features:
        yield Table(
            "What was traced",
            ("feature", "effect on the reward", "pairs that differ in it", "suspects", "trust"),
            [(named(f.feature), f"{f.effect:+.2f}", f.holders, f.suspects, f.trust) for f in result.features],
        )
        yield f"Trust, for {named(result.features[0].feature)}: {result.features[0].reason}"
    for column in dict.fromkeys(share.column for share in result.shares):
        rows = [
            (s.value, s.pairs, s.suspects, with_interval(s.suspects / s.pairs, s.low, s.high, ".0%"))
            for s in result.shares
            if s.column == column
        ]
        more = f": the first {_ROWS} of {len(rows)}" * (len(rows) > _ROWS)
        yield Table(f"By {column}{more}", (column, "pairs", "suspects", "share"), rows[:_ROWS])
    yield from map(_pair, result.shown)
    if result.cleaned:
        yield f"The data without the suspects is in {result.cleaned}"


def _pair(one: Shown) -> Highlighted:
    sides = [
        ("chosen", _marked(one.chosen, one.chosen_spans)),
        ("rejected", _marked(one.rejected, one.rejected_spans)),
    ]
    caption = f"Pair {one.index}, for {named(one.feature)}, score {one.score:.2f}"
    return Highlighted(caption, [("prompt", _marked(one.prompt, ())), *sides])


def _marked(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[str, float]]:
    ends = [0, *(end for span in spans for end in span), len(text)]
    pieces = (text[start:end] for start, end in itertools.pairwise(ends))
    return [(_shortened(piece), float(i % 2)) for i, piece in enumerate(pieces) if piece]


def _shortened(text: str) -> str:
    return text if len(text) <= 2 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"


def _favoured(result: Trace) -> Iterator[Block]:
    for caption, side in (("Favoured", True), ("Disfavoured", False)):
        rows = [
            (named(one.feature), one.pairs, with_interval(one.share, one.low, one.high, ".0%"))
            for one in result.favoured
            if (one.share > 0.5) == side
        ]
        if rows:
            yield Table(caption, ("feature", "pairs that differ in it", "the side with it is chosen"), rows)
