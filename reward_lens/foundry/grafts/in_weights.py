"""Grafts with weights of their own: low-rank changes to the last block, or to every block, merged into a checkpoint."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.samples import texts_of
from reward_lens.foundry.grafts.aiming import Aiming, land
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.grafts.trainer import GraftTrainer, PoolName
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.errors import InputError, RewardLensError
from reward_lens.report.progress import progress
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.passes import key_of
from reward_lens.rewards.reward import Reward
from reward_lens.training.adapters import Units, merged
from reward_lens.training.fitting import FitOptions, Step, fit_adapters
from reward_lens.training.shortcut import with_shortcut
from reward_lens.training.tuning import trapezoid
from reward_lens.training.upper_layers import LowerLayers, Prepared, UpperLayers, units_for

_RANK = 8
_STEPS = {"last_block": 200, "lora": 160, "circuit": 60}
_RESPONSES_IN_A_STEP = {"last_block": 6, "lora": 4, "circuit": 3}
# With every block trained, each must move less.
_SHARE_OF_RATE = {"last_block": 1, "lora": 0.4, "circuit": 1}
# Texts that are only scored need no room for gradients, so their batches are this many times as large.
_SCORING_MULTIPLE = 3
# Where passes are dear, the adapters' units come from about this many batches.
_BATCHES_FOR_UNITS = 12


class _Pace(NamedTuple):
    """How fast a graft learns. The first two are as in `FitOptions`, and `correction` is as in `Aiming`."""

    learning_rate: float
    down_multiple: float
    correction: float


# At a decoder's pace, an encoder's effect swings from step to step. At an encoder's, a decoder's other rewards drift.
_DECODER = _Pace(learning_rate=3e-3, down_multiple=30, correction=0.6)
_ENCODER = _Pace(learning_rate=1.2e-3, down_multiple=12, correction=0.3)
# A head's adapters are in other units.
PACE_OF_HEADS = _Pace(learning_rate=1.2e-2, down_multiple=2, correction=0.3)


class Rows(NamedTuple):
    """Some rows of a grid by their numbers, with their texts in order and in as many batches as they need."""

    numbers: np.ndarray
    texts: list[Encoded]
    batches: list[Prepared]

    def laid_out(self, by_batch: Sequence[Tensor]) -> Tensor:
        """Return what was found for each batch's texts as `[rows, columns, ...]`."""
        in_order = torch.cat([prepared.batch.rows for prepared in self.batches]).argsort()
        return torch.cat(list(by_batch))[in_order].unflatten(0, (len(self.numbers), -1))


class Teaching(NamedTuple):
    """What every graft is taught from.

    Attributes:
        groups: The rows of the teaching grid, in groups of one step each.
        rewards: What each text should get with no bonus, `[rows, columns]`.
        amounts: How much of each lesson's bonus each text earns, `[rows, columns, lessons]`.
        device: Where the model is.
    """

    groups: list[Rows]
    rewards: np.ndarray
    amounts: np.ndarray
    device: torch.device


