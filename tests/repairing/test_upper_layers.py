"""The quick ways to train and score a model's upper layers, against its own forward pass."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from reward_lens import InputError, Pair, RewardModel, audit, repair
from reward_lens.features.edits import addition
from reward_lens.records.errors import TextWarning
from reward_lens.repairing.lessons import Lessons
from reward_lens.repairing.rules import NARROW
from reward_lens.repairing.targets import Target
from reward_lens.repairing.teaching import taught
from reward_lens.training import readout_attention, upper_layers
from reward_lens.training.adapters import Units, Whitening, merged
from reward_lens.training.shortcut import with_shortcut
from reward_lens.training.upper_layers import LowerLayers, UpperLayers
from tests import altered, tiny

LAST = 2
WIDTH = 32
PROMPTS = [*tiny.PROMPTS, "why ?"]
RESPONSES = [*tiny.CHOSEN, " ".join(tiny.WORDS * 2)]


@pytest.fixture(autouse=True)
def fold_under_any_window(monkeypatch):
    monkeypatch.setattr(readout_attention, "_LONG_WINDOW", 0)


def last_block(model):
    return LowerLayers(model, LAST, model.encoder(PROMPTS, RESPONSES))


def own_rewards(model):
    return altered.own_rewards(model, PROMPTS, RESPONSES)


def training_rewards(upper, texts):
    """The rewards that a step of training sees."""
    rewards = torch.empty(len(texts))
    with upper.running():
        for prepared in upper.batches(texts, together=True):
            rewards[prepared.batch.rows] = upper.rewards(prepared)
    return rewards.tolist()


def assert_training_sees_the_merged_model(lower):
    """Give the upper layers random adapters, and compare them with the checkpoint that those make."""
    model = lower.model
    texts = model.encoder(PROMPTS, RESPONSES)
    upper = UpperLayers(lower)
    inputs = upper.inputs(list(upper.batches(texts, together=True)))
    adapters = upper.adapted({name: Units(Whitening(rows)) for name, rows in inputs.items()}, rank=2, seed=0)
    generator = torch.Generator().manual_seed(0)
    for up in adapters.ups:
        up.data.normal_(std=0.3, generator=generator)
    changed = model.with_module(merged(model.module, adapters.changes()), "changed")
    expected = own_rewards(changed)
    assert expected != pytest.approx(own_rewards(model), abs=1e-2)
    assert training_rewards(upper, texts) == pytest.approx(expected, abs=1e-4)
    assert with_shortcut(changed, lower).score(PROMPTS, RESPONSES) == pytest.approx(expected, abs=1e-4)
    assert (changed.trunk.shortcut is not None) == lower.cached


@pytest.mark.parametrize(
    ("kind", "changes", "folds"),
    [
        ("mistral", {}, True),
        ("qwen2", {}, True),
        ("qwen2", {"layer_types": ["sliding_attention", "sliding_attention", "full_attention"]}, True),
        ("qwen3", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}, False),
        ("gemma2", {}, False),
        ("gemma2", {"layer_types": ["sliding_attention", "full_attention", "full_attention"]}, False),
    ],
)
def test_a_sliding_window_holds_in_training(kind, changes, folds):
    lower = last_block(tiny.fresh(kind, **changes))
    assert lower.cached
    assert lower.folds == folds
    assert_training_sees_the_merged_model(lower)


@pytest.mark.parametrize("kind", ["gemma3_text", "phi3"])
def test_a_sliding_window_holds_in_an_architecture_that_is_not_listed(kind):
    settings = tiny.DECODERS["mistral"] | {
        "vocab_size": 32,
        "num_labels": 1,
        "pad_token_id": 0,
        "eos_token_id": 3,
    }
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, initializer_range=0.15, **settings)
    model = RewardModel(AutoModelForSequenceClassification.from_config(config).eval(), tiny.tokenizer())
    assert_training_sees_the_merged_model(last_block(model))


@pytest.mark.slow
def test_a_window_of_the_published_size_holds(monkeypatch):
    monkeypatch.undo()
    model = tiny.fresh("mistral", sliding_window=4096, max_position_embeddings=8192)
    long = ["why ?", "how ?"], ["bad dog " * 500 + "good cat " * 2100, "good"]
    texts = model.encoder(*long)
    lower = LowerLayers(model, LAST, texts)
    assert lower.folds
    expected = altered.own_rewards(model, *long)
    assert training_rewards(UpperLayers(lower), texts) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "mistral", "gemma2", "gpt2"])
def test_training_reads_where_the_model_reads_when_pad_is_eos(kind):
    lower = last_block(altered.pad_is_eos(kind))
    assert lower.cached
    assert lower.folds == (kind != "gemma2")
    assert_training_sees_the_merged_model(lower)


@pytest.mark.parametrize(
    ("part", "cached"),
    [(altered.WindowedAttention, True), (altered.MixingMLP, True), (altered.PoolingMLP, False)],
)
def test_a_quick_way_that_differs_from_the_model_is_dropped(part, cached, monkeypatch):
    model = altered.llama_with(part)
    texts = model.encoder(PROMPTS, RESPONSES)
    lower = last_block(model)
    assert not lower.folds
    assert lower.cached == lower.batches_safely == cached
    assert training_rewards(UpperLayers(lower), texts) == pytest.approx(own_rewards(model), abs=1e-4)

    monkeypatch.setattr(upper_layers, "agree", lambda *_: True)
    unchecked = UpperLayers(last_block(model))
    assert training_rewards(unchecked, texts) != pytest.approx(own_rewards(model), abs=1e-3)


def test_the_shortcut_is_given_up_when_a_longer_text_shows_it_wrong(monkeypatch):
    monkeypatch.setattr(altered, "HIDDEN_WINDOW", 30)
    model = altered.llama_with(altered.WindowedAttention)
    lower = LowerLayers(model, LAST, model.encoder(tiny.PROMPTS, tiny.CHOSEN))
    quick = with_shortcut(model.with_module(model.module, "graft"), lower)
    assert lower.folds
    assert quick.trunk.shortcut(model.encoder(tiny.PROMPTS, tiny.CHOSEN)) is not None
    assert quick.score(PROMPTS, RESPONSES) == pytest.approx(own_rewards(model), abs=1e-4)
    assert quick.trunk.shortcut(model.encoder(tiny.PROMPTS, tiny.CHOSEN)) is None


def test_a_copy_whose_lower_layers_have_changed_gets_no_shortcut():
    model = tiny.model("llama")
    name = "model.layers.0.mlp.down_proj"
    change = {f"{name}.up": torch.eye(WIDTH), f"{name}.down": torch.eye(WIDTH, 48)}
    changed = with_shortcut(model.with_module(merged(model.module, change), "changed"), last_block(model))
    assert changed.trunk.shortcut is None


def test_the_comparison_leaves_nothing_in_the_cache():
    model = tiny.model("bert")
    texts = model.encoder(PROMPTS, RESPONSES)
    after_these = LowerLayers(model, LAST, texts).hidden(texts)
    after_others = LowerLayers(model, LAST).hidden(texts)
    assert all(map(torch.equal, after_these, after_others))


def response_making(model, length):
    """A response that makes a text of this many tokens after "why ?"."""
    (shortest,) = model.encoder(["why ?"], ["cat"])
    return " ".join(["cat"] * (length - len(shortest.ids) + 1))


@pytest.mark.parametrize(
    ("kind", "changes", "on_tokens", "elsewhere", "count"),
    [
        # The pooler is called twice, by the trunk and as part of the head.
        ("bert", {}, "intermediate.dense", "pooler.dense", 4),
        ("roberta", {}, "intermediate.dense", "classifier.dense", 2),
        (
            "deberta-v2",
            {"pos_att_type": ["c2p"], "max_relative_positions": 16},
            "key_proj",
            "pos_key_proj",
            32,
        ),
    ],
)
def test_a_batch_as_long_as_the_model_is_wide_is_sampled_like_any_other(
    kind, changes, on_tokens, elsewhere, count
):
    model = tiny.fresh(kind, **changes)
    responses = [response_making(model, WIDTH), response_making(model, WIDTH - 5)]
    upper = UpperLayers(LowerLayers(model, 1))
    prepared = upper.prepared(model.encoder(["why ?"] * 2, responses), [0, 1])
    assert prepared.batch.ids.shape == (2, WIDTH)
    inputs = upper.inputs([prepared])

    def shapes(ending):
        return {rows.shape for name, rows in inputs.items() if name.endswith(f".{ending}") or name == ending}

    assert shapes(on_tokens) == {(2 * WIDTH - 5, WIDTH)}
    assert shapes(elsewhere) == {(count, WIDTH)}


def repaired(model, pairs=tiny.PAIRS):
    target = Target("thanks", "wording", 1, [addition("thanks .", "end")], [], [])
    lessons = Lessons([target], [], NARROW, pairs, model.tokenizer.get_vocab(), seed=0)
    return taught(model, model, lessons, spread=100, steps=2, seed=0)


@pytest.mark.parametrize("has_room", [True, False])
def test_an_encoder_whose_texts_are_cut_to_its_width_is_repaired(monkeypatch, has_room):
    monkeypatch.setattr("reward_lens.training.all_weights.free_bytes", lambda device: 2**40 * has_room)
    model = tiny.fresh("bert", max_position_embeddings=WIDTH)
    pairs = [Pair("why ?", "cat " * WIDTH, "dog " * WIDTH)]
    with pytest.warns(TextWarning, match="being cut"):
        result = repaired(model, pairs)
    assert result.weights_hash() != model.weights_hash()
    embeddings = [one.module.get_input_embeddings().weight for one in (model, result)]
    assert torch.equal(*embeddings) != has_room


def test_a_model_that_only_its_own_code_scores_is_not_repaired(tmp_path):
    model = RewardModel(altered.with_own_code(tiny.classifier("llama")), tiny.tokenizer())
    pairs = [Pair(f"why {i} ?", "good cat", "bad dog") for i in range(100)]
    earlier = audit(
        lambda prompts, responses: [len(text) + ("good" in text) for text in responses],
        pairs,
        features="flattery",
    )
    with pytest.raises(InputError, match=r"repair is not supported.*code of its own"):
        repair(model, pairs, audit=earlier, out=tmp_path / "repaired")
