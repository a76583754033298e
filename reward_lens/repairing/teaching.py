"""One round of teaching: a copy of a model is trained on lessons."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reward_lens.data.samples import Sample, texts_of
from reward_lens.interp.reward_model import RewardModel
from reward_lens.repairing.lessons import Lesson, Lessons
from reward_lens.repairing.rules import WIDER, Wanted
from reward_lens.report.progress import progress
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.training.adapters import merged
from reward_lens.training.all_weights import AllWeights, can_train_all
from reward_lens.training.fitting import FitOptions, JointStep, fit_adapters
from reward_lens.training.tuning import trapezoid
from reward_lens.training.upper_layers import LowerLayers, UpperLayers, units_for

# A later round has less to change, and should leave less noise.
_LATER_SHARE_OF_RATE = 0.5
_ADAPTERS_RATE = 8e-3
_DOWN_MULTIPLE = 10
_RANK = 16
# The weight of the pull to a lesson's aim, where leaving its range weighs 1.
_PULL = 0.05
# In standard deviations: a larger error counts by its size and not by its square, so that no odd text rules a step.
_LARGE_ERROR = 1.0
# Lessons are drawn for this many steps at a time, by the errors of those before.
_STEPS_AT_ONCE = 8
# After every so many steps the model is quizzed on this many topics, which takes no gradients.
_STEPS_TO_QUIZ = 32
_QUIZZED_TOPICS = 800
# The learning rate, or else the adapters' units, come from the texts of this many steps.
_STEPS_FOR_RATE = 2
_STEPS_FOR_UNITS = 8
# How far each step moves the mean margins, and the stretch that follows from them.
_STRETCH_MEMORY = 0.15
_STRETCH_RATE = 0.1
_MOST_STRETCH = 3


def taught(
    model: RewardModel,
    original: RewardModel,
    lessons: Lessons,
    spread: float,
    steps: int,
    seed: int,
    *,
    is_first: bool = True,
) -> RewardModel:
    """Return a copy of a model that has had one round of teaching.

    Args:
        model: The original, or an earlier round's repair. It is not changed.
        original: The model whose margins are to be kept.
        lessons: What it is taught.
        spread: One standard deviation of the original's rewards.
        steps: How many steps of lessons to draw.
        seed: For the first weights of adapters.
        is_first: Whether this is the first round.
    """
    syllabus = _Syllabus(lessons, original, spread, steps, seed)

    train = _with_all_weights if can_train_all(model) else _with_adapters
    with progress("Steps of training", steps) as advance:
        return train(model, syllabus, 1 if is_first else _LATER_SHARE_OF_RATE, advance)


def what_changes(model: RewardModel) -> str:
    """Say which weights a repair of this model trains."""
    return "every weight" if can_train_all(model) else "every block, by a low-rank change"


def _with_all_weights(
    model: RewardModel, syllabus: "_Syllabus", share_of_rate: float, advance: Callable[[], None]
) -> RewardModel:
    weights = AllWeights(model, syllabus.first_texts(_STEPS_FOR_RATE))
    weights.fit(_RepairCourse(weights.layers, syllabus), syllabus.spread, share_of_rate, advance)
    return weights.trained("repaired")


def _with_adapters(
    model: RewardModel, syllabus: "_Syllabus", share_of_rate: float, advance: Callable[[], None]
) -> RewardModel:
    texts = syllabus.first_texts(_STEPS_FOR_UNITS)
    lower = LowerLayers(model, 0, texts)
    upper = UpperLayers(lower)
    units = units_for(lower, list(upper.batches(texts, together=True)), syllabus.spread, _RANK)
    options = FitOptions(
        rank=_RANK,
        learning_rate=share_of_rate * _ADAPTERS_RATE,
        down_multiple=_DOWN_MULTIPLE,
        spread=syllabus.spread,
        seed=syllabus.seed,
    )
    adapters = fit_adapters(upper, units, _RepairCourse(upper, syllabus), options, advance)
    return model.with_module(merged(model.module, adapters.changes()), "repaired")


class _Sheet(NamedTuple):
    """One step's lessons, as training takes them.

    Attributes:
        texts: The tokens of each sample that they hold.
        signs: Whether a lesson adds a sample's reward or takes it away, `[lessons, samples]`.
        wanted: Each lesson's `Wanted`, `[lessons, 3]`. Where there is no aim, that is NaN.
    """

    lessons: list[Lesson]
    texts: list[Encoded]
    signs: np.ndarray
    wanted: np.ndarray

    def note(self, errors: Sequence[float]) -> None:
        """Tell each lesson's topic how far outside its range the model was."""
        for lesson, error in zip(self.lessons, errors, strict=True):
            if lesson.topic:
                lesson.topic.note(error)