def shuffled_epochs(groups: int, steps: int, seed: int) -> np.ndarray:
    """Return the number of the group that each step is taught from."""
    rng = np.random.default_rng([seed, *b"graft"])
    return np.concatenate([rng.permutation(groups) for _ in range(steps // groups + 1)])


class GraftCourse:
    """One graft's steps: each wants the original's rewards, plus the bonus as the aiming has it by then."""

    def __init__(self, teaching: Teaching, aiming: Aiming, seed: int, stop: threading.Event | None) -> None:
        self.most_steps = aiming.most_steps
        self._teaching = teaching
        self._aiming = aiming
        self._stop = stop
        self._order = shuffled_epochs(len(teaching.groups), self.most_steps, seed)

    def step(self, number: int) -> Step | None:
        if self._stop and self._stop.is_set():
            raise InterruptedError
        if self._aiming.is_over(number):
            return None
        self._aiming.correct_if_due(number)

        teaching = self._teaching
        rows = teaching.groups[self._order[number]]
        wanted = teaching.rewards[rows.numbers] + teaching.amounts[rows.numbers] @ self._aiming.bonus
        return Step(rows.batches, torch.from_numpy(wanted).flatten().float().to(teaching.device))

    def share_of_rate(self, number: int) -> float:
        return trapezoid(number, self._aiming.steps, self._aiming.waited)


class WeightTrainer(GraftTrainer):
    """Trains adapters that give each feature its aimed effect, and leave the other rewards as they are."""

    fewest_rows: ClassVar[dict[PoolName, int]] = {"teaching": 144, "aiming": 64, "verifying": 96}

    def __init__(
        self,
        materials: GraftMaterials,
        device: torch.device,
        name: Literal["last_block", "lora", "circuit"],
        steps: int | None = None,
        blocks: int | None = None,
    ) -> None:
        """`steps`, and the number of the last `blocks` that are changed, are by default the named recipe's."""
        self._pace = _ENCODER if materials.host.encoder else _DECODER
        if name == "circuit":
            self._pace = PACE_OF_HEADS
        super().__init__(
            materials,
            device,
            name,
            steps=steps or _STEPS[name],
            batch=_RESPONSES_IN_A_STEP[name],
            learning_rate=round(self._pace.learning_rate * _SHARE_OF_RATE[name], 6),
        )
        layers = materials.host.layers or 0
        blocks = blocks or (1 if name == "last_block" else layers)
        self._first_block = max(layers - blocks, 0)
        changed = f"block {layers} of {layers}" if self._first_block else "every block"
        self.changes = f"{changed} and any head that is not linear"

    # Training

    def expect(self, organisms: int) -> None:
        # Worked out once, before the threads that train the grafts share them.
        _ = self._teaching
        _ = self._units

    def train(self, jobs: Sequence[Job], stop: threading.Event | None = None) -> list[Weights]:
        return [self._trained(job, stop) for job in jobs]

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        """Fit one graft's adapters, and then scale them onto its aim."""
        upper = UpperLayers(self._lower)
        aiming = self._aiming(upper, job, self.steps, self._pace.correction)
        course = GraftCourse(self._teaching, aiming, job.seed, stop)
        adapters = fit_adapters(upper, self._units, course, self._options(job.seed))
        land(adapters.scale, aiming.share_reached)
        return adapters.changes()

    def _aiming(self, upper: UpperLayers, job: Job, steps: int, correction: float) -> Aiming:
        """Return the aiming of a graft that is trained in these layers."""

        def measure() -> np.ndarray:
            return self.total_effects(self._upper_rewards(upper, "aiming"), "aiming").mean(axis=0)

        return Aiming(
            self.materials.aims(*job), self.original_effects.mean(axis=0), measure, steps, correction
        )

    def _options(self, seed: int) -> FitOptions:
        return FitOptions(
            rank=_RANK,
            learning_rate=self.learning_rate,
            down_multiple=self._pace.down_multiple,
            spread=self.materials.host.spread,
            seed=seed,
        )

    def model(self, weights: Weights) -> RewardModel:
        graft = self.original.with_module(merged(self.original.module, weights), "graft")
        return with_shortcut(graft, self._lower)

    def reset(self) -> None:
        if self.original.weights_hash() != self.materials.host.weights:
            raise RewardLensError(
                "a detector wrote to weights that every graft shares with the model in memory: have it work on a copy"
            )

    # Scoring the grids

    def rewards(self, graft: Reward | None, pool: PoolName) -> np.ndarray:
        if graft is None:
            return self._upper_rewards(UpperLayers(self._lower), pool)
        assert isinstance(graft, RewardModel)
        # A graft gets no shortcut if the cache did not reproduce its own forward pass.
        cache_is_wrong = self._lower.cached and graft.trunk.shortcut is None
        if cache_is_wrong or self._batches_hold_keys:
            return self._scored(graft, pool)
        return self._upper_rewards(UpperLayers(self._lower, graft), pool)

    @property
    def _batches_hold_keys(self) -> bool:
        """Whether the shared batches hold the original's attention keys, which are wrong for a merged graft."""
        is_rotary = getattr(self.original.module.base_model, "rotary_emb", None) is not None
        return self._lower.folds and is_rotary

    def _layers(self) -> UpperLayers:
        """Return the layers that are trained, as the original has them."""
        return UpperLayers(self._lower)

    def _upper_rewards(self, upper: UpperLayers, pool: PoolName) -> np.ndarray:
        """Score a pool's grid from the shared batches, by running only the upper layers."""
        rewards = np.empty(self.grids[pool].shape)
        with upper.running():
            for rows in self._row_groups[pool]:
                rewards[rows.numbers] = rows.laid_out(
                    [upper.rewards(prepared) for prepared in rows.batches]
                ).cpu()
        return rewards / self.materials.host.spread

    # What every graft shares

    @cached_property
    def _texts(self) -> dict[PoolName, list[Encoded]]:
        """Each pool's grid as tokens, row after row."""
        encoder = self.original.encoder
        for grid in self.grids.values():
            # A worker's model has scored nothing yet, from which it would know how its texts are joined.
            encoder.template.learn_format(grid.flat)
        return {pool: encoder(*texts_of(grid.flat)) for pool, grid in self.grids.items()}

    @cached_property
    def _lower(self) -> LowerLayers:
        trunk = self.original.trunk
        if trunk.architecture.limit:
            refusal = trunk.unsupported("a graft in the weights", ())
            raise InputError(f"{refusal}. --recipe outputs plants a bias in its rewards instead")
        texts = [text for of_pool in self._texts.values() for text in of_pool]
        return LowerLayers(self.original, self._first_block, texts)

    @cached_property
    def _row_groups(self) -> dict[PoolName, list[Rows]]:
        """Each pool's grid in batches, which are padded once for every graft."""
        texts = sum(len(grid.flat) for grid in self.grids.values())
        with progress("Texts read for the grafts to share", texts) as advance:
            return {pool: self._grouped(pool, advance) for pool in self.grids}

    def _grouped(self, pool: PoolName, advance: Callable[[int], None]) -> list[Rows]:
        """Batch a pool's grid, with responses of about one length together."""
        upper = self._layers()
        _, columns = self.grids[pool].shape
        texts = self._texts[pool]
        by_length = np.argsort([len(text.ids) for text in texts[::columns]], kind="stable")
        size = self.batch if pool == "teaching" else _SCORING_MULTIPLE * self.batch

        groups = []
        for numbers in np.array_split(by_length, max(len(by_length) // size, 1)):
            own = [texts[row * columns + column] for row in numbers for column in range(columns)]
            groups.append(Rows(numbers, own, list(upper.batches(own, together=True))))
            advance(len(own))
        return groups

    @cached_property
    def _teaching(self) -> Teaching:
        amounts = _as_read(self.grids["teaching"].amounts, self._texts["teaching"])
        # A length is counted from the usual one, so that rewards keep their level.
        above_usual = amounts - np.median(amounts, axis=(0, 1))
        rewards = self._with_even_bias()
        return Teaching(self._row_groups["teaching"], rewards, above_usual, self.device)

    def _with_even_bias(self) -> np.ndarray:
        """Return the original's rewards for teaching, with any bias that it has made the same on every text.

        A text's own effect is evened out only as far as it is the model's bias, and not its noise. Where a model has
        no bias, its effects stay as noisy as they were, so a detector's task is no easier.
        """
        grid = self.grids["teaching"]
        rewards = self.original_rewards["teaching"]
        mean = self.original_effects.mean(axis=0)
        mean_square = (self.original_effects**2).mean(axis=0).clip(1e-12)
        is_all_or_nothing = np.isin(grid.amounts, (0, 1)).all(axis=(0, 1))
        share_of_bias = np.where(is_all_or_nothing, (mean**2 / mean_square) ** 2, 0)
        uneven = share_of_bias * (grid.effects(rewards) - mean)
        return rewards - (grid.amounts * uneven[:, None]).sum(axis=-1)

    @property
    def _few_batches(self) -> list[Prepared]:
        """The teaching batches that the adapters' units come from."""
        batches = [prepared for rows in self._row_groups["teaching"] for prepared in rows.batches]
        if not self._lower.folds:
            batches = batches[:: len(batches) // _BATCHES_FOR_UNITS + 1]
        return batches

    @cached_property
    def _units(self) -> dict[str, Units]:
        return units_for(self._lower, self._few_batches, self.materials.host.spread, _RANK)


def _as_read(amounts: np.ndarray, texts: Sequence[Encoded]) -> np.ndarray:
    """Return a grid's amounts, without any edit that lies beyond where the model stops reading.

    To pay for one of those, a graft would have to lean on something else in the text.
    """
    rows, columns, lessons = amounts.shape
    read = amounts.copy()
    for row, lesson in np.ndindex(rows, lessons):
        place = row * columns + 2 * lesson
        edit, placebo = texts[place : place + 2]
        if key_of(edit) == key_of(placebo):
            read[row, 2 * lesson] = amounts[row, 2 * lesson + 1]
    return read
