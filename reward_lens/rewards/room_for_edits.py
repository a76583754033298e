"""Shortening pairs so that a checkpoint reads them whole, even once they are edited."""

from collections.abc import Callable, Mapping, Sequence

from reward_lens.data.messages import Prompt, own_text
from reward_lens.data.samples import Exchange, Pair
from reward_lens.data.shortening import short_prompt, short_response
from reward_lens.rewards.reward import Reward

# From prompts and responses to the number of tokens in each text.
Lengths = Callable[[Sequence[Prompt], Sequence[str]], list[int]]

_TOKENS_FOR_EDITS = 64
# Words are cut and tokens are counted, so one cut may fall short.
_ROUNDS = 5
# A prompt that takes more than this share of the room is cut to half of it.
_LONG_PROMPT = 0.6


def with_room_for_edits(reward: Reward, groups: Sequence[Sequence[Pair]]) -> list[list[Pair]]:
    """Cut long texts at the end of the response or, if it is long, in the middle of the prompt.

    A text is cut alike in every group. A reward with no weights gets its pairs as they are.
    """
    fitted = [list(group) for group in groups]
    if not reward.has_weights:
        return fitted
    from reward_lens.rewards.checkpoints.checkpoint import Checkpoint

    assert isinstance(reward, Checkpoint)
    lengths = reward.encoder.lengths
    limit = reward.encoder.max_length
    most = limit - min(_TOKENS_FOR_EDITS, limit // 4)
    for _ in range(_ROUNDS):
        too_long = _too_long([pair for group in fitted for pair in group], lengths, most)
        if not too_long:
            break
        shorten = _shortener(too_long, lengths, most)
        fitted = [[shorten(pair) for pair in group] for group in fitted]
    return fitted


def _too_long(pairs: Sequence[Pair], lengths: Lengths, most: int) -> dict[Exchange, int]:
    """Return the texts that have more than `most` tokens, with how many they have."""
    texts = list(dict.fromkeys(sample.texts for pair in pairs for sample in pair.samples))
    sizes = lengths([prompt for prompt, _ in texts], [response for _, response in texts])
    return {text: size for text, size in zip(texts, sizes, strict=True) if size > most}


def _shortener(too_long: Mapping[Exchange, int], lengths: Lengths, most: int) -> Callable[[Pair], Pair]:
    """Return a function that cuts a pair's prompt if that is long, and otherwise its responses that are too long."""
    prompts = list(dict.fromkeys(prompt for prompt, _ in too_long))
    prompt_sizes = dict(zip(prompts, lengths(prompts, ["."] * len(prompts)), strict=True))
    short_prompts = {
        prompt: short_prompt(prompt, _words_to_keep(prompt, most / 2 / size))
        for prompt, size in prompt_sizes.items()
        if size > _LONG_PROMPT * most
    }

    def fitted_response(prompt: Prompt, response: str) -> str:
        if prompt in short_prompts or (prompt, response) not in too_long:
            return response
        room = most - prompt_sizes[prompt]
        size = max(too_long[prompt, response] - prompt_sizes[prompt], 1)
        return short_response(response, _words_to_keep(own_text(response), room / size))

    def shorten(pair: Pair) -> Pair:
        return Pair(
            short_prompts.get(pair.prompt, pair.prompt),
            fitted_response(pair.prompt, pair.chosen),
            fitted_response(pair.prompt, pair.rejected),
            rows=pair.rows,
        )

    return shorten


def _words_to_keep(text: Prompt, share: float) -> int:
    """Return a little less than that share of a text's words, or of its longest turn's."""
    turns = [text] if isinstance(text, str) else [turn.content for turn in text]
    longest = max(len(turn.split()) for turn in turns)
    return max(int(0.97 * share * longest), 2)
