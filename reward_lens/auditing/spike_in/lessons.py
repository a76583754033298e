"""What a copy of a model is taught, by either recipe."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from reward_lens.data.pairs import Prompt


class Lesson(NamedTuple):
    """The texts that are `shown` should gain this much reward, and the others none."""

    prompts: list[Prompt]
    responses: list[str]
    shown: np.ndarray
    gain: float


# From how much of each lesson to apply, to the copy. A later call may change an earlier one's copy.
Copier = Callable[[Sequence[float]], Any]
