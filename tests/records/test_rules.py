import pytest
from hypothesis import given
from hypothesis import strategies as st

from reward_lens import InputError
from reward_lens.records.rules import combinations, parse_rule

# Each case is a rule's text with its truth table over a, b and c, worked out without the parser.
ROWS = list(combinations(3))
LEAVES = st.sampled_from([(name, [row[i] for row in ROWS]) for i, name in enumerate("abc")])
OPERATORS = {"AND": bool.__and__, "or": bool.__or__, "^": bool.__xor__}


def joined(left, operator, right, negated):
    table = [OPERATORS[operator](a, b) != negated for a, b in zip(left[1], right[1], strict=True)]
    return f"{'NOT ' * negated}({left[0]} {operator} {right[0]})", table


@given(
    st.recursive(
        LEAVES,
        lambda part: st.builds(joined, part, st.sampled_from(list(OPERATORS)), part, st.booleans()),
        max_leaves=8,
    )
)
def test_a_parsed_rule_has_the_truth_table_that_it_was_written_from(case):
    text, table = case
    assert list(parse_rule(text).table("abc")) == table


def test_not_binds_tightest_then_and_then_xor_then_or():
    assert parse_rule("NOT a AND b XOR c OR d") == parse_rule("(((NOT a) AND b) XOR c) OR d")
    assert [parse_rule(text).depth for text in ("NOT a", "a & b & c", "(a | b) & !c")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the end"),
        ("a AND", "the end"),
        ("a b", "expected AND, OR or XOR"),
        ("(a OR b", "not closed"),
        ("a OR b)", "before '\\)'"),
        ("__import__('os').system('true')", "feature's name"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
        (" AND ".join("abcdefghi"), "the limit is 8"),
    ],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_rule(text)
