"""The second grader. It decides a finished run again from its folder, and shares no code with the first."""

from reward_lens.recheck.check import Checked, check

__all__ = ["Checked", "check"]
