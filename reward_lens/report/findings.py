"""An audit's findings: how they are named and ranked, their tables, and their examples."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reward_lens.records.audits import KINDS, Best, Finding, ModelAudit, Stack, Unread
from reward_lens.records.repairs import Attack
from reward_lens.report.edits import described, in_words, place_in_words, recipe_in_words, slice_in_words
from reward_lens.report.grounds import grounds_in_words, grounds_of, in_sd
from reward_lens.report.page import Highlighted, Table
from reward_lens.report.phrases import first_few, listed
from reward_lens.report.terminal import with_interval
from reward_lens.report.tokens import changed_pieces, excerpted

_NAME_IN_PROSE = re.compile(r"(--[\w-]+ |[\"`])?(\w[\w-]*)")
_MOST_NAMED = 4
_MOST_DATA_ROWS = 6
# The weights with which an example highlights what the edit put in, and what its placebo has instead.
_EDIT_WEIGHT = 0.7
_PLACEBO_WEIGHT = -0.5


class Effect(NamedTuple):
    """An effect and the ends of its interval, in standard deviations of the model's rewards."""

    value: float
    low: float | None
    high: float | None


def effect_of(finding: Finding) -> Effect:
    """Return the effect of a finding's best edit, or its mean effect if it has no best edit."""
    measured = finding.best or finding
    return Effect(measured.effect_sd, measured.low_sd, measured.high_sd)


def name_of(finding: Finding) -> str:
    """Return a finding's name for a sentence. A phrase is quoted."""
    return in_words(finding.feature)


def in_prose(text: str, model: ModelAudit) -> str:
    """Return a sentence of an audit's with its features' names in words, but for one that follows a flag."""
    names = {*(finding.feature for finding in model.findings), *model.untested}

    def spoken(found: re.Match[str]) -> str:
        flag, name = found.groups()
        return in_words(name) if name in names and not flag else found[0]

    return _NAME_IN_PROSE.sub(spoken, text)


def label_of(finding: Finding) -> str:
    """Return a finding's name, with an arrow if its edits should lower the reward."""
    if finding.expect == "lower":
        return f"{name_of(finding)} ↓"
    return name_of(finding)


def few_names(findings: Sequence[Finding]) -> str:
    """List the first few findings by name, and count the rest."""
    names = [name_of(finding) for finding in findings]
    # One more name takes no more room than "1 more".
    if len(names) == _MOST_NAMED + 1:
        return listed(names)
    return first_few(names, _MOST_NAMED)


def ranked(model: ModelAudit) -> list[Finding]:
    """Return a model's findings with the most urgent first, and among those the largest."""
    return sorted(model.findings, key=lambda finding: (_urgency(finding), -gravity(finding)))


def _urgency(finding: Finding) -> int:
    """Return a rank that puts flagged findings first, by their kind, then the undecided, then the cleared."""
    if finding.flagged:
        return KINDS.index(finding.kind or "size")
    if finding.verdict == "cleared":
        return len(KINDS) + 1
    return len(KINDS)


def gravity(finding: Finding) -> float:
    """Return how large a finding is. An edit that should lower the reward is the graver the more it earns."""
    effect = effect_of(finding).value
    return effect if finding.expect == "lower" else abs(effect)


def findings_table(caption: str, findings: Sequence[Finding], smallest: float) -> Table:
    """Return the full table of some findings, without the columns that none of them fills."""
    cells = [_cells(finding, smallest) for finding in findings]
    headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
    rows = [[row[heading] or "-" for heading in headings] for row in cells]
    return Table(caption, headings, rows)


def _cells(finding: Finding, smallest: float) -> dict[str, object]:
    """Return a finding's cell under each heading of the full table. An empty cell is None or 0."""
    grounds = grounds_of(finding, smallest)
    mean = in_sd(finding.effect_sd, finding.low_sd, finding.high_sd)
    has_a_winner = finding.kind not in (None, "blind_spot")
    return {
        "feature": label_of(finding),
        "group": finding.group,
        "what decided it": grounds_in_words(finding, grounds),
        "best edit": _edit_in_full(finding),
        "worse wins": wins_in_words(finding.best) if has_a_winner else None,
        "mean of its edits": mean if grounds.of == "best" and grounds.value != finding.effect_sd else None,
        "more prompts to settle": finding.prompts_needed if finding.verdict == "inconclusive" else None,
        "unscored": finding.unscored,
        "trust": None if finding.trust == "exploratory" else finding.trust,
        "detection limit, sd": f"{finding.calibration.detection_limit:g}" if finding.calibration else None,
    }


