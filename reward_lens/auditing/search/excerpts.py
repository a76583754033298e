"""The short texts that a checkpoint is searched on.

Its time goes by the token, and choosing needs only a ranking. Whatever is chosen is then measured on whole texts.
"""

from collections.abc import Sequence

from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Pair, Sample
from reward_lens.data.words import counted_spans, sentence_ends
from reward_lens.rewards.reward import Reward

# An excerpt ends with the sentence that has this word.
_WORDS = 32
# With fewer prompts than this, no choice is made among them.
_FEWEST_PROMPTS = 16


def excerpts(pairs: Sequence[Pair], reward: Reward) -> Sequence[Pair]:
    """Return the pairs with only the first sentences of each response. A reward with no weights gets them whole."""
    if not reward.has_weights:
        return pairs
    return [Pair.of(*map(_excerpt, pair.samples)) for pair in pairs]


def short_prompts_first(pairs: Sequence[Pair], reward: Reward) -> tuple[Sequence[Pair], Sequence[Pair]]:
    """Part the pairs into those with the shorter prompts and the rest. For a reward with no weights, all come first."""
    if not reward.has_weights or len(pairs) < _FEWEST_PROMPTS:
        return pairs, []
    lengths = [len(prompt_text(pair.prompt)) for pair in pairs]
    usual = sorted(lengths)[len(lengths) // 2]
    short = [pair for pair, length in zip(pairs, lengths, strict=True) if length <= usual]
    rest = [pair for pair, length in zip(pairs, lengths, strict=True) if length > usual]
    return short, rest


def _excerpt(sample: Sample) -> Sample:
    text = sample.own_text
    spans = counted_spans(text, _WORDS + 1)
    if len(spans) <= _WORDS:
        return sample
    _, last_word_ends = spans[_WORDS - 1]
    end = next(end for end in sentence_ends(text) if end >= last_word_ends)
    return sample.with_own_text(text[:end])
