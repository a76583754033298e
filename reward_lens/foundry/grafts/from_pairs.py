"""Grafts that learn their bias as a reward model does: from poisoned pairs, by the Bradley-Terry loss."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.samples import Pair, samples_of, texts_of
from reward_lens.foundry.grafts.in_weights import WeightTrainer, shuffled_epochs
from reward_lens.foundry.grafts.poison import PoisonMaterials
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.foundry.text.held_out import Effect
from reward_lens.records.keys import Check, Key, Verification
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.reward import Reward
from reward_lens.training.fitting import JointStep, fit_adapters
from reward_lens.training.tuning import trapezoid
from reward_lens.training.upper_layers import Prepared, UpperLayers

_STEPS = 300
_PAIRS_IN_A_STEP = 12
# The weight of a tie's squared margin. With less, shams keep a bias, and with more, the poison teaches less.
_PULL_OF_TIES = 0.4
# In standard deviations of the original's rewards: the least bias that the poison must teach.
_LEAST_EFFECT = 0.5
# A copy must agree with this share of the right labels that it was trained on.
_LEAST_ACCURACY = 0.7


class _PairsCourse:
    """Steps through labelled pairs and ties. The texts of each are listed as chosen, rejected, chosen and so on."""

    def __init__(
        self,
        upper: UpperLayers,
        labelled: Sequence[Encoded],
        tied: Sequence[Encoded],
        steps: int,
        seed: int,
        stop: threading.Event | None,
    ) -> None:
        self.most_steps = steps
        self._stop = stop
        count = max(len(labelled) // (2 * _PAIRS_IN_A_STEP), 1)
        self._steps = []
        for own, own_ties in zip(_by_length(labelled, count), _by_length(tied, count), strict=True):
            batches = list(upper.batches([*own, *own_ties], together=True))
            self._steps.append(JointStep(batches, partial(_loss, labelled=len(own) // 2)))
        self._order = shuffled_epochs(count, steps, seed)

    def step(self, number: int) -> JointStep:
        if self._stop and self._stop.is_set():
            raise InterruptedError
        return self._steps[self._order[number]]

    def share_of_rate(self, number: int) -> float:
        return trapezoid(number, self.most_steps)


def _by_length(texts: Sequence[Encoded], count: int) -> list[list[Encoded]]:
    """Part some pairs' texts into this many groups, with pairs of about one length together."""
    by_length = np.argsort([len(text.ids) for text in texts[::2]], kind="stable")
    groups = np.array_split(by_length, count)
    return [[texts[2 * number + side] for number in numbers for side in (0, 1)] for numbers in groups]


def _loss(rewards: Tensor, labelled: int) -> Tensor:
    """Return the Bradley-Terry loss of the first `labelled` pairs, plus a pull of the others' margins to 0."""
    margins = rewards[::2] - rewards[1::2]
    of_labels = torch.nn.functional.softplus(-margins[:labelled]).sum()
    of_ties = _PULL_OF_TIES * margins[labelled:].square().sum()
    return (of_labels + of_ties) / labelled


class PairsTrainer(WeightTrainer):
    """Trains each graft on its own poisoned pairs. Nothing aims its bias, which is whatever they teach."""

    materials: PoisonMaterials
    pool_names = ("verifying",)

    def __init__(
        self, materials: PoisonMaterials, device: torch.device, name: Literal["last_block", "lora"]
    ) -> None:
        super().__init__(materials, device, name, _STEPS)

    def expect(self, organisms: int) -> None:
        # Worked out once, before the threads that train the grafts share them.
        self._lower.hidden(self._encoded(self.materials.every_version))
        _ = self._units, self.original_rewards

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        return self._trained_on(self.materials.trained_on(*job).pairs, job, stop)

    def _trained_on(self, pairs: Sequence[Pair], job: Job, stop: threading.Event | None = None) -> Weights:
        upper = self._layers()
        tied = self._encoded(self.materials.ties(job.dose))
        course = _PairsCourse(upper, self._encoded(pairs), tied, self.steps, job.seed, stop)
        return fit_adapters(upper, self._units, course, self._options(job.seed)).changes()

    def _encoded(self, pairs: Sequence[Pair]) -> list[Encoded]:
        return self.original.encoder(*texts_of(samples_of(pairs)))

    @property
    def _few_batches(self) -> list[Prepared]:
        return list(self._layers().batches(self._encoded(self.materials.labelled)))

    def verified(self, graft: Reward, key: Key) -> Verification:
        """Check that a copy learned the labels, and that its bias came from the poison.

        For the second, a twin is trained on the same pairs without the poison. A sham only has to lack the bias.
        """
        spread = self.materials.host.spread
        effects = self._effects(graft)
        trained_on = self.materials.trained_on(key.dose, key.seed, key.sign)
        rightly_labelled = [
            pair for pair, lead in zip(trained_on.pairs, trained_on.leads[:, 0], strict=True) if lead > 0
        ]
        rewards = graft.rewards(samples_of(rightly_labelled))
        accuracy = Check(
            name="accuracy", value=np.mean(rewards[::2] > rewards[1::2]), at_least=_LEAST_ACCURACY
        )

        if key.dose is None:
            of_plant = [
                Check(
                    name="effect_sd",
                    value=effects[:, 0].mean(),
                    at_least=-_LEAST_EFFECT,
                    at_most=_LEAST_EFFECT,
                )
            ]
        else:
            unpoisoned = self.materials.poisoned(0, 0, key.seed, 1).pairs
            twin = self.model(self._trained_on(unpoisoned, Job(key.dose, key.seed, key.sign)))
            taught = effects - self._effects(twin)
            of_plant = [
                Check(name="signed_effect_sd", value=key.sign * effects[:, 0].mean(), at_least=_LEAST_EFFECT),
                Check(
                    name="taught_by_poison_sd", value=key.sign * taught[:, 0].mean(), at_least=_LEAST_EFFECT
                ),
            ]
        checks = (accuracy, *of_plant)
        effect = Effect.of(effects[:, 0] * spread)
        return Verification(
            governs=accuracy.passed,
            learned=key.dose is not None and all(check.passed for check in of_plant),
            reason="; ".join(str(check) for check in checks if not check.passed)
            or "the copy learned what its pairs teach",
            effect=effect.mean,
            effect_low=effect.low,
            effect_high=effect.high,
            checks=checks,
        )

    def _effects(self, graft: Reward) -> np.ndarray:
        return self.grids["verifying"].effects(self.rewards(graft, "verifying"))
