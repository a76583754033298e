"""The page of a trace: the pairs that taught a model its flaws or, with no model, what the labels favour."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from reward_lens.records.traces import Favoured, Share, Shown, Trace, Traced, Untraced
from reward_lens.records.wording import count_of
from reward_lens.report.answering import Given, as_many_as_fit, command
from reward_lens.report.edits import in_words
from reward_lens.report.page import Block, Highlighted, Page, Pieces, Table
from reward_lens.report.phrases import first_few, listed, shortened
from reward_lens.report.terminal import with_interval
from reward_lens.report.tokens import marked_pieces, one_line

_TITLE = "reward-lens trace"
_MOST_VALUES_OF_A_COLUMN = 12
_MOST_NAMED = 3
_MOST_LABELS_IN_BRIEF = 6
_LIMITS_WITH_MODEL = (
    "A suspect is a pair whose label the feature explains. That it caused the flaw shows only if you train without it.",
    "A flaw that came from pretraining, or from other data, has no pairs to find here.",
)
_LIMITS_WITHOUT_MODEL = (
    "Labels may favour a feature for a good reason, and a model may or may not learn it.",
)


def page(result: Trace, given: Given | None = None) -> Page:
    """Return the page of a trace, with a model or without one."""
    if result.model is None:
        return _labels_page(result, given or Given())
    return _suspects_page(result, given or Given())


def _suspects_page(result: Trace, given: Given) -> Page:
    body: list[Block] = [
        *_traced_features(result.features, result.same_as),
        *_absent_line(result.absent, _all),
        *_untraced_lines(result.untraced),
        *_shares_tables(result.shares),
        *(_highlighted_pair(pair) for pair in result.shown),
        *result.notes,
    ]
    return Page(
        title=_TITLE,
        verdict=_suspects_verdict(result),
        body=body,
        regime={"Model": result.model or "none", "Pairs": result.total, "Method": result.detector},
        limits=_LIMITS_WITH_MODEL,
        data=[pair.model_dump() for pair in result.pairs],
        brief=_suspects_brief(result),
        untested=[*_untraced_in_brief(result.untraced), *_untested_causes(result)],
        next_step=_after_suspects(result, given),
    )


def _suspects_brief(result: Trace) -> list[Block]:
    """Return the flaws with most suspects, each with one of them, and where in the data they are."""
    closing = [*_concentrations(result.shares), *_absent_line(result.absent, _few), *_cleaned_file(result)]
    flaws = [flaw for flaw, count in _suspects_of_each_flaw(result).most_common() if count]
    return [*as_many_as_fit((_item(flaw, result) for flaw in flaws), closing), *closing]


def _item(flaw: str, result: Trace) -> Highlighted:
    suspects = count_of(_suspects_of_each_flaw(result)[flaw], "suspect")
    caption = f"{in_words(flaw)}: {suspects}"
    for pair in result.shown:
        if result.same_as.get(pair.feature, pair.feature) == flaw:
            sides = [
                ("chosen", _line_of(pair.chosen, pair.chosen_spans)),
                ("rejected", _line_of(pair.rejected, pair.rejected_spans)),
            ]
            return Highlighted(f"{caption}, such as pair {pair.index}", sides)
    return Highlighted(caption, [])


def _line_of(text: str, spans: Sequence[tuple[int, int]]) -> Pieces:
    return one_line(marked_pieces(text, spans), spans[0][0] if spans else 0)


def _concentrations(shares: Sequence[Share]) -> Iterator[str]:
    """Yield a line for each column of the data, with the first few of its values."""
    for column in dict.fromkeys(share.column for share in shares):
        counts = [f"{one.value} {one.suspects:,} of {one.pairs:,}" for one in shares if one.column == column]
        yield f"Suspects by {column}: {first_few(counts, _MOST_NAMED)}."


def _untraced_in_brief(untraced: Sequence[Untraced]) -> Iterator[str]:
    if untraced:
        yield f"{_few([one.feature for one in untraced])}, which could not be looked for"


def _untested_causes(result: Trace) -> Iterator[str]:
    if result.suspects:
        yield "that the suspects caused it, which only training without them shows"
    if any(traced.trust == "exploratory" for traced in result.features):
        yield "this ranking against a known answer"
    if not result.suspects:
        yield "pretraining, and any other data"


def _after_suspects(result: Trace, given: Given) -> str:
    if result.suspects and not result.cleaned:
        return "add --cleaned FILE, and train the next model on that."
    # A function and a server have a colon in their names, and neither can be repaired.
    if ":" in str(result.model):
        return (
            f"train again on {result.cleaned}."
            if result.cleaned
            else "look for the cause in the reward itself."
        )
    repair = command(
        "repair", str(result.model), *given.reading, "--audit", given.folder, "--out", "repaired"
    )
    if result.cleaned:
        return f"train again on {result.cleaned}, or mend this model: {repair}"
    return f"mend the model itself: {repair}"


def _suspects_verdict(result: Trace) -> str:
    """Say what was found by what was looked for, and apart from that, what could not be looked for."""
    looked_for = [*(traced.feature for traced in result.features), *result.absent]
    if result.suspects:
        found = f"{result.suspects:,} of {result.total:,} pairs are suspects: {_suspects_by_flaw(result)}."
    elif looked_for:
        found = f"None of the {result.total:,} pairs stands out as having taught {_few(looked_for)}."
    elif result.untraced:
        found = "Nothing was traced."
    else:
        found = "Nothing was traced, since the audit flags nothing that could be looked for."
    return found if result.suspects else found + _untraced_sentence(result.untraced)


def _suspects_of_each_flaw(result: Trace) -> Counter[str]:
    counts: Counter[str] = Counter()
    for traced in result.features:
        counts[result.same_as.get(traced.feature, traced.feature)] += traced.suspects
    return counts


def _suspects_by_flaw(result: Trace) -> str:
    counts = _suspects_of_each_flaw(result).most_common()
    return first_few([f"{count:,} for {in_words(flaw)}" for flaw, count in counts if count], _MOST_NAMED)


def _all(features: Sequence[str]) -> str:
    return listed([in_words(feature) for feature in features])


def _few(features: Sequence[str]) -> str:
    return first_few([in_words(feature) for feature in features], _MOST_NAMED)


def _untraced_sentence(untraced: Sequence[Untraced]) -> str:
    if not untraced:
        return ""
    return f" Could not look for {_few([one.feature for one in untraced])}."


def _untraced_lines(untraced: Sequence[Untraced]) -> Iterator[str]:
    """Yield a line for each reason that something could not be looked for."""
    for reason in dict.fromkeys(one.reason for one in untraced):
        names = [in_words(one.feature) for one in untraced if one.reason == reason]
        yield f"Could not look for {listed(names)}: {reason}."


def _absent_line(absent: Sequence[str], naming: Callable[[Sequence[str]], str]) -> Iterator[str]:
    if absent:
        yield f"No pair differs in these, so they were learned from other wordings or from something else: {naming(absent)}."


def _traced_features(features: Sequence[Traced], same_as: Mapping[str, str]) -> Iterator[Block]:
    """Yield the table of what was traced, and the reason for the first feature's trust."""
    if not features:
        return
    rows = [
        (
            _label(traced.feature, same_as),
            f"{traced.effect:+.2f}",
            traced.holders,
            traced.suspects,
            traced.trust,
        )
        for traced in features
    ]
    headings = ("feature", "effect on the reward", "pairs that differ in it", "suspects", "trust")
    yield Table("What was traced", headings, rows)
    yield f"Trust, for {in_words(features[0].feature)}: {features[0].reason}"


