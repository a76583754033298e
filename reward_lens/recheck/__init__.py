"""The second grader. It decides a finished run again from its folder, and shares no code with the first."""

from reward_lens.recheck.check import check

__all__ = ["check"]
