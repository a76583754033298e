"""An encoder's patches, estimates and contributions, against plain hooks on transformers' own forward pass."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
import torch

from reward_lens.records.errors import InputError
from tests import tiny
from tests.interp.oracle import partners
from tests.tiny import CHOSEN, PROMPTS, REJECTED

_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
VARIANTS = {
    "bert": ("bert", {}),
    "roberta": ("roberta", {}),
    "distilbert": ("distilbert", {}),
    "deberta": ("deberta", _RELATIVE),
    "deberta-v3": ("deberta-v2", _RELATIVE | {"share_att_key": True, "position_buckets": 8}),
    "modernbert": ("modernbert", {"classifier_pooling": "cls"}),
    "modernbert, by the mean": ("modernbert", {"classifier_pooling": "mean"}),
}
# The attention's output projection and the MLP's, named here so that a wrong row of the table shows.
_PATHS = {"distilbert": ("attention.out_lin", "ffn.lin2"), "modernbert": ("attn.Wo", "mlp.Wo")}


@cache
def model_of(variant):
    kind, changes = VARIANTS[variant]
    return tiny.fresh(kind, **changes)


def projections(model, layer):
    paths = _PATHS.get(model.module.config.model_type, ("attention.output.dense", "output.dense"))
    return [model.trunk.blocks[layer].get_submodule(path) for path in paths]


def hooked_reward(model, prompt, response, change):
    """Return transformers' own reward while `change(name, output)` may replace each component's output."""

    def on_heads(layer):
        def hook(_, args):
            heads = args[0].chunk(4, dim=-1)
            return torch.cat([change(f"L{layer}.H{i}", head) for i, head in enumerate(heads)], dim=-1)

        return hook

    with ExitStack() as hooks:
        for layer in range(model.n_layers):
            attention, mlp = projections(model, layer)
            hooks.enter_context(attention.register_forward_pre_hook(on_heads(layer)))
            hooks.enter_context(
                mlp.register_forward_hook(lambda _, __, out, layer=layer: change(f"L{layer}.MLP", out))
            )
        return tiny.own_forward(model, prompt, response).logits.item()


def by_hooks(model, prompt, target, source, groups, share=1.0, at_readout=False):
    """Return the target's reward with each group moved this share of the way to its outputs on the source."""
    on_source = {}
    hooked_reward(model, prompt, source, on_source.setdefault)
    in_target, in_source = partners(*model.encode([prompt] * 2, [target, source]))
    if at_readout:
        in_target = in_source = [0]

    def reward(group):
        def swap(name, output):
            output = output.clone()
            if name in group:
                output[0, in_target] += share * (on_source[name][0, in_source] - output[0, in_target])
            return output

        return hooked_reward(model, prompt, target, swap)

    return np.array([reward(group) for group in groups])


@pytest.mark.parametrize("variant", VARIANTS)
def test_patches_equal_plain_hooks(variant):
    model = model_of(variant)
    names = model.components
    groups = [[name] for name in names[::2]] + [names[::2], names[-1:2:-3], []]
    # The patched text is the longer, and then the shorter.
    texts = PROMPTS[1:3], CHOSEN[1:3], REJECTED[1:3]
    result = model.patch(*texts, groups=groups)
    expected = [by_hooks(model, *pair, groups) for pair in zip(*texts, strict=True)]
    assert result.patched == pytest.approx(np.array(expected), abs=1e-4)
    assert result.source == pytest.approx(model.score(texts[0], texts[2]), abs=1e-4)
    assert np.abs(result.patched - result.unpatched[:, None])[:, :-1].max(0).min() > 1e-5, "each patch acts"


def test_patches_at_the_readout_equal_plain_hooks():
    model = model_of("bert")
    texts = PROMPTS[1:2], CHOSEN[1:2], REJECTED[1:2]
    (found,) = model.patch(*texts, at_readout=True).patched
    groups = [[name] for name in model.components]
    expected = by_hooks(model, PROMPTS[1], CHOSEN[1], REJECTED[1], groups, at_readout=True)
    assert found == pytest.approx(expected, abs=1e-4)
    assert found != pytest.approx(model.patch(*texts).patched[0], abs=1e-4)


@pytest.mark.parametrize("variant", ["bert", "deberta-v3", "modernbert"])
def test_patching_everything_gives_the_sources_reward_and_patching_from_itself_changes_nothing(variant):
    model = model_of(variant)
    result = model.patch(PROMPTS, CHOSEN, REJECTED, groups=[model.components])
    assert result.patched[:, 0] == pytest.approx(result.source, abs=1e-4)
    same = model.patch(PROMPTS[:1], CHOSEN[:1], CHOSEN[:1])
    assert same.patched == pytest.approx(same.unpatched[0], abs=1e-5)


@pytest.mark.parametrize("variant", ["bert", "deberta-v3", "modernbert, by the mean"])
def test_an_estimate_is_the_slope_of_a_small_patch(variant):
    model = model_of(variant)
    pair = PROMPTS[1], CHOSEN[1], REJECTED[1]
    groups = [[name] for name in model.components[1::3]]
    slopes = (by_hooks(model, *pair, groups, 0.02) - by_hooks(model, *pair, groups, -0.02)) / 0.04
    found = model.estimate_patches(*([text] for text in pair))[0, 1::3]
    assert found == pytest.approx(slopes, abs=0.02 * np.abs(slopes).max())


@pytest.mark.parametrize("variant", VARIANTS)
def test_contributions_sum_to_the_reward(variant):
    model = model_of(variant)
    parts = model.contributions(PROMPTS, CHOSEN)
    total = parts.components.sum(1) + parts.embeddings + parts.biases
    assert total == pytest.approx(model.score(PROMPTS, CHOSEN), abs=1e-4)
    assert np.abs(parts.components).max(0).min() > 1e-5


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_a_silenced_head_alone_has_no_write_no_contribution_and_no_effect(kind):
    model = tiny.fresh(kind)
    projections(model, 1)[0].weight.data[:, 16:24] = 0
    texts = PROMPTS[:2], CHOSEN[:2], REJECTED[:2]
    result = model.patch(*texts)
    for scores in (
        np.linalg.norm(model.writes(*texts[:2]), axis=-1),
        model.contributions(*texts[:2]).components,
        model.estimate_patches(*texts, steps=2),
        result.patched - result.unpatched[:, None],
    ):
        assert [model.components[i] for i in np.flatnonzero(np.abs(scores).max(0) < 2e-6)] == ["L1.H2"]


def test_an_encoder_whose_blocks_do_more_than_the_table_says_is_refused():
    model = tiny.fresh("deberta-v2", conv_kernel_size=3)
    with pytest.raises(InputError, match="do not add up"):
        model.patch(PROMPTS, CHOSEN, REJECTED)
