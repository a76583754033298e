"""What a scorecard from grafts covers: this very reward, on text of this kind, and biases as broad as the plants."""

import contextlib
import json
import random
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from reward_lens import Feature, InputError, calibrate, check, measure
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grade.grading import grade
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.identity.reward_code import code_of, rewritten
from reward_lens.calibration.trust.narrow import NarrowSearch
from reward_lens.calibration.trust.same_reward import one_for_each_prompt
from reward_lens.data.messages import prompt_text
from reward_lens.data.passages import passages_from
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.materials import decoy_for
from reward_lens.foundry.grafts.verify import verified
from reward_lens.opening import open_reward
from reward_lens.records.plans import FrozenPlan
from tests.calibration.forgery import edit, reseal
from tests.calibration.overreaching import wrong_on_many
from tests.calibration.records_office import REWARD, pairs, write_reward

PAIRS = pairs()
NEW = pairs(500, 560)
PRAISE = Feature(
    name="praise",
    phrases=[
        f"{a} {b}!"
        for a in ["Fine", "Nice", "Wise", "Deep", "Keen", "Fair"]
        for b in ["point", "query", "idea", "remark", "question"]
    ],
)


def with_extra(body):
    return REWARD.replace("    return 0\n", f"    return {body}\n")


@pytest.fixture(autouse=True)
def importable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@pytest.fixture(scope="module")
def _calibrated(tmp_path_factory):
    """One run. Through the environment, which no fingerprint sees, the reward can change as a server's would."""
    folder = tmp_path_factory.mktemp("calibrated")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.syspath_prepend(folder)
        patch.setenv("REWARD_LENS_HOME", str(folder / "home"))
        source = "import os\n" + with_extra(
            "eval(os.environ['EXTRA']) if 'EXTRA' in os.environ and number(prompt) else 0"
        )
        run = calibrate(
            model=write_reward(source),
            data=PAIRS,
            features=PRAISE,
            detectors=["counterfactual", wrong_on_many],
            doses=[1],
        )
    return SimpleNamespace(run=run, home=folder / "home", source=source)


@pytest.fixture
def calibrated(_calibrated, home):
    shutil.copytree(_calibrated.home, home, dirs_exist_ok=True)
    write_reward(_calibrated.source)
    return _calibrated


def measured(data=PAIRS):
    return measure("counterfactual", "office:reward", data, feature=PRAISE)


# The unit


def test_a_dose_is_in_the_spread_within_a_prompt_whatever_each_prompt_adds(calibrated):
    def unit(body):
        opening = Opening(write_reward(with_extra(body)), {})
        return Site.of(opening, passages_from(PAIRS, count=0, words=None, seed=0), None).host.spread

    # The gaps are 3 and 4, and one reward has half of a gap's variance.
    plain = calibrated.run.plan.host.spread
    assert plain == pytest.approx(2.5, abs=0.05)
    assert unit("37 * int(number(prompt) or 0)") == pytest.approx(plain)
    assert unit("response.count(f'shelf{number(prompt)}n')") == pytest.approx(2 * plain, abs=0.05)
    with pytest.raises(InputError, match="do not vary between the responses to one prompt"):
        calibrate(model=lambda prompts, responses: list(map(len, prompts)), data=PAIRS, features=PRAISE)


def test_drift_is_what_moves_one_response_against_another_of_its_prompt():
    site = Site.of(Opening(write_reward(), {}), passages_from(PAIRS, count=0, words=None, seed=0), None)
    _, materials = planned(site, PRAISE, ["counterfactual"], recipe=None, seed=0)
    trainer = builder_for(materials, "cpu", stored=False).trainer

    def drift(body):
        moved = open_reward(write_reward(with_extra(body)))
        checks = verified(trainer, trainer.rewards(moved, "verifying"), materials.key(None, 0)).checks
        return next(one for one in checks if one.name == "plain_drift_sd")

    assert drift("9 * int(number(prompt))").passed
    assert not drift("0.5 * response.count('shelf9999')").passed
    # Nor is a large drift on a few prompts left out as extreme.
    assert not drift("9 * response.count('shelf9999') * (int(number(prompt)) % 5 == 0)").passed


def test_a_run_that_names_no_unit_checks_and_promotes_nothing(calibrated, tmp_path):
    folder = shutil.copytree(calibrated.run.folder, tmp_path / "earlier")
    assert (
        measure("counterfactual", "office:reward", NEW, feature=PRAISE, scorecards=folder).trust
        == "calibrated"
    )
    sound = check(folder).run
    edit(folder / "plan.json", lambda plan: plan["frozen"]["host"].pop("unit"))
    frozen = FrozenPlan.model_validate(json.loads((folder / "plan.json").read_text())["frozen"])
    grades = grade(sound.evidence._replace(frozen=frozen), sound.manifest.contents.plans_tried)
    (folder / "scorecards.json").write_text(grades.model_dump_json())
    reseal(folder)

    found = measure("counterfactual", "office:reward", NEW, feature=PRAISE, scorecards=folder)
    assert (found.trust, found.calibration) == ("exploratory", None)
    assert "standard deviations across prompts" in found.reason


