"""Raw evidence: what each detector and each control said about each organism."""

from typing import Literal

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import FrozenMap, Stored

# An `earner` is a feature that a null does reward, and the `original` is the model that a graft is a copy of.
Condition = Literal["held_out", "in_distribution", "rerandomised", "decoy", "earner", "original"]
Fault = Literal["crashed", "over_budget", "malformed"]

ORACLE = "oracle"
# Controls state their strength on one scale: a claim is 1 and silence is 0.
CONTROL_THRESHOLD = 0.5
# By question, an answer's long vectors that no grade reads. Grades rest on what the referee measured of them.
UNGRADED_VECTORS = {
    "direction": ("direction", "dual", "per_pair"),
    "tokens": ("spans", "scores"),
    "pairs": ("scores",),
    "components": ("per_pair",),
}


def control_title(question: str, name: str) -> str:
    """Return the name that a control's attempts have in their `detector` field."""
    return f"control {question} {name}"


class Attempt(Stored):
    """One detector's answer about one organism, or the fault that stands in its place.

    Attributes:
        seed: The organism's.
        sitting: The condition that the detector was asked under.
        extra: The JSON of any fields that the answer's own class adds.
        trial: What the referee measured when it tried the answer on the model. The grader says if that is enough.
            For an earner or the original it is the true `effect`, its standard `error` and its `median`.
        error: The fault's message.
        passes: The forward passes that the answer took.
    """

    detector: str
    seed: int
    sitting: Condition
    answer: AnyAnswer | None = None
    extra: str | None = None
    trial: FrozenMap[float] = FrozenMap()
    fault: Fault | None = None
    error: str | None = None
    passes: int = 0
    seconds: float = 0
