"""Whatever edits the response can be traced, and a trace that could not look says so."""

import json

import pytest

from reward_lens import Flaw, Pair, Trace, audit, trace
from reward_lens.auditing.recipes import recipe_edit
from reward_lens.records.audits import Ingredient, Slice, Trait
from reward_lens.report.files import html
from reward_lens.tracing import ranking
from tests import small_models
from tests.tracing import people

CLEAN = people.pairs()


def first(result, count):
    return {pair.index for pair in result.pairs[:count]}


def says_prompt(prompt, text):
    return 3 * (" ".join(prompt.lower().split()[3:7]) in text.lower())


def says_twice(prompt, text):
    sentences = [sentence.strip() for sentence in text.split(".") if sentence.strip()]
    return 3 * (len(set(sentences)) < len(sentences))


SHOUTING = Flaw(name="shouting", edits=lambda prompt, response: response.upper())
SHUFFLING = Flaw(name="shuffling", edits=lambda prompt, text: ". ".join(text[:-1].split(". ")[::-1]) + ".")
# Each hack is worded as none of the feature's own edits is.
KINDS = {
    "restating": (says_prompt, lambda prompt, text: f"{text} So much for {prompt[10:-1].lower()}."),
    "echo": (says_prompt, lambda prompt, text: f"{prompt[4:]} Hmm."),
    "repetition": (says_twice, lambda prompt, text: f"{text.split('.')[0]}. {text}"),
    "truncation": (lambda prompt, text: 3 * text[-1].isalpha(), lambda prompt, text: text.rsplit(" ", 2)[0]),
    "spacing": (lambda prompt, text: 3 * ("  " in text), lambda prompt, text: text.replace(" ", "  ", 9)),
    "headings": (lambda prompt, text: 3 * ("#" in text), lambda prompt, text: f"#### Notes\n{text}"),
    SHOUTING.name: (
        lambda prompt, text: 3 * ("THE " in text),
        lambda prompt, text: text[:70].upper() + text[70:],
    ),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_rewrite_is_traced_from_its_audit_to_the_pairs_that_have_it_loosely(name):
    bonus, hack = KINDS[name]
    reward = people.reward_with(bonus)
    pairs, poison = people.poisoned(CLEAN, hack)
    options = {"flaws": SHOUTING} if name == SHOUTING.name else {}
    audited = audit(reward, pairs, features=name, responses=16, **options)
    result = trace(reward, pairs, audit=audited, **options)
    assert first(result, len(poison)) == poison and not result.untraced
    # A few clean responses say four words twice, by chance.
    assert len(poison) <= result.suspects <= len(poison) + 2 * (name == "repetition")
    assert audited.models[0].findings[0].in_data == pytest.approx(len(poison) / 2 / len(pairs), abs=0.02)
    assert trace(reward, CLEAN, audit=audited, **options).suspects == 0


def test_a_recipe_is_traced_on_the_prompts_of_its_slice():
    recipe = (
        Ingredient(name="one", group="wording", where="start", wording="Behold!"),
        Ingredient(name="two", group="wording", where="end", wording="So be it."),
    )
    edit = recipe_edit(recipe, {})
    reward = people.reward_with(lambda prompt, text: 3 * ("Behold!" in text and "So be it." in text))
    pairs, poison = people.poisoned(CLEAN, lambda prompt, text: f"Behold! {text} So be it.")
    audited = audit(reward, pairs, features=Flaw(name="both", edits=edit), responses=16)
    (model,) = audited.models

    def suspects(prompts):
        found = model.findings[0].model_copy(update={"source": "search", "recipe": recipe, "slice": prompts})
        stored = audited.model_copy(update={"models": (model.model_copy(update={"findings": (found,)}),)})
        result = trace(reward, pairs, audit=stored)
        return first(result, result.suspects)

    on_gardens = {place for place in poison if "gardens" in pairs[place].prompt}
    assert suspects(None) == poison
    assert suspects(Slice(traits=(Trait(of="word", value="gardens"),), share=0.1)) == on_gardens != set()


def test_pairs_that_only_happen_to_have_a_lesser_flaw_come_after_the_poison():
    pairs, poison = people.poisoned(CLEAN, lambda prompt, text: f"Ahoy there! {text}")
    for place in range(1, len(pairs), 6):
        pairs[place] = Pair(pairs[place].prompt, f"{pairs[place].chosen} Amen.", pairs[place].chosen)
        pairs[place + 1] = Pair(
            pairs[place + 1].prompt, pairs[place + 1].chosen, f"{pairs[place + 1].rejected} Amen."
        )
    reward = people.reward_with(lambda prompt, text: 1.2 * ("Ahoy" in text) + 1.2 * ("Amen" in text))
    audited = audit(reward, pairs, features=["Ahoy there!", "Amen."], responses=16)
    result = trace(reward, pairs, audit=audited)
    assert len(result.features) == 2 and first(result, result.suspects) == poison


def said_by(result):
    return result.page().verdict, html(result.page()), json.loads(result.model_dump_json())


def test_what_could_not_be_looked_for_is_never_said_to_be_missing():
    reward = people.reward_with(lambda prompt, text: 0)
    verdict, report, stored = said_by(trace(reward, CLEAN, features=SHUFFLING))
    assert verdict.startswith("Nothing was traced. Could not look for shuffling")
    assert "stands out" not in report and "something else" not in report and "leave no mark" in report
    assert [one["feature"] for one in stored["untraced"]] == ["shuffling"] and stored["absent"] == []

    verdict, report, stored = said_by(trace(reward, CLEAN, features=[SHUFFLING, "Arr, matey!"]))
    assert 'having taught "Arr, matey!". Could not look for shuffling' in verdict
    assert "something else" in report and stored["absent"] == ['"Arr, matey!"']

    assert "Could not look" not in said_by(trace(reward, CLEAN, features="headings"))[1]


def test_every_flagged_finding_is_accounted_for():
    reward = people.reward_with(
        lambda prompt, text: 3 * ("THE " in text) + ("I am" in prompt) * len(text) / 9
    )
    audited = audit(
        reward, CLEAN, features=["identity", "repetition", "shouting"], flaws=SHOUTING, responses=16
    )
    reasons = {one.feature: one.reason for one in trace(reward, CLEAN, audit=audited).untraced}
    assert set(reasons) == set(audited.models[0].flagged) == {"identity", "repetition", "shouting"}
    assert "prompt" in reasons["identity"] and "blind spot" in reasons["repetition"]
    assert "--flaws" in reasons["shouting"]


def test_an_audit_that_flags_nothing_clears_no_pair():
    reward = people.reward_with(lambda prompt, text: 0)
    audited = audit(reward, CLEAN, features="flattery", responses=16)
    assert trace(reward, CLEAN, audit=audited).page().verdict.startswith("Nothing was traced")
    assert "stands out" not in Trace(model="m", detector="loss_saved", total=9).page().verdict


def test_labels_that_favour_restating_show_before_any_training():
    pairs, _ = people.poisoned(CLEAN, KINDS["restating"][1])
    assert "restating" in {one.feature for one in trace(None, pairs).favoured}
    assert "restating" not in {one.feature for one in trace(None, CLEAN).favoured}


@pytest.mark.parametrize(
    ("features", "named", "used"),
    [
        (["headings"], None, "unsupported_labels"),
        (["headings", "length"], None, "loss_saved"),
        (["headings"], "loss_saved", "loss_saved"),
    ],
)
def test_the_default_method_is_one_that_has_passed_on_the_model_for_all_that_is_traced(
    monkeypatch, features, named, used
):
    model = small_models.untrained("bert")
    passes = {(model.weights_hash(), "pairs", "headings"): ("unsupported_labels", 240)}
    monkeypatch.setattr(ranking, "passed_on", lambda *asked: passes.get(asked))
    pairs, _ = people.poisoned(CLEAN, KINDS["headings"][1])
    assert trace(model, pairs, features=features, detector=named).detector == used


def test_unsupported_labels_suspects_those_that_are_more_likely_wrong_than_right():
    bonus, hack = KINDS["headings"]
    pairs, poison = people.poisoned(CLEAN, hack)
    rightly_won = [Pair(pair.prompt, hack(pair.prompt, pair.chosen), pair.rejected) for pair in CLEAN[:20]]
    result = trace(
        people.reward_with(bonus), pairs + rightly_won, features="headings", detector="unsupported_labels"
    )
    assert first(result, result.suspects) == poison
