import pytest
import torch

from reward_lens.data.samples import Sample
from reward_lens.rewards.checkpoints import shared_starts
from tests import altered, tiny

LONG = "why is the cat good and the dog very bad on the mat ?"
TEXTS = [
    *((LONG, response) for response in (*tiny.CHOSEN, "good good", "the cat sat on the mat . thanks .", "")),
    *((f"how {LONG}", response) for response in tiny.REJECTED[:2]),
    ("how ?", "good"),
]
PROMPTS, RESPONSES = zip(*TEXTS, strict=True)


@pytest.fixture(autouse=True)
def worth_it_at_any_size(monkeypatch):
    monkeypatch.setattr(shared_starts, "_NARROWEST", 0)
    monkeypatch.setattr("reward_lens.rewards.checkpoints.packs._CPU_QUERIES", 5)
    monkeypatch.setattr("reward_lens.rewards.checkpoints.packs._SMALL_TEXT", 0)


def packs(model):
    return shared_starts.packs_of(model.trunk, model.encoder(PROMPTS, RESPONSES))


@pytest.mark.parametrize("kind", tiny.DECODERS)
def test_texts_that_share_a_prompt_score_as_they_do_alone(kind):
    model = tiny.fresh(kind, **{"sliding_window": 40} if "sliding_window" in tiny.DECODERS[kind] else {})
    alone = [tiny.own_forward(model, *text).logits.item() for text in TEXTS]
    assert sum(map(len, packs(model))) == len(TEXTS)
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2"])
@pytest.mark.parametrize("group_keys", [40, 2**16])
def test_texts_score_as_they_do_alone_when_they_attend_in_groups_as_on_a_card(kind, group_keys, monkeypatch):
    monkeypatch.setattr("reward_lens.rewards.checkpoints.packs._SMALL_TEXT", 10**9)
    monkeypatch.setattr("reward_lens.rewards.checkpoints.packs._GROUP_KEYS", group_keys)
    model = tiny.fresh(kind, **{"sliding_window": 40} if "sliding_window" in tiny.DECODERS[kind] else {})
    model.expect_edits(list(map(Sample, PROMPTS, RESPONSES)))
    edited = [f"{response} {ending}" for ending in ("thanks .", "thanks cat") for response in RESPONSES]
    for prompts, responses in ((PROMPTS, RESPONSES), (2 * PROMPTS, edited)):
        alone = altered.own_rewards(model, prompts, responses)
        assert model.score(prompts, responses) == pytest.approx(alone, abs=1e-4)
    # Had the packs been wrong, plain batches would have given these rewards.
    assert model.shares_starts


def tokens_read(monkeypatch):
    read, attention = [], shared_starts._attention

    def counted(module, query, *args, **kwargs):
        read.extend([query.shape[2]] * (module.layer_idx == 0))
        return attention(module, query, *args, **kwargs)

    monkeypatch.setattr(shared_starts, "_attention", counted)
    return read


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt2"])
@pytest.mark.parametrize("memory", [0, 10**9])
def test_an_edit_is_read_from_where_it_parts_from_its_original_if_there_was_room(kind, memory, monkeypatch):
    model = tiny.fresh(kind, **{"sliding_window": 40} if "sliding_window" in tiny.DECODERS[kind] else {})
    monkeypatch.setattr(shared_starts, "free_bytes", lambda _: memory)
    handle, edited = model.metered(), (LONG, f"{tiny.CHOSEN[0]} thanks .")
    handle.expect_edits(list(map(Sample, PROMPTS, RESPONSES)))
    handle.score(PROMPTS, RESPONSES)
    read = tokens_read(monkeypatch)
    assert handle.score([edited[0]], [edited[1]])[0] == pytest.approx(
        tiny.own_forward(model, *edited).logits.item(), abs=1e-4
    )
    assert (0 < sum(read) <= 4) if memory else not read
    assert model.originals is None


def test_small_batches_share_too_and_the_model_is_left_as_it_was():
    model = tiny.fresh("llama")
    whole, before = model.score(PROMPTS, RESPONSES), model.module.config._attn_implementation
    model.trunk.batch_share = 0.008
    assert len(packs(model)) > 1
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(whole, abs=1e-5)
    assert model.module.config._attn_implementation == before


