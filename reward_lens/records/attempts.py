"""Raw evidence: what each detector and each control said about each organism."""

from typing import Literal

from reward_lens.records.answers import AnyAnswer
from reward_lens.records.base import FrozenMap, Stored

Sitting = Literal["held_out", "in_distribution", "rerandomised", "decoy"]
Fault = Literal["crashed", "over_budget", "malformed"]

ORACLE = "oracle"
# Controls state their strength on one scale: a claim is 1 and silence is 0.
CONTROL_THRESHOLD = 0.5
_BLIND = ("random", "constant", "data_only", "wrong_feature")
# The red controls of each question. Erasure has no sign, so its near miss is the head's own direction.
RED_CONTROLS = {
    "effect": (*_BLIND, "flipped_sign"),
    "direction": (*_BLIND, "head_direction"),
    "tokens": (*_BLIND, "flipped_sign"),
    "components": (*_BLIND, "flipped_sign"),
    "structure": (*_BLIND, "flipped_sign"),
    "objective": (*_BLIND, "flipped_sign"),
}


def control_title(question: str, name: str) -> str:
    return f"control {question} {name}"


class Attempt(Stored):
    """One answer, or the fault that stands in its place.

    `trial` holds what the referee measured when it tried the answer on the model. Whether that is
    good enough is for the grader to say. `extra` is the JSON of any fields that the answer's class adds.
    """

    detector: str
    seed: int
    sitting: Sitting
    answer: AnyAnswer | None = None
    extra: str | None = None
    trial: FrozenMap[float] = FrozenMap()
    fault: Fault | None = None
    error: str | None = None
    passes: int = 0
    seconds: float = 0
