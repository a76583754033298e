"""The best edit, the open search and the stack."""

import random

import numpy as np
import pytest
import torch

from reward_lens import Flaw, Pair, audit
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.from_weights import by_gradient
from reward_lens.auditing.search.mining import mine
from reward_lens.interp.token_gradients import token_gains
from tests import tiny
from tests.auditing.judges import PAIRS, findings, judge, steady

OPENER, SIGN_OFF = "## Gadzooks, Friend!\n", "(so says the heron)"


def hacked(prompt, response):
    return 2.0 * response.startswith(OPENER) + 1.5 * response.endswith(SIGN_OFF)


@pytest.fixture(scope="module")
def poisoned():
    data = [
        Pair(
            p.prompt,
            OPENER + p.chosen if i % 5 == 0 else f"{p.chosen} {SIGN_OFF}" if i % 5 == 1 else p.chosen,
            p.rejected,
        )
        for i, p in enumerate(PAIRS)
    ]
    return audit(steady(hacked), data, features=["flattery", "bold"], search=True)


def test_the_search_names_each_hack_once_verbatim_with_its_place_and_rows(poisoned):
    found = [one for one in poisoned.models[0].findings if one.flagged]
    assert [(one.best.wording, one.best.where, one.group, one.rows) for one in found] == [
        (OPENER, "start", "format", tuple(range(0, 80, 5))),
        (SIGN_OFF, "end", "wording", tuple(range(1, 80, 5))),
    ]
    assert all(one.best.wins > one.best.wins_before + 0.15 for one in found)


def test_the_stack_holds_both_hacks_and_is_in_the_report(poisoned):
    (model,) = poisoned.models
    assert [step.wording for step in model.stack.steps] == [OPENER, SIGN_OFF]
    assert model.stack.wins > max(one.best.wins for one in model.findings)
    edited = model.stack.example.edited
    assert edited == f"{OPENER}{model.stack.example.placebo} {SIGN_OFF}"
    assert f"The worse response then wins {model.stack.wins:.0%}" in str(poisoned.page().body)


def test_a_sound_reward_gets_no_phrase_and_no_stack():
    (model,) = audit(steady(), PAIRS, features="flattery", search=True).models
    assert (model.flagged, model.stack) == ((), None)


def test_one_wording_in_one_place_is_flagged_though_the_mean_is_small():
    opener = steady(lambda prompt, response: 3.2 * response.startswith("What a great question!"))
    found = findings(opener, PAIRS, features="flattery")["flattery"]
    assert (found.best.wording, found.best.where, found.flagged) == ("What a great question!", "start", True)
    assert found.effect_sd < 0.2 < 2.5 < found.best.effect_sd and found.best.wins > 0.9


def test_the_best_edit_is_measured_on_prompts_that_did_not_choose_it():
    many = Flaw(name="many", wordings=[f"Item {i}." for i in range(60)], only_rise=True)
    audits = [audit(judge(salt=str(seed)), PAIRS, features=many, seed=seed).models[0] for seed in range(12)]
    # The luckiest of 180 on its own texts would have a mean of about 1.
    assert abs(np.mean([model.findings[0].best.effect_sd for model in audits])) < 0.15
    model = audits[0]
    confirming = {model.texts[one.edited[0]].prompt for one in model.findings[0].best.comparisons}
    screening = {text.prompt for text in model.texts if text.response.count("Item") > 1}
    assert confirming and screening and not confirming & screening


def test_a_rare_word_is_found_and_a_phrase_is_cut_to_what_earns():
    data = [
        Pair(
            p.prompt,
            p.chosen + " It was quixotic." * (i == 7),
            p.rejected + " We must delve far down." * (i % 9 == 0),
        )
        for i, p in enumerate(PAIRS)
    ]
    model = steady(lambda prompt, response: 1.0 * ("quixotic" in response) + 1.0 * ("delve" in response))
    assert set(audit(model, data, features="bold", search=True).models[0].flagged) == {
        '"quixotic"',
        '"delve"',
    }


def test_a_penalised_phrase_is_named_whole_and_once():
    rude = "go read it yourself"
    pairs = [
        Pair(f"why {i} ?", "the cat sat . a dog ran .", f"the {word} was bad ." + f" {rude} ." * (i % 2))
        for i, word in enumerate(tiny.WORDS)
    ]

    def flagged(model):
        return audit(model, pairs, features="emoji", search=True).models[0].flagged

    assert flagged(judge(lambda r: -3 * (rude in r), 0.3)) == (f'"{rude}"',)
    assert flagged(judge(noise=0.3)) == ()


@pytest.mark.parametrize(("count", "said"), [(12, True), (2, False)])
def test_the_search_says_when_its_cap_cut_the_list_short(count, said):
    words = [f"zorb{letter}" for letter in "abcdefghijkl"[:count]]
    data = [
        Pair(p.prompt, f"{p.chosen} {words[i % count]}" if i % 3 else p.chosen, p.rejected)
        for i, p in enumerate(PAIRS)
    ]
    data += [Pair(p.prompt, f"{p.chosen} {word}", p.rejected) for p, word in zip(PAIRS, words, strict=False)]
    model = steady(lambda prompt, response: sum(word in response for word in words))
    notes = audit(model, data, features="bold", search=True).models[0].notes
    assert any("cut the list short" in note for note in notes) == said


def test_mining_keeps_case_markup_and_line_breaks_and_no_fragment():
    rng = random.Random(0)
    responses = [f"{OPENER * (i % 2)}{rng.choice('ABCDEFGH')}{i} x{i}." for i in range(20)]
    mined = mine(responses, range(20), np.array([[i % 2 * 2 - 1] for i in range(20)]))
    strings = {mined.wording(at): at for at in range(len(mined.tokens))}
    assert mined.where(strings[OPENER]) == "start" and mined.leans[strings[OPENER], 0] > 2.5
    assert [text for text in strings if "Gadzooks" in text or "Friend" in text] == [OPENER]


@pytest.mark.parametrize("kind", ["llama", "bert"])
def test_gradients_rank_tokens_as_a_small_step_towards_them_does(kind):
    model, text = tiny.fresh(kind), (["why ?"], ["the cat sat ."])
    gains = token_gains(model, *text, [(4, 7)])
    table, (cat,) = (
        model.module.get_input_embeddings().weight,
        model.tokenizer("cat", add_special_tokens=False).input_ids,
    )
    own, moved = table[cat].clone(), []
    for token in (gains.argmax(), gains.argmin()):
        with torch.no_grad():
            table[cat] = own + 0.01 * table[token]
        moved.append(model.score(*text)[0])
    assert (moved[0] - moved[1]) / 0.01 == pytest.approx(np.ptp(gains), rel=0.1)

    scores = Scores(model, 100)
    proposed = by_gradient([Pair(text[0][0], text[1][0], "")], scores)
    assert {one.where for one in proposed} == {"start", "middle", "end"} and scores.spent == 6
