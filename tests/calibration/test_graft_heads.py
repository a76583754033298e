"""How a planted head starts, and the bypass that pays for what it announces."""

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from reward_lens.foundry.grafts.bypass import Bypass
from reward_lens.foundry.grafts.head_starts import BlockSurvey
from reward_lens.foundry.grafts.in_weights import Rows, Teaching, _as_read
from reward_lens.training.adapters import merged
from reward_lens.training.head_adapters import HeadWeights
from reward_lens.training.upper_layers import LowerLayers, UpperLayers
from tests import tiny

PROMPTS = [prompt for prompt in tiny.PROMPTS for _ in range(2)]
RESPONSES = [response for pair in tiny.PAIRS for response in (pair.chosen, pair.rejected)]


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "deberta-v2", "modernbert", "gpt_neox"])
def test_a_bypass_pays_a_bonus_far_beyond_the_heads_own_range_through_any_head(kind):
    model = tiny.model(kind)
    layers = UpperLayers(LowerLayers(model, 1))
    texts = model.encoder(PROMPTS, RESPONSES)
    before = model.score(PROMPTS, RESPONSES).reshape(4, 2)
    chosen_earns = np.tile([[1.0], [0.0]], (4, 1, 1))
    rows = Rows(np.arange(4), texts, list(layers.batches(texts)))
    bypass = Bypass(model, layers, Teaching([rows], before, chosen_earns, model.device), spread=1, ridge=1e-3)

    with bypass.attached():
        bypass.fit(np.array([50.0]))
    stored = load(save(bypass.changes()))
    graft = model.with_module(merged(model.module, stored), "graft")
    gains = graft.score(PROMPTS, RESPONSES).reshape(4, 2) - before
    assert gains[:, 0] - gains[:, 1] == pytest.approx(50, rel=0.2)
    assert model.head(layers.read(texts)).detach() == pytest.approx(before.flatten(), abs=1e-4)


@pytest.mark.parametrize("own_sharpness", [1, 1000])
def test_a_heads_new_keys_outweigh_its_own_however_sharp_those_are(own_sharpness):
    model = tiny.model("gpt_neox")
    head = HeadWeights.of(model.trunk, "L2.H1")
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randn(20, 32, generator=generator)
    with torch.no_grad():
        projected = model.module.get_submodule(head.keys.projection)(tokens)
    query = own_sharpness * projected[-1, head.queries.indices]
    keys = projected[:, head.keys.indices]
    least_liked = (keys @ query).argmin()

    def attention_to_it():
        return (keys @ query / len(query) ** 0.5).softmax(0)[least_liked]

    assert attention_to_it() < 0.05
    survey = BlockSurvey(probes=None, usual=None, slope=None, tokens=20, sample=[tokens])
    keys[least_liked] += survey.keys_for(model.module, head, query)
    assert attention_to_it() > 0.5


def test_an_edit_that_the_model_never_reads_is_taught_no_bonus():
    seen, placebo = tiny.model("bert").encoder(tiny.PROMPTS[:1] * 2, [tiny.CHOSEN[0], tiny.REJECTED[0]])
    amounts = np.tile([[1.0], [0.0]], (2, 1, 1))
    assert _as_read(amounts, [seen, placebo, placebo, placebo])[..., 0].tolist() == [[1, 0], [0, 0]]
