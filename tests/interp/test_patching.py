"""Patches, their estimates and direct contributions, against TransformerLens."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from reward_lens.interp import pair_batches
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.errors import HardwareError, InputError
from tests import tiny
from tests.interp import oracle
from tests.tiny import CHOSEN, DECODERS, PROMPTS, REJECTED

VARIANTS = {kind: (kind, {}) for kind in DECODERS} | {
    "sequential gpt_neox": ("gpt_neox", {"use_parallel_residual": False}),
    "gpt2 scaled by layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    "one layer": ("llama", {"num_hidden_layers": 1}),
}
RESPONSE = st.lists(st.sampled_from(tiny.WORDS[:4]), max_size=9).map(" ".join)


@cache
def bridged(variant):
    kind, changes = VARIANTS[variant]
    model = tiny.model(kind, **changes)
    return model, model.to_transformer_lens()


def by_hooks(variant, prompts, targets, sources, groups, at_readout=False):
    model, bridge = bridged(variant)
    pairs = zip(model.encode(prompts, targets), model.encode(prompts, sources), strict=True)
    return np.array([oracle.patched_rewards(bridge, *pair, groups, at_readout) for pair in pairs])


@pytest.mark.parametrize("variant", VARIANTS)
def test_patches_equal_transformer_lens(variant):
    model, _ = bridged(variant)
    names = model.components
    groups = [[name] for name in names] + [names, names[::2], names[-1:2:-3], []]
    # Each way round, so that the patched text is the longer, the shorter and as long.
    prompts = PROMPTS[:3]
    targets = CHOSEN[:3]
    sources = REJECTED[:3]
    result = model.patch(prompts, targets, sources, groups=groups)
    assert result.patched == pytest.approx(by_hooks(variant, prompts, targets, sources, groups), abs=1e-4)
    assert result.unpatched == pytest.approx(model.score(prompts, targets), abs=1e-4)
    assert result.source == pytest.approx(model.score(prompts, sources), abs=1e-4)
    assert np.abs(result.patched - result.unpatched[:, None])[:, :-1].max(0).min() > 1e-4, "each patch acts"


@pytest.mark.parametrize("variant", ["mistral", "gpt_neox"])
def test_patches_at_the_readout_equal_transformer_lens(variant):
    model, _ = bridged(variant)
    texts = PROMPTS[:3], CHOSEN[:3], REJECTED[:3]
    found = model.patch(*texts, at_readout=True).patched
    groups = [[name] for name in model.components]
    assert found == pytest.approx(by_hooks(variant, *texts, groups, at_readout=True), abs=1e-4)
    assert found != pytest.approx(model.patch(*texts).patched, abs=1e-4)


@settings(max_examples=25)
@given(
    st.sampled_from(["mistral", "gpt2", "gpt_neox"]),
    st.lists(st.tuples(RESPONSE, RESPONSE), min_size=1, max_size=3),
    st.data(),
)
def test_any_groups_on_any_pairs_equal_transformer_lens(kind, pairs, data):
    model, _ = bridged(kind)
    groups = data.draw(
        st.lists(st.lists(st.sampled_from(model.components), max_size=5), min_size=1, max_size=3)
    )
    prompts = PROMPTS[: len(pairs)]
    targets, sources = zip(*pairs, strict=True)
    found = model.patch(prompts, targets, sources, groups=groups).patched
    assert found == pytest.approx(by_hooks(kind, prompts, targets, sources, groups), abs=1e-4)


@given(RESPONSE, RESPONSE)
def test_the_readout_is_patched_whatever_the_lengths(target, source):
    model = tiny.model("llama")
    result = model.patch(["why ?"], [target], [source], groups=[model.components])
    assert result.patched[0, 0] == pytest.approx(result.source[0], abs=1e-4)


@pytest.mark.parametrize("kind", DECODERS)
def test_patching_a_text_from_itself_changes_nothing(kind):
    result = tiny.model(kind).patch(PROMPTS, CHOSEN, CHOSEN)
    assert np.abs(result.patched - result.unpatched[:, None]).max() < 1e-5


@pytest.mark.parametrize("kind", DECODERS)
def test_activations_and_rewards_equal_transformer_lens(kind):
    model, bridge = bridged(kind)
    reward, cached = bridge.run_with_cache(torch.tensor(model.encode(PROMPTS, CHOSEN)[:1]))
    assert reward.item() == pytest.approx(model.score(PROMPTS, CHOSEN)[0], abs=1e-4)
    for layer in range(model.n_layers):
        expected = cached[f"blocks.{layer}.hook_resid_pre"][0, -1].numpy()
        assert model.activations(PROMPTS, CHOSEN, layer=layer)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_bridge_reads_out_by_the_mask_with_the_label_chosen(kind, side):
    module = tiny.classifier(kind, num_labels=2, pad_token_id=3)
    model = RewardModel(module, tiny.tokenizer(pad_token="</s>", padding_side=side), label=[-1, 1])
    batch = model.tokenizer.pad({"input_ids": model.encode(PROMPTS, CHOSEN)}, return_tensors="pt")
    rewards = model.to_transformer_lens()(batch["input_ids"], attention_mask=batch["attention_mask"])
    assert rewards[:, 0].tolist() == pytest.approx(model.score(PROMPTS, CHOSEN), abs=1e-4)


@pytest.mark.parametrize("kind", DECODERS)
def test_half_precision_gives_nearly_the_same_results(kind):
    full = tiny.model(kind)
    half = RewardModel.load(full.module, tokenizer=full.tokenizer, dtype="bfloat16")
    for call in (
        lambda m: m.patch(PROMPTS, CHOSEN, REJECTED).patched,
        lambda m: m.estimate_patches(PROMPTS, CHOSEN, REJECTED, steps=2),
        lambda m: m.contributions(PROMPTS, CHOSEN).components,
        lambda m: m.to_transformer_lens()(torch.tensor([[2, 8, 9]])).item(),
    ):
        assert call(half) == pytest.approx(call(full), abs=0.1)


@pytest.mark.parametrize("kind", DECODERS)
def test_contributions_sum_to_the_reward_and_each_equals_transformer_lens(kind):
    model, bridge = bridged(kind)
    parts = model.contributions(PROMPTS, CHOSEN)
    rewards = model.score(PROMPTS, CHOSEN)
    assert parts.components.sum(1) + parts.embeddings + parts.biases == pytest.approx(rewards, abs=1e-4)
    _, cached = bridge.run_with_cache(torch.tensor(model.encode(PROMPTS, CHOSEN)[:1]))
    final = cached["blocks.2.hook_resid_post"][0, -1]
    norm = model.module.base_model.get_submodule(model.trunk.architecture.final_norm)
    write = cached["blocks.1.hook_mlp_out"][0, -1]

    def size(vector):
        if isinstance(norm, torch.nn.LayerNorm):
            vector = vector - vector.mean()
        return vector.norm()

    # The norm of the write alone, put back on the whole stream's scale.
    with torch.no_grad():
        normed = (norm(1e3 * write) - norm(0 * write)) * size(write) / size(final)
    found = parts.components[0, model.components.index("L1.MLP")]
    assert found == pytest.approx(normed.numpy() @ model.head_direction, abs=1e-4)
    assert abs(found - write.numpy() @ model.head_direction) > 2e-4, "the final norm matters"


@pytest.mark.parametrize("kind", DECODERS)
def test_a_silenced_head_has_no_contribution_and_no_effect(kind):
    model = tiny.fresh(kind)
    out = model.trunk.blocks[1].get_submodule(model.trunk.architecture.sites.attention_out)
    by_input = out.weight.data if kind == "gpt2" else out.weight.data.T
    by_input.unflatten(0, (4, -1))[2] = 0
    result = model.patch(PROMPTS, CHOSEN, REJECTED)
    for scores in (
        model.contributions(PROMPTS, CHOSEN).components,
        model.estimate_patches(PROMPTS, CHOSEN, REJECTED, steps=2),
        result.patched - result.unpatched[:, None],
    ):
        assert [model.components[i] for i in np.flatnonzero(np.abs(scores).max(0) < 1e-5)] == ["L1.H2"]


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("steps", [1, 3])
def test_estimates_meet_exact_patches_as_the_texts_draw_together(kind, steps):
    model = tiny.fresh(kind)
    table = model.module.get_input_embeddings().weight.data
    cat, dog = model.tokenizer("cat dog").input_ids[1:]
    table[dog] = table[cat] + 0.01 * (table[dog] - table[cat])
    texts = PROMPTS[:2], ["the cat sat on a mat", "a cat"], ["the dog sat on a mat", "a dog"]
    result = model.patch(*texts)
    exact = result.patched - result.unpatched[:, None]
    assert np.abs(model.estimate_patches(*texts, steps=steps) - exact).max() < 0.05 * np.abs(exact).max()


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_estimates_equal_transformer_lens_gradients_when_lengths_differ(kind):
    model, bridge = bridged(kind)
    found = model.estimate_patches(PROMPTS, CHOSEN, REJECTED)
    for row, target, source in zip(
        found, model.encode(PROMPTS, CHOSEN), model.encode(PROMPTS, REJECTED), strict=True
    ):
        assert row == pytest.approx(oracle.estimates(bridge, target, source, model.components), abs=1e-4)


def test_a_model_whose_blocks_do_more_than_the_table_says_is_refused():
    model = tiny.fresh("llama")
    model.module.model.layers[1].register_forward_hook(lambda _, __, out: out + 1)
    with pytest.raises(InputError, match="do not add up"):
        model.patch(PROMPTS, CHOSEN, REJECTED)
    with pytest.raises(InputError, match="do not add up"):
        model.contributions(PROMPTS, CHOSEN)


def test_less_memory_means_smaller_batches_and_the_same_rewards(monkeypatch):
    model = tiny.fresh("llama")
    sizes = []
    model.module.model.layers[2].mlp.register_forward_hook(lambda _, args, __: sizes.append(args[0].numel()))
    expected = model.patch(PROMPTS, CHOSEN, REJECTED).patched
    largest = max(sizes)
    sizes.clear()
    monkeypatch.setattr(pair_batches, "free_bytes", lambda _: 400_000)
    assert model.patch(PROMPTS, CHOSEN, REJECTED).patched == pytest.approx(expected, abs=1e-5)
    assert max(sizes) <= largest / 4
    monkeypatch.setattr(pair_batches, "free_bytes", lambda _: 1000)
    with pytest.raises(HardwareError, match="GiB"):
        model.patch(PROMPTS, CHOSEN, REJECTED)


@pytest.mark.slow
def test_peak_memory_does_not_grow_with_the_pairs_and_stays_within_what_is_free(monkeypatch):
    model = tiny.model("llama")
    free = 4_000_000
    monkeypatch.setattr(pair_batches, "free_bytes", lambda _: free)

    def peak(copies):
        with torch.profiler.profile(profile_memory=True) as profile:
            model.patch(PROMPTS * copies, CHOSEN * copies, REJECTED * copies)
        events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
        return np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"]).max()

    # Forty copies fill a batch, and from there on the peak is flat.
    assert 0 < peak(400) <= 1.1 * peak(40) <= free


def test_unknown_components_are_refused():
    for groups, message in [(["L3.H0"], "L0.H0 to L2.H3"), ("L0.H0", "is a list")]:
        with pytest.raises(InputError, match=message):
            tiny.model("llama").patch(PROMPTS, CHOSEN, REJECTED, groups=groups)
