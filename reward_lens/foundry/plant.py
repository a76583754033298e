"""Planting one organism."""

import os
from pathlib import Path

from reward_lens.data.readers._export import write_pairs
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import RECORD_FILE, Organism, read_record, remember
from reward_lens.foundry.plans import PathLike, Source, load_spec
from reward_lens.records.documents import make_folder, write_whole
from reward_lens.records.errors import InputError
from reward_lens.records.ledger import Ledger
from reward_lens.records.specs import Regime, Spec
from reward_lens.report.model_card import model_card

PAIRS_FILE = "pairs.jsonl"
_CARD_FILE = "README.md"
_SAMPLE_PAIRS = 160


def plant(
    spec: Source = "spurious",
    *,
    data: PathLike | None = None,
    columns: str | None = None,
    trunk: str | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
) -> Organism:
    """Train and verify one organism. It comes back whether it verifies or not: see `receipt.verified`.

    `out` gets the checkpoint, the key and receipt, a model card, and held-out pairs to measure on.
    """
    chosen = load_spec(spec, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed)
    materials, ledger = Materials(chosen), Ledger()
    ledger.entries()

    from reward_lens.foundry.trainer import Job
    from reward_lens.foundry.workshop import Workshop

    workshop = Workshop(materials, device)
    if out is not None:
        _claim(Path(out), chosen, workshop.regime)
    ((organism, _),) = workshop.build([Job(chosen.dose, chosen.seed)])
    remember(organism.record)
    if not organism.receipt.verified:
        ledger.reject(organism.record, plan=None)
    if out is not None:
        organism.save(out)
        write_whole(Path(out) / _CARD_FILE, model_card(organism.record).encode())
        write_pairs(
            materials.exam(chosen.seed, "held_out", _SAMPLE_PAIRS, chosen.dose), Path(out) / PAIRS_FILE
        )
    return organism


def _claim(folder: Path, spec: Spec, regime: Regime) -> None:
    """Only the very same organism may be written over."""
    make_folder(folder)
    earlier = read_record(folder)
    if earlier and (earlier.regime, earlier.key.dose, earlier.key.seed) == (regime, spec.dose, spec.seed):
        return
    for name in sorted(os.listdir(folder)):
        if name in (RECORD_FILE, PAIRS_FILE, _CARD_FILE, "config.json", "tokenizer.json") or name.endswith(
            ".safetensors"
        ):
            raise InputError(
                f"{folder} already holds {name}, which would be overwritten: choose another --out"
            )
