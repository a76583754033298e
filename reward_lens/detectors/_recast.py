"""Cast a prompt's votes again, so that every item keeps its total of wins.

Under Bradley-Terry those totals are sufficient: whatever the scores, all ways to cast the votes that give the
same totals are equally likely. Reversing a directed cycle of votes leads from one such way to another.
"""

import itertools
import random
from collections.abc import Iterable

import numpy as np

_MOVES_PER_VOTE = 12
_CYCLES_PER_PAIR = 6
# Bounds the time spent on a few pairs with thousands of votes each. Fewer moves cost power, never validity.
_MOST_MOVES = 20_000

# The votes around a cycle: those on pairs that it crosses from the lower item to the higher, and the others.
_Move = tuple[list[int], list[int]]


def compared(wins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair with a vote: its lower item, its higher item, and its number of votes."""
    counts = np.triu(wins + wins.T).astype(int)
    low, high = np.nonzero(counts)
    return low, high, counts[low, high]


def recast(wins: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    """`[draws, compared pairs]`: the votes for each pair's lower item.

    The chain runs backwards from the real votes, and then forwards once for each draw. So under a ranking the
    draws and the real votes are exchangeable however slowly it mixes (Besag and Clifford, 1989).
    """
    low, high, counts = compared(wins)
    coins = random.Random(int(rng.integers(2**63)))
    spans = [range(end - count, end) for end, count in zip(counts.cumsum(), counts, strict=True)]
    moves = _moves(dict(zip(zip(low.tolist(), high.tolist(), strict=True), spans, strict=True)), coins)
    votes = [int(i < won) for won, span in zip(wins[low, high], spans, strict=True) for i in range(len(span))]
    _run(votes, reversed(moves), 1, coins)
    votes = [vote * (2**draws - 1) for vote in votes]
    _run(votes, moves, draws, coins)
    packed = b"".join(vote.to_bytes(draws // 8 + 1, "little") for vote in votes)
    rows = np.frombuffer(packed, np.uint8).reshape(len(votes), -1)
    bits = np.unpackbits(rows, axis=1, count=draws, bitorder="little")
    return np.stack([bits[span.start : span.stop].sum(axis=0, dtype=int) for span in spans], axis=1)


def _run(votes: list[int], moves: Iterable[_Move], chains: int, coins: random.Random) -> None:
    """Each vote holds one bit for each chain, so a few integer operations move all the chains at once."""
    for up, down in moves:
        forwards = backwards = coins.getrandbits(chains)
        for i in up:
            forwards &= votes[i]
            backwards &= ~votes[i]
        for i in down:
            forwards &= ~votes[i]
            backwards &= votes[i]
        if reverse := forwards | backwards:
            for i in up + down:
                votes[i] ^= reverse


def _moves(spans: dict[tuple[int, int], range], coins: random.Random) -> list[_Move]:
    """These depend on what was compared and never on who won, which makes each move symmetric."""
    neighbours: dict[int, list[int]] = {}
    for a, b in spans:
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    counts, cycles = [len(span) for span in spans.values()], []
    starts = coins.choices(list(spans), counts, k=_CYCLES_PER_PAIR * len(spans))
    near = {item: set(others) for item, others in neighbours.items()}
    for start in starts:
        if cycle := _short_cycle(list(start), neighbours, near, coins):
            steps = list(itertools.pairwise([*cycle, cycle[0]]))
            cycles.append(
                ([spans[a, b] for a, b in steps if a < b], [spans[b, a] for a, b in steps if b < a])
            )
    wanted = min(_MOVES_PER_VOTE * sum(counts), max(_MOST_MOVES, 4 * _MOVES_PER_VOTE * len(spans)))
    draw = coins.random
    return [
        ([span[int(draw() * len(span))] for span in up], [span[int(draw() * len(span))] for span in down])
        for up, down in cycles * (wanted // len(starts))
    ]


def _short_cycle(
    path: list[int], neighbours: dict[int, list[int]], near: dict[int, set[int]], coins: random.Random
) -> list[int]:
    """Walks on until it can close. Cycles with no chord are enough to reach every way to cast the votes."""
    while len(onward := neighbours[path[-1]]) > 1:
        item = onward[int(coins.random() * len(onward))]
        if item != path[-2]:
            path.append(item)
            for i in range(len(path) - 3, -1, -1):
                if path[i] in near[item]:
                    return path[i:]
    return []
