"""Occlusion: the reward lost when one response token is taken out."""

from collections.abc import Sequence

from reward_lens.data.pairs import PromptLike
from reward_lens.models import passes
from reward_lens.models.classifier import Classifier
from reward_lens.models.encoding import Encoded
from reward_lens.models.interp.token_gradients import TokenAttribution


def token_deletions(
    model: Classifier, prompts: Sequence[PromptLike], responses: Sequence[str]
) -> list[TokenAttribution]:
    texts = model._encoder(prompts, responses, locate=True)
    model._meter.charge(sum(1 + len(text.positions) for text in texts))
    found = []
    with model._trunk.running():
        for text in texts:
            variants = [text, *(_without(text, position) for position in text.positions)]
            rewards = model._head(passes.run(model, variants)).cpu().double().numpy()
            found.append(TokenAttribution(list(text.spans), rewards[0] - rewards[1:]))
    return found


def _without(text: Encoded, position: int) -> Encoded:
    """Cut from the ids and not from the text, so that its neighbours are not tokenised afresh."""
    types = text.type_ids and text.type_ids[:position] + text.type_ids[position + 1 :]
    # A text's only token stays, since nothing can be scored without one.
    return Encoded(text.ids[:position] + text.ids[position + 1 :], types) if len(text.ids) > 1 else text
