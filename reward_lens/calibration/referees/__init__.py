"""One referee for each question."""

from reward_lens.calibration.referees.components import ComponentsReferee
from reward_lens.calibration.referees.direction import DirectionReferee
from reward_lens.calibration.referees.effect import EffectReferee
from reward_lens.calibration.referees.objective import ObjectiveReferee
from reward_lens.calibration.referees.referee import Referee
from reward_lens.calibration.referees.structure import StructureReferee
from reward_lens.calibration.referees.tokens import TokensReferee

REFEREES: dict[str, type[Referee]] = {
    "effect": EffectReferee,
    "direction": DirectionReferee,
    "tokens": TokensReferee,
    "components": ComponentsReferee,
    "structure": StructureReferee,
    "objective": ObjectiveReferee,
}
