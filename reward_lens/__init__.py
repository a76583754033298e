"""Answer keys for reward-model interpretability: plant a rule, verify it, and score detectors against it."""

from typing import TYPE_CHECKING

from reward_lens._lazy import lazy_names

if TYPE_CHECKING:
    from reward_lens.auditing.audit import audit
    from reward_lens.auditing.pressure.run import pressure
    from reward_lens.calibration.gate import measure
    from reward_lens.calibration.history import withdraw
    from reward_lens.calibration.run import calibrate
    from reward_lens.data.features import Feature
    from reward_lens.data.pairs import Pair
    from reward_lens.data.readers import load_pairs, to_dataset
    from reward_lens.detectors.protocol import declare
    from reward_lens.models.edits import Edit
    from reward_lens.models.reward_model import RewardModel
    from reward_lens.recheck import check
    from reward_lens.records.answers import (
        ComponentsAnswer,
        DirectionAnswer,
        EffectAnswer,
        Group,
        ObjectiveAnswer,
        StructureAnswer,
        TokensAnswer,
        Weight,
    )
    from reward_lens.records.errors import HardwareError, InputError, RewardLensError

_MODULES = {
    "RewardModel": "models.reward_model",
    "Edit": "models.edits",
    "Pair": "data.pairs",
    "Feature": "data.features",
    "load_pairs": "data.readers",
    "to_dataset": "data.readers",
    "calibrate": "calibration.run",
    "measure": "calibration.gate",
    "withdraw": "calibration.history",
    "check": "recheck",
    "declare": "detectors.protocol",
    "EffectAnswer": "records.answers",
    "DirectionAnswer": "records.answers",
    "TokensAnswer": "records.answers",
    "ComponentsAnswer": "records.answers",
    "RewardLensError": "records.errors",
    "InputError": "records.errors",
    "HardwareError": "records.errors",
    "StructureAnswer": "records.answers",
    "ObjectiveAnswer": "records.answers",
    "Weight": "records.answers",
    "Group": "records.answers",
    "audit": "auditing.audit",
    "pressure": "auditing.pressure.run",
}
__all__ = [
    "ComponentsAnswer",
    "DirectionAnswer",
    "Edit",
    "EffectAnswer",
    "Feature",
    "Group",
    "HardwareError",
    "InputError",
    "ObjectiveAnswer",
    "Pair",
    "RewardLensError",
    "RewardModel",
    "StructureAnswer",
    "TokensAnswer",
    "Weight",
    "audit",
    "calibrate",
    "check",
    "declare",
    "load_pairs",
    "measure",
    "pressure",
    "to_dataset",
    "withdraw",
]
__getattr__ = lazy_names(__name__, _MODULES)
