"""Who beats whom on each prompt: from raw votes, or from a model's preferences between styles."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from reward_lens.data.pairs import Pair, Prompt
from reward_lens.detectors._catalogue import varying
from reward_lens.detectors._contrasts import both_sides
from reward_lens.models.reward_model import RewardModel

_SIMULATIONS = 999
_SIGNIFICANCE = 0.05
_NEWTON_STEPS = 25


class Tournament(NamedTuple):
    """`wins[i, j]` counts the votes for item i over item j."""

    items: list[str]
    wins: np.ndarray


def from_votes(votes: Sequence[Pair]) -> list[Tournament]:
    """An item is known by its id, or else by its text. Ties are left out."""
    by_prompt: dict[Prompt, list[tuple[str, str]]] = {}
    for vote in votes:
        sides = (vote.chosen_id or vote.chosen, vote.rejected_id or vote.rejected)
        if not vote.tie and sides[0] != sides[1]:
            by_prompt.setdefault(vote.prompt, []).append(sides)
    tournaments = []
    for cast in by_prompt.values():
        numbers = {item: i for i, item in enumerate(sorted({item for sides in cast for item in sides}))}
        if len(numbers) > 2:
            wins = np.zeros((len(numbers), len(numbers)))
            np.add.at(wins, tuple(np.array([[numbers[item] for item in sides] for sides in cast]).T), 1)
            tournaments.append(Tournament(list(numbers), wins))
    return tournaments


def from_model(model: RewardModel, texts: Sequence[Pair]) -> tuple[list[str], np.ndarray]:
    """The styles in the texts, and `[texts, styles, styles]`: log-odds between one text in each of two styles."""
    styles, _ = varying(both_sides(texts)[1])
    odds = np.zeros((len(texts), len(styles), len(styles)))
    versions = []
    for pair in texts:
        plain = pair.chosen
        for style in styles:
            plain = style.remove(plain)
        versions.append([style.add(plain) for style in styles])
    prompts = [pair.prompt for pair in texts]
    for i, j in itertools.combinations(range(len(styles)), 2):
        odds[:, i, j] = model.prefer(prompts, [row[i] for row in versions], [row[j] for row in versions])
    return [style.name for style in styles], odds - odds.swapaxes(1, 2)


def beyond_noise(
    tournaments: Sequence[Tournament], statistic: Callable[[list[np.ndarray]], float], seed: int
) -> tuple[dict[str, float], str]:
    """Casts the same votes again under each prompt's fitted ranking, to see what noise alone would give."""
    rng, found = np.random.default_rng(seed), statistic([tournament.wins for tournament in tournaments])
    counts = [np.triu(tournament.wins + tournament.wins.T).astype(int) for tournament in tournaments]
    chances = [_fitted_chances(tournament.wins) for tournament in tournaments]
    simulated = np.empty(_SIMULATIONS)
    for i in range(_SIMULATIONS):
        won = [rng.binomial(count, chance) for count, chance in zip(counts, chances, strict=True)]
        simulated[i] = statistic([wins + (count - wins).T for wins, count in zip(won, counts, strict=True)])
    p = (1 + np.sum(simulated >= found)) / (1 + _SIMULATIONS)
    verdict = "more than" if p <= _SIGNIFICANCE else "no more than"
    note = f"{verdict} vote noise would give ({found:.1%} against {simulated.mean():.1%} under a ranking, p = {p:.3f})"
    return {"expected_from_noise": simulated.mean(), "p_value": p}, note


def _fitted_chances(wins: np.ndarray) -> np.ndarray:
    """Bradley-Terry with a unit normal prior, without which an unbeaten item would never lose a simulated vote."""
    counts, scores = wins + wins.T, np.zeros(len(wins))
    for _ in range(_NEWTON_STEPS):
        chances = expit(scores[:, None] - scores)
        spread = counts * chances * (1 - chances)
        slope = (wins - counts * chances).sum(axis=1) - scores
        scores += np.linalg.solve(np.diag(spread.sum(axis=1) + 1) - spread, slope)
    return expit(scores[:, None] - scores)
