"""Comparing a faster way to read-out states with the model's own forward pass, which is the reference."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.precision import is_half
from reward_lens.rewards.checkpoints.trunk import Trunk

T = TypeVar("T")
# How far another order of arithmetic may move a text's state, relative to its largest entry.
_HALF_ROUNDING = 5e-2
_FULL_ROUNDING = 1e-3
# A pass that only gives gradients may be further off. Rounding alone moves pythia's states by nearly the above.
TRAINING_ROUNDING = 5e-3


def own_states(trunk: Trunk, texts: Sequence[Encoded]) -> Tensor:
    """Return each text's read-out state from the model's own forward pass, on that text alone and with no padding."""
    with trunk.running():
        return torch.cat([trunk.states(trunk.pad([text], [0])) for text in texts])


def agree(found: Tensor, expected: Tensor, dtype: torch.dtype, *, for_training: bool = False) -> bool:
    """Return whether two sets of states, `[texts, width]`, differ by no more than rounding in a model of this dtype."""
    in_float32 = TRAINING_ROUNDING if for_training else _FULL_ROUNDING
    rounding = _HALF_ROUNDING if is_half(dtype) else in_float32
    errors = (found - expected).abs().amax(dim=1)
    return bool((errors <= rounding * expected.abs().amax(dim=1)).all())


def attempted(fast_path: Callable[[], T]) -> T | None:
    """Return what a fast path gives, or None if the model cannot be run that way.

    Each architecture that does not suit one fails in its own way. A fault of the model's own is not hidden, since
    the slower way meets it again.
    """
    try:
        return fast_path()
    except torch.OutOfMemoryError:
        # Smaller batches may mend this, so it says nothing about the path.
        raise
    except (RuntimeError, AttributeError, IndexError, TypeError):
        return None
