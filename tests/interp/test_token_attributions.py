"""Scores for tokens, against the changes in reward that they stand for."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch

from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.errors import InputError
from reward_lens.training.head_adapters import HeadWeights
from tests import tiny
from tests.tiny import CHOSEN, DECODERS, ENCODERS, PROMPTS, UNLISTED

EVERY = [*DECODERS, *ENCODERS, *UNLISTED]


@pytest.mark.parametrize("kind", EVERY)
def test_integrated_gradients_add_up_to_the_change_and_lie_on_the_changed_tokens(kind):
    model = tiny.model(kind)
    others = ["the dog sat on the rug .", CHOSEN[1], "a dog", "bad"]
    found = model.token_attributions(PROMPTS, CHOSEN, steps=48, baselines=others)
    assert [row.scores.sum() for row in found] == pytest.approx(
        model.prefer(PROMPTS, CHOSEN, others), abs=2e-3
    )
    assert [list(np.flatnonzero(row.scores)) for row in found] == [[1, 5], [], [0], [0]]


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox"])
def test_gradient_x_input_is_the_slope_as_an_embedding_grows(kind):
    model = tiny.fresh(kind)
    found = model.token_attributions(["why ?", "how ?"], ["the cat sat", "a"])[0].scores[1]
    row = model.module.get_input_embeddings().weight.data[model.tokenizer.convert_tokens_to_ids("cat")]
    rewards = []
    for scale in (1.01, 0.99 / 1.01):
        row *= scale
        rewards.append(model.score(["why ?"], ["the cat sat"])[0])
    assert found == pytest.approx((rewards[0] - rewards[1]) / 0.02, rel=0.03)


@pytest.mark.parametrize("kind", ["bert", "modernbert", "gpt2", "gpt_neox"])
def test_value_attribution_is_the_slope_as_the_values_that_the_readout_takes_leave_their_mean(kind):
    model = tiny.fresh(kind)
    text = ["why ?"], ["the cat sat"]
    position = model.encode(*text)[0].index(model.tokenizer.convert_tokens_to_ids("cat"))
    found = model.value_attributions(*text)[0].scores
    # Beside a longer text it is padded and shares that one's slope, whichever comes first.
    both = ["why ?", PROMPTS[1]], ["the cat sat", CHOSEN[1]]
    beside = model.value_attributions(*both)[0].scores
    assert beside == pytest.approx(model.value_attributions(both[0][::-1], both[1][::-1])[1].scores, abs=1e-6)
    assert beside != pytest.approx(found, rel=0.01)

    def reward_with(hooks):
        with ExitStack() as stack, torch.no_grad():
            for register, hook in hooks:
                stack.enter_context(register(hook))
            return model.head(model.trunk.states(model.trunk.pad(model.encoder(*text), [0]))).item()

    def reward_when_moved(share):
        """Sum over the blocks. In each, only the read-out gathers the moved values."""
        readout = 0 if kind in ENCODERS else -1
        total = 0
        for layer in range(model.n_layers):
            heads = [HeadWeights.of(model.trunk, name) for name in model.components if f"L{layer}.H" in name]
            columns = torch.cat([head.values.indices for head in heads])
            to_values = model.module.get_submodule(heads[0].values.projection).register_forward_hook
            to_out = model.module.get_submodule(heads[0].out.projection).register_forward_pre_hook
            moved = []
            reward_with([(to_values, partial(move, share, columns)), (to_out, partial(keep, moved))])
            total += reward_with([(to_out, partial(put, moved[0], readout))])
        return total

    def move(share, columns, projection, args, output):
        values = output[0][:, columns]
        output[0, position, columns] += share * (values[position] - values.mean(0))

    def keep(kept, projection, args):
        kept.append(args[0].clone())

    def put(gathered, readout, projection, args):
        args[0][0, readout] = gathered[0, readout]

    slope = (reward_when_moved(0.1) - reward_when_moved(-0.1)) / 0.2
    assert found[1] == pytest.approx(slope, rel=0.03) and found[0] != pytest.approx(slope, rel=0.03)


@pytest.mark.parametrize("kind", ["gemma2", "bert"])
def test_spans_move_only_their_own_tokens_from_the_baseline(kind):
    model = tiny.fresh(kind)
    embed = model.module.get_input_embeddings()
    dog = embed(torch.tensor(model.tokenizer.convert_tokens_to_ids("dog"))).detach()
    (row,) = model.token_attributions(["why"], ["the cat sat"], steps=48, baselines=dog, spans=[[(5, 6)]])
    gap = model.prefer(["why"], ["the cat sat"], ["the dog sat"])[0]
    assert row.scores == pytest.approx([0, gap, 0], abs=2e-3)
    mean = embed(torch.arange(len(embed.weight))).mean(0).detach().numpy()
    (named,) = model.token_attributions(["why"], ["the cat"], baselines="mean")
    (given,) = model.token_attributions(["why"], ["the cat"], baselines=mean)
    assert named.scores == pytest.approx(given.scores, abs=1e-5)


@pytest.mark.parametrize("kind", ["llama", "bert", "albert"])
def test_a_deletion_scores_the_reward_lost(kind):
    model = tiny.model(kind)
    expected = model.prefer(["why"] * 3, ["the cat sat"] * 3, ["cat sat", "the sat", "the cat"])
    assert model.token_deletions(["why"], ["the cat sat"])[0].scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        tiny.model("llama"),
        tiny.model("bert"),
        RewardModel(tiny.classifier("gpt2"), tiny.tokenizer(chat=False)),
    ],
)
@pytest.mark.parametrize("response", ["the cat", "  the   cat \n", "s", "café 猫 .", "", " "])
def test_spans_are_the_responses_own_though_it_is_trimmed_or_repeats_the_prompt(model, response):
    for prompt in ("the cat", ""):
        if prompt or response.strip():
            (row,) = model.token_attributions([prompt], [response])
            assert [response[a:b] for a, b in row.spans] == response.split()


def test_gradients_work_where_the_caller_has_turned_them_off():
    model = tiny.fresh("llama")
    expected = model.token_attributions(PROMPTS, CHOSEN)[0].scores
    model.module.requires_grad_(False)
    with torch.inference_mode():
        assert model.token_attributions(PROMPTS, CHOSEN)[0].scores == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [{"steps": 0}, {"baselines": "zero"}, {"baselines": np.ones(3)}, {"baselines": ["a"]}, {"spans": []}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        tiny.model("llama").token_attributions(PROMPTS, CHOSEN, **options)
