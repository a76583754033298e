import pytest
from peft import LoraConfig, inject_adapter_in_model
from transformers.models.bert.modeling_bert import BertSelfAttention

from reward_lens.rewards.checkpoints import shared_starts
from reward_lens.rewards.checkpoints.encoder_packs import encoder_packs
from tests import altered, tiny

PLAIN = ["bert", "distilbert", "roberta", "xlm-roberta", "electra"]
# Two of them are of one length.
PROMPTS = [*tiny.PROMPTS, *tiny.PROMPTS]
RESPONSES = [*tiny.CHOSEN, *tiny.REJECTED]


@pytest.fixture(autouse=True)
def worth_it_at_any_size(monkeypatch):
    monkeypatch.setattr(shared_starts, "_NARROWEST", 0)
    monkeypatch.setattr(shared_starts, "_CPU_PACK", 40)


def packs(model):
    return encoder_packs(model.trunk, model.encoder(PROMPTS, RESPONSES))


def scores_as_alone(model):
    alone = altered.own_rewards(model, PROMPTS, RESPONSES)
    return model.score(PROMPTS, RESPONSES) == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("kind", tiny.ENCODERS)
def test_an_encoder_with_plain_attention_is_packed_and_every_one_scores_as_it_does_alone(kind):
    model = tiny.fresh(kind)
    assert scores_as_alone(model)
    # Had the packs been wrong, they would have been given up by now.
    assert len(packs(model)) > 1 if kind in PLAIN else not packs(model)


class SharperAttention(BertSelfAttention):
    def forward(self, hidden_states, *args, **options):
        return super().forward(2 * hidden_states, *args, **options)


def sharper_bert():
    model = tiny.fresh("bert")
    model.trunk.blocks[-1].attention.self.__class__ = SharperAttention
    return model


def test_an_encoder_that_packs_do_not_reproduce_is_scored_without_them(monkeypatch):
    model = sharper_bert()
    assert packs(model)
    assert scores_as_alone(model)
    assert not packs(model)

    monkeypatch.setattr(shared_starts, "agree", lambda *_: True)
    assert not scores_as_alone(sharper_bert())


def test_an_adapter_that_is_added_after_packs_have_agreed_is_not_missed():
    model = tiny.fresh("bert")
    assert scores_as_alone(model)
    inject_adapter_in_model(LoraConfig(target_modules=["value"], init_lora_weights=False), model.module)
    assert scores_as_alone(model)
