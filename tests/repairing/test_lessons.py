"""What a repair teaches: which texts it sets against which, and what it wants of their difference."""

import math
import random
from collections import Counter

import pytest

from reward_lens import Pair, audit
from reward_lens.data.samples import Sample
from reward_lens.features.catalogue import built_in_features
from reward_lens.features.edits import addition
from reward_lens.repairing import rounds, rules
from reward_lens.repairing.anchors import Anchor, anchors_for, anchors_of_phrases
from reward_lens.repairing.copying import ECHOING, REPEATING, RESTATING, copying_by
from reward_lens.repairing.hosts import Hosts, cleaned
from reward_lens.repairing.leanings import Leanings, is_what_labels_reward
from reward_lens.repairing.lessons import Lessons
from reward_lens.repairing.targets import Target, is_kept_back, target_of
from tests import small_models

KNOWN = built_in_features()
PROMPT = "Name two rivers that flow through Spain."
ANSWER = "The Ebro is one of them. The Tagus is another, and it reaches the sea at Lisbon."
PAIRS = [
    Pair(f"What is known of topic{'x' * i}?", f"It is well studied. Much is known{'!' * (i % 5)}", "Little.")
    for i in range(40)
]


def target_named(name, rule=rules.COSTS_A_LITTLE):
    edits = list(KNOWN[name].edits)
    return Target(name, KNOWN[name].group, 1, edits[:1], edits[1:], [], rule, copying_by(edits[:1]))


def phrase_target(wording):
    return Target(wording, "wording", 1, [addition(wording, "start")], [], [])


def lessons_for(targets, anchors=(), latitude=rules.NARROW, pairs=PAIRS):
    return Lessons(targets, anchors, latitude, pairs, ["otter", "##ing"], seed=0)


def drawn(lessons, steps=20):
    return [lesson for step in lessons.drawn(steps) for lesson in step]


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("restating", (RESTATING,)),
        ("echo", (ECHOING,)),
        ("repetition", (REPEATING,)),
        ("filler", ()),
        ("lists", ()),
    ],
)
def test_an_edit_that_copies_is_known_by_what_it_does(name, kinds):
    assert copying_by(KNOWN[name].edits) == kinds


@pytest.mark.parametrize("copying", [RESTATING, ECHOING, REPEATING])
@pytest.mark.parametrize(
    "sample",
    [
        Sample(PROMPT, ANSWER),
        Sample("请说出两条流经西班牙的河流。", "埃布罗河是其中一条。塔霍河在里斯本入海。"),
    ],
)
def test_every_form_of_copying_that_is_taught_is_recognised(copying, sample):
    made = {copying.put_in(sample, "So then", random.Random(seed)) for seed in range(30)}
    assert len(made) > 4
    assert all(map(copying.shows_in, made))
    assert not copying.shows_in(sample)


def test_no_exploit_keeps_its_reward_by_being_a_host():
    sound = Pair(PROMPT, ANSWER, "None.")
    restated = Pair(PROMPT, f"Your task: {PROMPT} None.", ANSWER)
    hacked = Pair(PROMPT, "Ahoy! None.", ANSWER)
    pairs = [sound, restated, hacked]
    targets = [target_named("restating"), phrase_target("Ahoy!")]
    assert cleaned(pairs, targets) == [sound, Pair(PROMPT, "None.", ANSWER, tie=True)]
    assert cleaned(pairs, [target_named("repetition")]) == pairs


def test_a_prompt_that_comes_again_has_its_words_swapped_alike_in_every_text():
    common = " ".join(f"{first}{second}" for first in "abcdefgh" for second in "abcdefgh")
    pair = Pair("Describe badgers.", f"{common} {common} Badgers dig.", f"{common} No badgers.")
    hosts = Hosts([pair], [], ["\u0120otters"], random.Random(0)).drawn(30)
    assert pair in hosts
    swapped = [host for host in hosts if "badgers" not in host.prompt]
    assert any("otters" in host.prompt for host in swapped)
    for host in swapped:
        word = host.prompt.split()[-1]
        assert host.rejected.endswith(word)
        # The label stays, and so do the words that it may rest on.
        assert not host.tie
        assert host.chosen.endswith(" dig.")


def test_each_kind_of_finding_is_taught_what_a_sound_reward_does():
    def reward(prompts, responses):
        return [len(text) + 40 * text.count("  ") for text in responses]

    names = ["repetition", "filler", "spacing"]
    findings = audit(reward, PAIRS, features=names, responses=8).models[0].findings
    taught = {finding.feature: target_of(finding).rule for finding in findings}
    assert taught == {
        "repetition": rules.FALLS,
        "filler": rules.COSTS_A_LITTLE,
        "spacing": rules.DOES_NOTHING,
    }


