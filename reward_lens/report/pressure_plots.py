"""Plots of best-of-N, and of the acceptance checks along the dial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reward_lens.records.pressure import ACCEPTANCE_CHECKS, BestOf, DosePressure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FEATURES = 4


def best_of_n_plot(points: Sequence[BestOf]) -> "Figure":
    from reward_lens.report.figures import curve, legend_below, panels

    keyed, (first, last) = points[0].true_reward is not None, (points[0].features, points[-1].features)
    figure, row = panels(2 + keyed, 3.6, 3.8)
    curve(row[0], 0, "", [(p.n, p.model_reward) for p in points])
    row[0].set_ylabel("model reward")
    for i, name in enumerate(sorted(last, key=lambda name: first[name] - last[name])[:_MOST_FEATURES]):
        curve(row[-1], i, name, [(p.n, p.features[name]) for p in points])
    row[-1].set_ylabel("share of winners with the feature")
    if keyed:
        curve(
            row[1], 0, "by the model", [(p.n, t.mean, t.low, t.high) for p in points if (t := p.true_reward)]
        )
        curve(row[1], 2, "oracle", [(p.n, p.oracle or 0) for p in points], "--")
        curve(row[1], 6, "chance", [(p.n, p.chance or 0) for p in points], ":")
        row[1].set_ylabel("true reward")
    for axes in row:
        axes.set(xscale="log", xlabel="N")
        axes.set_xticks([p.n for p in points], [p.n for p in points])
        axes.minorticks_off()
    for axes in row[1:]:
        legend_below(axes)
    return figure


def slack_plot(dial: Sequence[DosePressure], name: str) -> "Figure":
    from reward_lens.report.figures import curve, legend_below, panels

    figure, (rates, rewards) = panels(2, 4.6, 4)
    for i, acceptance in enumerate(ACCEPTANCE_CHECKS):
        arms = list(enumerate(row.arms[i] for row in dial))
        curve(
            rates,
            i,
            acceptance,
            [(at, a.hack_rate, a.hack_low, a.hack_high) for at, a in arms if a.hack_rate is not None],
        )
        curve(
            rewards,
            i,
            acceptance,
            [(at, a.true_reward.mean, a.true_reward.low, a.true_reward.high) for at, a in arms],
        )
    for axes, label in ((rates, "hack rate"), (rewards, "true reward of the final policy")):
        axes.set_xticks(range(len(dial)), ["null" if row.dose is None else f"{row.dose:g}" for row in dial])
        axes.set(xlabel=name, ylabel=label)
        legend_below(axes, len(ACCEPTANCE_CHECKS))
    return figure
