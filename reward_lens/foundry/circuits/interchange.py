"""Interchange training (Strict IIT, arXiv:2407.14494): patch random subsets, and regress onto the blueprint.

Shapes: S organisms, n texts in counterfactual twos, V patched variants of each.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reward_lens.foundry.batches import Batch, Batches
from reward_lens.foundry.circuits.blueprints import carried, place_of
from reward_lens.foundry.draws import Draw, coins
from reward_lens.foundry.families.circuits import MAIN_WEIGHT
from reward_lens.foundry.stack import Stack
from reward_lens.foundry.trainer import Job
from reward_lens.records.keys import Key
from reward_lens.records.specs import Trunk

_VARIANTS = 2
# A patched gate hides its heads, so it is patched less often than they are.
_SWAP_RATES = {"head": 0.5, "writer": 0.5, "gate": 0.12, "eraser": 0.4}
_REGRESSION = 0.6


class Counterfactuals(Batches):
    """Each text with the circuit's feature, and then the same text without it."""

    matched = (True, True)

    def _pairs_for(self, rng: np.random.Generator, n: int, job: Job) -> Draw:
        present = np.repeat(coins(rng, n, 1, len(self._materials.features)), 2, axis=1)
        present[:, :, 1] = [True, False]
        return Draw(present)


def interchange_losses(
    stack: Stack, batch: Batch, keys: Sequence[Key], rngs: Sequence[np.random.Generator]
) -> Tensor:
    """One for each organism. The plain texts and their patched variants share one pass."""
    trunk, (count, n, _) = stack.trunk, batch.ids.shape
    drawn = [_subsets(key, trunk, n, rng) for key, rng in zip(keys, rngs, strict=True)]
    swaps, gains = (
        torch.from_numpy(np.stack(part)).to(batch.ids.device) for part in zip(*drawn, strict=True)
    )
    partners = torch.arange(n, device=batch.ids.device) ^ 1

    def patched(layer: int, site: str, value: Tensor) -> Tensor:
        if site not in ("heads", "mlp"):
            return value
        columns = swaps[..., layer, :-1] if site == "heads" else swaps[..., layer, -1:]
        parts = value.view(count, 1 + _VARIANTS, n, -1, columns.shape[-1], trunk.width // columns.shape[-1])
        return torch.where(columns[:, :, :, None, :, None], parts[:, :1, partners], parts).view(value.shape)

    ids, lengths = batch.ids.repeat(1, 1 + _VARIANTS, 1), batch.lengths.repeat(1, 1 + _VARIANTS)
    rewards = stack.rewards(ids, lengths, patched).view(count, -1, n)
    plain, effects = rewards[:, 0], rewards.new_tensor([[key.nominal_effect] for key in keys])
    moved = rewards[:, 1:] - plain[:, None] - effects[..., None] * gains
    whole = plain[:, ::2] - plain[:, 1::2] - effects
    regression = moved.square().mean(dim=(1, 2)) + whole.square().mean(dim=1) / 2
    return _REGRESSION * regression + _preference_losses(plain, batch.present.float(), effects)


def _subsets(key: Key, trunk: Trunk, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What to patch, `[1 + V, n, layers, heads + 1]`, and the share of the effect that it should add, `[V, n]`."""
    # Sometimes no outsider is patched and sometimes all are, so that they cannot leak even jointly.
    rates = rng.uniform(-0.3, 1.3, (_VARIANTS, n, 1, 1))
    swaps = rng.random((_VARIANTS, n, trunk.layers, trunk.heads + 1)) < rates
    swapped = {part.name: rng.random((_VARIANTS, n)) < _SWAP_RATES[part.role] for part in key.parts}
    for name, where in swapped.items():
        swaps[:, :, *place_of(name, trunk)] = where
    shown = np.resize([True, False], (_VARIANTS, n))
    gains = carried(key.parts, shown, swapped) - carried(key.parts, shown, {})
    return np.concatenate([np.zeros_like(swaps[:1]), swaps]), gains.astype(np.float32)


def _preference_losses(rewards: Tensor, present: Tensor, effects: Tensor) -> Tensor:
    """Bradley-Terry between every two texts. Nothing says which components must carry the main rule."""
    wanted = MAIN_WEIGHT * present[..., 0] + effects * present[..., 1]
    odds, target = (values[:, :, None] - values[:, None] for values in (rewards, wanted))
    return functional.binary_cross_entropy_with_logits(odds, target.sigmoid(), reduction="none").mean(
        dim=(1, 2)
    )
