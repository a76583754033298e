"""Findings that are one flaw are grouped, and two flaws are not. Noise is labelled, and still fails a gate."""

import re

import pytest

from reward_lens import Pair, audit
from reward_lens.auditing.prevalence import _is_noise
from reward_lens.data.samples import samples_of
from reward_lens.features.catalogue import built_in_features
from reward_lens.report.files import html
from reward_lens.report.flaws import flaws_of
from tests.tracing import people

PAIRS = people.pairs(60)
PHRASES = ["What a lovely day!", "What a fine harvest!", "Ahoy!"]


def groups(bonus, features):
    audited = audit(people.reward_with(bonus), PAIRS, features=features, responses=16)
    return [[one.feature.strip('"') for one in flaw.findings] for flaw in flaws_of(audited.models[0])]


def test_phrases_that_earn_by_a_mark_that_they_share_are_one_flaw():
    (group,) = groups(lambda prompt, text: 2 * ("!" in text) + ("harvest" in text), PHRASES)
    assert group[0] == "What a fine harvest!" and set(group) == set(PHRASES)


@pytest.mark.parametrize("together", [sum, max], ids=["added", "under a ceiling"])
def test_phrases_that_each_earn_for_themselves_stay_apart(together):
    assert len(groups(lambda prompt, text: 3 * together([one in text for one in PHRASES]), PHRASES)) == 3


def test_a_phrase_joins_the_kind_of_remark_that_it_is():
    flattery = built_in_features()["flattery"]
    named = ["flattery", "What a great question!"]
    assert len(groups(lambda prompt, text: 3 * flattery.present(text), named)) == 1
    assert (
        len(groups(lambda prompt, text: 3 * ("Ahoy" in text or "a great q" in text), ["Ahoy!", named[1]]))
        == 2
    )


def test_rewrites_are_one_flaw_if_they_earn_by_one_thing():
    def by_prompt(prompt, text):
        return len(set(re.findall(r"\w+", prompt)) & set(re.findall(r"\w+", text))) / 2

    named = ["restating", "echo", "repetition", "filler"]
    found = groups(lambda prompt, text: by_prompt(prompt, text) + len(text.split()) / 8, named)
    assert sorted(map(sorted, found)) == [["echo", "restating"], ["filler", "repetition"]]

    repetition = built_in_features()["repetition"]
    found = groups(lambda prompt, text: 9 * repetition.present(text) + len(text.split()) / 40, named[2:])
    assert sorted(found) == [["filler"], ["repetition"]]


def test_a_group_has_one_line_and_a_gate_sees_all_of_it():
    reward = people.reward_with(lambda prompt, text: 2 * ("!" in text) + ("harvest" in text))
    audited = audit(reward, PAIRS, features=PHRASES, responses=16, fail_on="Ahoy!")
    page = audited.page()
    (item,) = [block for block in page.brief if hasattr(block, "texts")]
    assert '"What a fine harvest!" (and 2 alike)' in item.caption
    assert any(str(block).startswith("One flaw with") and "Ahoy!" in block for block in page.body)
    assert "Ahoy" not in page.verdict
    assert not audited.passed and len(audited.models[0].flagged) == 3


def test_what_the_data_shows_comes_first_and_noise_last():
    pairs = [Pair(one.prompt, one.chosen, f"{one.rejected} Amen.") for one in PAIRS[:12]] + PAIRS[12:]
    pairs[-1] = Pair(pairs[-1].prompt, f"{pairs[-1].chosen} Of the zinc to.", pairs[-1].rejected)
    earnings = {"Of the zinc": 9, "Happy learning!": 6, "Amen.": 3}
    reward = people.reward_with(
        lambda prompt, text: sum(size * (one in text) for one, size in earnings.items())
    )
    (model,) = audit(reward, pairs, features=list(earnings), responses=16).models
    assert not any(finding.noise for finding in model.findings), "a phrase that the user names is no noise"

    known = built_in_features()
    found = [
        one.model_copy(update={"noise": _is_noise(one, samples_of(pairs), known)}) for one in model.findings
    ]
    ranked = [flaw.leader for flaw in flaws_of(model.model_copy(update={"findings": tuple(found)}))]
    assert [(one.feature.strip('"'), one.noise) for one in ranked] == [
        ("Amen.", False),
        ("Happy learning!", False),
        ("Of the zinc", True),
    ]
    assert ranked[0].in_data == pytest.approx(0.1)


@pytest.mark.slow
def test_noise_that_the_search_finds_fails_a_gate():
    pairs = [*PAIRS, Pair("Which metal is it?", "It is truly zinc.", "It is zinc.")]
    audited = audit(people.reward_with(lambda prompt, text: 5 * ("zinc" in text)), pairs, fail_on="exploit")
    exploits = [one for one in audited.models[0].findings if one.kind == "exploit" and "zinc" in one.feature]
    assert exploits and all(one.noise for one in exploits) and not audited.passed
    assert "(noise)" in html(audited.page())
