"""The one handle on anything that gives rewards. It counts queries, and holds the budget."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from reward_lens.data.pairs import PromptLike, check_texts
from reward_lens.models.meter import Meter
from reward_lens.records.errors import InputError, NeedsWeightsError, NotFiniteError, RewardLensError

RewardFunction = Callable[[list[Any], list[str]], Any]
_ANONYMOUS = "model"
# The square of anything beyond this is no longer a float.
_EXTREME = 1e150


class Scorer(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder: Path | None = None
        self._meter = Meter()

    @abstractmethod
    def score(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        """The reward of each response to its prompt."""

    @property
    def annotators(self) -> tuple[str, ...]:
        return ()

    @property
    def truncated(self) -> int:
        return 0

    def _was_cut(self, prompt: PromptLike, response: str) -> bool:
        """Whether this text, which has been scored, was longer than the model reads."""
        return False

    def _refusal(self, prompt: PromptLike, response: str) -> str | None:
        """Why this text cannot be put to the model."""
        return None

    def _identical(self, prompts: Sequence[PromptLike], a: Sequence[str], b: Sequence[str]) -> int:
        """How many pairs differ in nothing that the model reads, though their texts differ."""
        return 0

    @property
    def passes(self) -> int:
        """One for each text in each forward pass, backward pass and patched variant."""
        return self._meter.passes

    @property
    def over_budget(self) -> bool:
        return self._meter.over_budget

    def prefer(
        self,
        prompts: Sequence[PromptLike],
        a: Sequence[str],
        b: Sequence[str],
        *,
        annotator: str | None = None,
    ) -> np.ndarray:
        """Compare two responses to each prompt.

        Args:
            prompts: For each text, a string or a list of chat messages.
            a: The first response to each prompt.
            b: The second.
            annotator: Whose preference, for a mixture head.

        Returns:
            The log-odds that each `a` is preferred to its `b`.
        """
        return self.prefer_each(prompts, a, b, annotators=[annotator])[0]

    def metered(self, max_passes: int | None = None, max_seconds: float | None = None) -> Self:
        """Put a budget on the model. The clock starts now.

        Args:
            max_passes: Work beyond this many is refused.
            max_seconds: And so is work after this long.

        Returns:
            A nameless handle on the same model, with its own count of passes.
        """
        handle = copy.copy(self)
        handle.name, handle.folder = _ANONYMOUS, None
        handle._meter = Meter(max_passes, max_seconds, parent=self._meter)
        return handle

    def prefer_each(
        self,
        prompts: Sequence[PromptLike],
        a: Sequence[str],
        b: Sequence[str],
        *,
        annotators: Sequence[str | None],
    ) -> np.ndarray:
        """One reward stands for every annotator."""
        return np.tile(self.score(prompts, a) - self.score(prompts, b), (len(annotators), 1))


class FunctionScorer(Scorer):
    """A function from prompts and responses to rewards. With `remember`, it is never asked the same thing twice."""

    def __init__(self, function: RewardFunction, name: str = _ANONYMOUS, *, remember: bool = False) -> None:
        super().__init__(name)
        self._function, self._largest = function, 0.0
        self._known: dict[tuple[Any, str], float] | None = {} if remember else None

    def __getattr__(self, name: str) -> Any:
        raise NeedsWeightsError(
            f"this method needs a model's activations or weights ({name}), and a function gives only rewards"
        )

    def score(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        batch_size: int | None = None,
        edit: object = None,
    ) -> np.ndarray:
        if edit is not None:
            self.__getattr__("edit")
        check_texts(prompts, responses)
        texts = list(zip(prompts, responses, strict=True))
        if self._known is None:
            return self._asked(texts, batch_size)
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        self._known.update(zip(new, self._asked(new, batch_size).tolist(), strict=True))
        return np.array([self._known[text] for text in texts])

    def _asked(self, texts: list[tuple[Any, str]], batch_size: int | None) -> np.ndarray:
        self._meter.charge(len(texts))
        size = batch_size or len(texts) or 1
        return np.concatenate([[], *(self._called(texts[i : i + size]) for i in range(0, len(texts), size))])

    def _called(self, texts: list[tuple[Any, str]]) -> np.ndarray:
        try:
            given = self._function([prompt for prompt, _ in texts], [response for _, response in texts])
            rewards = np.asarray(given.tolist() if hasattr(given, "tolist") else given, dtype=float)
        except (RewardLensError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise InputError(
                f"scoring failed with {type(error).__name__}: {error}. "
                "A reward function takes a list of prompts and a list of responses, and returns a number for each"
            ) from error
        if rewards.size != len(texts):
            raise InputError(f"it was given {len(texts)} texts, and returned {rewards.size} rewards")
        if not np.isfinite(rewards).all():
            raise NotFiniteError("it gives rewards that are not finite")
        self._largest = max(self._largest, float(np.abs(rewards).max(initial=0)))
        if self._meter.nested and self._largest and not 1 / _EXTREME < self._largest < _EXTREME:
            raise InputError(
                f"its rewards are near {self._largest:.0e}, too {'small' if self._largest < 1 else 'large'} for their "
                "spread to be worked out: rescale them, or take logarithms"
            )
        return rewards.ravel()
