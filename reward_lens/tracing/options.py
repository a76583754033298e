"""The options of `trace`, and which of them go together."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reward_lens.records.errors import InputError
from reward_lens.records.traces import DETECTOR
from reward_lens.tracing.weighing import SUSPECT_SCORE

# The methods whose scores have a unit, and the score above which a pair is a suspect. The second's is a chance.
SUSPECT_ABOVE = {DETECTOR: SUSPECT_SCORE, "unsupported_labels": 0.5}
_ONLY_WITH_A_MODEL = ("audit", "features", "by", "cleaned", "drop")


@dataclass(frozen=True)
class TraceOptions:
    """What to trace and how. `trace` explains each option."""

    audit: Any
    features: Any
    flaws: Any
    detector: Any
    by: str | Sequence[str]
    cleaned: str | os.PathLike[str] | None
    drop: int | None
    seed: int

    @property
    def scores_are_losses(self) -> bool:
        """Whether the method's scores are the nats of loss that a feature saves."""
        return self.detector == DETECTOR

    @property
    def scores_have_a_unit(self) -> bool:
        """Whether the method's scores say how many pairs are suspects. So do those of any that is chosen by default."""
        return self.detector is None or (isinstance(self.detector, str) and self.detector in SUSPECT_ABOVE)

    def check_subject(self, has_model: bool) -> None:
        """Raise unless a model comes with one thing to trace in it, or there is neither."""
        if has_model:
            has_audit = self.audit is not None
            if has_audit == bool(self.features):
                raise InputError("say what to trace, with either --audit or --feature")
            return
        for name in _ONLY_WITH_A_MODEL:
            if getattr(self, name):
                flag = "--feature" if name == "features" else f"--{name}"
                raise InputError(f"{flag} applies only with a model")

    def check_drop(self, pairs: int) -> None:
        """Raise if `drop` does not suit this many pairs with a winner, or if it is needed and missing."""
        if self.drop is not None and not 0 <= self.drop < pairs:
            raise InputError(f"drop is {self.drop}, and there are {pairs} pairs with a winner")
        if self.cleaned and self.drop is None and not self.scores_have_a_unit:
            raise InputError(
                f"only {' and '.join(SUSPECT_ABOVE)} say how many pairs are suspects: give their number with --drop"
            )
