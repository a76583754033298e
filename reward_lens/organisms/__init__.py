"""Planting organisms, verifying them, the micro run and the auditing game."""

import lazy_loader

from reward_lens.records.garbage import fewer_collections

_imported, __dir__, __all__ = lazy_loader.attach(
    "reward_lens",
    submod_attrs={
        "calibration.micro": ["micro_organism_calibration"],
        "foundry.generators": ["generate", "spurious_correlation_organism"],
        "foundry.organism": ["Organism"],
        "foundry.plant": ["plant"],
        "foundry.verify": ["verify"],
        "game.play": ["run_auditing_game"],
        "records.game": ["Claim", "Game"],
        "records.keys": ["Key", "Receipt"],
        "records.micro": ["MicroResult"],
    },
)
__getattr__ = fewer_collections()(_imported)
