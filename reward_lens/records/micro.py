"""What the micro run returns."""

from reward_lens.records.base import Record
from reward_lens.records.keys import Receipt


class MicroDetection(Record):
    """The figures are for `direction` detectors, and the cosine only for one after the final norm."""

    found: bool
    reason: str
    ood_auc: float | None = None
    cosine_with_reward: float | None = None
    erased: float | None = None


class MicroResult(Record):
    """`recovered` means that the rule governs out of distribution, and that the detector found it."""

    recovered: bool
    verification: Receipt
    detector: MicroDetection
