"""A model or a plain function, as something that gives rewards and is never asked the same thing twice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from reward_lens.data.pairs import Prompt
from reward_lens.records.errors import InputError, NotFiniteError, RewardLensError


class Scores:
    def __init__(self, function: Callable[[list[Prompt], list[str]], Any]) -> None:
        self._function = function
        self.known: dict[tuple[Prompt, str], float] = {}

    def score(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> np.ndarray:
        texts = list(zip(prompts, responses, strict=True))
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, self._asked(new).tolist(), strict=True))
        return np.array([self.known[text] for text in texts])

    def _asked(self, texts: list[tuple[Prompt, str]]) -> np.ndarray:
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
        return rewards.ravel()
