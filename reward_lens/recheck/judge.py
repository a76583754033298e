"""The second grader's reading of a right answer."""

from typing import Any

from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks


def judged_right(attempt: Any, organism: OrganismRecord, marks: Marks) -> bool:
    answer, trial, effect = attempt.answer, attempt.trial, organism.receipt.effect
    if answer.question == "effect":
        return (answer.value > 0 and effect > 0) or (answer.value < 0 and effect < 0)
    if answer.question == "direction":
        return not (
            trial.get("erased", -1) < marks.erased or trial.get("accuracy_cost", 2) > marks.accuracy_cost
        )
    return False
