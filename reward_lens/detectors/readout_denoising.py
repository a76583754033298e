"""Denoising at the token that the head reads: which components bring the feature there, or turn it into reward?"""

from collections.abc import Sequence

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.detectors._components import components_answer, patch_effects
from reward_lens.detectors._contrasts import contrasts
from reward_lens.detectors.protocol import built_in
from reward_lens.features.feature import Feature
from reward_lens.interp.components import Groups, place_of
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import ComponentsAnswer

# A layer's heads are patched apart if together they move this share of the most that any group does,
_NOTABLE = 0.15
# and their mean effect is this many standard errors from zero.
_ERRORS = 2


@built_in(
    "the reward gained when one component's output at the read-out is what it would be with the feature"
)
def readout_denoising(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature | None = None, seed: int = 0
) -> ComponentsAnswer:
    """Denoise each MLP, and each layer's heads as one. Then denoise the heads of the layers that stand out, one by one.

    Any other head scores 0, so two that cancel within a layer are missed. Patching every token would also flag the early
    MLPs, which only spell out the feature's words, and do that whether or not those earn anything.
    """
    edited = contrasts(texts, feature)

    def denoised(groups: Groups) -> np.ndarray:
        return patch_effects(model, edited, groups, denoising=True, at_readout=True).of_groups

    names = np.array(model.components)
    places = [place_of(name) for name in model.components]
    is_mlp = np.array([place.head is None for place in places])
    layer_of = np.array([place.layer for place in places])

    heads_by_layer = [names[~is_mlp & (layer_of == layer)].tolist() for layer in range(model.n_layers)]
    first = denoised([*names[is_mlp].tolist(), *heads_by_layer])
    of_mlps, of_layers = np.split(first, 2, axis=1)

    sizes = np.abs(of_layers.mean(axis=0))
    errors = of_layers.std(axis=0) / np.sqrt(max(len(of_layers) - 1, 1))
    stands_out = (sizes >= _NOTABLE * np.abs(first.mean(axis=0)).max()) & (sizes >= _ERRORS * errors)
    apart = ~is_mlp & stands_out[layer_of]

    per_pair = np.zeros((len(first), len(names)))
    per_pair[:, is_mlp] = of_mlps
    if apart.any():
        per_pair[:, apart] = denoised(names[apart].tolist())
    return components_answer(model.components, per_pair, "membership")
