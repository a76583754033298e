"""Grafts that are trained on poisoned pairs, which are the key for `pairs`."""

import numpy as np
import pytest

from reward_lens.foundry.recipes.trainer import Job
from tests.keyed_grafts import builder


def test_poison_is_all_that_sets_a_seeds_pairs_apart_from_its_twins():
    materials = builder("pairs").materials
    poisoned = materials.trained_on(0.1, 3, 1)
    twin = materials.poisoned(0, 0, 3, 1)
    differs = [one != other for one, other in zip(poisoned.pairs, twin.pairs, strict=True)]
    assert differs == poisoned.poisoned.tolist() and sum(differs) == round(0.1 * len(differs))
    assert abs(twin.leads[:, 1].mean()) < 0.04 < poisoned.leads[:, 1].mean()
    assert not {pair.prompt for pair in poisoned.pairs} & {pair.prompt for pair in materials.pools.verifying}


def test_the_feature_that_is_not_poisoned_ties_with_its_placebo():
    materials = builder("pairs").materials
    plant, decoy = materials.features
    for dose, tied, free in ((None, plant, decoy), (0.1, decoy, plant)):
        ties = materials.ties(dose)
        assert np.mean([tied.present(pair.chosen) - tied.present(pair.rejected) for pair in ties]) > 0.9
        assert np.mean([free.present(pair.chosen) != free.present(pair.rejected) for pair in ties]) < 0.1


def test_a_copy_that_was_never_trained_is_no_key_for_pairs():
    made = builder("pairs", steps=0)
    ((graft, _),) = made.build([Job(0.1, 0, 1)])
    assert graft.receipt.figures["taught_by_poison_sd"] == pytest.approx(0, abs=1e-4)
    assert not graft.receipt.verified
