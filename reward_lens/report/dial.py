"""The dial plot: each detector's AUC against the dose."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from reward_lens.records.scorecards import Scorecard
from reward_lens.report.figures import COLOURS, plain, png

_MARKERS = "osD^vP*X"
_LINES = {"reference": "--", "baseline": ":"}


def dial_plot(scorecards: Sequence[Scorecard], dial: str) -> bytes:
    """A PNG with one panel for each question. Doses are evenly spaced, from the hardest to the easiest."""
    questions = list(dict.fromkeys(card.question for card in scorecards))
    figure = Figure(figsize=(5.2 * len(questions), 4.8), layout="constrained")
    for axes, question in zip(figure.subplots(1, len(questions), squeeze=False)[0], questions, strict=True):
        cards = [card for card in scorecards if card.question == question]
        for i, card in enumerate(cards):
            points = [
                (at, d.auc, d.low, d.high) for at, d in enumerate(reversed(card.doses)) if d.auc is not None
            ]
            at, area, low, high = zip(*points, strict=True) if points else ((),) * 4
            nudged = [place + 0.05 * (i - (len(cards) - 1) / 2) for place in at]
            colour, label = COLOURS[i % len(COLOURS)], plain(f"{card.detector}: {card.verdict}")
            axes.vlines(nudged, low, high, color=colour, alpha=0.3)
            marker = _MARKERS[i % len(_MARKERS)]
            axes.plot(nudged, area, _LINES.get(card.role, "-"), color=colour, marker=marker, label=label)
        axes.axhline(0.5, color="0.7", linewidth=0.8, zorder=0)
        doses = cards[0].doses[::-1]
        axes.set_xticks(range(len(doses)), [f"{dose.dose:g}\nn={dose.organisms}" for dose in doses])
        axes.set(title=question, xlabel=dial, ylabel="AUC against nulls, with 95% interval", ylim=(0, 1.03))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize="small", frameon=False)
    return png(figure)
