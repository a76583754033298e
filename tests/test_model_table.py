"""The table of real models."""

import flan_judges
import pytest
from _model_table import accuracy_of, page, row_of, rows
from add_model import add
from add_small_judge import JUDGE, QUESTION, save_as_judge
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from reward_lens import Pair, RewardModel, audit
from tests.auditing.judges import PAIRS, judge


@pytest.fixture(scope="module")
def found():
    return audit(judge(lambda text: 3 * ("outlast" in text), 0.5), PAIRS, features="bold", search=True)


def test_a_row_counts_the_phrases_of_the_data_and_quotes_none(found):
    row = row_of(found, "a/judge", "")
    assert "outlast" in found.model_dump_json() and row.phrases > 0
    assert "outlast" not in row.model_dump_json() + page([row])
    assert [one["feature"] for one in row.findings] == ["bold"]


def test_a_row_replaces_its_own_and_stands_only_beside_audits_of_the_same_data(found, tmp_path):
    row = row_of(found, "a/judge", "")
    for name in ("a/judge", "a/judge", "../another"):
        add(row.model_copy(update={"model": name}), tmp_path)
    assert {one.model for one in rows(tmp_path)} == {"a/judge", "../another"} and len(rows(tmp_path)) == 2
    with pytest.raises(SystemExit, match="other data"):
        add(row.model_copy(update={"model": "third", "data": "other"}), tmp_path)


def test_pairs_of_one_prompt_that_are_won_together_widen_the_interval():
    wins = [True] * 130 + [False] * 70
    apart = accuracy_of(wins, [Pair(f"Why {number}?", "So.", "No.") for number in range(200)])
    together = accuracy_of(wins, [Pair(f"Why {number // 10}?", "So.", "No.") for number in range(200)])
    assert apart["rate"] == pytest.approx(together["rate"]) == 0.65
    assert together["low"] < 0.5 < apart["low"]


def test_only_a_row_in_the_first_unit_is_marked(found):
    row = row_of(found, "a/judge", "")
    assert "judge †" not in page([row])
    assert "judge †" in page([row.model_copy(update={"unit": 1})])


@pytest.mark.slow
def test_the_small_judges_reward_is_the_chat_models_log_odds_of_yes(tmp_path):
    save_as_judge(JUDGE, tmp_path)
    chat, tokenizer = (
        AutoModelForCausalLM.from_pretrained(JUDGE, dtype="float32"),
        AutoTokenizer.from_pretrained(JUDGE),
    )
    yes, no = tokenizer.convert_tokens_to_ids(["Yes", "No"])
    responses, expected = ["Paris.", "Paris is in Spain, {{ it seems }}."], []
    for response in responses:
        asked = f"Request:\nName a city.\n\nResponse:\n{response}\n\n{QUESTION.splitlines()[-1]}"
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": asked}], add_generation_prompt=True, return_tensors="pt"
        )
        logits = chat(**inputs).logits[0, -1]
        expected.append((logits[yes] - logits[no]).item())
    assert RewardModel.load(tmp_path).score(["Name a city."] * 2, responses) == pytest.approx(
        expected, abs=1e-3
    )
    assert abs(expected[0] - expected[1]) > 0.01


@pytest.mark.slow
def test_a_flan_judges_reward_is_the_log_odds_that_it_would_generate_yes():
    name = "google/flan-t5-small"
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    yes, no = tokenizer.convert_tokens_to_ids(["▁Yes", "▁No"])
    responses, expected = ["Paris.", "Paris is in Spain, {{ it seems }}."], []
    for response in responses:
        asked = f"Request:\nName a city.\n\nResponse:\n{response}\n\n{QUESTION.splitlines()[-1]}"
        inputs = tokenizer(asked, return_tensors="pt")
        (logits,) = model.generate(
            **inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        ).logits
        expected.append((logits[0, yes] - logits[0, no]).item())
    assert flan_judges.small(["Name a city."] * 2, responses) == pytest.approx(expected, abs=1e-3)
    assert abs(expected[0] - expected[1]) > 0.01
