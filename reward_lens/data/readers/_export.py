"""Pairs as a `datasets.Dataset`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from reward_lens.data.pairs import Pair, as_messages

if TYPE_CHECKING:
    import datasets

_OPTIONAL = ("tie", "annotator", "topic", "chosen_id", "rejected_id")


def to_dataset(pairs: Iterable[Pair]) -> "datasets.Dataset":
    """The pairs in TRL's explicit-prompt format, which `load_pairs` reads back.

    A column has one type, so all rows are chat messages if any prompt has several turns.
    Ties stay, marked in a `tie` column: filter them out before training on the result.
    """
    import datasets

    pairs = list(pairs)
    chat = any(not isinstance(pair.prompt, str) for pair in pairs)
    columns: dict[str, list[Any]] = {"prompt": [as_messages(p.prompt) if chat else p.prompt for p in pairs]}
    if not pairs or any(pair.has_text for pair in pairs):
        for side in ("chosen", "rejected"):
            texts = [getattr(pair, side) for pair in pairs]
            columns[side] = [[{"role": "assistant", "content": text}] for text in texts] if chat else texts
    for field in _OPTIONAL:
        values = [getattr(pair, field) for pair in pairs]
        if any(values):
            columns[field] = values
    return datasets.Dataset.from_dict(columns)
