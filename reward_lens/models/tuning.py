"""Training part of a checkpoint: LoRA adapters, and the loop that steps on them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_RANK = 8


def with_lora(module: Any, names: Sequence[str], scale: float, seed: int) -> Any:
    """A PEFT model around `module`, which gains an adapter of each name on every projection of its trunk."""
    from peft import LoraConfig, get_peft_model

    trunk = set(module.base_model.modules())
    targets = {
        name: part
        for name, part in module.named_modules()
        if part in trunk and _is_projection(part) and "pooler" not in name
    }
    transposed = not all(isinstance(part, nn.Linear) for part in targets.values())
    config = partial(
        LoraConfig, r=_RANK, lora_alpha=scale * _RANK, target_modules=list(targets), fan_in_fan_out=transposed
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        adapted = get_peft_model(module, config(), names[0])
        for name in names[1:]:
            adapted.add_adapter(name, config())
    return adapted


def _is_projection(part: nn.Module) -> bool:
    return isinstance(part, nn.Linear) or type(part).__name__ == "Conv1D"


def descent(
    groups: Sequence[tuple[Sequence[Tensor], float]],
    steps: int,
    schedule: Callable[[int], float],
    clip: float | None = None,
) -> Iterator[int]:
    """Yields each step, and then moves the weights on the gradients that the caller has left.

    Each group of weights has its learning rate, of which `schedule` gives the share at a step.
    """
    optimiser = torch.optim.AdamW(
        [{"params": weights, "lr": rate} for weights, rate in groups], weight_decay=0, fused=True
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule)
    for step in range(steps):
        yield step
        if clip:
            nn.utils.clip_grad_norm_([weight for weights, _ in groups for weight in weights], clip)
        optimiser.step()
        optimiser.zero_grad()
        rates.step()
