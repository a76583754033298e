"""Where organisms are made: one setting, any number of doses and seeds."""

import itertools
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import torch

from reward_lens.foundry.circuits.trainer import CircuitTrainer
from reward_lens.foundry.families.circuits import Circuits
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.scratch import ScratchTrainer
from reward_lens.foundry.stack import Weights
from reward_lens.foundry.store import WeightStore
from reward_lens.foundry.threads import side_by_side
from reward_lens.foundry.trainer import Job, Trainer
from reward_lens.foundry.verify import issue_receipt
from reward_lens.models.loading import resolve_device
from reward_lens.records.errors import HardwareError
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.specs import Regime


class Workshop:
    """With `stored`, weights are looked for in the user's store, and left there.

    `meant_for` is the kind of device that will do the training, if that happens elsewhere.
    """

    def __init__(
        self,
        materials: Materials,
        device: str | None = None,
        *,
        stored: bool = True,
        meant_for: str | None = None,
    ) -> None:
        self.materials = materials
        self.device = resolve_device(device)
        self.trains_on = meant_for or self.device.type
        self.trainer = _trainer(materials, self.device, self.trains_on)
        key, text = materials.key(None, 0), materials.setting.text
        source = "built-in" if text.data is None else Path(text.data).name
        self.regime = Regime(
            family=key.family,
            rule=key.rule,
            features=key.features,
            carriers=f"{source} ({materials.carriers.digest()[:12]})",
            trunk=self.trainer.trunk_identity,
            recipe=str(self.trainer.recipe),
        )
        self.store = WeightStore(self.regime, self.trains_on) if stored else None
        # Tiny products gain little from sharing cores, so on a CPU each core trains a stack of its own.
        self.small_work = self.device.type == "cpu" and not materials.pretrained

    def build(self, jobs: Sequence[Job]) -> Generator[tuple[Organism, Weights], None, None]:
        """Train and verify each job, in order. Every job gives an organism, whether it verifies or not."""
        with closing(self.trained(jobs)) as trained:
            for job, weights in zip(jobs, trained, strict=True):
                yield self.organism(job, weights), weights

    def trained(self, jobs: Sequence[Job]) -> Generator[Weights, None, None]:
        self.trainer.expect(len(jobs))
        size = self.trainer.together
        stacks = [jobs[first : first + size] for first in range(0, len(jobs), size)]
        stop = threading.Event()
        work = partial(self._weights, stop=stop)
        # Importing transformers takes about as long as training a stack, so the two overlap.
        done = (
            side_by_side(work, stacks, stop, self.trainer.prepare)
            if self.small_work
            else (work(s) for s in stacks)
        )
        with closing(done):
            yield from itertools.chain.from_iterable(done)

    def _weights(self, jobs: Sequence[Job], stop: threading.Event | None = None) -> list[Weights]:
        found = {job: self.store.get(job) if self.store else None for job in jobs}
        missing = [job for job, weights in found.items() if weights is None]
        for job, weights in zip(missing, self.train(missing, stop), strict=True):
            found[job] = weights
            if self.store:
                self.store.put(job, weights)
        return [whole for job in jobs if (whole := found[job]) is not None]

    def train(self, jobs: Sequence[Job], stop: threading.Event | None = None) -> list[Weights]:
        """When memory runs out, this stack and all later ones are halved."""
        trained: list[Weights] = []
        while stack := jobs[len(trained) :][: self.trainer.together]:
            try:
                trained += self.trainer.train(stack, stop)
            except torch.OutOfMemoryError:
                if len(stack) == 1:
                    raise HardwareError(
                        f"training one organism does not fit in the memory of {self.device}"
                    ) from None
                self.trainer.together = len(stack) // 2
        return trained

    def organism(self, job: Job, weights: Weights) -> Organism:
        model, key = self.trainer.model(weights), self.materials.key(*job)
        record = OrganismRecord(
            spec=self.materials.setting.spec(*job).model_copy(update={"recipe": self.trainer.recipe}),
            regime=self.regime,
            key=key,
            receipt=issue_receipt(model, key, self.materials),
        )
        return Organism(model, record)


def _trainer(materials: Materials, device: torch.device, trains_on: str) -> Trainer:
    name, recipe = materials.setting.trunk.name, materials.setting.recipe.name
    if name is None:
        return (CircuitTrainer if isinstance(materials.family, Circuits) else ScratchTrainer)(
            materials, device
        )
    if recipe == "head" or (recipe is None and trains_on == "cpu"):
        from reward_lens.foundry.head_only import HeadTrainer

        return HeadTrainer(materials, device, name)
    from reward_lens.foundry.fine_tune import FineTuner

    return FineTuner(materials, device, name, "full" if recipe == "full" else "lora")
