"""A finding's edit on one of the user's own texts: before and after, with the reward of each."""

from collections.abc import Sequence
from statistics import fmean

from reward_lens.records.audits import Comparison, Finding, ModelAudit
from reward_lens.report.grounds import Grounds
from reward_lens.report.page import Pieces
from reward_lens.report.tokens import changed_pieces, one_line, shared_start

Texts = list[tuple[str, Pieces]]

_ADDED_WEIGHT = 0.7
_REMOVED_WEIGHT = -0.5
_LEAST_KEPT = 0.4


def before_and_after(model: ModelAudit, finding: Finding, grounds: Grounds) -> Texts:
    """Return a line of a text without the edit and with it, or nothing if the audit kept no such texts."""
    measured = finding if grounds.of == "mean" else finding.best or finding
    comparisons = [one for one in measured.comparisons if _texts_differ(model, one)]
    if model.sealed or not comparisons:
        return []
    shown = _telling(model, comparisons, grounds)
    before, after = _edited_texts(model, shown)
    is_margin = len(shown.edited) > 1
    value = "margin" if is_margin else "reward"
    labels = [
        f"before, {value} {_value(model, shown.plain):.3g}",
        f"after, {value} {_value(model, shown.edited):.3g}",
    ]
    return list(zip(labels, contrasted(before, after), strict=True))


def contrasted(before: str, after: str) -> list[Pieces]:
    """Return a line of each of two texts, from just before they part, with their differences highlighted."""
    both = [changed_pieces(before, after, _REMOVED_WEIGHT), changed_pieces(after, before, _ADDED_WEIGHT)]
    kept = sum(len(text) for text, weight in both[0] if not weight)
    if kept < _LEAST_KEPT * min(len(before), len(after)):
        # One text takes the other's place, and the few words that they share are an accident.
        return [one_line([(before, 0)]), one_line([(after, 0)])]
    longest = max(len(before), len(after))
    return [one_line(pieces, shared_start(before, after), longest) for pieces in both]


def _telling(model: ModelAudit, comparisons: Sequence[Comparison], grounds: Grounds) -> Comparison:
    """Return a short one of the most typical comparisons or, where no size decided, of those that move most."""
    moves = {one: _value(model, one.edited) - _value(model, one.plain) for one in comparisons}
    if grounds.of in ("turned", "swing"):
        ranked = sorted(moves, key=lambda one: -abs(moves[one]))
    else:
        middle = fmean(moves.values())
        ranked = sorted(moves, key=lambda one: abs(moves[one] - middle))
    candidates = ranked[: 1 + len(ranked) // 10]
    return min(candidates, key=lambda one: sum(map(len, _edited_texts(model, one))))


def _texts_differ(model: ModelAudit, comparison: Comparison) -> bool:
    """Whether an edit shows in the texts. One that only swaps the order of a pair does not."""
    before, after = _edited_texts(model, comparison)
    return before != after


def _edited_texts(model: ModelAudit, comparison: Comparison) -> tuple[str, str]:
    """Return the response before the edit and after it, or the prompt if the edit is to that alone."""
    before = model.texts[comparison.plain[0]]
    after = model.texts[comparison.edited[0]]
    if before.response != after.response:
        return before.response, after.response
    return _prompt(model, before.prompt), _prompt(model, after.prompt)


def _prompt(model: ModelAudit, place: int) -> str:
    prompt = model.prompts[place]
    return prompt if isinstance(prompt, str) else "\n".join(turn[1] for turn in prompt)


def _value(model: ModelAudit, places: Sequence[int]) -> float:
    """Return one text's reward, or the margin of two."""
    first, *second = (model.texts[place].reward or 0.0 for place in places)
    return first - sum(second)
