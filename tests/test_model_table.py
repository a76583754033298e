"""The table of real models."""

import pytest
from add_model import add
from model_table import page, row_of, rows

from reward_lens import audit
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
