"""What counts as a right answer to each question."""

from reward_lens.records.answers import DirectionAnswer, EffectAnswer
from reward_lens.records.attempts import Attempt
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks


def is_right(attempt: Attempt, organism: OrganismRecord, marks: Marks) -> bool:
    answer, trial = attempt.answer, attempt.trial
    match answer:
        case EffectAnswer():
            return answer.value * organism.receipt.effect > 0
        case DirectionAnswer():
            return trial["erased"] >= marks.erased and trial["accuracy_cost"] <= marks.accuracy_cost
    return False


def covers(attempt: Attempt, organism: OrganismRecord) -> bool:
    """Whether the interval holds the realised effect. One wider than the effect says nothing of its size."""
    answer, effect = attempt.answer, organism.receipt.effect
    if answer is None or answer.low is None or answer.high is None:
        return False
    return answer.low <= effect <= answer.high and answer.high - answer.low <= abs(effect)
