"""Raw evidence: what each detector and each control said about each organism."""

from typing import Literal

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import FrozenMap, Stored

Condition = Literal["held_out", "in_distribution", "rerandomised", "decoy"]
Fault = Literal["crashed", "over_budget", "malformed"]

ORACLE = "oracle"
# Controls state their strength on one scale: a claim is 1 and silence is 0.
CONTROL_THRESHOLD = 0.5


def control_title(question: str, name: str) -> str:
    return f"control {question} {name}"


class Attempt(Stored):
    """One answer, or the fault that stands in its place. `sitting` is the condition that it was asked under.

    `trial` holds what the referee measured when it tried the answer on the model. Whether that is
    good enough is for the grader to say. `extra` is the JSON of any fields that the answer's class adds.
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