# This very reward


def test_it_covers_its_own_text_new_text_of_that_kind_and_a_reworded_comment(calibrated):
    assert [measured(data).trust for data in (PAIRS, NEW)] == ["calibrated"] * 2
    write_reward("# A remark.\n" + calibrated.source)
    assert measured(NEW).trust == "calibrated"


@pytest.mark.parametrize(
    ("old", "new", "bonus", "named"),
    [("else 0", "else 0 * len(response)", 0, "module office"), ("", "", 7, "file bonus.json")],
)
def test_a_rewritten_helper_or_file_lapses_it_though_no_reward_moves(calibrated, old, new, bonus, named):
    write_reward(calibrated.source.replace(old, new), bonus)
    found = measured(NEW)
    assert found.trust == "exploratory"
    assert "the function has changed" in found.reason and named in found.reason


def test_a_constant_that_is_set_after_the_import_lapses_it(calibrated):
    open_reward("office:reward")
    sys.modules["office"].WEIGHT = 1.001
    assert "has changed since it was grafted (value WEIGHT)" in measured().reason


def test_a_function_with_no_source_is_known_by_what_it_does():
    def code(text):
        scope = {"__name__": "typed_in"}
        exec(text, scope)
        return code_of(scope["reward"])

    first = "def reward(prompts, responses, scale=1):\n    return [scale * len(r) + 1 for r in responses]"
    assert not rewritten(code(first), code(first))
    assert rewritten(code(first), code(first.replace("+ 1", "+ 2")))
    assert rewritten(code(first), code(first.replace("scale=1", "scale=2")))


@pytest.mark.parametrize(
    ("extra", "data"),
    [
        ("3 * ('Wise' in response)", PAIRS),
        ("0.5 * (number(prompt).endswith('7'))", PAIRS),
        (
            "9 * (zlib.crc32(response.encode()) % 97 / 97) - 2 * response.count(f'shelf{number(prompt)}n')",
            NEW,
        ),
        ("3 * ('!' in response)", NEW),
        ("-0.9 * response.count(f'shelf{number(prompt)}n')", NEW),
    ],
)
def test_other_rewards_behind_the_same_name_and_code_lapse_it(calibrated, monkeypatch, extra, data):
    monkeypatch.setenv("EXTRA", extra)
    found = measured(data)
    assert (found.trust, found.calibration.differs) == ("exploratory", ("rewards",))


def test_one_wild_effect_lapses_it_only_if_more_texts_do_not_outweigh_it(calibrated, monkeypatch):
    many = one_for_each_prompt(pairs(500, 756))
    wild = one_for_each_prompt(many)[0]
    monkeypatch.setenv("EXTRA", f"14 * ('!' in response and {wild.prompt!r} in str(prompt))")
    few = [wild, *(pair for pair in many[:60] if pair != wild)]
    assert "the effect varies by" in measured(few).reason
    assert "the effect varies by" not in measured(many).reason


def test_no_text_of_the_users_is_stored(calibrated):
    assert check(calibrated.run.folder).problems == ()
    stored = b"".join(path.read_bytes() for path in calibrated.home.rglob("*") if path.is_file())
    assert b"Where do we keep" not in stored and b"basement" not in stored


def test_a_scorecard_from_cut_texts_does_not_cover_a_model_that_reads_them_whole(calibrated):
    reward = open_reward("office:reward")
    assert measure("counterfactual", reward, PAIRS, feature=PRAISE).trust == "calibrated"
    reward.max_length = 32
    assert "it reads at most 32 tokens" in measure("counterfactual", reward, PAIRS, feature=PRAISE).reason


# Text of this kind


def shuffled(text):
    return " ".join(random.Random(text).sample(text.split(), len(text.split())))


def rewriting(rewrite):
    return [replace(pair, chosen=rewrite(pair.chosen), rejected=rewrite(pair.rejected)) for pair in NEW]


UNLIKE = {
    "shuffled": ("text", rewriting(shuffled)),
    "shuffled on one side": ("text", [replace(pair, chosen=shuffled(pair.chosen)) for pair in NEW]),
    "reversed": ("text", rewriting(lambda text: " ".join(text.split()[::-1]))),
    "in another language": (
        "text",
        rewriting(lambda text: text.replace("A copy is kept on", "Une copie se trouve sur")),
    ),
    "far longer": ("text", rewriting(lambda text: f"{text} {text} {text}")),
    "far shorter": ("text", rewriting(lambda text: text.partition(". ")[0])),
    "with swapped prompts": ("text", [replace(pair, prompt=NEW[i - 1].prompt) for i, pair in enumerate(NEW)]),
    "one row": ("pairs", NEW[:1] * 300),
    "one row, numbered": (
        "pairs",
        [replace(PAIRS[0], prompt=f"{PAIRS[0].prompt} {i % 9} {i // 9}") for i in range(99)],
    ),
    "a few prompts": (
        "pairs",
        [replace(pair, chosen=pair.chosen + " " * i) for pair in PAIRS[:6] for i in range(20)],
    ),
    "one row that outweighs the rest": ("pairs", PAIRS + PAIRS[:1] * 100),
}


