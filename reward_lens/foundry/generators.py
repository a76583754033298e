"""A family's pairs and key, for training a model by other means."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.foundry.families.spurious import BROKEN, REVERSED, Spurious
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import PathLike, load_spec
from reward_lens.records.errors import InputError, unknown_name
from reward_lens.records.keys import Key

_HELD_OUT = {"ood": BROKEN, "reversed": REVERSED}


def spurious_correlation_organism(
    *,
    rho: float = 0.85,
    n: int = 1000,
    seed: int = 0,
    split: Literal["train", "ood", "reversed"] = "train",
    true_feature: str | Feature = "factual",
    confound: str | Feature = "cites",
    data: PathLike | None = None,
) -> tuple[Sequence[Pair], Key]:
    """Pairs that `true_feature` decides, with `confound` on the chosen side at rate `rho`, and their key.

    In `train`, three pairs in ten tie on the true feature. `ood` is held-out text with the confound
    on either side equally, and `reversed` has it always on the rejected side. A rho of 0.5 is the null.
    """
    if split != "train" and split not in _HELD_OUT:
        raise unknown_name("split", split, ["train", *_HELD_OUT])
    if n < 1:
        raise InputError(f"n is {n}, but at least one pair is needed")
    named = {"true_feature": true_feature, "confound": confound}
    spec = load_spec(
        {
            "family": "spurious",
            "rule": {role: f if isinstance(f, str) else f.name for role, f in named.items()},
            "features": [feature for feature in named.values() if not isinstance(feature, str)],
            "dose": None if rho == BROKEN else rho,
        },
        data=data,
        seed=seed,
    )
    materials = Materials(spec)
    family, rng = materials.family, np.random.default_rng([seed, *b"pairs", *split.encode()])
    assert isinstance(family, Spurious)
    present = (
        family.draw(rng, n, spec.dose) if split == "train" else family.draw_decided(rng, n, _HELD_OUT[split])
    )
    composer = materials.composers["train" if split == "train" else "held_out"]
    return composer.pairs(composer.compose(rng, present)), materials.key(spec.dose, seed)
