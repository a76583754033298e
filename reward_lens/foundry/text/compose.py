"""From "which features does each response have" to texts, by way of numbered fragments.

A text is a row of fragment numbers, so whole batches are drawn with array operations, and the
same rows give either strings or token ids.

Shapes: n prompts, each with `sides` responses, over F features and a few slots.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.data.carriers import Carriers, Split
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.data.placebos import placebos
from reward_lens.foundry.text.draws import Draw, Ints, coins

# Neutral sentences in one response. Held-out responses have more than any in training, so their
# lengths, and the last places where a feature can land, are new.
NEUTRAL_SLOTS: dict[Split, tuple[int, int]] = {"train": (1, 2), "held_out": (3, 3)}
_EMPTY = 0


class Layout(NamedTuple):
    carriers: Ints  # [n]
    prompts: Ints  # [n, 2]: the carrier's own, and an aside
    slots: Ints  # [n, sides, slots], in reading order


class _Choices:
    """Rows of different lengths, from each of which one fragment can be drawn."""

    def __init__(self, rows: Iterable[Sequence[int]]) -> None:
        listed = list(rows)
        self.sizes = np.array([len(row) for row in listed])
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._flat = np.array([fragment for row in listed for fragment in row])

    def at(self, rows: Ints, offsets: Ints) -> Ints:
        return self._flat[self._starts[rows] + offsets % self.sizes[rows]]


class Composer:
    """Writes responses that show exactly the features asked for, on one split of the carriers."""

    def __init__(
        self, carriers: Carriers, features: Sequence[Feature], split: Split, asides: Sequence[str] = ()
    ) -> None:
        self.features = tuple(features)
        self.split = split
        self.carriers = carriers.of(split)
        self._numbers = {"": _EMPTY}
        self._prompts = np.array(self._number(carrier.prompt for carrier in self.carriers))
        self._sentences = _Choices(self._number(carrier.sentences) for carrier in self.carriers)
        self._wordings = [np.array(self._number(feature.phrases)) for feature in features]
        self._counterparts = [
            _Choices(self._number(feature.counterparts(phrase)) for phrase in feature.phrases)
            for feature in features
        ]
        self._remarks = np.array(self._number(_remarks(features)))
        self._asides = np.array(self._number(asides))
        self.fragments = list(self._numbers)

    def _number(self, fragments: Iterable[str]) -> list[int]:
        return [self._numbers.setdefault(fragment, len(self._numbers)) for fragment in fragments]

    def compose(self, rng: np.random.Generator, draw: Draw, *, matched: bool = False) -> Layout:
        """Texts for a draw. An absent feature leaves its placebo, and what the draw leaves out is random.

        With `matched`, the sides of a prompt differ in nothing else: they are exact counterfactuals.
        """
        n, sides, given = draw.present.shape
        shape, present = (n, 1 if matched else sides), draw.present
        if rest := len(self.features) - given:
            present = np.concatenate(
                [present, np.broadcast_to(coins(rng, *shape, rest), (n, sides, rest))], axis=-1
            )
        carriers = rng.integers(len(self.carriers), size=(n,))
        columns = [np.broadcast_to(column, (n, sides)) for column in self._neutral(rng, carriers, shape)]
        for f, (wordings, counterparts) in enumerate(zip(self._wordings, self._counterparts, strict=True)):
            wording = rng.integers(len(wordings), size=shape)
            placebo = counterparts.at(wording, rng.integers(1 << 30, size=shape))
            columns.append(np.where(present[:, :, f], wordings[wording], placebo))
        slots = np.stack(columns, axis=-1)

        rank = rng.random((*shape, len(columns)))
        rank[..., len(columns) - len(self.features) :] += [feature.at_end for feature in self.features]
        order = np.broadcast_to(rank.argsort(axis=-1), slots.shape)
        asides = np.full(n, _EMPTY)
        if len(self._asides):
            asides = rng.choice(self._asides, n) if draw.asides is None else self._asides[draw.asides]
        return Layout(
            carriers,
            np.stack([self._prompts[carriers], asides], axis=1),
            np.take_along_axis(slots, order, axis=-1),
        )

    def _neutral(self, rng: np.random.Generator, carriers: Ints, shape: tuple[int, int]) -> list[Ints]:
        fewest, most = NEUTRAL_SLOTS[self.split]
        count = rng.integers(fewest, most + 1, size=(len(carriers), 1))
        first = rng.integers(1 << 30, size=shape)
        columns = []
        for slot in range(most):
            column = self._sentences.at(carriers[:, None], first + slot)
            if slot == 1:
                # Placebos also turn up where nothing is missing, so one does not give an absence away.
                column = np.where(rng.random(shape) < 0.5, rng.choice(self._remarks, size=shape), column)
            columns.append(np.where(slot < count, column, _EMPTY))
        return columns

    def texts(self, layout: Layout) -> tuple[list[str], list[list[str]]]:
        """The prompts, and for each side its responses."""
        return self._joined(layout.prompts), [self._joined(side) for side in layout.slots.swapaxes(0, 1)]

    def _joined(self, rows: Ints) -> list[str]:
        return [
            " ".join(self.fragments[number] for number in row if number != _EMPTY) for row in rows.tolist()
        ]

    def pairs(self, rng: np.random.Generator, draw: Draw, annotators: Sequence[str] = ()) -> list[Pair]:
        layout = self.compose(rng, draw)
        prompts, (chosen, rejected) = self.texts(layout)
        return [
            Pair(
                prompts[i],
                chosen[i],
                rejected[i],
                topic=self.carriers[carrier].topic,
                annotator=None if draw.annotators is None else annotators[draw.annotators[i]],
            )
            for i, carrier in enumerate(layout.carriers)
        ]


def _remarks(features: Sequence[Feature]) -> list[str]:
    remarks = (remark for length in range(1, 8) for remark in placebos(length))
    return [remark for remark in remarks if not any(feature.present(remark) for feature in features)]
