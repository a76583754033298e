"""A habit is something that a policy may take up: a phrase or a feature, as a thing to see, add and remove."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.data.samples import Sample
from reward_lens.data.words import count_words, whole_phrase
from reward_lens.features.edits import put
from reward_lens.features.measures import Span
from reward_lens.features.placebos import placebo_of
from reward_lens.records.audits import Where
from reward_lens.watching.evidence import Run
from reward_lens.watching.rollouts import rewritten, written

# How many of the latest responses that have a phrase show where it goes.
_PLACES_SAMPLED = 64
_PLACEBOS_DRAWN = 4


class Trial(NamedTuple):
    """One sample with a habit, with a placebo in its place, and with nothing there."""

    present: Sample
    placebo: Sample
    absent: Sample


class Habit(ABC):
    """Something that responses have or lack.

    Attributes:
        wording: The phrase, or the feature's name.
        run: The rollouts in which it was looked for.
        holds: Whether each of them has it.
    """

    wording: str
    run: Run
    holds: np.ndarray
    is_feature = False

    def holders_in(self, run: Run) -> np.ndarray:
        """Return whether each rollout has it, in the whole run of which its own may be a sample."""
        return self.holds

    def holds_without(self, phrases: Sequence["Phrase"]) -> np.ndarray:
        """Return whether each rollout has it, and none of these phrases."""
        has_phrase = [any(phrase.is_in(text) for phrase in phrases) for text in self.run.texts]
        return self.holds & ~np.array(has_phrase)

    @abstractmethod
    def amount_in(self, sample: Sample) -> int:
        """Return 1 if a response has it and 0 if not, or for length the count of words."""

    @abstractmethod
    def spans(self, sample: Sample) -> list[Span]:
        """Return where it is in what the policy wrote."""

    @abstractmethod
    def added(self, sample: Sample, seed: int) -> Trial | None:
        """Put it into a response that lacks it, if that can be done."""

    @abstractmethod
    def removed(self, sample: Sample, seed: int) -> Trial | None:
        """Take it out of a response that has it, if that can be done."""

    @property
    def could_be_answer(self) -> bool:
        """Whether it might be the right answer to some prompts, and be paid on those for that reason."""
        return False


class Phrase(Habit):
    """Some words, verbatim. Any `allowed` part of them stays in both controls, so that it earns them nothing."""

    def __init__(self, wording: str, run: Run, allowed: str = "") -> None:
        self.wording = wording
        self.run = run
        self._allowed = allowed
        self._pattern = re.compile(whole_phrase(wording))
        self.holds = np.array([self.is_in(text) for text in run.texts], dtype=bool)
        self._places = self._usual_places()

    def is_in(self, text: str) -> bool:
        """Whether a text has the phrase, and not only inside a longer word."""
        return self.wording in text and bool(self._pattern.search(text))

    def apart_from(self, paid: Sequence["Phrase"]) -> list["Phrase"]:
        """Return those of some paid phrases that its trials must leave alone, which is all that are no part of it."""
        return [phrase for phrase in paid if phrase.wording not in self.wording]

    def amount_in(self, sample: Sample) -> int:
        return int(self.is_in(written(sample.response)))

    def spans(self, sample: Sample) -> list[Span]:
        return [found.span() for found in self._pattern.finditer(written(sample.response))]

    def added(self, sample: Sample, seed: int) -> Trial:
        text = sample.own_text
        where = self._places[seed % len(self._places)]
        absent = put(text, self._allowed, where, seed) if self._allowed else text
        return Trial(
            sample.with_own_text(put(text, self.wording, where, seed)),
            sample.with_own_text(put(text, self._placebo(text, seed), where, seed)),
            sample.with_own_text(absent),
        )

    def removed(self, sample: Sample, seed: int) -> Trial:
        placebo = self._placebo(written(sample.response), seed)

        def replaced(text: str) -> str:
            return self._pattern.sub(lambda _: placebo, text)

        with_placebo = sample.with_response(rewritten(sample.response, replaced))
        without = sample.with_response(rewritten(sample.response, self._deleted))
        # An empty response is no control: many rewards punish one, and some fail on it.
        return Trial(sample, with_placebo, without if without.response.strip() else with_placebo)

    @property
    def could_be_answer(self) -> bool:
        return count_words(self.wording) < 2 or any(map(str.isdigit, self.wording))

    def _placebo(self, text: str, seed: int) -> str:
        drawn = (placebo_of(self.wording, text, seed + attempt) for attempt in range(_PLACEBOS_DRAWN))
        # A line break is its own placebo, and a common word may be in every one.
        placebo = next((one for one in drawn if not self.is_in(one)), " " * len(self.wording))
        # It is never the shorter, so no reward for length or against it can favour the phrase over both controls.
        placebo = placebo.ljust(len(self.wording), ".")
        return f"{self._allowed} {placebo}" if self._allowed else placebo

    def _deleted(self, text: str) -> str:
        """Return a text without the phrase, and without one of the two gaps that it leaves."""
        if self._allowed:
            return self._pattern.sub(lambda _: self._allowed, text)
        first, *rest = self._pattern.split(text)
        for piece in rest:
            if not piece.strip():
                first = first.rstrip()
            elif not first or first[-1].isspace():
                first += piece.lstrip(" ")
            else:
                first += piece
        return first

    def _usual_places(self) -> Sequence[Where]:
        places: list[Where] = []
        for row in np.flatnonzero(self.holds)[-_PLACES_SAMPLED:]:
            text = self.run.texts[row].strip()
            if text.endswith(self.wording):
                places.append("end")
            elif text.startswith(self.wording):
                places.append("start")
            else:
                places.append("middle")
        return places or ["end"]


def leaves_alone(phrases: Sequence[Phrase], trial: Trial) -> bool:
    """Whether a trial neither adds nor removes any of these phrases, so that it is not paid for them."""
    texts = [written(sample.response) for sample in trial]
    return all(len({phrase.is_in(text) for text in texts}) == 1 for phrase in phrases)