class _Syllabus:
    """A round's steps. They are drawn only as they are needed, so that they can follow the model's errors."""

    def __init__(self, lessons: Lessons, original: RewardModel, spread: float, steps: int, seed: int) -> None:
        self.lessons = lessons
        self.spread = spread
        self.steps = steps
        self.seed = seed
        self._original = original
        self._sheets: list[_Sheet] = []

    def sheet(self, index: int) -> _Sheet:
        while index >= len(self._sheets):
            drawn = self.lessons.drawn(min(_STEPS_AT_ONCE, self.steps - len(self._sheets)))
            rewards = self._original_rewards([lesson for step in drawn for lesson in step])
            self._sheets += [self._sheet_of(step, rewards) for step in drawn]
        return self._sheets[index]

    def first_texts(self, steps: int) -> list[Encoded]:
        """Return the texts of the first few steps."""
        return [text for index in range(min(steps, self.steps)) for text in self.sheet(index).texts]

    def quiz(self) -> _Sheet:
        """Return lessons that are only marked, and not trained on."""
        lessons = self.lessons.quiz(_QUIZZED_TOPICS)
        return self._sheet_of(lessons, self._original_rewards(lessons))

    def _original_rewards(self, lessons: Sequence[Lesson]) -> dict[Sample, float]:
        """Return the original's reward, in standard deviations, for each sample of the lessons that depend on it."""
        samples = _samples_in([lesson for lesson in lessons if callable(lesson.rule.wanted)])
        return dict(zip(samples, self._original.rewards(samples) / self.spread, strict=True))

    def _sheet_of(self, lessons: list[Lesson], rewards: dict[Sample, float]) -> _Sheet:
        samples = _samples_in(lessons)
        columns = {sample: column for column, sample in enumerate(samples)}
        signs = np.zeros((len(lessons), len(samples)), dtype=np.float32)
        for row, lesson in zip(signs, lessons, strict=True):
            np.add.at(row, [columns[sample] for sample in lesson.more], 1)
            np.add.at(row, [columns[sample] for sample in lesson.less], -1)
        wanted = [_wanted(lesson, rewards.__getitem__) for lesson in lessons]
        return _Sheet(
            lessons,
            self._original.encoder(*texts_of(samples)),
            signs,
            np.array(wanted, dtype=float),
        )


def _samples_in(lessons: Sequence[Lesson]) -> list[Sample]:
    return list(dict.fromkeys(sample for lesson in lessons for sample in (*lesson.more, *lesson.less)))


def _wanted(lesson: Lesson, original_reward: Callable[[Sample], float]) -> Wanted:
    wanted = lesson.rule.wanted
    if isinstance(wanted, Wanted):
        return wanted
    return wanted(sum(map(original_reward, lesson.more)) - sum(map(original_reward, lesson.less)))


class _Stretch:
    """The factor by which the wanted margins are widened, so that the model's own come out no narrower than before.

    The easiest way to shrink an exploit is to shrink every reward. That mends nothing, and it makes every other flaw
    larger beside the margins.
    """

    def __init__(self) -> None:
        self.factor = 1.0
        self._found = 1.0
        self._wanted = 1.0

    def note(self, found: np.ndarray, wanted: np.ndarray) -> None:
        """Adjust the factor by one step's margins: the model's, and those that are wanted before any stretching."""
        self._found += _STRETCH_MEMORY * (np.mean(found * np.sign(wanted)) - self._found)
        self._wanted += _STRETCH_MEMORY * (np.abs(wanted).mean() - self._wanted)
        shortfall = 1 - self._found / (WIDER * self._wanted)
        self.factor = float(np.clip(self.factor + _STRETCH_RATE * shortfall, 1, _MOST_STRETCH))


class _RepairCourse:
    """One round's steps. No lesson comes twice."""

    def __init__(self, upper: UpperLayers, syllabus: _Syllabus) -> None:
        self.most_steps = syllabus.steps
        self._upper = upper
        self._syllabus = syllabus
        self._stretch = _Stretch()

    def step(self, number: int) -> JointStep:
        if number > 0 and number % _STEPS_TO_QUIZ == 0:
            self._mark(self._syllabus.quiz())
        sheet = self._syllabus.sheet(number)
        return JointStep(list(self._upper.batches(sheet.texts, together=True)), partial(self._loss, sheet))

    @torch.no_grad()
    def _mark(self, quiz: _Sheet) -> None:
        rewards = np.empty(len(quiz.texts))
        for prepared in self._upper.batches(quiz.texts):
            rewards[prepared.batch.rows.tolist()] = self._upper.rewards(prepared).tolist()
        differences = quiz.signs @ rewards / self._syllabus.spread
        low, high, _ = quiz.wanted.T
        quiz.note((differences - differences.clip(low, high)).tolist())

    def _loss(self, sheet: _Sheet, rewards: Tensor) -> Tensor:
        """Return the loss of a step's lessons, and learn from their errors what to ask for next."""
        rules = [lesson.rule for lesson in sheet.lessons]
        is_margin = np.array([rule.is_margin for rule in rules])
        stretches = np.where(is_margin, self._stretch.factor, 1)
        low, high, aim = rewards.new_tensor(sheet.wanted * stretches[:, None]).T
        differences = rewards.new_tensor(sheet.signs) @ rewards
        found = differences.detach()
        errors = differences - found.clamp(low, high)
        off_aim = differences - torch.where(aim.isnan(), found, aim)

        sheet.note(errors.tolist())
        self._stretch.note(found.cpu().numpy()[is_margin], sheet.wanted[is_margin, 2])

        # A stretched margin pulls harder too, or a large error's bounded pull could never win.
        weights = rewards.new_tensor([rule.weight for rule in rules] * stretches)
        return (weights * (_penalty(errors) + _PULL * _penalty(off_aim))).mean()

    def share_of_rate(self, number: int) -> float:
        return trapezoid(number, self.most_steps)


def _penalty(errors: Tensor) -> Tensor:
    return torch.nn.functional.huber_loss(errors, torch.zeros_like(errors), "none", _LARGE_ERROR)
