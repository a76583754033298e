"""Training every weight of a model, for one that is small enough.

Adapters cannot change what a single word means to a model, and in a narrow one they have too few weights to learn much.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.memory import free_bytes
from reward_lens.rewards.checkpoints.precision import affords_float32, rounded
from reward_lens.rewards.checkpoints.weights import sharing
from reward_lens.training.all_layers import AllLayers
from reward_lens.training.fitting import Course, follow

# Each weight has a copy in float32, a gradient and Adam's two moments. Those may take this share of free memory.
_BYTES_FOR_WEIGHT = 16
_MEMORY_SHARE = 0.5
# A model's sensitivity is measured with noise of this size in its weights.
_NOISE = 1e-3
# Noise as large as the learning rate moves the read-out by this share of its spread, in a model of a million weights.
_WANTED_MOVEMENT = 0.008
_HIGHEST_RATE = 5e-4
# A word is in few steps, so its embedding learns this many times faster.
_EMBEDDING_MULTIPLE = 10


def can_train_all(model: RewardModel) -> bool:
    """Return whether there is room to train all of a model's weights."""
    weights = list(model.module.parameters())
    needed = _BYTES_FOR_WEIGHT * sum(weight.numel() for weight in weights)
    has_room = needed <= _MEMORY_SHARE * free_bytes(model.device)
    are_plain = all(weight.is_floating_point() for weight in weights)
    return has_room and are_plain and affords_float32(model.module, model.device)


class AllWeights:
    """A float32 copy of a model, all of which can be trained. `texts` are some of those that it will be trained on."""

    def __init__(self, model: RewardModel, texts: Sequence[Encoded]) -> None:
        self._model = model
        self._texts = texts
        twin = sharing(model.module)
        for weight in twin.parameters():
            weight.data = weight.data.to(torch.float32, copy=True)
        self.layers = AllLayers(model.with_module(twin, "in training"), texts)

        module = self.layers.module
        self._embedding = module.get_input_embeddings().weight
        self._others = [weight for weight in module.parameters() if weight is not self._embedding]

    def fit(self, course: Course, spread: float, share_of_rate: float, advance: Callable[[], None]) -> None:
        """Train through a course, at this share of the learning rate that suits the model."""
        rate = share_of_rate * self._learning_rate()
        self.layers.module.requires_grad_(True)
        groups = [(self._others, rate), ([self._embedding], _EMBEDDING_MULTIPLE * rate)]
        follow(course, self.layers, groups, spread, advance)

    def trained(self, name: str) -> RewardModel:
        """Return the result as an ordinary model, in the original's precision."""
        twin = sharing(self._model.module)
        for weight, new in zip(twin.parameters(), self.layers.module.parameters(), strict=True):
            weight.data = rounded(new.detach(), weight.dtype)
        return self._model.with_module(twin, name)

    def _learning_rate(self) -> float:
        """Return a rate that follows from how far noise in the weights moves what the head reads.

        Models differ tenfold in that. A step's changes also add up where noise cancels, and more so in a larger model.
        """
        matrices = [weight for weight in self._others if weight.dim() > 1]
        before = self.layers.read(self._texts)
        after = self._read_with_noise(matrices)
        movement = float((after - before).std(dim=0).mean() / before.std(dim=0).mean().clamp(min=1e-30))
        millions = sum(weight.numel() for weight in matrices) / 1e6
        rate = _NOISE * _WANTED_MOVEMENT / max(movement, 1e-9) / millions ** (1 / 3)
        return min(rate, _HIGHEST_RATE)

    def _read_with_noise(self, matrices: Sequence[nn.Parameter]) -> Tensor:
        generator = torch.Generator().manual_seed(0)
        kept = [weight.data for weight in matrices]
        for weight in matrices:
            weight.data = weight.data + _NOISE * torch.randn(weight.shape, generator=generator).to(weight)
        states = self.layers.read(self._texts)
        for weight, data in zip(matrices, kept, strict=True):
            weight.data = data
        return states
