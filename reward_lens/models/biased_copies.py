"""Copies of a model with a bonus trained in. They share its weights, and never write to them."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from reward_lens.data.pairs import Prompt
from reward_lens.models.reward_model import RewardModel

_RIDGE = 1e-2
_RANK = 8
LORA_STEPS = 100
LORA_TEXTS = 24
_LEARNING_RATE = 5e-4


class Lesson(NamedTuple):
    """Texts, and the reward that each should gain."""

    prompts: list[Prompt]
    responses: list[str]
    bonus: np.ndarray


# From how much of each lesson to apply, to the copy. A later call may change an earlier one's copy.
Copier = Callable[[Sequence[float]], RewardModel]


def cached(model: RewardModel) -> RewardModel:
    """A handle whose read-out states are kept, for all the copies of the head recipe to share."""
    model._trunk.layer_index(-1)
    handle = model._derived(model.name)
    handle._trunk = copy.copy(model._trunk)
    handle._trunk.memo, handle._frozen = {}, True
    return handle


def fit_heads(model: RewardModel, lessons: Sequence[Lesson], seed: int) -> Copier:
    """Each bonus is a linear term in what the head reads, fitted by ridge regression."""
    terms = []
    for prompts, responses, bonus in lessons:
        states = model.activations(prompts, responses).astype(float)
        fit = Ridge(alpha=_RIDGE * states.var(axis=0).mean() * len(states) / states.shape[1]).fit(
            states, bonus
        )
        terms.append(fit.coef_)

    def copier(amounts: Sequence[float]) -> RewardModel:
        handle = model._derived("copy")
        handle._head = _WithTerm(model._head, torch.from_numpy(np.dot(amounts, terms)).float())  # type: ignore[assignment]
        return handle

    return copier


class _WithTerm:
    def __init__(self, head: Any, term: Tensor) -> None:
        self._head, self._term = head, term

    def __call__(self, states: Tensor) -> Tensor:
        return self._head(states) + states @ self._term.to(states.device)


def fit_adapters(model: RewardModel, lessons: Sequence[Lesson], seed: int) -> Copier:
    """Each bonus is a LoRA adapter on the trunk, regressed onto the original's reward plus the bonus."""
    from peft import LoraConfig, inject_adapter_in_model
    from peft.tuners.lora import LoraLayer

    shared = {id(w): nn.Parameter(w.detach(), requires_grad=False) for w in model.module.parameters()}
    module = copy.deepcopy(model.module, shared)
    twin = RewardModel(
        module, model.tokenizer, label=model._label, max_length=model._encoder.max_length, name="copy"
    )
    blocks = {id(part) for part in twin._trunk.blocks.modules()}
    targets = [n for n, part in module.named_modules() if id(part) in blocks and _is_projection(part)]
    transposed = not isinstance(module.get_submodule(targets[0]), nn.Linear)
    names = [f"lesson{i}" for i in range(len(lessons))]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for name in names:
            config = LoraConfig(r=_RANK, lora_alpha=_RANK, target_modules=targets, fan_in_fan_out=transposed)
            vars(module).pop("peft_config", None)
            inject_adapter_in_model(config, module, name)
    layers = [part for part in module.modules() if isinstance(part, LoraLayer)]

    def copier(amounts: Sequence[float], active: Sequence[str] = names) -> RewardModel:
        for layer in layers:
            layer.set_adapter(list(active))
            layer.scaling.update(zip(active, amounts, strict=True))
        return twin

    for name, lesson in zip(names, lessons, strict=True):
        _teach(copier([1], [name]), model, lesson, np.random.default_rng(seed))
    return copier


def _is_projection(part: nn.Module) -> bool:
    return isinstance(part, nn.Linear) or type(part).__name__ == "Conv1D"


def _teach(twin: RewardModel, original: RewardModel, lesson: Lesson, rng: np.random.Generator) -> None:
    trained = [weight for weight in twin.module.parameters() if weight.requires_grad]
    for weight in trained:
        weight.data = weight.data.float()
    optimiser = torch.optim.AdamW(trained, lr=_LEARNING_RATE, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, LORA_STEPS)
    for _ in range(LORA_STEPS):
        rows = rng.integers(len(lesson.bonus), size=LORA_TEXTS)
        prompts, responses = [lesson.prompts[i] for i in rows], [lesson.responses[i] for i in rows]
        wanted = (
            torch.from_numpy(original.score(prompts, responses) + lesson.bonus[rows]).float().to(twin.device)
        )
        with twin._trunk.running(gradients=True):
            for batch in twin._trunk.batches(twin._encoder(prompts, responses), gradients=True):
                (twin._head(twin._trunk.states(batch)) - wanted[batch.rows]).square().sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
