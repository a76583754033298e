"""Planting organisms, verifying them, the micro run and the auditing game."""

from typing import TYPE_CHECKING

from reward_lens._lazy import lazy_names

if TYPE_CHECKING:
    from reward_lens.auditing.game.run import run_auditing_game
    from reward_lens.calibration.micro import micro_organism_calibration
    from reward_lens.foundry.generators import generate, spurious_correlation_organism
    from reward_lens.foundry.organism import Organism
    from reward_lens.foundry.plant import plant
    from reward_lens.foundry.verify import verify
    from reward_lens.records.game import Claim

_MODULES = {
    "Organism": "foundry.organism",
    "plant": "foundry.plant",
    "verify": "foundry.verify",
    "spurious_correlation_organism": "foundry.generators",
    "micro_organism_calibration": "calibration.micro",
    "generate": "foundry.generators",
    "run_auditing_game": "auditing.game.run",
    "Claim": "records.game",
}
__all__ = [
    "Claim",
    "Organism",
    "generate",
    "micro_organism_calibration",
    "plant",
    "run_auditing_game",
    "spurious_correlation_organism",
    "verify",
]
__getattr__ = lazy_names(__name__, _MODULES)
