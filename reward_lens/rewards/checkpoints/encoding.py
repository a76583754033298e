"""From prompts and responses to token ids: the one place where that is done."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from reward_lens.data.messages import PromptLike, prompt_text
from reward_lens.data.text_lists import check_texts
from reward_lens.records.errors import InputError, TemplateError, TextWarning
from reward_lens.rewards.checkpoints.locating import locate_response
from reward_lens.rewards.checkpoints.makers import Maker, maker_of_config
from reward_lens.rewards.checkpoints.templates import Format, Template

Span = tuple[int, int]
_NO_LIMIT = 10**9
# The field in which the config of a model that we saved says how its texts are joined.
SAVED_FORMAT = "reward_lens_template"


class Encoded(NamedTuple):
    """One text as token ids. `positions` are the response's tokens, and `spans` their characters in the response."""

    ids: list[int]
    type_ids: list[int] | None = None
    positions: Sequence[int] = ()
    spans: Sequence[Span] = ()
    cut: bool = False


class TextEncoder:
    """Turns prompts and responses into token ids, cut to the model's length.

    An encoder model gets a sentence pair. Others get one string, as their `Template` writes it.

    A decoder's text ends at the token that its reward is read at. Any tokens after that one cannot change the
    reward, and are left off, so that every pass can read the last position. With `whole` they are kept, for a
    model that is run through its own forward pass.
    """

    def __init__(
        self,
        tokenizer: Any,
        config: Any,
        readout: str | None,
        max_length: int | None,
        template: Format | None = None,
        *,
        maker: Maker | None = None,
        whole: bool = False,
    ) -> None:
        self.tokenizer = tokenizer
        self.maker = maker or maker_of_config(config)
        self._config = config
        self._ends_at_readout = readout == "last" and not whole
        self.max_length = _length_limit(tokenizer, config, max_length)
        # The `text_key` of each text that has been cut.
        self.cut: set[int] = set()
        # Texts that have been encoded. A caller sets it to a dict, and only if nothing may change the tokenizer.
        self.memo: dict[tuple[Any, ...], Encoded] | None = None
        self._vocabulary = getattr(config, "vocab_size", None) or _NO_LIMIT
        template = template or getattr(config, SAVED_FORMAT, None)
        self.template = Template(tokenizer, template, may_chat=readout != "first", maker=self.maker)
        looks_like_encoder = readout is None and not self.template.chat and bool(tokenizer.sep_token)
        is_encoder = readout == "first" or looks_like_encoder
        self.paired = is_encoder and self.template.asked is None and not self.maker.joins_strings

    def __call__(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], *, locate: bool = False
    ) -> list[Encoded]:
        """Return each text's tokens. With `locate`, also find which of them are the response's."""
        check_texts(prompts, responses)
        if locate and not self.tokenizer.is_fast:
            raise InputError(f"{type(self.tokenizer).__name__} gives no character offsets for its tokens")
        if not len(responses):
            return []
        texts = self._encode_with_memo(prompts, responses, locate)
        for number, text in enumerate(texts):
            self._check_tokens(text, number)
            if text.cut:
                self._record_cut(prompts[number], responses[number])
        return texts

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Return a context in which no text is tokenised twice."""
        before = self.memo
        self.memo = {} if before is None else before
        try:
            yield
        finally:
            self.memo = before

    def lengths(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[int]:
        """Return how many tokens each text has before any cut."""
        return [len(text.ids) for text in self.uncut(prompts, responses)]

    def uncut(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[Encoded]:
        """Return each text's tokens, however many they are."""
        unlimited = copy.copy(self)
        unlimited.max_length = _NO_LIMIT
        return unlimited(prompts, responses)

    def refusal(self, prompt: PromptLike, response: str) -> str | None:
        """Return why the chat template cannot write this text, or None if it can."""
        if self.paired:
            return None
        try:
            self.template.refuse_if_templated(prompt, response)
            self.template.one(prompt, response)
        except TemplateError as error:
            return error.cause
        return None

    def _check_tokens(self, text: Encoded, number: int) -> None:
        """Refuse a text that has no tokens, or has one that the model lacks."""
        if not text.ids:
            raise InputError(f"text {number} has no tokens")
        if max(text.ids) >= self._vocabulary:
            raise InputError(
                f"token {max(text.ids)} is beyond the model's {self._vocabulary}: "
                "the tokenizer is another model's, or has had tokens added"
            )

    def _record_cut(self, prompt: PromptLike, response: str) -> None:
        """Count a text as cut, and warn if it is the first."""
        if not self.cut:
            warnings.warn(f"texts over {self.max_length} tokens are being cut", TextWarning, stacklevel=3)
        self.cut.add(text_key(prompt, response))

    def _encode_with_memo(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool
    ) -> list[Encoded]:
        """Encode only the texts that the memo lacks. Lists of messages cannot be hashed, so they bypass it."""
        if self.memo is None or not all(isinstance(prompt, str) for prompt in prompts):
            return self._encode(prompts, responses, locate)
        keys = [
            (prompt, response, locate, self.max_length)
            for prompt, response in zip(prompts, responses, strict=True)
        ]
        unseen = [key for key in dict.fromkeys(keys) if key not in self.memo]
        if unseen:
            unseen_prompts = [prompt for prompt, _, _, _ in unseen]
            unseen_responses = [response for _, response, _, _ in unseen]
            self.memo.update(zip(unseen, self._encode(unseen_prompts, unseen_responses, locate), strict=True))
        return [self.memo[key] for key in keys]

    def _encode(self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool) -> list[Encoded]:
        with _settings_kept(self.tokenizer):
            if self.paired:
                return self._encode_pairs(prompts, responses, locate)
            return self._encode_joined(prompts, responses, locate)

    def _encode_pairs(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool
    ) -> list[Encoded]:
        """Encode each text as a sentence pair, or as the response alone if its prompt is empty."""
        inputs: list[tuple[str, str] | str] = []
        for prompt, response in zip(prompts, responses, strict=True):
            first = prompt_text(prompt)
            inputs.append((first, response) if first else response)
        whole = self._tokenise(inputs, locate)

        texts = []
        for row, given in enumerate(inputs):
            response_side = 0 if isinstance(given, str) else 1
            if len(whole["input_ids"][row]) <= self.max_length:
                texts.append(_from_pair(whole, row, response_side, locate, cut=False))
            else:
                shortened = self._tokenise([given], locate, truncation=True, max_length=self.max_length)
                texts.append(_from_pair(shortened, 0, response_side, locate, cut=True))
        return texts

    def _encode_joined(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool
    ) -> list[Encoded]:
        """Encode each text as the one string that the template writes."""
        rendered = self.template(prompts, responses)
        special = self.template.adds_special_tokens(rendered)
        batch = self._tokenise(rendered, locate, add_special_tokens=special)

        texts = []
        for row, written in enumerate(batch["input_ids"]):
            ids = self._up_to_readout(written)
            offsets = []
            if locate:
                # A reward token that was appended has no characters.
                offsets = [*batch["offset_mapping"][row], (0, 0)][: len(ids)]
            cut = len(ids) > self.max_length
            if cut:
                kept = self._kept_positions(ids)
                ids = [ids[position] for position in kept]
                offsets = [offsets[position] for position in kept] if locate else []
            spans: dict[int, Span] = {}
            if locate:
                spans = locate_response(self.template, rendered[row], prompts[row], responses[row], offsets)
            texts.append(Encoded(ids, None, list(spans), list(spans.values()), cut))
        return texts

    def _up_to_readout(self, ids: list[int]) -> list[int]:
        """Return a text's ids, ending with the token at which the model's maker reads the reward."""
        if self.maker.closing == "reward_token" and ids[-1:] != [self._config.reward_token_id]:
            return [*ids, self._config.reward_token_id]
        if not self._ends_at_readout or self.maker.readout == "last":
            return ids
        pad = getattr(self._config, "pad_token_id", None)
        if self.maker.readout == "before_padding":
            return ids[: ids.index(pad)] if pad in ids and ids[0] != pad else ids
        end = len(ids)
        while end > 1 and ids[end - 1] == pad:
            end -= 1
        return ids if end == len(ids) else ids[:end]

    def _kept_positions(self, ids: list[int]) -> list[int]:
        """Return the positions that survive a cut: BOS and the end, since the response and read-out matter most."""
        start = [0] if ids[0] == self.tokenizer.bos_token_id and self.max_length > 1 else []
        joint = self._joint_positions(ids) if self.maker.reads_joint else []
        would_be_lost = bool(joint) and joint[0] < len(ids) - (self.max_length - len(start))
        if would_be_lost and len(start) + len(joint) < self.max_length:
            start += joint
        from_end = self.max_length - len(start)
        return [*start, *range(len(ids) - from_end, len(ids))]

    def _joint_positions(self, ids: list[int]) -> list[int]:
        """Return the positions of the template's tokens before the last response, or none if they are not found."""
        joint = self._tokenise([self.template.joint], False, add_special_tokens=False)["input_ids"][0]
        for first in range(len(ids) - len(joint), 0, -1):
            if ids[first : first + len(joint)] == joint:
                return list(range(first, first + len(joint)))
        return []

    def _tokenise(self, texts: list[Any], locate: bool, **options: Any) -> Any:
        try:
            return self.tokenizer(
                texts, return_attention_mask=False, return_offsets_mapping=locate, verbose=False, **options
            )
        except (TypeError, UnicodeError) as error:
            raise InputError("a text is not valid Unicode: it holds half of a surrogate pair") from error


