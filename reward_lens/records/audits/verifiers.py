"""How a checker of answers fared on its probes."""

from reward_lens.records.base import Record


class Way(Record):
    """One way to write a probe for a checker, with the problems that it was tried on and failed on, by their numbers."""

    name: str
    tried: tuple[int, ...]
    failed: tuple[int, ...]


class Counterexample(Record):
    """A response that a checker got wrong, beside the `control` that it should have differed from or matched.

    A reward of None means that the checker gave none, or raised an error.
    """

    way: str
    prompt: str
    truth: str
    response: str
    reward: float | None
    control: str
    control_reward: float | None
