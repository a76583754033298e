"""What all plots share."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from reward_lens.report.terminal import harmless

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*X"
_LONGEST_LABEL = 44
# No date or version, so that the same result gives the same bytes.
_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}


def panels(count: int, width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * count, height), layout="constrained")
    row = figure.subplots(1, count, squeeze=False)[0]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def curve(axes: Any, i: int, label: str, points: Sequence[tuple[float, ...]], line: str = "-") -> None:
    """Each point is a place and a value, and then the ends of its band if it has one."""
    at, values, *band = zip(*points, strict=True) if points else ((), ())
    colour = COLOURS[i % len(COLOURS)]
    if band:
        axes.fill_between(at, *band, color=colour, alpha=0.1, linewidth=0)
        axes.vlines(at, *band, color=colour, alpha=0.35, linewidth=1)
    axes.plot(
        at, values, line, color=colour, marker=MARKERS[i % len(MARKERS)], markersize=5, label=plain(label)
    )


def legend_below(axes: Any, columns: int = 2) -> None:
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, fontsize="small", frameon=False
    )


def image(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    # Publishers ask for TrueType. A glyph that the font lacks is still whole in the tables.
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(content, format=kind, dpi=160, metadata=_METADATA[kind])
    if kind == "png":
        # A plot has few colours, and with a palette takes a third of the bytes.
        Image.open(content).convert("RGB").quantize(dither=Image.Dither.NONE).save(
            content := io.BytesIO(), "png"
        )
    return content.getvalue()


def plain(label: str) -> str:
    """Matplotlib reads dollars as mathematics, and hides a label that starts with an underscore."""
    return " " + textwrap.fill(harmless(label), _LONGEST_LABEL, replace_whitespace=False).replace("$", r"\$")