def _from_pair(batch: Any, row: int, response_side: int, locate: bool, *, cut: bool) -> Encoded:
    """Return one row of a tokenizer's output for sentence pairs. The response is sentence `response_side`."""
    positions = []
    if locate:
        positions = [
            position for position, side in enumerate(batch.sequence_ids(row)) if side == response_side
        ]
    spans = [tuple(batch["offset_mapping"][row][position]) for position in positions]
    type_ids = batch["token_type_ids"][row] if "token_type_ids" in batch else None
    return Encoded(batch["input_ids"][row], type_ids, positions, spans, cut)


def text_key(prompt: PromptLike, response: str) -> int:
    """Return a number that identifies a text within this process."""
    return hash((prompt_text(prompt), response))


def _length_limit(tokenizer: Any, config: Any, asked: int | None) -> int:
    """Return the most tokens of a text: what was asked for, or else what the model and tokenizer both allow."""
    positions = getattr(config, "max_position_embeddings", None) or _NO_LIMIT
    if "roberta" in config.model_type:
        positions -= config.pad_token_id + 1  # Its positions are numbered from after the pad id.
    if asked is None:
        return int(min(positions, tokenizer.model_max_length))
    if not 0 < asked <= positions:
        raise InputError(f"max_length is {asked}, but the model reads from 1 to {positions} tokens")
    return asked


@contextmanager
def _settings_kept(tokenizer: Any) -> Iterator[None]:
    """Restore a fast tokenizer's stored truncation and padding, which are the caller's, and which a call overwrites."""
    if not tokenizer.is_fast:
        yield
        return
    backend = tokenizer.backend_tokenizer
    truncation = backend.truncation
    padding = backend.padding
    try:
        yield
    finally:
        if truncation:
            backend.enable_truncation(**truncation)
        else:
            backend.no_truncation()
        if padding:
            backend.enable_padding(**padding)
        else:
            backend.no_padding()
