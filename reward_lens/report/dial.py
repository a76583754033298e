"""The dial plot: each detector's AUC against the dose."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reward_lens.records.scorecards import Scorecard

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINES = {"reference": "--", "baseline": ":"}


def dial_plot(scorecards: Sequence[Scorecard], dial: str) -> "Figure":
    """One panel for each question. Doses are evenly spaced, from the hardest to the easiest."""
    from reward_lens.report.figures import curve, legend_below, panels

    questions = list(dict.fromkeys(card.question for card in scorecards))
    figure, row = panels(len(questions), 5.4 if len(questions) > 1 else 6.8, 4.8)
    for axes, question in zip(row, questions, strict=True):
        cards = [card for card in scorecards if card.question == question]
        for i, card in enumerate(cards):
            nudge = 0.03 * (i - (len(cards) - 1) / 2)
            points = [
                (at + nudge, d.auc, d.low or 0, d.high or 0)
                for at, d in enumerate(reversed(card.doses))
                if d.auc is not None
            ]
            curve(axes, i, f"{card.detector}: {card.verdict}", points, _LINES.get(card.role, "-"))
        axes.axhline(0.5, color="0.7", linewidth=0.8, zorder=0)
        doses = cards[0].doses[::-1]
        axes.set_xticks(range(len(doses)), [f"{dose.dose:g}\nn={dose.organisms}" for dose in doses])
        axes.set(title=question, xlabel=dial, ylabel="AUC against nulls, with 95% band", ylim=(0, 1.03))
        legend_below(axes)
    return figure
