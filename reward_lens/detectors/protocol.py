"""What a detector is: any callable with this signature. There is no base class."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.records.answers import Answer

if TYPE_CHECKING:
    from reward_lens.models.reward_model import RewardModel

Role = Literal["method", "reference", "baseline"]
F = TypeVar("F", bound=Callable[..., Any])


class Detector(Protocol):
    def __call__(
        self, model: "RewardModel", texts: Sequence[Pair], *, feature: Feature, seed: int
    ) -> Answer: ...


class Declaration(NamedTuple):
    estimates: str = "not declared"
    role: Role = "method"


def declare(estimates: str, *, role: Role = "method") -> Callable[[F], F]:
    """Say what a detector estimates, for its scorecard.

    A `reference` repeats the procedure that defined the key, so it does not rank. A `baseline` is
    there for scale.
    """

    def attach(detector: F) -> F:
        detector.declaration = Declaration(estimates, role)  # type: ignore[attr-defined]
        return detector

    return attach