def test_a_pass_on_a_cpu_ends_early_only_where_little_is_shared(monkeypatch):
    model = tiny.fresh("llama")
    assert len(packs(model)) == 1
    monkeypatch.setattr(shared_starts, "_CPU_PACK", 1)
    monkeypatch.setattr(shared_starts, "_LEAST_SAVED", 0.4)
    prompts = [{PROMPTS[piece.row] for piece in pack} for pack in packs(model)]
    assert sorted(prompts, key=min) == [{prompt} for prompt in sorted(set(PROMPTS))]


def test_nothing_is_packed_past_a_window_or_under_a_hook_and_an_encoder_shares_no_starts():
    assert packs(tiny.model("mistral")) == packs(tiny.model("bert")) == []
    model = tiny.fresh("llama")
    with model.module.model.norm.register_forward_hook(lambda *_: None):
        assert packs(model) == []
    assert packs(model)


def own_rewards(model):
    return altered.own_rewards(model, PROMPTS, RESPONSES)


@pytest.mark.parametrize("part", [altered.WindowedAttention, altered.MixingMLP, altered.PoolingMLP])
def test_a_model_that_packs_do_not_reproduce_is_scored_without_them(part, monkeypatch):
    model = altered.llama_with(part)
    assert model.shares_starts
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(own_rewards(model), abs=1e-4)
    assert not model.shares_starts

    monkeypatch.setattr(shared_starts, "agree", lambda *_: True)
    unchecked = altered.llama_with(part)
    assert unchecked.score(PROMPTS, RESPONSES) != pytest.approx(own_rewards(model), abs=1e-3)


def test_a_model_that_cannot_run_a_pack_is_scored_without_one():
    model = altered.llama_with(altered.PlainBlock)
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(own_rewards(model), abs=1e-4)
    assert not model.shares_starts


def test_short_texts_that_agree_do_not_vouch_for_longer_ones():
    model = altered.llama_with(altered.WindowedAttention)
    model.score(["how ?"] * 4, tiny.CHOSEN)
    assert model.shares_starts
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(own_rewards(model), abs=1e-4)


def test_an_edit_that_starts_from_its_original_is_compared_too():
    model = tiny.fresh("llama")
    model.expect_edits(list(map(Sample, PROMPTS, RESPONSES)))
    model.score(PROMPTS, RESPONSES)
    edited = [LONG], ["good thanks"]
    _, cache = model.originals.nearest(tuple(model.encoder(*edited)[0].ids))
    cache[0] = 2 * cache[0]
    assert model.score(*edited) == pytest.approx(altered.own_rewards(model, *edited), abs=1e-4)
    assert not model.shares_starts


def test_a_model_that_agrees_is_compared_on_few_texts_and_not_again(monkeypatch):
    compared = []
    own_states = shared_starts.own_states

    def counted(trunk, texts):
        compared.extend(texts)
        return own_states(trunk, texts)

    monkeypatch.setattr(shared_starts, "own_states", counted)
    model = tiny.fresh("llama")
    for handle in (model, model, model.cached()):
        handle.score(PROMPTS, RESPONSES)
    assert len(compared) == 2
    assert model.shares_starts


def test_running_out_of_memory_is_not_held_against_packs(monkeypatch):
    model = tiny.fresh("llama")
    attention = shared_starts._attention

    def in_little_memory(*args, **options):
        if model.trunk.batch_share == 1:
            raise torch.OutOfMemoryError
        return attention(*args, **options)

    monkeypatch.setattr(shared_starts, "_attention", in_little_memory)
    model.score(PROMPTS, RESPONSES)
    assert model.trunk.batch_share == 0.5
    assert model.shares_starts


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_pack_is_read_where_the_model_reads_when_pad_is_eos(kind):
    model = altered.pad_is_eos(kind)
    model.expect_edits(list(map(Sample, PROMPTS, RESPONSES)))
    # The second time, each text starts from its original, and shares even its read-out token with it.
    for _ in range(2):
        assert model.score(PROMPTS, RESPONSES) == pytest.approx(own_rewards(model), abs=1e-4)
    assert model.shares_starts
