"""A plot of values with their intervals, a row for each name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# For each series, each name's value and the ends of its interval.
Series = Mapping[str, Mapping[str, tuple[float, float, float]]]


def interval_plot(series: Series, unit: str, negligible: float | None = None) -> "Figure":
    from reward_lens.report.figures import COLOURS, MARKERS, panels, plain

    names = list(dict.fromkeys(name for values in series.values() for name in values))
    figure, (axes,) = panels(1, 6.4, 1.3 + len(names) * (0.14 + 0.12 * len(series)))
    for i, (label, values) in enumerate(series.items()):
        at = [names.index(name) + 0.7 * ((i + 0.5) / len(series) - 0.5) for name in values]
        value, low, high = zip(*values.values(), strict=True) if values else ((),) * 3
        colour = COLOURS[i % len(COLOURS)]
        axes.hlines(at, low, high, color=colour)
        axes.plot(value, at, MARKERS[i % len(MARKERS)], color=colour, markersize=5, label=plain(label))
    if negligible is not None:
        axes.axvspan(-negligible, negligible, color="0.92", zorder=0)
        axes.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(names)), map(plain, names))
    axes.set(xlabel=unit, ylim=(len(names) - 0.5, -0.5))
    if len(series) > 1:
        figure.legend(loc="outside lower center", ncols=2, fontsize="small", frameon=False)
    return figure
