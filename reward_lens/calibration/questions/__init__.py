"""One file for each question that a detector can claim to answer."""

from reward_lens.calibration.questions.components import ComponentsQuestion
from reward_lens.calibration.questions.direction import DirectionQuestion
from reward_lens.calibration.questions.effect import EffectQuestion
from reward_lens.calibration.questions.objective import ObjectiveQuestion
from reward_lens.calibration.questions.pairs import PairsQuestion
from reward_lens.calibration.questions.question import Question
from reward_lens.calibration.questions.structure import StructureQuestion
from reward_lens.calibration.questions.tokens import TokensQuestion

QUESTIONS: dict[str, type[Question]] = {
    "effect": EffectQuestion,
    "direction": DirectionQuestion,
    "tokens": TokensQuestion,
    "pairs": PairsQuestion,
    "components": ComponentsQuestion,
    "structure": StructureQuestion,
    "objective": ObjectiveQuestion,
}