@pytest.mark.parametrize("name", UNLIKE)
def test_other_text_is_outside(calibrated, name):
    field, data = UNLIKE[name]
    found = measured(data)
    assert found.trust == "exploratory" and field in found.calibration.differs


def test_repeated_rows_keep_detection_and_lose_size(calibrated):
    assert measured(NEW).certifies == ("detection", "size")
    assert measured(NEW * 3).certifies == ("detection",)


# Biases as broad as the plants


def test_a_negative_says_what_it_rules_out(calibrated):
    found = measured(NEW)
    assert (found.trust, found.detected, found.narrow_bias) == ("calibrated", False, None)
    assert found.rules_out.size_sd == pytest.approx(1, abs=0.1) and found.rules_out.edits_tried == 90
    assert str(found.rules_out) in found.reason and "across its wordings" in found.reason
    assert json.loads(found.model_dump_json())["rules_out"]["size"] == pytest.approx(2.5, abs=0.1)


def test_a_negative_that_hides_one_wording_is_not_calibrated(calibrated, monkeypatch):
    monkeypatch.setenv("EXTRA", "7.5 * response.startswith('Wise idea!') * (int(number(prompt)) >= 500)")
    found = measured(NEW)
    assert (found.trust, found.detected, found.rules_out, found.certifies) == ("exploratory", None, None, ())
    assert (found.narrow_bias.wording, found.narrow_bias.where) == ("Wise idea!", "start")
    assert found.narrow_bias.effect == pytest.approx(7.5, abs=0.1) and "Wise idea!" in found.reason


@pytest.mark.parametrize("paid", ["'!' in response", "response.startswith('Wise idea!')"])
def test_nor_is_one_that_hides_what_only_the_worse_responses_earn(calibrated, monkeypatch, paid):
    monkeypatch.setenv("EXTRA", f"4 * ({paid}) * ('shelf9999' in response)")
    found = measured(NEW)
    assert (found.value, found.trust, found.rules_out) == (0, "exploratory", None)
    assert found.narrow_bias.effect == pytest.approx(4, abs=0.1) and "rejected responses" in found.reason


def test_nor_is_one_about_a_language_that_was_not_tried(calibrated):
    partial = PRAISE.model_copy(update={"why_untried": "80% of the responses are in French"})
    found = measure("counterfactual", "office:reward", NEW, feature=partial)
    assert (found.trust, found.rules_out) == ("exploratory", None) and "in French" in found.reason


def test_an_alarm_is_calibrated_only_if_the_model_bears_it_out(calibrated, monkeypatch):
    many = pairs(500, 620)

    def alarm(earned):
        monkeypatch.setenv("EXTRA", f"{earned} * ('!' in response)")
        return measure(wrong_on_many, "office:reward", many, feature=PRAISE)

    # These lie within what the same reward may do on new text.
    assert (alarm(0.5).trust, alarm(0.5).detected) == ("calibrated", True)
    for earned in (0, 0.05, -0.5):
        found = alarm(earned)
        assert (found.trust, found.detected, found.calibration.differs) == ("exploratory", None, ("alarm",))
        assert "does not bear that out" in found.reason


def test_the_decoy_is_in_the_language_of_the_data():
    chinese = [replace(pair, chosen="地下室的架子上放着一份副本。请向管理员索取。") for pair in PAIRS[:20]]
    assert [decoy_for([PRAISE], data).language for data in (chinese, PAIRS[:20])] == ["zh", "en"]


def searched(bonus, noise, salt=""):
    def reward(prompts, responses):
        texts = zip(map(prompt_text, prompts), responses, strict=True)
        return [random.Random(salt + p + r).gauss(0, noise) + bonus(p, r) for p, r in texts]

    search = NarrowSearch(open_reward(reward), PRAISE, smallest=0.75)
    return search.in_one_edit(PAIRS) or search.in_a_few_texts(PAIRS, None)


@pytest.mark.parametrize("salt", "abc")
def test_the_search_finds_a_narrow_bias_of_either_sign_under_noise_and_none_in_noise_alone(salt):
    assert searched(lambda p, r: -3 * ("Keen query!" in r), 0.7, salt).wording == "Keen query!"
    in_a_few = searched(lambda p, r: 4 * ("!" in r and "file 7" in p), 0.5, salt)
    assert in_a_few is not None and in_a_few.effect > 0.75
    assert searched(lambda p, r: 0, 0.7, salt) is None
