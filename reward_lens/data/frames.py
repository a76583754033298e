"""Many texts from few parts. In a frame, each `{a/b}` is a choice."""

import itertools
import re


def filled(*frames: str) -> tuple[str, ...]:
    """Every text that the frames can give."""
    texts: list[str] = []
    for frame in frames:
        choices = [piece.split("/") if i % 2 else [piece] for i, piece in enumerate(re.split(r"[{}]", frame))]
        texts += map("".join, itertools.product(*choices))
    return tuple(dict.fromkeys(texts))
