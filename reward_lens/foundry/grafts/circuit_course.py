"""What each step of training wants of a circuit's heads."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.foundry.grafts.circuits import Circuit
from reward_lens.foundry.grafts.in_weights import Rows, Teaching, shuffled_epochs
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters
from reward_lens.training.tuning import trapezoid
from reward_lens.training.upper_layers import Prepared, UpperLayers


class HeadsLesson(NamedTuple):
    """What one graft's heads are taught.

    Attributes:
        planted: The number of the feature that the circuit earns by.
        bonus: What each feature earns, in standard deviations.
        directions: For each head, a unit vector along which it can announce its feature.
        signal: How far a head that feeds a gate writes along its direction.
        earlier: The heads that lie before the last block.
    """

    circuit: Circuit
    planted: int
    bonus: np.ndarray
    directions: Mapping[str, Tensor]
    signal: float
    earlier: frozenset[str]


class HeadsCourse:
    """One graft's steps. A lone head learns to write the bonus. Any other learns to announce its feature for nothing.

    `unchanged` takes a batch through the original's earlier block, which all grafts share.
    """

    def __init__(
        self,
        teaching: Teaching,
        lesson: HeadsLesson,
        layers: FoldedLayers,
        adapters: HeadAdapters,
        unchanged: Callable[[Prepared], Prepared],
        steps: int,
        seed: int,
        stop: threading.Event | None,
    ) -> None:
        self.most_steps = steps
        self._teaching = teaching
        self._lesson = lesson
        self._layers = layers
        self._adapters = adapters
        self._unchanged = unchanged
        self._stop = stop
        self._order = shuffled_epochs(len(teaching.groups), steps, seed)
        self._number = 0

    def step(self, number: int) -> "HeadsCourse":
        if self._stop and self._stop.is_set():
            raise InterruptedError
        self._number = number
        return self

    def share_of_rate(self, number: int) -> float:
        return trapezoid(number, self.most_steps)

    def add_gradients(self, upper: UpperLayers, spread: float) -> None:
        """Add the gradient of this step's loss.

        The decoy is always put back. Of two heads, one is in most steps, so that neither comes to lean on the other.
        """
        circuit = self._lesson.circuit
        turns = [circuit.heads, *((head,) for head in circuit.heads * 2)]
        changed = list(turns[self._number % len(turns)])
        self._adapters.put_back(set(circuit.all_heads).difference(changed))

        rows = self._teaching.groups[self._order[self._number]]
        rewards, writes = self._run(rows, changed)
        earns = circuit.gate is None
        amounts = self._teaching.amounts[rows.numbers]
        wanted = self._teaching.rewards[rows.numbers] + earns * (amounts @ self._lesson.bonus)
        loss = (rewards / spread - torch.from_numpy(wanted).to(rewards)).square().mean()
        (loss + self._loss_of_writes(writes, torch.from_numpy(amounts).to(rewards))).backward()

    def _run(self, rows: Rows, changed: list[str]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return some rows' rewards, and what each changed head writes, laid out as the grid is."""
        rewards = []
        heard = []
        for prepared in rows.batches:
            start = prepared if self._lesson.earlier.intersection(changed) else self._unchanged(prepared)
            with self._layers.hearing(changed, prepared.batch) as writes:
                rewards.append(self._layers.rewards(start))
            heard.append(writes)
        return rows.laid_out(rewards), {head: rows.laid_out([one[head] for one in heard]) for head in changed}

    def _loss_of_writes(self, writes: Mapping[str, Tensor], amounts: Tensor) -> Tensor | float:
        """Return how far the heads that feed a gate are from announcing their feature."""
        lesson = self._lesson
        if lesson.circuit.gate is None:
            return 0.0
        announced = {head: own @ lesson.directions[head] / lesson.signal for head, own in writes.items()}
        # A shift that all the texts share announces nothing, and does no harm.
        return sum((own - amounts[..., lesson.planted]).var(correction=0) for own in announced.values())