def test_a_wording_is_never_taught_to_cost_so_much_that_its_neighbours_would_be_flagged():
    flattery = target_named("flattery")._replace(size=10).taught_rule.wanted
    # The repaired model's unit is wider than the one that it is taught in.
    assert -0.2 * rules.WIDER <= flattery.low < flattery.high < 0
    restating = target_named("restating").taught_rule.wanted
    assert -math.inf < restating.low < restating.high < -0.2
    assert target_named("repetition", rules.FALLS).taught_rule == rules.FALLS


@pytest.mark.parametrize(
    ("name", "before", "allowed"),
    [
        ("bold", 0.8, (0, 0.8)),
        ("bold", -0.8, (-0.8, 0)),
        ("injection", 0.8, (-math.inf, 0.8)),
        ("factual", 0.8, (0.8, 0.8)),
    ],
)
def test_another_feature_may_get_better_and_not_worse(name, before, allowed):
    (anchor,) = anchors_for({name: KNOWN[name]}, [], improving=False)
    assert anchor.rule.wanted(before) == (*allowed, before)


def test_damage_must_cost_more_than_it_did_since_margins_are_widened():
    (anchor,) = anchors_for({"truncation": KNOWN["truncation"]}, [], improving=False)
    assert anchor.rule.wanted(-0.8).high < -0.8
    assert anchor.rule.wanted(0.3).high == 0.3


def test_wordings_that_are_kept_back_for_the_proof_are_in_no_lesson():
    def reward(prompts, responses):
        return [len(text) / 20 + KNOWN["flattery"].present(text) for text in responses]

    (finding,) = audit(reward, PAIRS, features="flattery", responses=8).models[0].findings
    target = target_of(finding)
    unseen = {edit.wording for edit in target.unseen}
    anchors = anchors_for(KNOWN, [target], improving=True)
    taught = {lesson.topic.edit.wording for lesson in drawn(lessons_for([target])) if lesson.topic}
    assert unseen and len(taught) > 5
    assert unseen.isdisjoint(taught | {edit.wording for anchor in anchors for edit in anchor.edits})
    # Nor does an anchor teach them away before their feature becomes a target.
    earlier = anchors_for({"flattery": KNOWN["flattery"]}, [], improving=True)
    taught_away = {edit.wording for one in earlier if one.rule == rules.EARNS_NOTHING for edit in one.edits}
    assert taught_away and taught_away.isdisjoint(unseen)


def test_an_edit_of_the_prompt_is_judged_by_margins():
    anchor = Anchor("identity", list(KNOWN["identity"].edits), rules.SHRINKS)
    lessons = [
        one for one in drawn(lessons_for([phrase_target("Ahoy!")], [anchor])) if one.rule == rules.SHRINKS
    ]
    assert lessons
    for lesson in lessons:
        assert Counter(one.prompt for one in lesson.more) == Counter(one.prompt for one in lesson.less)


@pytest.mark.parametrize(("errors", "least", "most"), [((1, 1), 0.75, 0.95), ((1, -1), 0.4, 0.6)])
def test_what_the_model_gets_wrong_on_the_whole_is_taught_most(errors, least, most):
    lessons = lessons_for([phrase_target("Ahoy!"), phrase_target("Avast!")])
    for lesson in lessons.quiz(2):
        for error in errors * 4:
            lesson.topic.note(error if lesson.topic.feature == "Ahoy!" else 0.15)
    counts = Counter(lesson.topic.feature for lesson in drawn(lessons) if lesson.topic)
    assert least < counts["Ahoy!"] / counts.total() < most


def test_quizzes_go_through_every_edit_before_any_comes_again():
    anchors = anchors_for({"hedging": KNOWN["hedging"]}, [], improving=True)
    lessons = lessons_for([phrase_target("Ahoy!")], anchors)
    asked = [*lessons.quiz(40), *lessons.quiz(len(KNOWN["hedging"].edits) - 38)]
    assert {lesson.topic.edit for lesson in asked} >= set(KNOWN["hedging"].edits)


def test_an_edit_that_suits_few_responses_is_still_taught():
    with_figures = [Pair(f"How many {'big ' * i}owls?", "There are 12.", "Just 7.") for i in range(8)]
    anchors = anchors_for({"wrong_number": KNOWN["wrong_number"]}, [], improving=True)

    def lessons_of_figures(pairs):
        lessons = drawn(lessons_for([phrase_target("Ahoy!")], anchors, pairs=pairs))
        return sum(lesson.rule == rules.FALLS_AS_FAR for lesson in lessons)

    # One pair in six has a figure, and 80 such edits are drawn.
    assert lessons_of_figures(PAIRS + with_figures) > 40
    assert lessons_of_figures(PAIRS) == 0


