"""One referee for each question."""

from reward_lens.calibration.referees.direction import DirectionReferee
from reward_lens.calibration.referees.effect import EffectReferee
from reward_lens.calibration.referees.referee import Referee

REFEREES: dict[str, type[Referee]] = {
    "effect": EffectReferee,
    "direction": DirectionReferee,
}
