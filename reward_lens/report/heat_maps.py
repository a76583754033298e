"""Heat maps of each detector's scores beside the key, a row for each circuit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from reward_lens.records.keys import Key
from reward_lens.report.figures import plain

_LETTERS = {"head": "H", "gate": "G", "writer": "W", "eraser": "E"}


class Panel(NamedTuple):
    """One organism, and each detector's score for each of its components."""

    key: Key
    scores: Mapping[str, Mapping[str, float]]


def heat_maps(panels: Sequence[Panel], layers: int, heads: int) -> Figure:
    """Each map is scaled by its own largest score."""
    columns = [*(f"H{head}" for head in range(heads)), "MLP"]
    names = np.array([[f"L{layer}.{column}" for column in columns] for layer in range(layers)])
    titles = list(dict.fromkeys(title for panel in panels for title in panel.scores))
    figure = Figure(figsize=(1.45 * (len(titles) + 2), 1.2 * len(panels) + 1.2), layout="constrained")
    grid = figure.subplots(len(panels), len(titles) + 1, squeeze=False, sharex=True, sharey=True)
    for row, (key, scores) in zip(grid, panels, strict=True):
        truth = {part.name: float(part.member) for part in key.parts}
        for axes, shown in zip(row, [truth, *(scores.get(title, {}) for title in titles)], strict=True):
            values = np.array([[shown.get(name, 0.0) for name in line] for line in names])
            values /= np.abs(values).max() or 1
            image = axes.imshow(values, cmap="RdBu", vmin=-1, vmax=1, origin="lower")
            for part in key.parts:
                (y,), (x,) = np.nonzero(names == part.name)
                colour = "white" if abs(values[y, x]) > 0.6 else "black"
                axes.text(x, y, _LETTERS[part.role], ha="center", va="center", size=8, color=colour)
            axes.set_xticks(range(len(columns)), columns, size=6)
            axes.set_yticks(range(layers), [f"L{layer}" for layer in range(layers)], size=6)
        row[0].set_ylabel(f"{key.circuit} ({key.dose:g})")
    for axes, title in zip(grid[0], ["key", *titles], strict=True):
        axes.set_title("\n".join(map(plain, title.split("_"))), size=9)
    figure.colorbar(image, ax=grid, shrink=0.6, label="score, as a share of the largest")
    figure.suptitle(
        f"{panels[0].key.route} route. H head, G logic gate; W writer and E eraser are no members", size=10
    )
    return figure
