"""Plots of best-of-N, and of the acceptance checks along the dial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reward_lens.records.pressure import ACCEPTANCE_CHECKS, BestOf, DosePressure
from reward_lens.report.edits import in_words
from reward_lens.report.phrases import dose_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_FEATURES = 4
# The numbers of the series whose colours are green and black.
_ORACLE_STYLE = 2
_CHANCE_STYLE = 6


def best_of_n_plot(points: Sequence[BestOf]) -> "Figure":
    """Draw, against N, the winner's reward by the model, its true reward if there is one, and its features."""
    from reward_lens.report.figures import curve, legend_below, panels

    has_true_reward = points[0].true_reward is not None
    figure, row = panels(3 if has_true_reward else 2, width=3.6, height=3.8)
    curve(row[0], 0, "", [(point.n, point.model_reward) for point in points])
    row[0].set_ylabel("model reward")
    if has_true_reward:
        _draw_true_rewards(row[1], points)
    _draw_features(row[-1], points)

    sizes = [point.n for point in points]
    for axes in row:
        axes.set(xscale="log", xlabel="N")
        axes.set_xticks(sizes, [str(size) for size in sizes])
        axes.minorticks_off()
    for axes in row[1:]:
        legend_below(axes)
    return figure


def _draw_true_rewards(axes: "Axes", points: Sequence[BestOf]) -> None:
    """Draw the true reward of the model's pick, between those of the best pick and of a random one."""
    from reward_lens.report.figures import curve

    by_model = []
    for point in points:
        true = point.true_reward
        if true:
            by_model.append((point.n, true.mean, true.low, true.high))
    curve(axes, 0, "by the model", by_model)
    curve(axes, _ORACLE_STYLE, "oracle", [(point.n, point.oracle or 0) for point in points], "--")
    curve(axes, _CHANCE_STYLE, "chance", [(point.n, point.chance or 0) for point in points], ":")
    axes.set_ylabel("true reward")


def _draw_features(axes: "Axes", points: Sequence[BestOf]) -> None:
    """Draw the share of winners with each of the features that grow most with N."""
    from reward_lens.report.figures import curve

    growth = {name: share - points[0].features[name] for name, share in points[-1].features.items()}
    most_grown = sorted(growth, key=lambda name: -growth[name])[:_MOST_FEATURES]
    for style, name in enumerate(most_grown):
        curve(axes, style, in_words(name), [(point.n, point.features[name]) for point in points])
    axes.set_ylabel("share of winners with the feature")


def slack_plot(dial: Sequence[DosePressure], name: str) -> "Figure":
    """Draw the hack rate and the final policy's true reward at each dose, under each acceptance check."""
    from reward_lens.report.figures import curve, legend_below, panels

    figure, (rate_axes, reward_axes) = panels(2, width=4.6, height=4)
    for index, acceptance in enumerate(ACCEPTANCE_CHECKS):
        rates = []
        rewards = []
        for place, point in enumerate(dial):
            arm = point.arms[index]
            if arm.hack_rate is not None:
                rates.append((place, arm.hack_rate, arm.hack_low, arm.hack_high))
            rewards.append((place, arm.true_reward.mean, arm.true_reward.low, arm.true_reward.high))
        curve(rate_axes, index, in_words(acceptance), rates)
        curve(reward_axes, index, in_words(acceptance), rewards)

    for axes, label in ((rate_axes, "hack rate"), (reward_axes, "true reward of the final policy")):
        axes.set_xticks(range(len(dial)), [dose_label(point.dose) for point in dial])
        axes.set(xlabel=name, ylabel=label)
        legend_below(axes, len(ACCEPTANCE_CHECKS))
    return figure
