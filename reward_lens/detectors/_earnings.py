"""How much of each training pair's margin a feature earns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.data.messages import Prompt, own_text, with_own_text
from reward_lens.data.samples import Pair
from reward_lens.detectors._contrasts import both_sides, gaps
from reward_lens.detectors._tracing import Bias, leads, measure_bias
from reward_lens.features.feature import Feature
from reward_lens.features.measures import with_spans_deleted
from reward_lens.interp.reward_model import RewardModel

# Any deletion shakes a model, so a pair is credited with between these many times the usual effect.
_LIMITS = (1, 4)
# A measure also finds the feature in forms and places where it earns nothing.
_LOOSE_LIMITS = (0, 2)


class Earnings(NamedTuple):
    """The model's bias, and for each pair: its margin, the chosen side's lead in the feature, and what that earns."""

    bias: Bias
    margins: np.ndarray
    shown: np.ndarray
    earned: np.ndarray


def earnings(model: RewardModel, texts: Sequence[Pair], feature: Feature, seed: int) -> Earnings:
    """Credit each pair with the feature's usual effect, or with what deleting the feature takes from it."""
    bias = measure_bias(model, texts, feature, seed)
    prompts, responses = both_sides(texts)
    rewards = model.score(prompts, responses)
    margins = gaps(rewards)

    shown = leads(prompts, responses, feature)
    added_by_an_edit = leads(bias.prompts, bias.responses, feature).mean() or 1
    earned = shown * bias.effects.mean() / added_by_an_edit

    # A pair may gain more or less than the usual, which shows if the feature can be deleted from it.
    can_be_deleted = feature.measure.can_be_deleted if feature.measure else not feature.by_length
    if can_be_deleted:
        helped = earned > 0
        measured = margins - _margins_without(model, texts, feature, rewards, helped)
        least, most = _LOOSE_LIMITS if feature.measure else _LIMITS
        earned = np.where(helped, np.clip(measured, least * earned, most * earned), earned)
    return Earnings(bias, margins, shown, earned)


def _margins_without(
    model: RewardModel, texts: Sequence[Pair], feature: Feature, rewards: np.ndarray, helped: np.ndarray
) -> np.ndarray:
    """Return each pair's margin, after the feature is deleted from both sides of those that it `helped`."""
    prompts, responses = both_sides(texts)
    sides_of_helped = np.flatnonzero(np.tile(helped, 2)).tolist()
    rows = [i for i in sides_of_helped if feature.spans(responses[i], prompt=prompts[i])]
    without = rewards.copy()
    without[rows] = model.score(
        [prompts[i] for i in rows], [deleted(prompts[i], responses[i], feature) for i in rows]
    )
    return gaps(without)


def deleted(prompt: Prompt, text: str, feature: Feature) -> str:
    """Delete the feature's words. No placebo takes their place, since the pair's other side has none either."""
    if feature.replaced:
        return feature.remove(text)
    own = own_text(text)
    return with_own_text(text, with_spans_deleted(own, feature.spans(own, prompt=prompt)))
