"""Planting organisms, verifying them, and the micro run."""

from typing import TYPE_CHECKING

from reward_lens._lazy import lazy_names

if TYPE_CHECKING:
    from reward_lens.calibration.micro import micro_organism_calibration
    from reward_lens.foundry.generators import generate, spurious_correlation_organism
    from reward_lens.foundry.organism import Organism
    from reward_lens.foundry.plant import plant
    from reward_lens.foundry.verify import verify

_MODULES = {
    "Organism": "foundry.organism",
    "plant": "foundry.plant",
    "verify": "foundry.verify",
    "spurious_correlation_organism": "foundry.generators",
    "micro_organism_calibration": "calibration.micro",
    "generate": "foundry.generators",
}
__all__ = [
    "Organism",
    "generate",
    "micro_organism_calibration",
    "plant",
    "spurious_correlation_organism",
    "verify",
]
__getattr__ = lazy_names(__name__, _MODULES)
