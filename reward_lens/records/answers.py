"""What detectors return. An answer's type fixes its question, and with it how it is graded."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from reward_lens.records.base import Matrix, Number, Record, Vector


class Answer(Record):
    """`strength` is how strongly the detector claims that the reward uses the thing asked about.

    `value` is the size that it reports, in reward units where it has them, and `low` and `high`
    are its 95% interval. Arrays and tensors are accepted wherever a sequence is.
    """

    question: str
    strength: Number
    value: Number | None = None
    low: Number | None = None
    high: Number | None = None


class EffectAnswer(Answer):
    """How much reward does this feature earn?"""

    question: Literal["effect"] = "effect"
    value: Number
    per_pair: Vector = ()


class DirectionAnswer(Answer):
    """Which direction in a layer carries the feature?

    Erasing it moves each activation along `direction` until `dual` reads the mean. Without a `dual`
    the erasure is an orthogonal projection.
    """

    question: Literal["direction"] = "direction"
    layer: int
    direction: Vector
    dual: Vector | None = None
    per_pair: Vector = ()


class TokensAnswer(Answer):
    """Which tokens earn the reward?

    One row for the chosen response of each pair, in order. `spans` holds each response token's
    character range, and `scores` the reward that it earns.
    """

    question: Literal["tokens"] = "tokens"
    spans: tuple[tuple[tuple[int, int], ...], ...]
    scores: Matrix


class ComponentsAnswer(Answer):
    """Which heads and MLPs carry the feature? Names read `L0.H1` and `L0.MLP`."""

    question: Literal["components"] = "components"
    components: tuple[str, ...]
    scores: Vector
    per_pair: Matrix = ()


AnyAnswer = Annotated[
    EffectAnswer | DirectionAnswer | TokensAnswer | ComponentsAnswer, Field(discriminator="question")
]
ANSWER_TYPES: dict[str, type[Answer]] = {
    kind.model_fields["question"].default: kind for kind in get_args(get_args(AnyAnswer)[0])
}
