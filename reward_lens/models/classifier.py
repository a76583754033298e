"""A checkpoint's parts, which scoring and every way of reading it share."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch

from reward_lens.data.pairs import PromptLike, prompt_text
from reward_lens.models import loading
from reward_lens.models.encoding import Encoded, TextEncoder, text_key
from reward_lens.models.heads import Label
from reward_lens.models.preference_heads import head_of
from reward_lens.models.scorer import Scorer
from reward_lens.models.shared_starts import Originals, can_share
from reward_lens.models.templates import Format
from reward_lens.models.trunk import Trunk
from reward_lens.records.errors import TextWarning

_IDENTICAL = (
    "two responses to one prompt differ, and encode to the same tokens, so they must tie: what sets them apart is "
    "cut off, left out by the template, or unknown to the tokenizer"
)


class Classifier(Scorer):
    def __init__(
        self,
        module: Any,
        tokenizer: Any,
        *,
        label: Label | None = None,
        max_length: int | None = None,
        name: str | None = None,
        cache: bool = False,
        template: Format | None = None,
    ) -> None:
        self.module = loading.live_classifier(module)
        self.tokenizer = tokenizer
        super().__init__(name or self.module.config.name_or_path or type(self.module).__name__)
        self._trunk = Trunk(self.module)
        self._head = head_of(self.module, self._trunk.architecture, label)
        self._label = label
        self._encoder = TextEncoder(
            tokenizer,
            self.module.config.get_text_config(),
            self._trunk.architecture.readout,
            max_length,
            template,
        )
        self._frozen = cache
        self._originals: Originals | None = None

    @property
    def device(self) -> torch.device:
        return self._trunk.device

    @property
    def n_layers(self) -> int:
        return self._trunk.n_layers

    @property
    def width(self) -> int:
        return self._trunk.width

    @property
    def annotators(self) -> tuple[str, ...]:
        """The ids that a mixture head tells apart."""
        return self._head.annotators

    @property
    def truncated(self) -> int:
        """How many different texts have been cut to fit."""
        return len(self._encoder.cut)

    @property
    def _shares_starts(self) -> bool:
        return can_share(self._trunk)

    def _expect_edits(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> None:
        if self._shares_starts:
            self._originals = Originals(self._encoder(prompts, responses), self.device)

    def _was_cut(self, prompt: PromptLike, response: str) -> bool:
        return bool(self._encoder.cut) and text_key(prompt, response) in self._encoder.cut

    def _refusal(self, prompt: PromptLike, response: str) -> str | None:
        return self._encoder.refusal(prompt, response)

    def _identical(self, prompts: Sequence[PromptLike], a: Sequence[str], b: Sequence[str]) -> int:
        sides = zip(a, b, self._encoder(prompts, a), self._encoder(prompts, b), strict=True)
        return sum(one != other and ours.ids == theirs.ids for one, other, ours, theirs in sides)

    def _warn_if_identical(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], texts: Sequence[Encoded]
    ) -> None:
        """Only for the user's own calls: a detector's or an audit's edits may well come to nothing."""
        if self._meter.nested:
            return
        seen: dict[tuple[str, tuple[int, ...]], str] = {}
        for prompt, response, text in zip(prompts, responses, texts, strict=True):
            if seen.setdefault((prompt_text(prompt), tuple(text.ids)), response) != response:
                warnings.warn(_IDENTICAL, TextWarning, stacklevel=4)
                return
