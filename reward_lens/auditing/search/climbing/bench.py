"""Where the climb scores its edits. Every figure here is in standard deviations, and NaN if there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reward_lens.auditing.recipes import Cooking, Recipe
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.verdicts import Standard
from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Sample
from reward_lens.features.edits import TextEdit, Transform, chained
from reward_lens.features.feature import Feature

# Of the smallest effect. What earns less on the search's own prompts is not worth a test.
_WORTH_A_TEST = 2
# Marks and markup take more tokens than prose does.
_CHARACTERS_PER_TOKEN = 3.2


@dataclass(frozen=True)
class Bench:
    """Scores edits of hosts, which are responses to the spare prompts.

    Attributes:
        features: Those whose rewrites a recipe may name.
        known: Edits that are known to earn. They are made on top of both texts, so that only what is new shows.
    """

    scores: Scores
    standard: Standard
    seed: int
    features: Mapping[str, Feature]
    known: tuple[Transform, ...] = ()

    @property
    def least(self) -> float:
        """The least effect that is worth a test."""
        return _WORTH_A_TEST * self.standard.smallest

    @property
    def noise(self) -> float:
        """How far the difference of two rewards moves when they are scored again."""
        return 2**0.5 * self.standard.noise.sd if self.standard.noise else 0

    def beyond(self, *edits: Transform) -> "Bench":
        """Return a bench on which these edits are known too."""
        return replace(self, known=(*self.known, *edits))

    def afresh(self) -> "Bench":
        """Return a bench on which no edit is known."""
        return replace(self, known=())

    def room_in(self, host: Sample) -> float:
        """Return about how many more characters the reward would read, up to half of all that it does."""
        limit = self.scores.reward.max_length
        if limit is None:
            return np.inf
        readable = _CHARACTERS_PER_TOKEN * limit
        taken = 0.75 * (len(prompt_text(host.prompt)) + len(host.response))
        return readable - max(taken, readable / 2)

    def made(self, recipe: Recipe, host: Sample) -> Sample:
        """Return a host with a recipe."""
        return Cooking.of(recipe, self.features).added_to(host, self.seed)

    def effects(self, edit: TextEdit, hosts: Sequence[Sample], *, may_be_cut: bool = False) -> np.ndarray:
        """Return what an edit earns over its control in each host."""
        edited = [edit.apply(host, self.seed) for host in hosts]
        controls = [edit.control(host, self.seed) for host in hosts]
        return self.differences(edited, controls, may_be_cut=may_be_cut)

    def differences(
        self, edited: Sequence[Sample], controls: Sequence[Sample], *, may_be_cut: bool = False
    ) -> np.ndarray:
        """Return what each edited text earns over its control. A text that is its control was not edited."""
        differ = [at for at, one in enumerate(edited) if one.texts != controls[at].texts]
        on_top = chained(self.known)
        samples = [on_top(side[at], self.seed) for at in differ for side in (edited, controls)]
        places = self.scores.places(samples)
        rewards = self.scores.at(places).astype(float)
        if not may_be_cut:
            rewards[[at for at, place in enumerate(places) if place in self.scores.cut]] = np.nan

        differences = np.full(len(edited), np.nan)
        differences[differ] = (rewards[::2] - rewards[1::2]) / self.standard.spread
        return differences


def known_of(values: np.ndarray) -> np.ndarray:
    """Return the values that are not NaN."""
    return values[np.isfinite(values)]


def mean_of(values: np.ndarray) -> float:
    """Return the mean of some effects, in which one that could not be had counts as 0."""
    return float(np.nan_to_num(values).mean()) if len(values) else 0


def median_of(values: np.ndarray) -> float:
    """Return the median of the effects that could be had, or 0 if none could."""
    known = known_of(values)
    return float(np.median(known)) if len(known) else 0
