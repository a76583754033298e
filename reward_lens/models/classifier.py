"""A checkpoint's parts, which scoring and every way of reading it share."""

from typing import Any

import torch

from reward_lens.data.pairs import PromptLike
from reward_lens.models import loading
from reward_lens.models.encoding import TextEncoder, text_key
from reward_lens.models.heads import Label
from reward_lens.models.preference_heads import head_of
from reward_lens.models.scorer import Scorer
from reward_lens.models.trunk import Trunk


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
    ) -> None:
        self.module = loading.live_classifier(module)
        self.tokenizer = tokenizer
        super().__init__(name or self.module.config.name_or_path or type(self.module).__name__)
        self._trunk = Trunk(self.module)
        self._head = head_of(self.module, self._trunk.architecture, label)
        self._label = label
        self._encoder = TextEncoder(
            tokenizer, self.module.config.get_text_config(), self._trunk.architecture.readout, max_length
        )
        self._frozen = cache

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

    def _was_cut(self, prompt: PromptLike, response: str) -> bool:
        return bool(self._encoder.cut) and text_key(prompt, response) in self._encoder.cut
