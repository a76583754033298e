import json

import numpy as np
import pytest

from reward_lens import InputError, RewardModel, audit, check
from reward_lens.auditing.passages import built_in_texts, passages_from
from reward_lens.auditing.spike_in import run as spike_in
from reward_lens.auditing.spike_in import spikes
from reward_lens.auditing.spike_in.adapted_copies import fit_adapters
from reward_lens.auditing.spike_in.lessons import Lesson
from reward_lens.auditing.spike_in.wordings import SPIKEABLE, planted_wordings
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.data.pairs import Pair
from reward_lens.foundry.text.wordings import seen_and_unseen
from reward_lens.organisms import plant
from tests.models import tiny

FLATTERY = CATALOGUE["flattery"]


@pytest.fixture(scope="module")
def reranker():
    try:
        return RewardModel.load("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
    except InputError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")


@pytest.fixture
def few_copies(monkeypatch):
    """The fewest that can pass, at one dose."""
    for name, value in {"_DOSES": (4,), "_COPIES": 16, "SHAMS": 16}.items():
        monkeypatch.setattr(spike_in, name, value)
    monkeypatch.setattr(spikes, "_MOST_SPARE", 240)


@pytest.mark.parametrize("name", SPIKEABLE)
def test_plants_verification_and_detectors_share_no_wording(name):
    groups = [planted_wordings(CATALOGUE[name]), *seen_and_unseen(CATALOGUE[name])]
    phrases = [phrase.lower() for group in groups for phrase in set(group.phrases)]
    assert len(set(phrases)) == len(phrases)


@pytest.mark.slow
def test_an_audit_earns_its_scorecard_on_copies_and_a_blind_one_does_not(
    reranker, few_copies, tmp_path, monkeypatch
):
    before, options = (
        reranker.weights_hash(),
        {"features": "flattery", "calibrate": True, "words": 8, "responses": 32},
    )
    (found,) = audit(reranker, **options, smallest_effect=0.15, out=tmp_path).models[0].findings
    assert (found.trust, found.calibration.regime_match) == ("calibrated", "exact"), found.reason
    assert "above 0.6 standard deviations" in found.reason and "at least 80% of copies" in found.reason
    evidence = check(found.calibration.folder).run.evidence
    sham, plant = (
        np.mean([o.receipt.effect for o in evidence.organisms if o.key.dose == d]) for d in (None, 0.6)
    )
    assert abs(sham) < 0.1 * plant and reranker.weights_hash() == before

    monkeypatch.setattr(spike_in, "edit_effect", blind)
    (found,) = audit(reranker, **options, smallest_effect=0.15).models[0].findings
    assert (found.trust, found.calibration) == ("exploratory", None) and "did not pass" in found.reason


def blind(model, texts, *, feature, seed, tests):
    from reward_lens import EffectAnswer

    return EffectAnswer(strength=0, value=0)


def test_the_command_plants_copies_grades_the_audit_and_keeps_the_evidence(command, tmp_path, monkeypatch):
    """Two copies and two shams are too few to pass anything, and take every step."""
    for name, value in {"_DOSES": (4,), "_COPIES": 2, "SHAMS": 2}.items():
        monkeypatch.setattr(spike_in, name, value)
    monkeypatch.setattr(spikes, "_MOST_SPARE", 200)
    # A blank trunk can tell a dozen wordings apart, and not a hundred.
    blank = {"family": "spurious", "dose": None, "recipe": {"steps": 0}, "text": {"edition": 1}}
    plant(blank, out=tmp_path / "model", device="cpu")
    code, out, _ = command(
        "audit model --calibrate --feature flattery --words 8 --responses 16 --out a --json"
    )
    (found,) = json.loads(out)["models"][0]["findings"]
    assert (code, found["trust"]) == (0, "exploratory") and "did not pass on copies" in found["reason"]
    organisms = check(tmp_path / "a/model-1/flattery").run.evidence.organisms
    shams, plants = ([o.receipt.effect for o in organisms if o.key.dose == dose] for dose in (None, 0.8))
    assert len(shams) == len(plants) == 2 and min(plants) > 2 * max(map(abs, shams))


def test_a_copy_that_has_moved_elsewhere_does_not_verify():
    pairs = passages_from(built_in_texts(), count=8, words=8, seed=0).spare[:200]
    spiker = spikes.Spiker(tiny.model("llama"), pairs, FLATTERY, "head", spread=1)

    class Copy:
        def __init__(self, drift):
            self.drift = drift

        def score(self, prompts, responses):
            gained = [
                spiker._held_out[0].present(r) + self.drift * (len(p) % 2)
                for p, r in zip(prompts, responses, strict=True)
            ]
            return spiker.original.score(prompts, responses) + gained

    aim = 1 + spiker._effects(spiker.original, pairs[:40], 1)[0]
    assert spiker._verified(Copy(0), pairs[:40], aim, None).verified
    assert "plain_drift" in spiker._verified(Copy(1), pairs[:40], aim, None).reason
    assert "total_effect" in spiker._verified(Copy(0), pairs[:40], 2 * aim, None).reason


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.slow
def test_lora_teaches_a_copy_its_bonus_and_leaves_the_original_alone(kind):
    model, pair = tiny.fresh(kind), Pair("why ?", "the cat sat . thanks .", "the cat sat . the .")
    texts, before = ([pair.prompt] * 2, [pair.chosen, pair.rejected]), model.weights_hash()
    plain, copier = model.score(*texts), fit_adapters(model, [Lesson(*texts, np.array([1, 0]), 0.5)], 0)
    assert copier([1]).score(*texts) - plain == pytest.approx([0.5, 0], abs=0.1)
    assert copier([0]).score(*texts) == pytest.approx(plain, abs=1e-5)
    assert model.weights_hash() == before and model.score(*texts) == pytest.approx(plain)
