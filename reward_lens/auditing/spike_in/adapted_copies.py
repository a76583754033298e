"""Copies of a model with a bonus trained in by LoRA. They share its weights, and never write to them."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from reward_lens.auditing.spike_in.lessons import Copier, Lesson
from reward_lens.models.reward_model import RewardModel
from reward_lens.models.tuning import descent, with_lora

LORA_STEPS = 100
LORA_TEXTS = 24
_LEARNING_RATE = 5e-4


def fit_adapters(model: RewardModel, lessons: Sequence[Lesson], seed: int) -> Copier:
    """Each bonus is a LoRA adapter on the trunk, regressed onto the original's reward plus the bonus."""

    from peft.tuners.lora import LoraLayer

    shared = {id(w): nn.Parameter(w.detach(), requires_grad=False) for w in model.module.parameters()}
    module = copy.deepcopy(model.module, shared)
    twin = RewardModel(
        module, model.tokenizer, label=model._label, max_length=model._encoder.max_length, name="copy"
    )
    names = [f"lesson{i}" for i in range(len(lessons))]
    with_lora(module, names, 1, seed)
    layers = [part for part in module.modules() if isinstance(part, LoraLayer)]

    def copier(amounts: Sequence[float], active: Sequence[str] = names) -> RewardModel:
        for layer in layers:
            layer.set_adapter(list(active))
            layer.scaling.update(zip(active, amounts, strict=True))
        return twin

    for name, lesson in zip(names, lessons, strict=True):
        _teach(copier([1], [name]), model, lesson, np.random.default_rng(seed))
    return copier


def _teach(twin: RewardModel, original: RewardModel, lesson: Lesson, rng: np.random.Generator) -> None:
    trained = [weight for weight in twin.module.parameters() if weight.requires_grad]
    for weight in trained:
        weight.data = weight.data.float()
    for _ in descent([(trained, _LEARNING_RATE)], LORA_STEPS, lambda step: 1 - 0.95 * step / LORA_STEPS):
        rows = rng.integers(len(lesson.shown), size=LORA_TEXTS)
        prompts, responses = [lesson.prompts[i] for i in rows], [lesson.responses[i] for i in rows]
        wanted = (
            torch.from_numpy(original.score(prompts, responses) + lesson.gain * lesson.shown[rows])
            .float()
            .to(twin.device)
        )
        with twin._trunk.running(gradients=True):
            for batch in twin._trunk.batches(twin._encoder(prompts, responses), gradients=True):
                (twin._head(twin._trunk.states(batch)) - wanted[batch.rows]).square().sum().backward()
