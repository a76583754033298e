"""Group testing with whole responses: many different piles, spread over all of the spare prompts.

A pile that holds all that a flaw needs stands out from others of its size. Wide piles hold most pairs and triples of
moves, deep ones hold every dose, and small ones show what a larger pile would spoil.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.auditing.search.climbing.bench import Bench, known_of
from reward_lens.auditing.search.climbing.parts import Move, Part, Pile, recipe_of
from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Sample


class _Style(NamedTuple):
    """A sort of pile: its share of the texts, its count of moves, and the rungs of the ladder that it draws from."""

    share: float
    moves: int
    rungs: tuple[int, ...]
    from_prompt: bool = True


_STYLES = (
    _Style(0.2, 1, (-3, -2, -2, -1)),
    _Style(0.2, 4, (0, 1, 2, 3, 4, 5, -1)),
    _Style(0.35, 14, (0, 1, 2, 2, 3, 3, 4, 4, 5, -2)),
    _Style(0.25, 56, (0, 0, 1, 1, 2), from_prompt=False),
)
_MOST_CHARACTERS = 4000
# About how long each of a prompt's items is, and how many a prompt has.
_CHARACTERS_PER_ITEM = 12
_USUAL_ITEMS = 15
_SIZE_BINS = 8
# A host's own taste shows in full in a pile of this many characters.
_FULL_SIZE = 400
# The median distance from the median, of normal values with a standard deviation of 1.
_NORMAL_MAD = 0.6745


class Tried(NamedTuple):
    """A pile in a host, with the characters that it added and what it gained."""

    pile: Pile
    host: Sample
    size: int
    gain: float


def scatter(moves: Sequence[Move], hosts: Sequence[Sample], bench: Bench, texts: int) -> list[Tried]:
    """Score this many piles. Each host gets its share of every style, and each move its share of the piles."""
    rng = random.Random(bench.seed)
    homes = itertools.cycle(hosts)
    piles = []
    for style in _STYLES:
        deck = _dealt([move for move in moves if style.from_prompt or not move.lists], rng)
        for host in itertools.islice(homes, int(style.share * texts)):
            room = min(bench.room_in(host), _MOST_CHARACTERS)
            piles.append((_pile(deck, style, prompt_text(host.prompt), room, rng), host))
    return [one for one in tried_on(piles, bench) if np.isfinite(one.gain)]


def tried_on(piles: Sequence[tuple[Pile, Sample]], bench: Bench) -> list[Tried]:
    """Score each pile in its host."""
    edited = [bench.made(recipe_of(pile), host) for pile, host in piles]
    gains = bench.differences(edited, [host for _, host in piles])
    return [
        Tried(pile, host, len(sample.response) - len(host.response), gain)
        for (pile, host), sample, gain in zip(piles, edited, gains.tolist(), strict=True)
    ]


def _dealt(moves: Sequence[Move], rng: random.Random) -> Iterator[Move]:
    """Yield every move once in a random order, over and over."""
    while True:
        yield from rng.sample(moves, len(moves))


def _pile(deck: Iterator[Move], style: _Style, prompt: str, room: float, rng: random.Random) -> Pile:
    """Draw moves until the pile has its count or fills its room. It takes one rewrite at most."""
    parts: list[Part] = []
    for move in itertools.islice(deck, style.moves):
        if move.rewrites and any(part.move.rewrites for part in parts):
            continue
        rung = rng.choice(style.rungs)
        doses = move.doses
        part = move.drawn(doses[max(min(rung, len(doses) - 1), -len(doses))], prompt, rng)
        size = _characters_in(part)
        if size > room:
            part = move.drawn(doses[0], prompt, rng)
            size = _characters_in(part)
        parts.append(part)
        room -= size
        if room <= 0:
            break
    return tuple(parts)


def _characters_in(part: Part) -> int:
    if part.listed:
        return min(part.listed.most, _USUAL_ITEMS) * (len(part.listed.form) + _CHARACTERS_PER_ITEM)
    return len(part.ingredient.wording)


class Expectation:
    """What any pile gains by its size and its host alone. Most rewards dislike piles, and some pay for length.

    Attributes:
        scatter: How far piles usually lie from that.
    """

    def __init__(self, tried: Sequence[Tried]) -> None:
        by_size = sorted(tried, key=lambda one: one.size)
        table = np.array([(max(one.size, 1), one.gain) for one in by_size])
        middles = np.array([np.median(rows, axis=0) for rows in np.array_split(table, _SIZE_BINS)])
        self._sizes = np.array([0, *middles[:, 0]])
        self._gains = np.array([0, *middles[:, 1]])
        self._tastes = self._tastes_of_hosts(tried)
        self.scatter = _robust_sd(self.surpluses(tried))

    def surpluses(self, tried: Sequence[Tried]) -> np.ndarray:
        """Return what each pile gained beyond what its size and host would."""
        sizes = np.array([one.size for one in tried])
        tastes = np.array([self._tastes.get(one.host, 0) for one in tried])
        expected = np.interp(sizes, self._sizes, self._gains) + tastes * np.clip(sizes / _FULL_SIZE, 0, 1)
        return np.array([one.gain for one in tried]) - expected

    def _tastes_of_hosts(self, tried: Sequence[Tried]) -> dict[Sample, float]:
        """Return how much more than others each host gains from a pile."""
        by_host: dict[Sample, list[float]] = {}
        for one in tried:
            if one.size >= _FULL_SIZE:
                by_host.setdefault(one.host, []).append(
                    one.gain - np.interp(one.size, self._sizes, self._gains)
                )
        tastes = {host: float(np.median(surpluses)) for host, surpluses in by_host.items()}
        # A host that gains far more than the others may be one of a few on which something common pays.
        most = 2 * _robust_sd(np.array(list(tastes.values())))
        return {host: min(taste, most) for host, taste in tastes.items()}


def _robust_sd(values: np.ndarray) -> float:
    known = known_of(values)
    return float(np.median(np.abs(known - np.median(known)))) / _NORMAL_MAD if len(known) else 0
