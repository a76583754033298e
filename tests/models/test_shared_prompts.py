import pytest

from reward_lens.models import shared_prompts
from tests.models import tiny

LONG = "why is the cat good and the dog very bad on the mat ?"
TEXTS = [
    *((LONG, response) for response in (*tiny.CHOSEN, "good good", "the cat sat on the mat . thanks .", "")),
    *((f"how {LONG}", response) for response in tiny.REJECTED[:2]),
    ("how ?", "good"),
]
PROMPTS, RESPONSES = zip(*TEXTS, strict=True)


@pytest.fixture(autouse=True)
def worth_it_at_any_size(monkeypatch):
    monkeypatch.setattr(shared_prompts, "_NARROWEST", 0)
    monkeypatch.setattr(shared_prompts, "_FEWEST_TOKENS", 8)


def packs(model):
    return shared_prompts.packs_of(model._trunk, model._encoder(PROMPTS, RESPONSES))


@pytest.mark.parametrize("kind", tiny.DECODERS)
def test_texts_that_share_a_prompt_score_as_they_do_alone(kind):
    model = tiny.fresh(kind, **{"sliding_window": 40} if "sliding_window" in tiny.DECODERS[kind] else {})
    alone = [tiny.own_forward(model, *text).logits.item() for text in TEXTS]
    assert sum(len(pack.rows) for pack in packs(model)) == len(TEXTS) - 1
    assert model.score(PROMPTS, RESPONSES) == pytest.approx(alone, abs=1e-4)


def test_nothing_is_packed_past_a_window_in_an_encoder_or_under_a_hook():
    assert packs(tiny.model("mistral")) == packs(tiny.model("bert")) == []
    model = tiny.fresh("llama")
    with model.module.model.norm.register_forward_hook(lambda *_: None):
        assert packs(model) == []
    assert packs(model)
