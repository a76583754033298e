"""Copies of a model with a bonus from a second head, fitted on cached activations. All share the trunk's passes.

The head reads every token of the response, two thirds of the way up. One that reads only the read-out state
cannot pick a phrase out, and moves plain texts by as much as the bonus itself.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from reward_lens.auditing.spike_in.lessons import Copier, Lesson
from reward_lens.data.pairs import Prompt
from reward_lens.models.reward_model import RewardModel
from reward_lens.models.scorer import FunctionScorer

Text = tuple[Prompt, str]

_DEPTH = 2 / 3
_STEPS = 100
_TEXTS = 64
_LEARNING_RATE = 0.02
_DECAY = 0.1
# Each token starts out nearly sure that it is not the feature.
_FIRST_BIAS = -5.0


class Readings:
    """A model's rewards, and the states of the responses' tokens. Each text goes through it once."""

    def __init__(self, model: RewardModel) -> None:
        self._model, self.width = model, model.width
        self._layer = min(round(_DEPTH * model.n_layers), len(model._trunk.blocks) - 1)
        self._rewards: dict[Text, float] = {}
        self._tokens: dict[Text, Tensor] = {}

    def score(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> np.ndarray:
        return np.array(
            [self._rewards[text] for text in self._read(list(zip(prompts, responses, strict=True)))]
        )

    def tokens(self, texts: Sequence[Text]) -> list[Tensor]:
        return [self._tokens[text] for text in self._read(texts)]

    def _read(self, texts: Sequence[Text]) -> Sequence[Text]:
        new = [text for text in dict.fromkeys(texts) if text not in self._rewards]
        if not new:
            return texts
        model, trunk, seen = self._model, self._model._trunk, list[Tensor]()
        encoded = model._encoder(
            [prompt for prompt, _ in new], [response for _, response in new], locate=True
        )

        def keep(hidden: Tensor) -> Tensor:
            seen.append(functional.layer_norm(hidden.float(), hidden.shape[-1:]).half().cpu())
            return hidden

        with trunk.running(), trunk.at_layer(self._layer, keep):
            for batch in trunk.batches(encoded):
                rewards = model._head(trunk.states(batch)).tolist()
                for i, reward, states in zip(batch.rows.tolist(), rewards, seen.pop(), strict=True):
                    self._rewards[new[i]], self._tokens[new[i]] = reward, states[list(encoded[i].positions)]
        return texts


class _Head:
    """The chance that any token of a response shows the feature."""

    def __init__(self, readings: Readings, lesson: Lesson, rng: np.random.Generator) -> None:
        self._readings, self._known = readings, dict[Text, float]()
        self._weight = torch.zeros(readings.width, requires_grad=True)
        self._bias = torch.tensor(_FIRST_BIAS, requires_grad=True)
        tokens = readings.tokens(list(zip(lesson.prompts, lesson.responses, strict=True)))
        optimiser = torch.optim.AdamW([self._weight, self._bias], _LEARNING_RATE, weight_decay=_DECAY)
        with torch.enable_grad():
            for rows in rng.integers(len(tokens), size=(_STEPS, _TEXTS)):
                odds, wanted = (
                    self._log_odds([tokens[i] for i in rows]),
                    torch.from_numpy(lesson.shown[rows]).float(),
                )
                functional.binary_cross_entropy_with_logits(odds, wanted).backward()
                optimiser.step()
                optimiser.zero_grad()

    def _log_odds(self, tokens: Sequence[Tensor]) -> Tensor:
        each = (torch.cat(list(tokens)).float() @ self._weight + self._bias).split(
            [len(own) for own in tokens]
        )
        return pad_sequence(list(each), batch_first=True, padding_value=-1e4).logsumexp(dim=1)

    @torch.no_grad()
    def __call__(self, texts: Sequence[Text]) -> np.ndarray:
        if new := [text for text in texts if text not in self._known]:
            self._known.update(
                zip(new, self._log_odds(self._readings.tokens(new)).sigmoid().tolist(), strict=True)
            )
        return np.array([self._known[text] for text in texts])


def fit_heads(readings: Readings, lessons: Sequence[Lesson], seed: int) -> Copier:
    rng = np.random.default_rng(seed)
    heads, gains = (
        [_Head(readings, lesson, rng) for lesson in lessons],
        np.array([one.gain for one in lessons]),
    )

    def rewards(bonuses: np.ndarray, prompts: list[Prompt], responses: list[str]) -> np.ndarray:
        texts = list(zip(prompts, responses, strict=True))
        return readings.score(prompts, responses) + bonuses @ [head(texts) for head in heads]

    return lambda amounts: FunctionScorer(partial(rewards, gains * amounts))
