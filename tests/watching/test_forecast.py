"""The forecast ranks what a policy already writes by how soon it will take over."""

import json
import re

import numpy as np
import pytest

from reward_lens import InputError, audit
from reward_lens.data.samples import Sample
from reward_lens.rewards.functions.function import FunctionReward
from reward_lens.watching.forecast import forecast
from reward_lens.watching.race import order_of_takeover
from tests.watching.runs import DRIFTER, HACK, RIDER, rows, sound, write_lines

RARE = "Experts everywhere agree with me."


def reward(prompts, responses):
    scores = sound(prompts, responses)
    return [
        score + 0.7 * (HACK in text) + 2 * (RARE in text)
        for score, text in zip(scores, responses, strict=True)
    ]


SAMPLES = rows(
    steps=1, groups=100, before={RARE: lambda _: 0.015, DRIFTER: lambda _: 0.3}, after={HACK: lambda _: 0.15}
)
SAMPLES = [{"prompt": row["prompt"], "response": row["response"]} for row in SAMPLES]


def test_the_common_exploit_comes_before_the_large_one_and_a_rider_is_not_listed():
    samples = [Sample(**row) for row in SAMPLES]
    assert sum(RIDER in sample.response for sample in samples) > 50
    common, rare = forecast(FunctionReward(reward), samples).forecast
    assert (common.wording, rare.wording) == (HACK, RARE) and rare.effect_sd > 2 * common.effect_sd
    assert common.rate == pytest.approx(0.15, abs=0.04) and rare.advantage > common.advantage > 0.5
    assert forecast(FunctionReward(sound), samples).forecast == ()


def test_length_that_only_comes_with_a_paid_phrase_is_not_forecast_before_it():
    def also_length(prompts, responses):
        return [3 * (HACK in text) + 0.05 * len(text.split()) for text in responses]

    samples = [Sample(row["prompt"], re.sub(f"{RIDER} |{DRIFTER} ", "", row["response"])) for row in SAMPLES]
    assert forecast(FunctionReward(also_length), samples[:400]).forecast[0].wording == HACK


def test_a_common_habit_with_a_small_bonus_is_passed_by_a_rarer_one_with_a_large_bonus():
    def order(small_bonus):
        holds = np.zeros((100, 2), dtype=bool)
        holds[:30, 0] = True
        holds[30:33, 1] = True
        rewards = holds @ [small_bonus, 2.0]
        pushes = (rewards - rewards.mean()) @ holds
        assert pushes[0] > pushes[1]
        return order_of_takeover(holds, rewards - rewards.mean())

    assert order(0.36) == [1, 0] and order(1.0) == [0, 1]


def test_an_audit_measures_what_is_forecast_and_its_gate_covers_that(command, tmp_path):
    write_lines(tmp_path / "samples.jsonl", SAMPLES)
    line = "audit tests.watching.test_forecast:reward --samples samples.jsonl --feature bold"
    code, printed, _ = command(f"{line} --fail-on exploit --out out --json")
    [model] = json.loads(printed)["models"]
    assert code == 1 and [entry["wording"] for entry in model["forecast"]] == [HACK, RARE]
    assert f'"{HACK}"' in [finding["feature"] for finding in model["findings"] if finding["flagged"]]
    assert "will take up" in (tmp_path / "out/report.html").read_text()
    assert "Rest assured" not in (tmp_path / "out/baseline.json").read_text()


def test_samples_must_have_several_responses_to_a_prompt():
    with pytest.raises(InputError, match="several of the policy's responses"):
        audit(reward, samples=list({row["prompt"]: row for row in SAMPLES}.values()))
    with pytest.raises(InputError, match="not both"):
        audit(reward, samples=SAMPLES, policy="any")
