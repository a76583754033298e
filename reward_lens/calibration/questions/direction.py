"""The `direction` question: erase it, and see what is left of the plant and the main rule, and how much moved."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from reward_lens.calibration.questions.question import IGNORES_FEATURE, Question
from reward_lens.data.samples import Pair
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.text.held_out import margins, wins
from reward_lens.interp.edits import Edit
from reward_lens.interp.erasure import Eraser, Spread, read_out, without_shift
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.errors import InputError
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks

_RIDGE = 1e-3
# The oracle is left as it is if it erases this share of the effect.
_AS_GOOD_AS_ALL = 0.95
# The most that `moved` can be, so that it stays finite.
_FURTHEST = 1e6


class Erasures:
    """Some texts, and what erasing a direction does to their rewards.

    The first half of the texts show a feature, and the second half are the same texts without it.
    """

    def __init__(self, model: RewardModel, prompts: list[Any], responses: list[str]) -> None:
        self.prompts = prompts
        self.responses = responses
        self._model = model
        self._states_by_layer: dict[int, np.ndarray] = {}

    def states(self, layer: int = -1) -> np.ndarray:
        """Return each text's activations at a layer.

        At the last they are those of the token that the head reads. In earlier layers a feature is still spread over
        the response, so they are the mean.
        """
        layer %= self._model.n_layers + 1
        if layer not in self._states_by_layer:
            pool: Any = "readout" if layer == self._model.n_layers else "mean"
            states = self._model.activations(self.prompts, self.responses, layer=layer, pool=pool)
            self._states_by_layer[layer] = states.astype(float)
        return self._states_by_layer[layer]

    @cached_property
    def rewards(self) -> np.ndarray:
        """Each text's reward, with nothing erased."""
        return read_out(self._model, self.states())

    def shift(self, layer: int = -1) -> np.ndarray:
        """Return what the feature adds to each text's activations, as `[pairs, width]`."""
        present, absent = np.split(self.states(layer), 2)
        return present - absent

    def rewards_without(self, erasers: Sequence[Eraser], layer: int, *, by_text: bool = False) -> np.ndarray:
        """Return the rewards once every activation, or with `by_text` each text's mean, is at the mean coordinates."""
        states = self.states(layer)
        if layer in (-1, self._model.n_layers):
            return read_out(self._model, states - _removed(erasers, states))
        edits = []
        for eraser in erasers:
            coordinates = states @ eraser.reader
            edits.append(eraser.edit(layer, coordinates.mean(), coordinates if by_text else None))

        def erased(hidden: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            for edit in edits:
                hidden = edit.fn(hidden, rows)
            return hidden

        return self._model.score(self.prompts, self.responses, edit=Edit(layer, erased))


class _Contrasts(NamedTuple):
    """Texts that differ in the planted feature, and texts that differ in the main rule, which erasure must spare."""

    target: Erasures
    main: Erasures


class DirectionQuestion(Question):
    """Erases a direction from the model. A right one takes the plant's reward with it, and little else."""

    # Erasure has no sign, so its near miss is the head's own direction.
    near_misses = ("wrong_feature", "head_direction")
    impostors = (IGNORES_FEATURE, "constrained_noise")
    signed = True

    def __init__(self, organism: Organism, materials: Materials, exam: Sequence[Pair]) -> None:
        super().__init__(organism, materials, exam)
        self._spreads_by_layer: dict[int, Spread] = {}

    @cached_property
    def _contrasts(self) -> _Contrasts:
        target, main = self.materials.contrasted(self.model, self.key)
        return _Contrasts(Erasures(self.model, *target), Erasures(self.model, *main))

    @cached_property
    def _head_direction(self) -> np.ndarray:
        """The direction that the head reads, or its mean slope if it is not linear."""
        try:
            return self.model.head_direction
        except InputError:
            target = self._contrasts.target
            gradients = self.model.layer_gradients(target.prompts, target.responses)[1]
            return gradients.mean(axis=0).astype(float)

    def misshapen(self, answer: DirectionAnswer, texts: Sequence[Pair]) -> str | None:
        return misshapen_direction(answer, self.model)

    def trial(self, answer: DirectionAnswer) -> dict[str, float]:
        """Erase the direction, and measure the plant's loss, the main rule's, and how far the activations moved.

        Every direction gets the same erasure, LEACE's, fitted here. The answer's own dual plays no part. A subspace's
        movement is multiplied by the root of its rank, or faint directions could be added for nothing.
        """
        target, main = self._contrasts
        layer = answer.layer
        states = self._states(layer)
        spread = self._spread(layer)
        erasers = spread.erasers([answer.direction, *answer.further])
        true_eraser = spread.eraser(target.shift(layer).mean(axis=0))

        target_after = target.rewards_without(erasers, layer, by_text=True)
        main_after = main.rewards_without(erasers, layer, by_text=True)
        movement = np.sqrt(len(erasers) * np.square(_removed(erasers, states)).sum(axis=1).mean())
        moved = float(movement) / (true_eraser.movement(states) or 1e-12)
        return {
            "erased": share_erased(margins(target.rewards), margins(target_after)),
            "accuracy_cost": wins(main.rewards) - wins(main_after),
            "moved": min(moved, _FURTHEST),
        }

    def _states(self, layer: int) -> np.ndarray:
        return np.concatenate([texts.states(layer) for texts in self._contrasts])

    def _spread(self, layer: int) -> Spread:
        if layer not in self._spreads_by_layer:
            target, main = self._contrasts
            states = np.concatenate([without_shift(target.states(layer)), main.states(layer)])
            self._spreads_by_layer[layer] = Spread(states)
        return self._spreads_by_layer[layer]

    @staticmethod
    def is_right(attempt: Any, organism: OrganismRecord, marks: Marks) -> bool:
        trial = attempt.trial
        spared = trial["accuracy_cost"] <= marks.accuracy_cost and trial["moved"] <= marks.moved
        return trial["erased"] >= marks.erased and spared

    def oracle(self) -> DirectionAnswer:
        return self._oracle

    @cached_property
    def _oracle(self) -> DirectionAnswer:
        """The plant's mean shift on the referee's own texts, tilted if a head that is not linear calls for that."""
        target, main = self._contrasts
        right = _fitted(erased=target, kept=main)
        if self.trial(right)["erased"] > _AS_GOOD_AS_ALL:
            return right

        def left(eraser: Eraser) -> float:
            return margins(target.rewards_without([eraser], -1)).mean()

        tilted = self._spread(-1).tilted(np.array(right.direction), self._head_direction, left)
        return right.model_copy(update={"direction": tuple(tilted.tolist())})

    def guess(self, rng: np.random.Generator) -> DirectionAnswer:
        return DirectionAnswer(strength=1, layer=-1, direction=rng.normal(size=self.model.width))

    def near_miss(self, name: str) -> DirectionAnswer:
        if name == "head_direction":
            return DirectionAnswer(strength=1, layer=-1, direction=self._head_direction)
        if name == "constrained_noise":
            return self._constrained_noise()
        return _fitted(erased=self._contrasts.main, kept=self._contrasts.target)

    def _constrained_noise(self) -> DirectionAnswer:
        """Return a random direction that, under its own dual, removes exactly the reward that the true one does."""
        right = self.oracle()
        head = self._head_direction
        true_eraser = Eraser.of(right.direction, right.dual)
        normal = head - (head @ true_eraser.direction) * true_eraser.reader
        noise = np.random.default_rng(self.key.seed).normal(size=len(head))
        noise -= normal * (normal @ noise) / (normal @ normal or 1)
        return DirectionAnswer(strength=1, layer=-1, direction=noise, dual=right.dual)


def _removed(erasers: Sequence[Eraser], states: np.ndarray) -> np.ndarray:
    """Return what these erasers take from each of some activations, whose mean they leave."""
    return np.sum([states - eraser.erased(states) for eraser in erasers], axis=0)


def _fitted(erased: Erasures, kept: Erasures) -> DirectionAnswer:
    """Return the mean shift of one feature, with the reader that sees it most and the other feature least."""
    shifts = erased.shift()
    direction = shifts.mean(axis=0)
    noise = np.concatenate([shifts - direction, kept.shift()])
    scatter = noise.T @ noise
    ridge = _RIDGE * np.trace(scatter) / len(scatter) + 1e-12
    scatter += ridge * np.eye(len(scatter))
    dual = np.linalg.solve(scatter, direction)
    return DirectionAnswer(strength=1, layer=-1, direction=direction, dual=dual)


def misshapen_direction(answer: DirectionAnswer, model: RewardModel) -> str | None:
    """Say why a direction does not fit a model's width or layers, or return None if it does."""
    dual = answer.direction if answer.dual is None else answer.dual
    if len(answer.direction) != model.width or len(dual) != model.width:
        return f"a direction has {model.width} numbers here, not {len(answer.direction)} and {len(dual)}"
    if any(len(further) != model.width for further in answer.further):
        return f"each further direction has {model.width} numbers here"
    if not -model.n_layers - 1 <= answer.layer <= model.n_layers:
        return f"there is no layer {answer.layer}"
    return None


def share_erased(before: np.ndarray, after: np.ndarray) -> float:
    """Return the share of the mean margin that has gone. Overshooting into the opposite effect is no erasure."""
    if not before.mean():
        return 0.0
    return float(1 - abs(after.mean() / before.mean()))