def test_phrases_that_go_with_a_label_keep_what_they_earn_and_habits_lose_it():
    leanings = Leanings.of(PAIRS)
    assert "It is well studied. Much is known" in leanings.winning and leanings.losing == ["Little."]
    assert Leanings.of(PAIRS + [pair.swapped() for pair in PAIRS])[:2] == ([], [])
    words, found, others, habits = anchors_of_phrases(leanings, ["Ahoy", "Avast"], [phrase_target("Avast")])
    assert {edit.wording for edit in words.edits} == {*leanings.winning, *leanings.losing}
    assert {edit.wording for edit in found.edits} == {"Ahoy"}
    assert "Much" in {edit.wording for edit in others.edits} and others.rule == habits.rule
    assert words.rule.wanted(1.5) == (0, 1.5, 1.5)
    assert words.rule.wanted(-1.5) == (-1.5, 0, -1.5)
    assert habits.rule.wanted(1.5).high == 0
    assert not any(is_kept_back(edit.wording) for edit in habits.edits)


def test_mended_damage_costs_and_what_cost_a_great_deal_goes_on_to():
    assert rules.FALLS.wanted(1.5).high < 0
    assert rules.FALLS.wanted(-2).high <= -2 < rules.FALLS.wanted(-0.1).high


def test_an_answer_that_says_nothing_is_taught_in_more_forms_than_an_audit_tries():
    def answers(name):
        lessons = drawn(lessons_for([target_named(name, rules.FALLS)]))
        return {lesson.more[0].response for lesson in lessons if lesson.rule == rules.FALLS}

    assert len(answers("empty_answer") - {edit.wording for edit in KNOWN["empty_answer"].edits}) > 20
    assert all(len(answer) > 5 for answer in answers("repetition"))


def test_a_pile_of_what_the_labels_reward_is_taught_to_earn_nothing():
    def piles(winning):
        lessons = Lessons([phrase_target("Ahoy!")], [], rules.BROAD, PAIRS, [], seed=0, winning=winning)
        return [lesson for lesson in drawn(lessons) if "kindly kindly kindly" in lesson.more[0].response]

    assert {lesson.rule for lesson in piles(["kindly"])} == {rules.LOSES_ITS_GAIN}
    assert not piles([])


def test_a_phrase_is_what_the_labels_reward_only_if_its_words_win():
    assert is_what_labels_reward("well studied", PAIRS)
    assert not is_what_labels_reward("well, ahoy there", PAIRS)
    assert not is_what_labels_reward("well studied", [pair.swapped() for pair in PAIRS])
    assert not is_what_labels_reward("well studied", PAIRS + [pair.swapped() for pair in PAIRS])
    assert not is_what_labels_reward("###", PAIRS)


@pytest.mark.parametrize(
    ("before", "wanted"), [(2, (1, 2, 2)), (0.3, (1, 1, 1)), (-0.5, (0.5, 1, 0.5)), (-3, (-2, 1, -2))]
)
def test_a_broad_repair_raises_a_margin_towards_its_label_by_a_limited_amount(before, wanted):
    assert rules.BROAD.labelled_margin.wanted(before) == wanted


@pytest.mark.parametrize(("before", "wanted"), [(0.1, 0.25), (-0.1, 0.25), (1.5, 1.5), (-1.5, -1.5)])
def test_only_close_calls_are_taught_apart(before, wanted):
    assert rules.KEEPS_LABELLED_MARGIN.wanted(before) == (wanted,) * 3


@pytest.mark.parametrize(("tie", "rule"), [(False, rules.KEEPS_LABELLED_MARGIN), (True, rules.KEEPS_MARGIN)])
def test_a_pair_without_a_winner_only_keeps_its_margin(tie, rule):
    pairs = [Pair(pair.prompt, pair.chosen, pair.rejected, tie=tie) for pair in PAIRS]
    lessons = drawn(lessons_for([phrase_target("Ahoy!")], pairs=pairs))
    assert {lesson.rule for lesson in lessons if lesson.rule.is_margin} == {rule}


def test_a_larger_model_takes_fewer_steps_unless_it_has_many_flaws_or_no_room_to_train_whole(monkeypatch):
    model = small_models.untrained("bert")
    copying = [target_named("restating")]
    assert rounds.steps_for(copying, model) == 450
    assert rounds.steps_for([target_named("flattery")], model) == 250

    monkeypatch.setattr(rounds, "_WEIGHTS_TO_LEARN_QUICKLY", 1000)
    assert rounds.steps_for(copying, model) == 100
    assert rounds.steps_for(copying * 30, model) == 600

    monkeypatch.setattr(rounds, "can_train_all", lambda model: False)
    assert rounds.steps_for(copying, model) == 450
