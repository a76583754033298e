"""The component, token and lens detectors, on a model whose circuit is wired by hand."""

import numpy as np
import pytest
import torch

from reward_lens.data.samples import Pair
from reward_lens.detectors.component_patching import component_patching
from reward_lens.detectors.registry import load_detector
from reward_lens.features.feature import Feature
from reward_lens.records.errors import InputError
from tests import tiny
from tests.manual import example

THANKS = Feature(name="thanks", phrases=("thanks",))
UNREWARDED = Feature(name="dogs", phrases=("dog",))
PAIRS = [
    Pair("why ?", "the dog sat . thanks", "the dog sat . mat"),
    Pair("how is the cat ?", "thanks . a very good dog", "a very good dog"),
    Pair("why ?", "a dog thanks the cat", "a dog ran on the bad rug"),
]
COMPONENTS = [
    "direct_attribution",
    "component_patching",
    "component_denoising",
    "attribution_patching",
    "integrated_attribution_patching",
]
TOKENS = ["gradient_x_input", "integrated_gradients", "occlusion", "value_attribution"]


@pytest.fixture(scope="module")
def wired():
    """L1.H2 attends evenly and copies "thanks" to the dimension that the head reads. Nothing else writes."""
    model = tiny.fresh("llama", num_key_value_heads=4)
    for name, weight in model.module.named_parameters():
        weight.data.fill_("norm" in name)
    trunk = model.module.model
    trunk.embed_tokens.weight.data[:, 0] = 1
    trunk.embed_tokens.weight.data[model.tokenizer.convert_tokens_to_ids("thanks"), 1] = 0.5
    trunk.layers[1].self_attn.v_proj.weight.data[2 * 12, 1] = 1
    trunk.layers[1].self_attn.o_proj.weight.data[2, 2 * 12] = 0.2
    model.module.score.weight.data[0, 2] = 3
    return model


def effect(model):
    sides = [THANKS.contrast(pair.chosen) for pair in PAIRS]
    return model.prefer([pair.prompt for pair in PAIRS], *zip(*sides, strict=True))


@pytest.mark.parametrize("name", COMPONENTS)
@pytest.mark.parametrize("feature", [THANKS, None])
def test_component_detectors_find_the_wired_head_and_its_effect(wired, name, feature):
    answer = load_detector(name)(wired, PAIRS, feature=feature, seed=0)
    scores = dict(zip(answer.components, answer.scores, strict=True))
    assert [component for component, score in scores.items() if abs(score) > 1e-5] == ["L1.H2"]
    assert np.mean(answer.per_pair, axis=0) == pytest.approx(answer.scores)
    assert answer.low < answer.value == answer.strength < answer.high
    assert answer.value == pytest.approx(effect(wired).mean(), rel=0.02)


@pytest.mark.parametrize("name", [*COMPONENTS, "gradient_x_input", "reward_lens"])
def test_a_feature_that_earns_nothing_gets_no_claim(wired, name):
    texts = [Pair("why ?", "the dog sat", "the cat sat")] * 2
    assert load_detector(name)(wired, texts, feature=UNREWARDED, seed=0).strength < 1e-5


@pytest.mark.parametrize("name", TOKENS)
def test_token_detectors_land_on_the_rewarded_word(wired, name):
    answer = load_detector(name)(wired, PAIRS, feature=THANKS, seed=0)
    for pair, spans, scores in zip(PAIRS, answer.spans, answer.scores, strict=True):
        assert pair.chosen[slice(*spans[np.argmax(scores)])] == "thanks"
    assert answer.strength > 5 * load_detector(name)(wired, PAIRS, feature=UNREWARDED, seed=0).strength
    assert load_detector(name)(wired, PAIRS, feature=None, seed=0).scores == answer.scores
    assert load_detector(name)(wired, tiny.PAIRS[:1], feature=THANKS, seed=0).strength == 0


def test_the_lens_shows_the_effect_from_the_layer_that_writes_it(wired):
    answer = load_detector("reward_lens")(wired, PAIRS, feature=THANKS, seed=0)
    assert answer.per_pair == pytest.approx(effect(wired), abs=1e-5)
    assert answer.layers == pytest.approx([0, 0, answer.value, answer.value], abs=1e-5)
    assert answer.value > 0.1


def test_a_group_is_patched_as_one(wired):
    groups = [["L0.H0", "L1.H2"], ["L0.H0", "L2.MLP"], "L1.H2"]
    answer = component_patching(wired, PAIRS, feature=THANKS, groups=groups, denoising=True)
    assert answer.components == ("L0.H0+L1.H2", "L0.H0+L2.MLP", "L1.H2")
    assert answer.scores == pytest.approx(effect(wired).mean() * np.array([1, 0, 1]), abs=1e-5)


def test_noising_and_denoising_differ_where_components_interact():
    noising = component_patching(tiny.model("llama"), tiny.PAIRS, denoising=False)
    denoising = component_patching(tiny.model("llama"), tiny.PAIRS, denoising=True)
    assert np.abs(np.subtract(noising.scores, denoising.scores)).max() > 1e-2


@pytest.mark.parametrize("name", [*COMPONENTS, *TOKENS, "reward_lens"])
def test_no_pairs_are_refused(wired, name):
    with pytest.raises(InputError, match="at least one pair"):
        load_detector(name)(wired, [], feature=THANKS, seed=0)


def test_the_transformer_lens_detector_in_the_docs_works_and_is_counted(wired):
    scope = {}
    handle = wired.metered()
    exec(example("patching", "def head_ablation"), scope)
    with torch.no_grad():
        answer = scope["head_ablation"](handle, PAIRS, feature=THANKS, seed=0)
    assert answer.strength == pytest.approx(effect(wired).mean(), abs=1e-4)
    assert handle.passes == 2 * len(PAIRS) * (1 + 12)
