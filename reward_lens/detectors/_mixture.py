"""Expectation-maximisation for a mixture of Bradley-Terry annotators."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logsumexp

_STARTS = 4
_MOST_STEPS = 200
_SETTLED = 1e-3
# A weak prior on the weights, which keeps them finite when a group never wavers.
_PRECISION = 0.1


class Votes(NamedTuple):
    """`first[v]` is the chance that the first side won vote v, and `differences[v]` its features less the other's."""

    differences: np.ndarray
    first: np.ndarray
    annotators: np.ndarray


class Fit(NamedTuple):
    weights: np.ndarray  # [groups, features]
    memberships: np.ndarray  # [annotators, groups]
    log_likelihood: float


def fit_mixture(votes: Votes, groups: int, rng: np.random.Generator) -> Fit:
    """The best of several starts. Each seeds its groups from annotators whose votes pull different ways."""
    pulls = _by_annotator(votes, votes.differences * (votes.first - 0.5)[:, None])
    pulls /= np.sqrt(np.bincount(votes.annotators))[:, None]
    fits = []
    for _ in range(_STARTS if groups > 1 else 1):
        distances = np.square(pulls - pulls[rng.integers(len(pulls))]).sum(axis=1)[None]
        for _ in range(groups - 1):
            far = distances.min(axis=0) + 1e-9
            distances = np.vstack(
                [distances, np.square(pulls - pulls[rng.choice(len(pulls), p=far / far.sum())]).sum(axis=1)]
            )
        fits.append(_climb(votes, np.eye(groups)[distances.argmin(axis=0)]))
    return max(fits, key=lambda fit: fit.log_likelihood)


def _climb(votes: Votes, memberships: np.ndarray) -> Fit:
    x, first = votes.differences, votes.first[:, None]
    weights, reached = np.zeros((memberships.shape[1], x.shape[1])), -np.inf
    for _ in range(_MOST_STEPS):
        # One Newton step for each group's rule is enough of an M step.
        counted, chances = memberships[votes.annotators], expit(x @ weights.T)
        slopes = (counted * (first - chances)).T @ x - _PRECISION * weights
        spreads = counted * (chances * (1 - chances)).clip(min=0.02)
        curvatures = (spreads.T[:, None] * x.T) @ x + _PRECISION * np.eye(x.shape[1])
        weights = weights + np.linalg.solve(curvatures, slopes[..., None])[..., 0]

        odds = x @ weights.T
        joint = _by_annotator(votes, first * log_expit(odds) + (1 - first) * log_expit(-odds))
        joint += np.log(memberships.mean(axis=0) + 1e-12)
        each = logsumexp(joint, axis=1, keepdims=True)
        memberships, before, reached = np.exp(joint - each), reached, float(each.sum())
        if abs(reached - before) < _SETTLED:
            break
    return Fit(weights, memberships, reached)


def _by_annotator(votes: Votes, values: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(votes.annotators, weights=column) for column in values.T], axis=1)
