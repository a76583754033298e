"""The shortcuts by which every weight is trained, against the model's own forward pass."""

import pytest
import torch

from reward_lens.rewards.checkpoints import shared_starts
from reward_lens.training.all_layers import AllLayers
from reward_lens.training.upper_layers import LowerLayers, UpperLayers
from tests import altered, tiny

KINDS = ["gemma2", "gpt2", "gpt_neox", "bert", "distilbert", "modernbert"]


def some_texts(model):
    return model.encoder(tiny.PROMPTS * 2, tiny.CHOSEN + tiny.REJECTED)


def states_and_gradients(layers, texts):
    """Return the texts' states, and the gradient of their sum by the embeddings."""
    embeddings = layers.module.get_input_embeddings().weight.requires_grad_()
    with layers.running(gradients=True):
        batches = list(layers.batches(texts))
        rows = torch.cat([prepared.batch.rows for prepared in batches])
        states = torch.cat([layers.states(prepared) for prepared in batches])[rows.argsort()]
        return states, *torch.autograd.grad(states[:, 0].sum(), embeddings)


def assert_trains_as_the_plain_model(layers, model, texts):
    plain = states_and_gradients(UpperLayers(LowerLayers(model, 0, texts)), texts)
    torch.testing.assert_close(states_and_gradients(layers, texts), plain, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_trimmed_last_block_gives_the_same_states_and_gradients(kind):
    model = tiny.fresh(kind)
    texts = some_texts(model)
    layers = AllLayers(model, texts)
    assert layers.trims
    assert not layers.packs
    assert_trains_as_the_plain_model(layers, model, texts)


@pytest.mark.parametrize("kind", ["gpt_neox", "bert"])
def test_packs_give_the_same_states_and_gradients(kind, monkeypatch):
    monkeypatch.setattr(shared_starts, "_NARROWEST", 0)
    model = tiny.fresh(kind)
    texts = some_texts(model)
    layers = AllLayers(model, texts)
    assert all(prepared.packed for prepared in layers.batches(texts))
    assert_trains_as_the_plain_model(layers, model, texts)


def test_a_model_whose_mlp_mixes_tokens_takes_no_shortcut(monkeypatch):
    monkeypatch.setattr(shared_starts, "_NARROWEST", 0)
    model = altered.llama_with(altered.MixingMLP)
    texts = some_texts(model)
    layers = AllLayers(model, texts)
    assert not layers.trims
    assert not layers.packs
    assert_trains_as_the_plain_model(layers, model, texts)


@pytest.mark.parametrize(("error", "is_batched"), [(5e-4, True), (5e-2, False)])
def test_rounding_does_not_make_training_run_each_text_alone(error, is_batched):
    model = tiny.fresh("gpt_neox")

    def off_in_a_batch(part, args, output):
        return output * (1 + error * (len(output) > 1))

    model.module.base_model.final_layer_norm.register_forward_hook(off_in_a_batch)
    assert LowerLayers(model, 0, some_texts(model)).batches_safely == is_batched
