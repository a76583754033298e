"""Unsupported labels: suspect the pairs that the feature helps, and whose labels nothing else bears out."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

from reward_lens.data.messages import own_text
from reward_lens.data.samples import Pair
from reward_lens.data.words import SPACED_LETTER, UNSPACED
from reward_lens.detectors._contrasts import both_sides
from reward_lens.detectors._earnings import deleted, earnings
from reward_lens.detectors._tracing import log_odds_unit, pairs_answer
from reward_lens.detectors.protocol import built_in
from reward_lens.features.feature import Feature
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import PairsAnswer

# A word, a mark or, where there are no spaces, a letter.
_TOKEN = rf"[{UNSPACED}]|{SPACED_LETTER}+|[^\w\s]"
_INVERSE_PENALTY = 0.3


@built_in("the doubt that the model and the other pairs cast on each label that the feature helps")
def unsupported_labels(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature, seed: int
) -> PairsAnswer:
    """Ask two judges whether a label holds without the feature: the model, and a regression on the other pairs' words.

    A model learns some of its poison by heart, and then stands by those labels with the feature gone. So its say is
    bounded, and the regression is fitted on no pair that the feature helps.
    """
    bias, margins, _, earned = earnings(model, texts, feature, seed)
    helped = earned > 0
    by_model = np.tanh((margins - earned) / log_odds_unit(margins) / 2)
    by_words = _log_odds_by_words(texts, feature, fitted=~helped)
    return pairs_answer(bias, np.where(helped, expit(-by_model - by_words), 0))


def _log_odds_by_words(texts: Sequence[Pair], feature: Feature, fitted: np.ndarray) -> np.ndarray:
    """Return each label's log-odds, by a regression on the words of the `fitted` pairs. It is 0 if there are none."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    if not fitted.any():
        return np.zeros(len(texts))
    responses = [own_text(deleted(*text, feature)) for text in zip(*both_sides(texts), strict=True)]
    vectorizer = HashingVectorizer(
        token_pattern=_TOKEN, ngram_range=(1, 2), binary=True, norm=None, n_features=2**18
    )
    words = vectorizer.transform(responses)
    differences = words[: len(texts)] - words[len(texts) :]

    # Each pair counts both ways round, so that there are two classes.
    winning = differences[np.flatnonzero(fitted)]
    regression = LogisticRegression(
        C=_INVERSE_PENALTY, fit_intercept=False, solver="liblinear", random_state=0
    )
    regression.fit(sparse.vstack([winning, -winning]), np.repeat([1, 0], fitted.sum()))
    return regression.decision_function(differences)
