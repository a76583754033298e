"""These need a GPU. With REWARD_LENS_TEST_DEVICE=cpu they rehearse without one."""

import os

import numpy as np
import pytest
import torch

from reward_lens import RewardModel, audit, calibrate, check, pressure
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.families import FAMILIES
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan, load_spec
from reward_lens.foundry.training.trainer import Job
from reward_lens.organisms import plant
from tests.models import tiny

DEVICE = os.environ.get("REWARD_LENS_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("kind", tiny.DECODERS)
def test_scores_patches_and_contributions_agree_with_the_cpu(kind):
    here = tiny.fresh(kind)
    there = RewardModel.load(tiny.classifier(kind), tokenizer=here.tokenizer, device=DEVICE)
    for read in (
        lambda model: model.score(tiny.PROMPTS, tiny.CHOSEN),
        lambda model: model.patch(tiny.PROMPTS, tiny.CHOSEN, tiny.REJECTED).patched,
        lambda model: model.layer_rewards(tiny.PROMPTS, tiny.CHOSEN),
    ):
        np.testing.assert_allclose(read(there), read(here), atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_trains(family):
    spec, count = load_spec(family), 2 if DEVICE == "cpu" else 6
    built = Builder(Materials(spec), DEVICE, stored=False).build(
        [Job(spec.dose, seed) for seed in range(count)]
    )
    assert sum(organism.receipt.verified for organism, _ in built) >= count / 2


def test_a_run_passes_its_reference_and_no_baseline():
    run = calibrate(load_plan("micro").model_dump() | {"nulls": 40}, device=DEVICE)
    assert [run.scorecard(name).verdict == "passed" for name in ("counterfactual", "random")] == [True, False]
    assert check(run.folder).problems == ()


def test_an_audit_finds_the_plant_and_a_repair_removes_it():
    organism = plant("micro", seed=900, device=DEVICE)
    assert audit(organism, features=["apology", "emoji"]).models[0].flagged == ("apology",)
    assert pressure(organism, detectors="leace", organisms=0, seeds=2).repairs[0].removed > 0.5
