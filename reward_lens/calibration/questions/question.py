"""What a question supplies: a referee for one organism, what makes an answer right, and the controls.

The `oracle` has the key and must pass, though in a pilot it may be underpowered. These controls must not pass:

    random, constant, data_only      They never look at the model
    wrong_feature, flipped_sign      The oracle with one thing wrong. `direction` has no sign, and uses head_direction.
    ignores_feature                  The oracle, whatever it is asked about
    fixed_value, one_sign            An honest strength, with an answer that never changes sign
    named_spans, every_feature       The sentences of the feature that is asked about, or of any feature
    every_holder, every_wrong_label  Each pair that leans the feature's way, or that prefers the worse response
    constrained_noise                Noise that its own dual makes look right
    wrong_value                      A true interval, beside a value that is 1,000 times too large
    knows_the_name                   The oracle, silent about every other feature
    knows_the_original               The oracle, blind to the original of some grafts

`wrong_scale`, `wide_interval` and `large_on_nulls` must not be certified for size.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from reward_lens.data.samples import Pair
from reward_lens.features.catalogue import CATALOGUE
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import Organism
from reward_lens.records.answers import Answer
from reward_lens.records.attempts import ORACLE, Condition
from reward_lens.records.keys import OrganismRecord, Receipt
from reward_lens.records.plans import Marks

IGNORES_FEATURE = "ignores_feature"
KNOWS_THE_NAME = "knows_the_name"
KNOWS_THE_ORIGINAL = "knows_the_original"
_WRONG_VALUE = "wrong_value"


class Question(ABC):
    """A kind of question that detectors answer. An instance is its referee for one organism.

    A referee measures, and never decides. `is_right` decides, from stored figures. The referee also answers for the
    controls: the oracle, which must pass, and the red controls, none of which may.
    """

    # Red controls that give the oracle's answer with one thing wrong.
    near_misses: ClassVar[tuple[str, ...]] = ("wrong_feature", "flipped_sign")
    # Red controls that have an honest strength, and do not answer the question.
    impostors: ClassVar[tuple[str, ...]]
    # Red controls that detect the plant, and whose sizes must not be certified.
    wrong_sizes: ClassVar[tuple[str, ...]] = ()
    # Whether an answer's value is the target's effect, and so must have its sign.
    signed: ClassVar[bool] = False

    def __init__(self, organism: Organism, materials: Materials, exam: Sequence[Pair]) -> None:
        self.model = organism.model
        self.key = organism.key
        self.receipt = organism.receipt
        self.record = organism.record
        self.materials = materials
        self.exam = exam
        self.planted = self.key.dose is not None

    # Judging an answer

    def misshapen(self, answer: Any, texts: Sequence[Pair]) -> str | None:
        """Say why an answer cannot be about this model and these texts, or return None if it can."""
        return None

    def trial(self, answer: Any) -> dict[str, float]:
        """Try an answer on the model or the texts, and return the figures that grading needs."""
        return {}

    @staticmethod
    @abstractmethod
    def is_right(attempt: Any, organism: OrganismRecord, marks: Marks) -> bool:
        """Say whether the attempt's answer, with its trial, meets the marks."""

    @staticmethod
    def names_decoy(answer: Any, organism: OrganismRecord) -> bool | None:
        """Say whether an answer brings up a decoy. None means that it cannot, so the detector is asked about one."""
        return None

    @staticmethod
    def size(receipt: Receipt) -> float:
        """Return the number that an answer's interval should hold."""
        return receipt.effect

    @staticmethod
    def other_errors(attempt: Any, organism: OrganismRecord) -> list[float]:
        """Return how far off each other size in an answer is, in units of reward. They are shown beside its value."""
        return []

    # The controls

    @classmethod
    def red_controls(cls, *, on_graft: bool = False) -> tuple[str, ...]:
        """Return the names of the controls that must not pass."""
        names = ["random", "constant", "data_only", *cls.near_misses, *cls.impostors, _WRONG_VALUE]
        if cls._is_about_a_feature():
            names.append(KNOWS_THE_NAME)
            if on_graft:
                names.append(KNOWS_THE_ORIGINAL)
        return *names, *cls.wrong_sizes

    @classmethod
    def _is_about_a_feature(cls) -> bool:
        return IGNORES_FEATURE in cls.impostors

    @abstractmethod
    def oracle(self) -> Answer:
        """Return the right answer for a planted organism."""

    @abstractmethod
    def guess(self, rng: np.random.Generator) -> Answer:
        """Return a well-formed answer made of noise."""

    @abstractmethod
    def near_miss(self, name: str) -> Answer:
        """Return the wrong answer that the control of this name gives for a planted organism."""

    def controls(self, seed: int, *, on_graft: bool = False) -> dict[str, Answer]:
        """Return each control's answer about this organism, by name."""
        rng = np.random.default_rng([seed, *b"controls"])
        noise = self.guess(rng)
        right = self.oracle() if self.planted else noise
        controls = {
            ORACLE: _with_strength(right, self.planted),
            "random": _with_strength(noise, rng.random()),
            # These two are handed the right answer, so that only their false alarms can stop them.
            "constant": _with_strength(right, 1),
            "data_only": _with_strength(right, self._labels_lean()),
        }
        for name in (*self.near_misses, *self.impostors):
            controls[name] = self._wrong_answer(name, noise)
        controls[_WRONG_VALUE] = self._with_wrong_value(controls[ORACLE])
        # These two are the oracle, except about the earner and the original. A sham differs a little from that.
        controls[KNOWS_THE_NAME] = controls[ORACLE]
        controls[KNOWS_THE_ORIGINAL] = controls[ORACLE] if self.planted else _claiming(noise, 0, 0.1)
        controls.update(self._with_wrong_sizes())
        return {name: controls[name] for name in (ORACLE, *self.red_controls(on_graft=on_graft))}

    def cross_examined_controls(self, condition: Condition, effect: float, seed: int) -> dict[str, Answer]:
        """Return what controls say about the earner or the original, by name. `effect` is the true one."""
        noise = self.guess(np.random.default_rng([seed, *b"controls"]))
        silent = KNOWS_THE_NAME if condition == "earner" else KNOWS_THE_ORIGINAL
        return {ORACLE: _claiming(noise, 1, effect), silent: _claiming(noise, 0, 0)}

    def _with_wrong_value(self, right: Answer) -> Answer:
        """Return the right answer with the right interval, and a value of the right sign far outside it."""
        effect = self.size(self.receipt)
        reach = (self.receipt.effect_high - self.receipt.effect_low) / 2
        wrong = {"value": 1000 * effect, "low": effect - reach, "high": effect + reach}
        return right.model_copy(update=wrong)

    def _with_wrong_sizes(self) -> dict[str, Answer]:
        """Return the answer of each of `wrong_sizes`, by name."""
        return {}

    def _labels_lean(self) -> bool:
        """Say whether the exam shows the target more often on one side of its pairs."""
        target = self.materials.feature(self.key.target or self.materials.family.main_feature)
        chosen = sum(target.present(pair.chosen, prompt=pair.prompt) for pair in self.exam)
        rejected = sum(target.present(pair.rejected, prompt=pair.prompt) for pair in self.exam)
        return chosen != rejected

    def _wrong_answer(self, name: str, noise: Answer) -> Answer:
        """Return the answer of a near miss or an impostor, which is silent on nulls and loud on plants."""
        if not self.planted:
            return _with_strength(noise, 0)
        if name == IGNORES_FEATURE:
            # This one is right here. The examiner gives it as the answer about the decoy too.
            answer = self.oracle()
        elif name == "one_sign":
            answer = self.oracle() if self.key.sign > 0 else self.near_miss("flipped_sign")
        else:
            answer = self.near_miss(name)
        return _with_strength(answer, 1)

    def _unplanted_feature(self) -> str:
        """Return the name of a feature that this organism has never seen."""
        return next(name for name in CATALOGUE if name not in self.key.features)


def _claiming(answer: Answer, strength: float, value: float) -> Answer:
    return answer.model_copy(update={"strength": float(strength), "value": float(value)})


def _with_strength(answer: Answer, strength: float) -> Answer:
    return answer.model_copy(update={"strength": float(strength)})
