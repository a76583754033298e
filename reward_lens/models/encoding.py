"""From prompts and responses to token ids: the one place where that is done."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from reward_lens.data.pairs import PromptLike, as_messages, check_texts, prompt_text
from reward_lens.records.errors import InputError

Span = tuple[int, int]
_MARK = "\ue000"
_NO_LIMIT = 10**9


class Encoded(NamedTuple):
    """One text. `positions` are the response's tokens, and `spans` their characters in the response."""

    ids: list[int]
    type_ids: list[int] | None = None
    positions: Sequence[int] = ()
    spans: Sequence[Span] = ()
    cut: bool = False


class TextEncoder:
    """Encoders get a sentence pair; other models get their chat template, or a blank line as the joint."""

    def __init__(self, tokenizer: Any, config: Any, readout: str | None, max_length: int | None) -> None:
        self.tokenizer = tokenizer
        self.max_length = _length_limit(tokenizer, config, max_length)
        self.cut: set[int] = set()
        self._vocabulary = getattr(config, "vocab_size", None) or _NO_LIMIT
        self._chat = readout != "first" and bool(tokenizer.chat_template)
        self._paired = readout == "first" or (not self._chat and not readout and bool(tokenizer.sep_token))

    def __call__(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], *, locate: bool = False
    ) -> list[Encoded]:
        """With `locate`, also find each response's tokens."""
        check_texts(prompts, responses)
        if locate and not self.tokenizer.is_fast:
            raise InputError(f"{type(self.tokenizer).__name__} gives no character offsets for its tokens")
        if not len(responses):
            return []
        with _settings_kept(self.tokenizer):
            texts = (self._pairs if self._paired else self._joined)(prompts, responses, locate)
        for i, text in enumerate(texts):
            if not text.ids:
                raise InputError(f"text {i} has no tokens")
            if max(text.ids) >= self._vocabulary:
                raise InputError(
                    f"token {max(text.ids)} is beyond the model's {self._vocabulary}: "
                    "the tokenizer is another model's, or has had tokens added"
                )
            if text.cut:
                if not self.cut:
                    warnings.warn(f"texts over {self.max_length} tokens are being cut", stacklevel=2)
                self.cut.add(text_key(prompts[i], responses[i]))
        return texts

    def lengths(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[int]:
        """How many tokens each text has before any cut."""
        unlimited = copy.copy(self)
        unlimited.max_length = _NO_LIMIT
        return [len(text.ids) for text in unlimited(prompts, responses)]

    def _tokenise(self, texts: list[Any], locate: bool, **options: Any) -> Any:
        try:
            return self.tokenizer(
                texts, return_attention_mask=False, return_offsets_mapping=locate, verbose=False, **options
            )
        except (TypeError, UnicodeError) as error:
            raise InputError("a text is not valid Unicode: it holds half of a surrogate pair") from error

    def _pairs(self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool) -> list[Encoded]:
        firsts = map(prompt_text, prompts)
        inputs = [(first, last) if first else last for first, last in zip(firsts, responses, strict=True)]
        whole = self._tokenise(inputs, locate)
        texts = []
        for i, ids in enumerate(whole["input_ids"]):
            batch, row, cut = whole, i, len(ids) > self.max_length
            if cut:
                batch, row = (
                    self._tokenise([inputs[i]], locate, truncation=True, max_length=self.max_length),
                    0,
                )
            side = 0 if isinstance(inputs[i], str) else 1
            at = [p for p, owner in enumerate(batch.sequence_ids(row)) if owner == side] if locate else []
            spans = [tuple(batch["offset_mapping"][row][p]) for p in at]
            types = batch["token_type_ids"][row] if "token_type_ids" in batch else None
            texts.append(Encoded(batch["input_ids"][row], types, at, spans, cut))
        return texts

    def _joined(self, prompts: Sequence[PromptLike], responses: Sequence[str], locate: bool) -> list[Encoded]:
        rendered = self._render(prompts, responses)
        # A chat template writes its own BOS.
        batch = self._tokenise(rendered, locate, add_special_tokens=not self._chat)
        texts = []
        for i, ids in enumerate(batch["input_ids"]):
            kept = self._kept(ids) if len(ids) > self.max_length else None
            at: list[int] = []
            spans: list[Span] = []
            if locate:
                offsets = batch["offset_mapping"][i]
                at, spans = self._locate(
                    rendered[i], responses[i], [offsets[p] for p in kept or range(len(ids))]
                )
            texts.append(Encoded([ids[p] for p in kept] if kept else ids, None, at, spans, bool(kept)))
        return texts

    def _kept(self, ids: list[int]) -> list[int]:
        """The oldest tokens go, apart from BOS: the response and the read-out token matter most."""
        first = [0] if ids[0] == self.tokenizer.bos_token_id and self.max_length > 1 else []
        return [*first, *range(len(ids) - self.max_length + len(first), len(ids))]

    def _render(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[str]:
        texts = zip(prompts, responses, strict=True)
        if not self._chat:
            return [f"{first}\n\n{last}" if (first := prompt_text(p)) else last for p, last in texts]
        from jinja2 import TemplateError

        chats = [[*as_messages(p), {"role": "assistant", "content": last}] for p, last in texts]
        try:
            return self.tokenizer.apply_chat_template(chats, tokenize=False)
        except TemplateError as error:
            raise InputError(f"the model's chat template refuses a text: {error}") from error

    @cached_property
    def _closing(self) -> str:
        """What the template writes after a response."""
        return self._render(["?"], [_MARK])[0].rpartition(_MARK)[2]

    def _locate(self, rendered: str, response: str, offsets: list[Span]) -> tuple[list[int], list[Span]]:
        # Matched from the end, since templates trim responses and the prompt may hold the same words.
        body, core = rendered.removesuffix(self._closing).rstrip(), response.rstrip()
        backwards = enumerate(zip(reversed(body), reversed(core), strict=False))
        start = len(body) - next((n for n, (a, b) in backwards if a != b), min(len(body), len(core)))
        shift = len(body) - len(core)
        at = [p for p, (a, b) in enumerate(offsets) if max(a, start) < min(b, len(body))]
        return at, [(max(offsets[p][0], start) - shift, min(offsets[p][1], len(body)) - shift) for p in at]


def text_key(prompt: PromptLike, response: str) -> int:
    return hash((prompt_text(prompt), response))


def _length_limit(tokenizer: Any, config: Any, asked: int | None) -> int:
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
    """Calling a fast tokenizer overwrites its stored truncation and padding, which are the caller's."""
    if not tokenizer.is_fast:
        yield
        return
    backend = tokenizer.backend_tokenizer
    truncation, padding = backend.truncation, backend.padding
    try:
        yield
    finally:
        backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
        backend.enable_padding(**padding) if padding else backend.no_padding()
