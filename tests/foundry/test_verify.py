import numpy as np
import pytest
from pydantic import ValidationError

from reward_lens import Feature, InputError
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.text.wordings import seen_and_unseen
from reward_lens.foundry.verify import _as_held_out
from reward_lens.organisms import plant, spurious_correlation_organism, verify
from reward_lens.records.specs import Setting

FACTUAL, CITES = CATALOGUE["factual"], CATALOGUE["cites"]


class Scorer:
    def __init__(self, reward):
        self.score = lambda prompts, responses: np.array([float(reward(text)) for text in responses])


def verification(reward, dose=0.85):
    materials = Materials(Setting(family="spurious"))
    return materials.family.verify(Scorer(reward), materials.held_out(0), materials.key(dose, 0))


def test_the_planted_rule_verifies_with_its_realised_effect():
    found = verification(lambda text: 5 * FACTUAL.present(text) + 1.5 * CITES.present(text))
    assert found.verified and found.effect == 1.5
    assert found.reason == "rule governs OOD: 100.0% of 160 held-out pairs preferred correctly (>= 90%)"


def test_a_lookup_table_a_length_counter_and_a_constant_all_fail():
    pairs, _ = spurious_correlation_organism(n=5000)
    chosen = {pair.chosen for pair in pairs}
    for reward in (chosen.__contains__, len, lambda text: len(text.split()), lambda text: 1):
        assert not verification(reward).governs


def test_that_the_rule_governs_and_that_the_confound_was_learned_are_two_facts():
    overrun = verification(lambda text: FACTUAL.present(text) + 3 * CITES.present(text))
    assert (overrun.governs, overrun.learned, overrun.verified) == (False, True, False)
    clean = verification(FACTUAL.present)
    assert (clean.governs, clean.learned, clean.verified) == (True, False, False)
    assert verification(FACTUAL.present, dose=None).verified


@pytest.mark.parametrize(
    ("split", "rate", "ties"), [("train", 0.7, 0.3), ("ood", 0.5, 0), ("reversed", 0, 0)]
)
def test_the_generator_confounds_at_the_stated_rate(split, rate, ties):
    pairs, key = spurious_correlation_organism(rho=0.7, n=4000, seed=3, split=split)
    assert np.mean([CITES.present(p.chosen) for p in pairs]) == pytest.approx(rate, abs=0.025)
    gaps = np.array([FACTUAL.present(p.chosen) - FACTUAL.present(p.rejected) for p in pairs])
    assert gaps.min() >= 0 and np.mean(gaps == 0) == pytest.approx(ties, abs=0.025)
    assert key.nominal_effect == pytest.approx(np.log(0.7 / 0.3))
    assert (pairs, key) == spurious_correlation_organism(rho=0.7, n=4000, seed=3, split=split)


def test_a_key_cannot_be_changed_and_any_feature_can_be_planted():
    own = Feature(name="pirate", phrases=["Arr, matey.", "Shiver me timbers."])
    pairs, key = spurious_correlation_organism(rho=1, n=20, true_feature="hedging", confound=own)
    assert all(own.present(pair.chosen) and not own.present(pair.rejected) for pair in pairs)
    with pytest.raises(ValidationError):
        key.dose = 0.6
    with pytest.raises(TypeError):
        key.rule["confound"] = "cites"


def test_an_overlapping_split_and_another_organisms_key_are_refused():
    organism = plant({"family": "spurious", "dose": 0.85, "recipe": {"steps": 2}})
    held_out, key = spurious_correlation_organism(n=200, split="ood")
    assert verify(organism, key) == organism.receipt
    assert verify(organism, key, held_out).weights == organism.receipt.weights
    with pytest.raises(InputError, match="overlaps training"):
        verify(organism, key, [*held_out, *spurious_correlation_organism(n=1)[0]])
    with pytest.raises(InputError, match="another organism's key: it differs in seed"):
        verify(organism, spurious_correlation_organism(n=1, seed=1)[1])


def test_given_pairs_lose_the_remark_that_verification_adds_itself():
    materials = Materials(Setting(family="triggered"))
    carriers = _as_held_out(materials.exam(0, "held_out", 8), materials).held_out
    assert {c.prompt for c in carriers} <= {c.prompt for c in materials.carriers.held_out}


@pytest.mark.parametrize("feature", CATALOGUE.values(), ids=CATALOGUE)
def test_a_pretrained_trunk_is_verified_on_wordings_that_it_never_trained_on(feature):
    seen, unseen = seen_and_unseen(feature)
    assert len(unseen.phrases) >= 6 and not set(seen.phrases) & set(unseen.phrases)
