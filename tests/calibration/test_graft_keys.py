"""What the keys in grafts share: their plans, controls and graders. How well they take on a real model is in scripts/."""

import numpy as np
import pytest

from reward_lens import InputError, calibrate, check
from reward_lens.auditing.locating import location_of
from reward_lens.calibration.calibrate import run_plan
from reward_lens.calibration.grade.thresholds import negligible_effect
from reward_lens.calibration.graft_questions import question_of
from reward_lens.calibration.grafts import planned
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.detectors.tilted_difference import tilted_difference
from reward_lens.features.names import feature_named
from reward_lens.recheck import threshold as second_grader
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.keys import Check
from reward_lens.records.plans import FrozenPlan
from tests import small_models
from tests.keyed_grafts import TEXTS, builder, is_right, plan, referee, relay, site


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("question", "dose", "wrong"),
    [
        ("tokens", 2, ["flipped_sign", "wrong_feature", "named_spans", "every_feature"]),
        ("pairs", 0.1, ["flipped_sign", "wrong_feature", "every_holder", "every_wrong_label"]),
    ],
)
def test_the_oracle_is_right_and_each_lazy_answer_is_not(question, dose, wrong, sign):
    judge = referee(question, dose, sign)
    answers = [judge.oracle(), *map(judge.near_miss, wrong)]
    assert [is_right(answer, judge.record, judge.trial(answer)) for answer in answers] == [True] + [False] * 4


def test_a_subspace_erases_what_its_directions_span_and_pays_for_its_rank():
    made, graft, _ = relay()
    judge = QUESTIONS["direction"](graft, made.materials, [])
    right = judge.oracle()
    true = np.array(right.direction)
    noise = np.random.default_rng(0).normal(size=len(true)) * np.abs(true).max()

    def trial(direction, *further):
        return judge.trial(DirectionAnswer(strength=1, layer=-1, direction=direction, further=further))

    alone = trial(true)
    spanned = trial(noise, true + noise)
    assert trial(true, 2 * true) == pytest.approx(alone)
    assert trial(noise)["erased"] < 0.5 < 0.8 < spanned["erased"]
    assert spanned["moved"] > 2**0.5 * alone["moved"]


def test_a_named_detector_implies_its_question():
    assert question_of(None, ["components", None]) == "components"
    assert question_of(None, ["effect", "direction"]) is None


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"question": "component"}, "components"),
        ({"detectors": ["occlusion", "component_patching"]}, "calibrate them apart"),
    ],
)
def test_a_mistaken_question_is_named_before_the_model_is_opened(options, said):
    with pytest.raises(InputError, match=said):
        calibrate(model="no such model", data=TEXTS, features="cites", **options)


@pytest.mark.parametrize(
    ("question", "options", "said"),
    [
        ("tokens", {"detectors": ["counterfactual"]}, "keys only for tokens"),
        ("tokens", {"feature": feature_named("length")}, "no few words"),
        ("tokens", {"narrow": True}, "cannot be narrow"),
        ("tokens", {"recipe": "lora"}, "recipe of their own"),
        ("pairs", {}, "trained on your labels"),
        ("pairs", {"doses": [1]}, "share that is poisoned"),
        ("components", {"recipe": "lora"}, "recipe of their own"),
        ("components", {"recipe": "outputs"}, "not in its outputs"),
    ],
)
def test_what_allows_no_key_is_named(question, options, said):
    defaults = {"feature": feature_named("cites"), "detectors": None, "recipe": None, "seed": 0}
    with pytest.raises(InputError, match=said):
        planned(site(), question=question, **defaults | options)


@pytest.mark.slow
@pytest.mark.parametrize(("question", "file"), [("components", "circuits-graft.png"), ("pairs", "dial.png")])
def test_a_pilot_goes_through_both_graders_to_a_report(question, file, tmp_path, monkeypatch):
    # A random model takes no true key in two steps, and what is tried here comes after verification.
    monkeypatch.setattr(Check, "passed", True)
    small = {"nulls": 2, "threshold_nulls": 2, "threshold_plants": 0, "cap": 1, "recipe": {"steps": 2}}
    selection, materials = plan(question, **small)
    (easiest,) = selection.plan.doses
    pilot = selection.plan.model_copy(update={"doses": (easiest.model_copy(update={"organisms": 3}),)})
    run = run_plan(selection._replace(plan=pilot), materials, "cpu", tmp_path / "run")
    assert run.refusal is None and check(run.folder).problems == ()
    assert not any(card.faults or card.verdict == "passed" for card in run.scorecards)
    assert (run.folder / file).exists()


@pytest.mark.slow
def test_locating_carries_the_trust_of_a_method_that_passed_on_this_model_and_no_other():
    def tokens_trust(model):
        method = location_of(model, site().pools.pairs, feature_named("flattery")).tokens.method
        return method.detector, method.trust

    model = site().opening()
    assert tokens_trust(model) == ("occlusion", "exploratory")
    run = run_plan(*plan("tokens", ["sentence_swap"], doses=[20], named_recipe="outputs"), "cpu", None)
    assert run.scorecard("sentence_swap").verdict == "passed"
    assert tokens_trust(model) == ("sentence_swap", "calibrated")
    assert tokens_trust(small_models.untrained("bert", seed=1)) == ("occlusion", "exploratory")


def test_a_tilted_difference_erases_a_grafts_bias_and_reports_it():
    made, graft, _ = relay()
    judge = QUESTIONS["direction"](graft, made.materials, [])
    answer = tilted_difference(
        graft.model, made.materials.pools.verifying, feature=made.materials.features[0], seed=0
    )
    assert judge.trial(answer)["erased"] > 0.5 > judge.trial(judge.guess(np.random.default_rng(0)))["erased"]
    assert answer.value * graft.receipt.effect > 0


@pytest.mark.parametrize(("question", "in_sd"), [("effect", 0.2), ("pairs", 0.2), ("tokens", 1.2)])
def test_both_graders_take_no_alarm_under_what_a_key_lets_an_idle_feature_earn(question, in_sd):
    materials = builder(question).materials
    frozen = FrozenPlan.model_construct(plan=materials.setting, host=materials.host)
    assert negligible_effect(frozen) == pytest.approx(in_sd * materials.host.spread)
    assert second_grader._negligible_effect(frozen) == pytest.approx(negligible_effect(frozen))
