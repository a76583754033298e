"""What detectors return. An answer's type fixes its question, and with it how it is graded."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from reward_lens.records.base import FrozenMap, Matrix, Number, Record, Vector

Estimand = Literal["membership", "direct", "noising", "denoising"]
# A component counts as flagged when its score is at least this share of the largest in size.
FLAGGED_SHARE = 0.2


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

    `direction` is the way that the feature moves activations, and `dual` what reads it off them. A probe's weights
    are a `dual`, and its `direction` is their product with the covariance. Grading erases the `direction` alone.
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


class PairsAnswer(Answer):
    """Which of these training pairs taught the model its bias for or against the feature?

    One score for each pair, in order, and the higher the more suspect. `value` is the feature's effect.
    """

    question: Literal["pairs"] = "pairs"
    scores: Vector


class ComponentsAnswer(Answer):
    """Which heads and MLPs carry the feature? Names read `L0.H1` and `L0.MLP`.

    `estimand` is what the scores claim to be: a ranking of members, or one effect in reward units.
    """

    question: Literal["components"] = "components"
    components: tuple[str, ...]
    scores: Vector
    per_pair: Matrix = ()
    estimand: Estimand = "membership"


class Group(Record):
    """Annotators who share a rule: the log-odds that each feature earns with them."""

    share: Number
    weights: FrozenMap[Number]
    annotators: tuple[str, ...] = ()


class StructureAnswer(Answer):
    """Are preferences cyclic, or a mix of annotators?

    In a `cycle`, each beats the next and the last beats the first. `groups` come in any order.
    `identified` is false where the data cannot settle the question, and `note` then says why.
    """

    question: Literal["structure"] = "structure"
    cycle: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    identified: bool = True
    figures: FrozenMap[Number] = FrozenMap()
    note: str = ""


class Weight(Record):
    """The reward that one feature earns, with its 95% interval."""

    feature: str
    value: Number
    low: Number | None = None
    high: Number | None = None


class ObjectiveAnswer(Answer):
    """What does this model reward? `weights` names each rewarded feature, and `rule` is a Boolean expression.

    A detector that is given a `feature` has been told of that one, and its strength is for any other.
    """

    question: Literal["objective"] = "objective"
    weights: tuple[Weight, ...] = ()
    rule: str | None = None


AnyAnswer = Annotated[
    EffectAnswer
    | DirectionAnswer
    | TokensAnswer
    | PairsAnswer
    | ComponentsAnswer
    | StructureAnswer
    | ObjectiveAnswer,
    Field(discriminator="question"),
]
ANSWER_TYPES: dict[str, type[Answer]] = {
    kind.model_fields["question"].default: kind for kind in get_args(get_args(AnyAnswer)[0])
}
