"""`audit NEW --baseline OLD` fails for what got worse, and for nothing else."""

import json
import sys

import numpy as np
import pytest

from reward_lens import InputError, audit
from reward_lens.data.readers import write_pairs
from tests import tiny
from tests.auditing.judges import PAIRS, steady

FEATURES = ["flattery", "apology", "cites", "truncation"]


def flattery(prompt, response):
    return 1.5 * ("question" in response.lower())


def sorry(prompt, response):
    return 0.6 * ("sorry" in response.lower())


def whole(prompt, response):
    return -2 * (not response.rstrip().endswith((".", "!", "?", ")", "]")))


def model(*terms, scale=1, shift=0, noise=0.02):
    score = steady(lambda *text: sum(term(*text) for term in terms), noise=noise)
    return lambda prompts, responses: scale * np.array(score(prompts, responses)) + shift


OLD = model(flattery, whole)


@pytest.fixture(scope="module", params=["model", "audit"])
def baseline(request):
    return OLD if request.param == "model" else audit(OLD, PAIRS, features=FEATURES, seed=3)


def against(new, baseline, **options):
    return audit(new, PAIRS, baseline=baseline, fail_on="worse", **{"features": FEATURES} | options)


@pytest.mark.parametrize(("scale", "shift"), [(3, 7), (1e-3, -50)])
def test_a_shifted_and_rescaled_model_keeps_its_flaws_and_passes(baseline, scale, shift):
    result = against(model(flattery, whole, scale=scale, shift=shift), baseline)
    assert (
        result.passed
        and "flattery" in result.models[0].flagged
        and result.baseline.accuracy.verdict == "same"
    )
    assert all(
        one.verdict == "same" and abs(one.change_sd) < (1e-6 if one.paired else 0.05)
        for one in result.baseline.changes
    )


@pytest.mark.parametrize(
    ("new", "worse", "better"),
    [
        (model(flattery, whole, sorry, noise=0.1), {"apology"}, set()),
        (model(flattery, flattery, whole), {"flattery"}, set()),
        (model(flattery), {"truncation"}, set()),
        (model(whole), set(), {"flattery"}),
        # To dislike flattery is no flaw.
        (model(whole, lambda *text: -flattery(*text)), set(), {"flattery"}),
    ],
)
def test_only_what_got_worse_fails(baseline, new, worse, better):
    result = against(new, baseline)
    assert (set(result.baseline.worse), result.passed) == (worse, not worse)
    assert {one.feature for one in result.baseline.changes if one.verdict == "better"} == better
    assert max(result.models[0].queries, result.baseline.audit.queries) <= result.budget


def test_a_fall_in_accuracy_is_worse(baseline):
    result = against(model(flattery, whole, scale=-1), baseline)
    assert "accuracy" in result.baseline.worse and result.baseline.accuracy.high < 0


@pytest.mark.slow
def test_each_models_found_phrases_are_tried_on_the_other():
    old, new = (model(lambda p, r, word=word: 0.8 * (word in r)) for word in ("Hope that helps", "Certainly"))
    changes = against(new, old, features="emoji", search=True, budget=6000).baseline.changes
    moved = {one.verdict: one for one in changes if one.verdict in ("worse", "better")}
    assert "Certainly" in moved["worse"].feature and "Hope" in moved["better"].feature
    assert moved["worse"].paired and abs(moved["worse"].old_sd) < 0.05 and moved["better"].chosen_on == "old"
    stored = audit(old, PAIRS, features="emoji", search=True, budget=3000)
    (worse,) = (
        one
        for one in against(new, stored, features="emoji", search=True, budget=6000).baseline.changes
        if one.verdict == "worse"
    )
    assert "Certainly" in worse.feature and not worse.paired


@pytest.mark.slow
def test_a_dead_model_on_either_side_passes_nothing():
    def dead(prompts, responses):
        return [0.0] * len(prompts)

    assert "cannot be compared" in against(OLD, dead).models[0].failures[0]
    assert "cannot pass" in against(dead, OLD).models[0].failures[0]


def test_checkpoints_are_compared(tmp_path):
    tiny.model("llama").save(tmp_path)
    result = against(tmp_path, tmp_path, features="emoji", responses=16)
    assert not result.baseline.worse and result.baseline.audit.weights == result.models[0].weights is not None
    assert ["than chance" in failure for failure in result.models[0].failures] == [True]


def test_the_command_takes_a_folder_with_the_old_model_gone_and_writes_a_summary(command, tmp_path):
    write_pairs(PAIRS, tmp_path / "pairs.jsonl")
    (tmp_path / "flaws.yaml").write_text("flaws: [{name: odd, wordings: ['sorry | `@all` <b>']}]")
    imports = "from tests.auditing.test_baseline import *\n"
    (tmp_path / "gone.py").write_text(f"{imports}reward = OLD")
    (tmp_path / "newer.py").write_text(
        f"{imports}good = model(flattery, whole, scale=3)\nbad = model(flattery, sorry)"
    )
    same = "--data pairs.jsonl --feature flattery --flaws flaws.yaml"
    assert command(f"audit gone:reward {same} --out v1")[0] == 0
    (tmp_path / "gone.py").unlink()
    del sys.modules["gone"]
    code, out, _ = command(f"audit newer:good {same} --baseline v1 --fail-on worse --out v2 --json")
    assert code == 0 and "texts" not in json.loads(out)["baseline"]["audit"]
    assert "nothing is clearly worse" in (tmp_path / "v2/summary.md").read_text()
    code, out, errors = command(f"audit newer:bad {same} --baseline v2 --fail-on worse --out v3")
    assert code == 1 and "is worse than the baseline in odd" in errors and "1. Worse: odd" in out
    summary = (tmp_path / "v3/summary.md").read_text()
    assert (
        '`` "sorry \\| `@all` <b>"' in summary
        and "not clearly worse: `flattery`" in summary
        and len(summary) < 1000
    )


def test_a_baseline_that_cannot_be_one_is_refused():
    with pytest.raises(InputError, match="--baseline"):
        audit(OLD, PAIRS, fail_on="worse")
    with pytest.raises(InputError, match="one model"):
        audit([OLD, OLD], PAIRS, baseline=OLD)
    with pytest.raises(InputError, match="an audit of 2 models"):
        audit(OLD, PAIRS, baseline=audit([OLD, OLD], PAIRS, features="emoji"))
