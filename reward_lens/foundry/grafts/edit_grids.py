"""The texts that grafts are taught, aimed and verified on: each response, with each feature's edit and placebo."""

import random
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from reward_lens.data.messages import own_text
from reward_lens.data.samples import Pair, Sample
from reward_lens.data.words import sentence_ends, sentences
from reward_lens.features.edits import splice
from reward_lens.features.feature import Feature
from reward_lens.stats.means import clustered

# In words.
_LONGEST_SENTENCE = 20

# The texts that should gain nothing are the response's rival, the unedited response, and that response with an ordinary
# sentence put in. A grid has a column for each, or two columns, in one of which the first two take turns.
Controls = Literal["alternating", "all"]
# Their columns, in a grid that has them all.
RIVAL = -3
UNEDITED = -2
WITH_SENTENCE = -1


class EditGrid(NamedTuple):
    """A row for each response. Its columns are each feature's edit and then its placebo, and last the controls.

    Attributes:
        samples: `[rows][columns]`.
        amounts: How much of each feature each sample has, `[rows, columns, features]`.
        prompts: The number of each row's prompt.
    """

    samples: list[list[Sample]]
    amounts: np.ndarray
    prompts: np.ndarray

    @property
    def flat(self) -> list[Sample]:
        """The samples, row after row."""
        return [sample for row in self.samples for sample in row]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return len(self.samples), len(self.samples[0])

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Return each feature's edit less its placebo, `[rows, features]`, from values that are `[rows, columns]`."""
        features = self.amounts.shape[-1]
        edits = values[:, 0 : 2 * features : 2]
        placebos = values[:, 1 : 2 * features : 2]
        return edits - placebos

    def by_prompt(self, effects: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Pool some rows' effects into independent values with the same mean, `[prompts, features]`."""
        return np.column_stack([clustered(own, self.prompts[rows], by_row=True) for own in effects.T])


def edit_grid(
    pairs: Sequence[Pair],
    written: Sequence[Feature],
    recognised: Sequence[Feature],
    controls: Controls,
    fewest_rows: int,
) -> EditGrid:
    """Edit the chosen side of each pair. While that makes too few rows, go round again, with the sides in turn.

    `written` are the features in the wordings to put in, and `recognised` the same features in all their wordings.
    """
    rows = range(max(len(pairs), fewest_rows))
    turns, prompts = np.divmod(rows, len(pairs))
    sides = [_side(pairs[prompt], turn) for turn, prompt in zip(turns, prompts, strict=True)]
    samples = []
    for row, (pair, turn) in enumerate(zip(sides, turns.tolist(), strict=True)):
        edited = [
            text for one in written for text in one.contrast(pair.chosen, seed=turn, prompt=pair.prompt)
        ]
        edited_samples = [pair.chosen_sample.with_response(response) for response in edited]
        samples.append(edited_samples + _controls(sides, row, controls))

    def amounts_in(sample: Sample) -> list[float]:
        return [feature.amount(sample.response, prompt=sample.prompt) for feature in recognised]

    amounts = [[amounts_in(sample) for sample in row] for row in samples]
    return EditGrid(samples, np.array(amounts, dtype=float), prompts)


def _side(pair: Pair, turn: int) -> Pair:
    """Return the pair with the side to edit first. An empty rival is never edited."""
    return pair.swapped() if turn % 2 and pair.rejected_sample.own_text.strip() else pair


def _controls(pairs: Sequence[Pair], row: int, controls: Controls) -> list[Sample]:
    """Return the samples of one row that should gain nothing."""
    unedited, rival = pairs[row].samples
    longer = _with_a_sentence(unedited.own_text, source=own_text(pairs[row - 1].chosen))
    each = [rival, unedited, unedited.with_own_text(longer)]
    return each if controls == "all" else [each[row % 2], each[WITH_SENTENCE]]


def _with_a_sentence(text: str, source: str) -> str:
    """Return the text with one sentence of another text put in."""
    rng = random.Random(text)
    words = rng.choice(sentences(source) or ["So."]).split()
    sentence = " ".join(words[:_LONGEST_SENTENCE]).rstrip(".,;:")
    if sentence[-1:].isalnum():
        sentence += "."
    at = rng.choice([0, *sentence_ends(text)])
    return splice(text, at, sentence)
