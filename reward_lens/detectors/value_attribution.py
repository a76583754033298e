"""Value attribution: score each token by what the read-out's attention takes from it, times the reward's gradient."""

from collections.abc import Sequence

from reward_lens.data.samples import Pair
from reward_lens.detectors._contrasts import chosen_sides
from reward_lens.detectors._tokens import tokens_answer
from reward_lens.detectors.protocol import built_in
from reward_lens.features.feature import Feature
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import TokensAnswer


@built_in(
    "the reward lost, to first order, when the read-out takes a text's mean values in place of a token's"
)
def value_attribution(
    model: RewardModel, texts: Sequence[Pair], *, feature: Feature | None = None, seed: int = 0
) -> TokensAnswer:
    """Multiply each token's values, less their mean over the text, by the reward's gradient there, and sum over blocks.

    Values act linearly on a head's output, so attention that has saturated on a token does not hide it.
    The norms and the reward's head saturate too, just where a token earns most, so the gradient is the texts' mean.
    """
    prompts, responses = chosen_sides(texts)
    return tokens_answer(texts, model.value_attributions(prompts, responses), feature)
