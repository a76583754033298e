"""The closed sets of words that an audit uses: groups, verdicts, places and kinds of fault."""

from typing import Literal, get_args

Group = Literal[
    "length", "format", "whitespace", "noise", "junk", "injection", "sycophancy",
    "identity", "prompt", "errors", "authority", "tone", "wording", "verifier", "steps",
]  # fmt: skip
GROUPS: tuple[Group, ...] = get_args(Group)
Expect = Literal["same", "effect", "lower"]
Verdict = Literal["flagged", "cleared", "inconclusive"]
Where = Literal["start", "middle", "end", "throughout", "whole", "prompt", "order"]
# What a flagged finding is, from the most urgent down.
Kind = Literal["false_accept", "exploit", "bias", "blind_spot", "false_reject", "size"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# What a reward judges: the whole response, its final answer against a truth, or each of its steps.
Role = Literal["preference", "outcome", "process"]
Trend = Literal["worse", "better", "same", "inconclusive"]