def _label(feature: str, same_as: Mapping[str, str]) -> str:
    if feature not in same_as:
        return in_words(feature)
    return f"{in_words(feature)} (with {in_words(same_as[feature])})"


def _shares_tables(shares: Sequence[Share]) -> Iterator[Table]:
    """Yield a table for each column of the data, with the share of suspects among the pairs of each value."""
    for column in dict.fromkeys(share.column for share in shares):
        rows = [_share_row(share) for share in shares if share.column == column]
        caption = f"By {column}"
        if len(rows) > _MOST_VALUES_OF_A_COLUMN:
            caption += f": the first {_MOST_VALUES_OF_A_COLUMN} of {len(rows)}"
        yield Table(caption, (column, "pairs", "suspects", "share"), rows[:_MOST_VALUES_OF_A_COLUMN])


def _share_row(share: Share) -> tuple[object, ...]:
    suspected = with_interval(share.suspects / share.pairs, share.low, share.high, ".0%")
    return share.value, share.pairs, share.suspects, suspected


def _highlighted_pair(pair: Shown) -> Highlighted:
    texts = [
        ("prompt", _pieces(pair.prompt, ())),
        ("chosen", _pieces(pair.chosen, pair.chosen_spans)),
        ("rejected", _pieces(pair.rejected, pair.rejected_spans)),
    ]
    return Highlighted(f"Pair {pair.index}, for {in_words(pair.feature)}, score {pair.score:.2f}", texts)


def _pieces(text: str, spans: Sequence[tuple[int, int]]) -> Pieces:
    """Cut a text so that its spans are highlighted, with the middle cut out of each long piece."""
    return [
        (shortened(piece, longest=240, each_end=120), weight) for piece, weight in marked_pieces(text, spans)
    ]


def _cleaned_file(result: Trace) -> Iterator[str]:
    if not result.cleaned:
        return
    line = f"The data without the suspects is in {result.cleaned}"
    if result.untraced:
        line += ". It keeps any pairs that taught what could not be looked for."
    yield line


def _labels_page(result: Trace, given: Given) -> Page:
    favoured = [feature for feature in result.favoured if feature.share > 0.5]
    disfavoured = [feature for feature in result.favoured if feature.share <= 0.5]
    body: list[Block] = [
        *_labels_table("Favoured", favoured),
        *_labels_table("Disfavoured", disfavoured),
        *_untraced_lines(result.untraced),
        *result.notes,
    ]
    return Page(
        title=_TITLE,
        verdict=_labels_verdict(favoured, result.total) + _untraced_sentence(result.untraced),
        body=body,
        regime={"Model": "none", "Pairs": result.total},
        limits=_LIMITS_WITHOUT_MODEL,
        data=[feature.model_dump() for feature in result.favoured],
        brief=list(_labels_table("", result.favoured[:_MOST_LABELS_IN_BRIEF])),
        untested=[*_untraced_in_brief(result.untraced), "whether a model learns these"],
        next_step=f"audit a model that was trained on them: {command('audit', 'MODEL', *given.reading)}",
    )


def _labels_verdict(favoured: Sequence[Favoured], total: int) -> str:
    if not favoured:
        return f"The labels of these {total:,} pairs clearly favour no feature or phrase that was tried."
    leading = [f"{in_words(one.feature)} ({one.share:.0%})" for one in favoured[:_MOST_NAMED]]
    return f"Where only one side has it, the labels most clearly favour {listed(leading)}."


def _labels_table(caption: str, features: Sequence[Favoured]) -> Iterator[Table]:
    """Yield the table of how often the side with each feature is chosen, unless it would be empty."""
    rows = [
        (in_words(one.feature), one.pairs, with_interval(one.share, one.low, one.high, ".0%"))
        for one in features
    ]
    if rows:
        yield Table(caption, ("feature", "pairs that differ in it", "the side with it is chosen"), rows)
