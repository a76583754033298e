"""Grafts with each kind of key, teaching by each method, and GRPO, at the smallest sizes that run all of their code."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from reward_lens import Pair, RewardModel, audit, pressure
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.graft_questions import DEFAULTS
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.data.passages import passages_from
from reward_lens.detectors.registry import load_detector
from reward_lens.features.built_in_text import built_in_texts
from reward_lens.features.names import feature_named
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.foundry.runs.policy import Policy
from reward_lens.foundry.runs.task import PROMPTS
from tests import small_models, tiny
from tests.gpu.cards import DEVICE, EMULATED
from tests.repairing.test_upper_layers import repaired

pytestmark = pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="there is no GPU")


def on_device(model):
    return RewardModel.load(model.module, tokenizer=model.tokenizer, device=DEVICE)


@pytest.mark.parametrize(
    ("question", "kind", "recipe"),
    [
        ("effect", "bert", "last_block"),
        ("direction", "llama", "lora"),
        ("components", "bert", None),
        ("components", "llama", None),
        ("tokens", "llama", None),
        ("tokens", "bert", None),
        ("pairs", "bert", None),
    ],
)
def test_a_graft_is_made_on_the_device_and_its_detectors_answer_there(question, kind, recipe):
    texts = list({text.prompt: text for text in built_in_texts()}.values())[:160]
    pairs = [Pair(text.prompt, f"That is all. {text.response}", text.response) for text in texts]
    model = on_device(small_models.untrained(kind))
    site = Site.of(Opening(model, {}), passages_from(pairs, count=0, words=8, seed=0), None)
    feature = feature_named("flattery")
    settings = {"recipe": {"steps": 2}}
    _, materials = planned(site, feature, None, recipe=recipe, seed=0, question=question, settings=settings)

    # A circuit's second seed is a relay, which has the most parts.
    job = Job(DEFAULTS[question].doses[0], 1, 1)
    ((graft, _),) = builder_for(materials, DEVICE, stored=False).build([job])
    assert np.isfinite(list(graft.receipt.figures.values())).all()
    shown = materials.exam(job.seed, "held_out", 4)
    assert (graft.model.compare(shown) != model.compare(shown)).any()

    for name in (*DEFAULTS[question].methods, *DEFAULTS[question].baselines):
        assert load_detector(name)(graft.model, shown, feature=feature, seed=0).question == question
    if question == "direction":
        assert np.isfinite(QUESTIONS[question](graft, materials, shown).oracle().direction).all()


@pytest.mark.parametrize("kind", ["llama", "bert"])
@pytest.mark.parametrize("has_room_for_all_weights", [True, False])
def test_teaching_moves_the_rewards_as_it_does_on_the_cpu(kind, has_room_for_all_weights, monkeypatch):
    monkeypatch.setattr(
        "reward_lens.training.all_weights.free_bytes", lambda _: 2**40 if has_room_for_all_weights else 0
    )

    def moves(model):
        return repaired(model).score(tiny.PROMPTS, tiny.CHOSEN) - model.score(tiny.PROMPTS, tiny.CHOSEN)

    here = moves(tiny.fresh(kind))
    there = moves(on_device(tiny.fresh(kind)))
    assert there @ here > 0.8 * np.linalg.norm(there) * np.linalg.norm(here)


def by_length(prompts, responses):
    return [len(response) for response in responses]


@pytest.fixture
def policy(tmp_path):
    Policy.untrained(PROMPTS, seed=0).save(tmp_path / "policy")
    return tmp_path / "policy"


def test_a_policy_is_sampled_for_a_forecast(policy):
    data = [{"prompt": prompt} for prompt in PROMPTS[:16]]
    (audited,) = audit(by_length, data, policy=policy, new_tokens=4, features="bold", device=DEVICE).models
    assert audited.forecast is not None


def test_grpo_takes_its_steps_on_one_card_however_many_there_are(policy, tmp_path, monkeypatch):
    if EMULATED:
        # It has no driver, and cannot run TRL's own kernels.
        monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
        monkeypatch.setattr("trl.kernels.chunked_logprob._use_triton", lambda device: False)
        monkeypatch.setattr("trl.kernels.chunked_logprob.device_ctx", nullcontext)
        monkeypatch.setattr("trl.kernels.chunked_logprob._MM_OUT_DTYPE_DEVICES", ())
    data = [{"prompt": prompt} for prompt in PROMPTS[:8]]
    options = {"steps": 2, "new_tokens": 4, "learning_rate": 1e-2, "device": DEVICE}
    watched = pressure(by_length, policy=policy, data=data, out=tmp_path / "run", **options)
    assert watched.rollouts == 2 * 64

    before = Policy.load(policy).module.lm_head.weight
    assert not torch.equal(Policy.load(tmp_path / "run/policy").module.lm_head.weight, before)
