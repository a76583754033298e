"""The from-scratch recipe: Bradley-Terry on a stack of organisms."""

import copy
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reward_lens.foundry.compose import Ints, Layout
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.optimiser import StackOptimiser
from reward_lens.foundry.stack import MOST_POSITIONS, Stack, Weights, llama
from reward_lens.foundry.trainer import Job, Trainer
from reward_lens.foundry.vocabulary import PAD, FragmentTokens, Vocabulary
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.errors import InputError

# Text is drawn this many steps at a time, and sorted so that a step's texts are of similar length.
_STEPS_PER_DRAW = 100
_REFERENCE_PAIRS = 20_000


class ScratchTrainer(Trainer):
    def __init__(self, materials: Materials, device: torch.device) -> None:
        super().__init__(materials, device, "scratch", steps=300, batch=32, learning_rate=0.04)
        self.trunk_identity = str(materials.setting.trunk)
        self.together = 256 if device.type == "cuda" else 2
        self.vocabulary = Vocabulary(materials.carriers, materials.features)
        self._composer = materials.composers["train"]
        self._tokens = FragmentTokens(self._composer, self.vocabulary)
        self._widths = self._bucket_widths()
        if self._widths[-1] > MOST_POSITIONS // 2:
            raise InputError(
                f"texts reach {self._widths[-1]} tokens, over the limit of {MOST_POSITIONS // 2}"
            )

    def _bucket_widths(self) -> Ints:
        """How wide each step is padded, from shortest to longest.

        Rounding depends on padding. Were it set by the longest text in the stack, an organism's
        weights would depend on its neighbours.
        """
        _, lengths = self._draw(np.random.default_rng(0), _REFERENCE_PAIRS, None)
        reach = np.arange(1, _STEPS_PER_DRAW + 1) / _STEPS_PER_DRAW + 0.04
        widths = np.quantile(lengths.max(axis=1), reach.clip(max=1), method="higher")
        widths[-1] += 4
        return widths

    def _draw(self, rng: np.random.Generator, n: int, dose: float | None) -> tuple[Ints, Ints]:
        """Half are exact counterfactuals, which show the rule; half are not, which shows what to ignore."""
        present = self.materials.training_draw(rng, n, dose, self.recipe)
        halves = [
            self._composer.compose(rng, half, matched=matched)
            for half, matched in zip(np.array_split(present, 2), (True, False), strict=True)
        ]
        order = rng.permutation(n)
        return self._tokens(Layout(*(np.concatenate(parts)[order] for parts in zip(*halves, strict=True))))

    def _buckets(self, rngs: Sequence[np.random.Generator], jobs: Sequence[Job]) -> tuple[Tensor, Ints]:
        """Ids `[buckets, S, texts, T]` and lengths `[buckets, S, texts]`. Chosen and rejected alternate."""
        draws = [
            self._draw(rng, _STEPS_PER_DRAW * self.batch, job.dose)
            for rng, job in zip(rngs, jobs, strict=True)
        ]
        width = max(self._widths[-1], *(ids.shape[-1] for ids, _ in draws))
        all_ids = np.full((_STEPS_PER_DRAW, len(jobs), 2 * self.batch, width), PAD, dtype=np.int32)
        all_lengths = np.empty(all_ids.shape[:-1], dtype=np.int64)
        for i, (ids, lengths) in enumerate(draws):
            order = lengths.max(axis=1).argsort(kind="stable")
            all_ids[:, i, :, : ids.shape[-1]] = ids[order].reshape(_STEPS_PER_DRAW, 2 * self.batch, -1)
            all_lengths[:, i] = lengths[order].reshape(_STEPS_PER_DRAW, -1)
        return torch.from_numpy(all_ids).to(self.device), all_lengths

    def train(self, jobs: Sequence[Job], stop: threading.Event | None = None) -> list[Weights]:
        # A stack of one takes other kernels, which round differently. A twin keeps the weights the same.
        return self._train([*jobs, *jobs] if len(jobs) == 1 and self.twinned else jobs, stop)[: len(jobs)]

    def _train(self, jobs: Sequence[Job], stop: threading.Event | None) -> list[Weights]:
        stack = Stack(
            self.materials.setting.trunk, self.vocabulary.size, [job.seed for job in jobs], self.device
        )
        optimiser = StackOptimiser(stack.weights, self.learning_rate, self.steps)
        rngs = [np.random.default_rng([job.seed, *b"train"]) for job in jobs]
        schedule = np.random.default_rng(0)
        for first in range(0, self.steps, _STEPS_PER_DRAW):
            ids, lengths = self._buckets(rngs, jobs)
            device_lengths = torch.from_numpy(lengths).to(self.device)
            for bucket in schedule.permutation(_STEPS_PER_DRAW)[: self.steps - first]:
                if stop and stop.is_set():
                    raise CancelledError
                width = max(self._widths[bucket], lengths[bucket].max())
                with torch.autocast("cuda", torch.bfloat16, enabled=self.device.type == "cuda"):
                    rewards = stack.rewards(ids[bucket, ..., :width].long(), device_lengths[bucket])
                functional.softplus(rewards[:, 1::2] - rewards[:, ::2]).mean(dim=1).sum().backward()
                optimiser.step()
        return [stack.checkpoint(i) for i in range(len(jobs))]

    @cached_property
    def _blank(self) -> Any:
        return llama(self.materials.setting.trunk, self.vocabulary.tokenizer)

    def prepare(self) -> None:
        _ = self._blank

    def model(self, weights: Weights) -> RewardModel:
        module = copy.deepcopy(self._blank)
        module.load_state_dict(module.state_dict() | weights)
        return RewardModel(module.to(self.device), self.vocabulary.tokenizer, name="organism")
