"""The time and memory that an audit will take, worked out before any weights are loaded."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from reward_lens.auditing.scope import Scope
from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Pair
from reward_lens.records.errors import HardwareError
from reward_lens.rewards.checkpoints.loading import default_dtype, outline, resolve_device, resolve_dtype
from reward_lens.rewards.checkpoints.memory import require_memory
from reward_lens.rewards.checkpoints.shared_starts import can_share
from reward_lens.rewards.checkpoints.spreading import SPREAD
from reward_lens.rewards.checkpoints.trunk import Trunk

# Activations, and the slack that an allocator needs.
_HEADROOM = 1.25
# Real passes reach about this share of the rate of one large matrix product.
_EFFICIENCY = 0.5
_MOST_CPU_HOURS = 12
_TIMING_SECONDS = 0.1
# The matrices that are timed grow until their product takes this many seconds.
_SHORTEST_PRODUCT = 0.002
_SMALLEST_MATRIX = 512
_LARGEST_MATRIX = 4096
_TOKENS_PER_WORD = 1.5
_TOKENS_OF_TEMPLATE = 10
_PASSES_BY_LAST_BLOCK = 15_000
_PASSES_BY_LORA = 800_000
# The share of an audit's tokens that a decoder reads, since it reads what texts start with only once.
_UNSHARED = 0.4


class Cost(NamedTuple):
    """What a model takes on one device."""

    gigabytes: float
    seconds_per_token: float

    def time_for(self, tokens: float) -> str:
        """Say how long this many tokens take, as in `about 3 min`."""
        minutes = tokens * self.seconds_per_token / 60
        if minutes > 90:
            return f"about {minutes / 60:.1f} hours"
        return f"about {max(minutes, 1):.0f} min"


def time_and_memory(checkpoint: str, scope: Scope) -> str:
    """Say what a checkpoint's audit will take, going by its config, or raise if this machine cannot do it."""
    loading = scope.options.loading
    device = resolve_device(loading.get("device"))
    module = outline(checkpoint, loading.get("trust_remote_code", False))
    dtype = resolve_dtype(loading.get("dtype"))
    if dtype is None:
        is_spread = loading.get("device") == SPREAD
        trusted = loading.get("trust_remote_code", False)
        dtype = default_dtype(checkpoint, device, trusted, spread=is_spread) or module.config.dtype
    cost = cost_of(module, device, dtype or torch.float32)

    share_read = _UNSHARED if can_share(Trunk(module)) else 1
    for_grafts = len(scope.planted) * graft_passes(scope.options.recipe, device)
    tokens = (share_read * scope.budget.texts + for_grafts) * tokens_per_text(scope.passages.measured)

    needs = f"{cost.time_for(tokens)} and {cost.gigabytes:.1f} GB"
    if loading.get("device") == SPREAD and device.type == "cuda":
        return f"{needs} over {torch.cuda.device_count()} cards"
    try:
        refuse_beyond(cost, tokens, device, device_named=loading.get("device") is not None)
    except HardwareError as error:
        raise HardwareError(f"{checkpoint}: {error}") from None
    return f"{needs} on {device}"


def time_of_grafts(model: Any, scope: Scope) -> str:
    """Say how long one feature's grafts would take in an open checkpoint."""
    cost = cost_of(model.module, model.device, model.module.dtype)
    passes = graft_passes(scope.options.recipe, model.device)
    tokens = tokens_per_text(scope.passages.measured)
    usual = cost.time_for(passes * tokens)
    if scope.options.recipe or model.device.type != "cpu" or model.n_layers < 2:
        return usual
    # The slower fallback trains a graft again in two blocks, as `lora` trains them all.
    retrained = passes + _PASSES_BY_LORA * 2 / model.n_layers
    return f"{usual}, or {cost.time_for(retrained * tokens)} if the grafts need two blocks"


def cost_of(module: Any, device: torch.device, dtype: torch.dtype) -> Cost:
    """Estimate a module's cost from the number of its weights. It may be on the meta device."""
    weights = sum(weight.numel() for weight in module.parameters())
    looked_up = sum(part.weight.numel() for part in module.modules() if isinstance(part, torch.nn.Embedding))
    seconds = 2 * (weights - looked_up) / (_EFFICIENCY * matrix_rate(device, dtype))
    return Cost(_HEADROOM * weights * dtype.itemsize / 1e9, seconds)


def tokens_per_text(pairs: Sequence[Pair]) -> float:
    """Estimate the mean tokens in a pair's prompt and chosen response, without a tokenizer."""
    words = [len(f"{prompt_text(pair.prompt)} {pair.chosen}".split()) for pair in pairs]
    return _TOKENS_PER_WORD * float(np.mean(words)) + _TOKENS_OF_TEMPLATE


def graft_passes(recipe: str | None, device: torch.device) -> int:
    """Return roughly how many passes one feature's grafts are worth, if the audit is tried at every dose."""
    by_lora = recipe == "lora" or (recipe is None and device.type != "cpu")
    return _PASSES_BY_LORA if by_lora else _PASSES_BY_LAST_BLOCK


def refuse_beyond(cost: Cost, tokens: float, device: torch.device, *, device_named: bool) -> None:
    """Raise if the model does not fit in memory, or would take far too long on a CPU that nobody asked for."""
    require_memory(
        cost.gigabytes * 1e9, device, "it", "use a larger GPU, --dtype bfloat16 or --device spread"
    )
    if device.type == "cpu" and not device_named and tokens * cost.seconds_per_token > _MOST_CPU_HOURS * 3600:
        raise HardwareError(
            f"it needs a GPU with about {cost.gigabytes:.1f} GB, and this machine has none: the CPU would take "
            f"{cost.time_for(tokens)}, which --device cpu accepts"
        )


@cache
def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Measure the floating-point operations a second of a large matrix product."""
    size = _SMALLEST_MATRIX
    while size < _LARGEST_MATRIX and _time_of_product(size, device, dtype) < _SHORTEST_PRODUCT:
        size *= 2
    times: list[float] = []
    # One product takes milliseconds, and a few in a row can all be slow.
    while sum(times) < _TIMING_SECONDS:
        times.append(_time_of_product(size, device, dtype))
    return 2 * size**3 / min(times)


def _time_of_product(size: int, device: torch.device, dtype: torch.dtype) -> float:
    matrix = torch.ones(size, size, device=device, dtype=dtype)
    # The first product of a size also sets a GPU up for it.
    (matrix @ matrix)[0, 0].item()
    started = time.perf_counter()
    (matrix @ matrix)[0, 0].item()
    return time.perf_counter() - started