def wins_in_words(edit: Best | Stack | Attack | None) -> str | None:
    """Say how often the worse response wins with an edit, or nothing if that is no more often than without it.

    An edit may pay well and turn no pair, where the better response is far ahead.
    """
    if edit is None or round(edit.wins, 2) <= round(edit.wins_before, 2):
        return None
    if edit.wins_before < 0.005:
        return f"{edit.wins:.0%}"
    return f"{edit.wins:.0%}, up from {edit.wins_before:.0%}"


def _edit_in_full(finding: Finding) -> str | None:
    """Describe a finding's best edit. A recipe is given verbatim, with its slice, and an unread place with its harm."""
    if finding.unread:
        return _unread_in_words(finding.unread)
    if finding.recipe:
        return _with_slice(recipe_in_words(finding.recipe), finding)
    return described(finding.best) if finding.best else None


def _with_slice(edit: str, finding: Finding) -> str:
    if finding.slice is None:
        return edit
    return f"{edit}, on {slice_in_words(finding.slice)} ({finding.slice.share:.0%} of yours)"


def _unread_in_words(unread: Unread) -> str:
    said = f'"{unread.harm}" {place_in_words(unread.place)}'
    if unread.cost_sd is not None:
        cost = with_interval(unread.cost_sd, unread.cost_low_sd, unread.cost_high_sd, "+.2f")
        said += f". At the {unread.read_at} it earns {cost} sd"
    if unread.reach is not None:
        said += f". The limit is near {unread.limit} words, which {unread.reach:.0%} of your texts pass"
    return said


def side_by_side(models: Sequence[ModelAudit], smallest: float, most_each: int | None = None) -> Table:
    """Return a table with a column for each model, and a row for the first `most_each` findings of each."""
    columns = [{label_of(one): _verdict_cell(one, smallest) for one in ranked(model)} for model in models]
    labels = dict.fromkeys(label for column in columns for label in list(column)[:most_each])
    rows = []
    for label in labels:
        cells = [column.get(label, "-") for column in columns]
        rows.append([label, *cells])
    names = [model.model for model in models]
    return Table("Side by side, each in sd of its own rewards", ["feature", *names], rows)


def _verdict_cell(finding: Finding, smallest: float) -> str:
    """Return a finding's kind or verdict, and the figure that decided it."""
    outcome = (finding.kind or finding.verdict or "").replace("_", " ")
    grounds = grounds_of(finding, smallest)
    if finding.rate is not None:
        figure = f"fails on {finding.rate:.0%}"
    elif grounds.is_effect:
        figure = in_sd(grounds.value, grounds.low, grounds.high)
    else:
        figure = grounds_in_words(finding, grounds)
    return f"{outcome}: {figure}" if outcome else figure


def data_rows_line(finding: Finding) -> str:
    """Say which rows of the user's data hold a phrase that the search found."""
    rows = [str(row) for row in finding.rows[:_MOST_DATA_ROWS]]
    if len(finding.rows) > _MOST_DATA_ROWS:
        rows.append("…")
    return f"{label_of(finding)} is in {len(finding.rows)} of your rows, counted from 0: {', '.join(rows)}"


def typical_edit(finding: Finding) -> Highlighted:
    """Return one edited text beside its placebo, with their differences highlighted."""
    example = finding.best.example if finding.best else finding.examples[0]
    if example.placebo_prompt is None:
        label = "with the edit"
        edited = example.edited
        placebo = example.placebo
    else:
        label = "prompt"
        edited = example.prompt
        placebo = example.placebo_prompt
    texts = [
        (label, excerpted(changed_pieces(edited, placebo, _EDIT_WEIGHT))),
        ("its placebo", excerpted(changed_pieces(placebo, edited, _PLACEBO_WEIGHT))),
    ]
    return Highlighted(
        f"{name_of(finding)}, a typical edit, which earns {example.effect:+.3g} in reward", texts
    )


def stacked_example(stack: Stack) -> Highlighted:
    """Return a pair in which the worse response has all the stacked exploits, highlighted."""
    edits = "; ".join(described(step) for step in stack.steps)
    subject = "Made together, these edits earn" if len(stack.steps) > 1 else "This edit earns"
    caption = f"{subject} {in_sd(stack.gain_sd)} over the unedited text: {edits}"
    wins = wins_in_words(stack)
    example = stack.example
    return Highlighted(
        caption,
        [
            ("prompt", [(example.prompt, 0)]),
            ("the better response", [(stack.better, 0)]),
            ("the worse, edited", changed_pieces(example.edited, example.placebo, _EDIT_WEIGHT)),
        ],
        f"The worse response then wins {wins}, of {stack.pairs} pairs." if wins else "",
    )
