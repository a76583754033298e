"""A change to the residual stream, applied while texts are scored."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Edit(NamedTuple):
    """Replace one layer's activations with `fn(hidden, rows)`.

    `hidden` is float32 `[batch, positions, width]`, padded on the right, and `rows` holds each batch
    row's index among the texts given. At the last layer only the read-out position is passed.
    """

    layer: int
    fn: Callable[[Tensor, Tensor], Tensor]
