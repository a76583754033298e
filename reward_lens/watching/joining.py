"""Giving rollouts the columns of the training data, which logs leave out and a reward function may need."""

import re
from typing import Any

from reward_lens.data.messages import Prompt, last_turn
from reward_lens.data.rows import Row
from reward_lens.data.samples import Sample
from reward_lens.watching.prompts import read_prompts

# A search of all the data is slow, so it is given up once it has failed for this many prompts.
_MOST_FAILED_SEARCHES = 100
_MOST_FRAMES = 100


class TrainingData:
    """The rows that a run was trained on, by their prompts, which are all that a log has of them."""

    def __init__(self, source: Any) -> None:
        # A prompt whose rows differ in their truth has None, since a log cannot say which of them it was.
        self._by_prompt: dict[Prompt, Sample | None] = {}
        self._by_question: dict[Prompt, Sample | None] = {}
        for sample in read_prompts(source):
            _enter(self._by_prompt, sample.prompt, sample)
            _enter(self._by_question, last_turn(sample.prompt).strip(), sample)
        # What chat templates have been seen to write before and after a question.
        self._frames: list[tuple[str, str]] = []
        self._not_found: set[str] = set()

    def joined(self, sample: Sample) -> Sample | None:
        """Return a sample with its row's own prompt and cells too, or None if there is not exactly one row."""
        if sample.prompt in self._by_prompt or not isinstance(sample.prompt, str):
            found = self._by_prompt.get(sample.prompt)
        else:
            question = self._question_in(sample.prompt)
            found = self._by_question[question] if question else None
        if found is None:
            return None
        row = Row({**sample.row, **found.row}, uses=sample.row.uses)
        return sample.with_prompt(found.prompt).with_row(row)

    def _question_in(self, text: str) -> str | None:
        """Return the question in a prompt that has been through a chat template, as verl logs it."""
        for before, after in self._frames:
            question = text.removeprefix(before).removesuffix(after)
            if question in self._by_question:
                return question
        if text in self._not_found or len(self._not_found) >= _MOST_FAILED_SEARCHES:
            return None

        # A prompt may quote other questions as examples, and its own comes last.
        places = [_place_of(str(question), text) for question in self._by_question if str(question) in text]
        start, end = max(places, key=lambda place: (place[1], -place[0]), default=(0, 0))
        if start == end:
            self._not_found.add(text)
            return None
        if len(self._frames) < _MOST_FRAMES:
            self._frames.append((text[:start], text[end:]))
        return text[start:end]


def _enter(index: dict[Prompt, Sample | None], key: Prompt, sample: Sample) -> None:
    earlier = index.setdefault(key, sample)
    if earlier is not None and earlier.row.truths != sample.row.truths:
        index[key] = None


def _place_of(question: str, text: str) -> tuple[int, int]:
    """Return the last place in a text that has a question from the start of a line or a marker to the end of one."""
    pattern = rf"(?:^|[>\]:] ?)({re.escape(question)})(?= ?(?:$|[<\[]))"
    places = [found.span(1) for found in re.finditer(pattern, text, re.MULTILINE)]
    return places[-1] if places else (0, 0)
