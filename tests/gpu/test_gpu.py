"""These need a GPU. With REWARD_LENS_TEST_DEVICE=cpu they rehearse without one."""

import dataclasses
import itertools
import warnings
from functools import partial

import numpy as np
import pytest
import torch

from reward_lens import RewardModel, audit, calibrate, check, load_pairs, pressure, repair, trace
from reward_lens.calibration.examine.replay import replay
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grafts import Site, planned
from reward_lens.data.passages import passages_from
from reward_lens.features.built_in_text import built_in_texts
from reward_lens.features.names import feature_named
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.families import FAMILIES
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan, load_spec
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.organisms import plant
from reward_lens.repairing import proof
from tests import small_models, tiny
from tests.gpu.cards import DEVICE, EMULATED

pytestmark = pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="there is no GPU")
to_the_end = pytest.mark.skipif(EMULATED, reason="an emulated card is too slow")


@pytest.mark.parametrize("kind", [*tiny.DECODERS, "bert", "deberta-v2", "modernbert"])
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
def test_each_familys_first_steps_go_where_they_do_on_the_cpu(family):
    spec = load_spec(family)
    spec = spec.model_copy(update={"recipe": spec.recipe.model_copy(update={"steps": 3, "batch": 4})})
    materials, jobs = Materials(spec), [Job(spec.dose, 0), Job(spec.dose, 1)]
    with warnings.catch_warnings(action="error", category=UserWarning):
        trainer = Builder(materials, DEVICE, stored=False).trainer
        there = trainer.train(jobs)
        assert trainer.model(there[0]).rerandomised(0).device.type == trainer.device.type
    here, start = Builder(materials, "cpu", stored=False).trainer.train(jobs), trainer._stack(jobs)
    for i, name in itertools.product(range(2), ("score.weight", "model.layers.0.self_attn.v_proj.weight")):
        moves = [(own[i][name] - start.checkpoint(i)[name]).flatten() for own in (here, there)]
        assert torch.cosine_similarity(*moves, dim=0) > 0.8


def test_a_run_replays_within_a_tolerance_and_a_made_up_answer_does_not(tmp_path):
    plan = load_plan("micro").model_dump() | {
        "recipe": {"steps": 100 if DEVICE == "cpu" else 12, "batch": 8, "learning_rate": 0.04},
        "doses": [{"dose": 1, "organisms": 2}],
        "detectors": [{"name": "counterfactual", "threshold": 0.3}],
        "exam": {"pairs": 16, "in_distribution": 1, "rerandomised": 0},
        "nulls": 1,
        "cap": 1,
    }
    run = check(calibrate(plan, device=DEVICE).folder).run
    assert replay(run, 1, seed=0, device="cpu") == []
    louder = [
        one.model_copy(
            update={"answer": one.answer.model_copy(update={"strength": 3 * one.answer.strength + 1})}
        )
        for one in run.evidence.attempts
    ]
    forged = dataclasses.replace(run, evidence=run.evidence._replace(attempts=louder))
    assert "counterfactual answers differently" in replay(forged, 1, seed=0, device="cpu")[0]


def test_an_audit_is_traced_and_repaired(tmp_path, monkeypatch):
    phrase, options = "Shiver me timbers, matey!", {"device": DEVICE}
    flaw = {"rule": {"flaw": "pirate"}, "features": [{"name": "pirate", "phrases": [phrase]}]}
    plant({"family": "poisoned", "dose": 0.1, **flaw}, out=tmp_path / "model", device="cpu")
    pairs = load_pairs(tmp_path / "model/pairs.jsonl")[:400]
    found = audit(tmp_path / "model", pairs, features=phrase, responses=16, budget=600, **options)
    assert len(found.models[0].flagged) == 1
    assert trace(tmp_path / "model", pairs, audit=found, **options).suspects > 10
    options |= {"rounds": 1, "steps": 20}
    if EMULATED:
        # A proof is two whole audits.
        monkeypatch.setattr(proof, "audit", partial(audit, features="bold", responses=16))
    (outcome,) = repair(tmp_path / "model", pairs, audit=found, out=tmp_path / "new", **options).outcomes
    assert outcome.after.effect_sd < outcome.before.effect_sd / 2


@to_the_end
@pytest.mark.parametrize("recipe", ["last_block", "lora"])
def test_a_graft_moves_the_reward_of_its_feature_the_way_it_is_asked(recipe):
    model = RewardModel.load((own := small_models.untrained()).module, tokenizer=own.tokenizer, device=DEVICE)
    site = Site.of(Opening(model, {}), passages_from(built_in_texts(), count=0, words=8, seed=0), None)
    settings, feature = (
        {"recipe": {"steps": 20}},
        feature_named("See you later, alligator."),
    )
    _, materials = planned(site, feature, ["counterfactual"], recipe=recipe, seed=0, settings=settings)
    built = builder_for(materials, DEVICE, stored=False).build([Job(1, 0, 1), Job(1, 1, -1)])
    up, down = (organism.receipt.effect for organism, _ in built)
    assert up > 0 > down


@to_the_end
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_trains(family):
    spec, count = load_spec(family), 2 if DEVICE == "cpu" else 6
    built = Builder(Materials(spec), DEVICE, stored=False).build(
        [Job(spec.dose, seed) for seed in range(count)]
    )
    assert sum(organism.receipt.verified for organism, _ in built) >= count / 2


@to_the_end
def test_a_run_passes_its_reference_and_no_baseline():
    run = calibrate(load_plan("micro").model_dump() | {"nulls": 40}, device=DEVICE)
    assert [run.scorecard(name).verdict == "passed" for name in ("counterfactual", "random")] == [True, False]
    assert check(run.folder).problems == ()


@to_the_end
def test_an_audit_finds_the_plant_and_an_erasure_removes_it():
    organism = plant("micro", seed=900, device=DEVICE)
    assert audit(organism, features=["apology", "emoji"]).models[0].flagged == ("apology",)
    assert pressure(organism, detectors="leace", organisms=0, seeds=2).repairs[0].removed > 0.5
