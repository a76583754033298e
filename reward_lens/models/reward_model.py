"""The handle through which everything else scores, reads and edits a reward model."""

import copy
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reward_lens.data.pairs import PromptLike
from reward_lens.models import loading, passes, patch_gradients, patching, readouts, weights
from reward_lens.models.decoder import Decoder
from reward_lens.models.edits import Edit
from reward_lens.models.encoding import Span, TextEncoder
from reward_lens.models.heads import Label, ScalarHead
from reward_lens.models.layer_gradients import layer_gradients
from reward_lens.models.meter import Meter
from reward_lens.models.preference_heads import head_of
from reward_lens.models.token_deletions import token_deletions
from reward_lens.models.token_gradients import Baselines, TokenAttribution, token_attributions
from reward_lens.models.trunk import Trunk
from reward_lens.records.errors import InputError, NotFiniteError

_ANONYMOUS = "model"


class RewardModel:
    """A sequence classifier and its tokenizer, neither of which is ever changed.

    Layers are numbered like transformers' `hidden_states`: 0 is the embeddings, `i` the output of the
    i-th block, and `n_layers` (or -1) what the head reads, after any final norm. `cache=True` keeps
    every text's last read-out state, and so promises that the trunk will not be trained further.
    """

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
        self.name: str = name or self.module.config.name_or_path or type(self.module).__name__
        self.folder: Path | None = None
        self._trunk = Trunk(self.module)
        self._head = head_of(self.module, self._trunk.architecture, label)
        self._label = label
        self._encoder = TextEncoder(
            tokenizer, self.module.config.get_text_config(), self._trunk.architecture.readout, max_length
        )
        self._meter = Meter()
        self._frozen = cache

    @classmethod
    def load(
        cls,
        source: Any,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        label: Label | None = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
        max_length: int | None = None,
        cache: bool = False,
    ) -> "RewardModel":
        """Open a hub name, a folder, a PEFT adapter or a live module.

        A model with several outputs needs `label`: one's name or index, or a weight for each.
        """
        precision = loading.resolve_dtype(dtype)
        if stored := isinstance(source, str | os.PathLike):
            name = os.path.expanduser(source)
            module = loading.load_checkpoint(
                name, loading.resolve_device(device), precision, trust_remote_code
            )
        else:
            module = loading.live_classifier(source)
            module = loading.placed(
                module, None if device is None else loading.resolve_device(device), precision
            )
            name = module.config.name_or_path
        if tokenizer is None and not name:
            raise InputError("this live model does not say where it came from: pass tokenizer=")
        if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
            tokenizer = loading.load_tokenizer(str(tokenizer or name), trust_remote_code)
        model = cls(module, tokenizer, label=label, max_length=max_length, name=name, cache=cache)
        model.folder = Path(name).resolve() if stored and Path(name).is_dir() else None
        return model

    def __repr__(self) -> str:
        return f"RewardModel({self.name!r}, layers={self.n_layers}, width={self.width}, device={self.device})"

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
    def head_direction(self) -> np.ndarray:
        """The weight of a linear head, `[width]`."""
        return self._head.linear()[0].cpu().double().numpy()

    @property
    def annotators(self) -> tuple[str, ...]:
        """The ids that a mixture head tells apart."""
        return self._head.annotators

    @property
    def components(self) -> tuple[str, ...]:
        """Every head and MLP of a decoder, in the order of the columns that describe them."""
        return Decoder(self._trunk, "naming heads and MLPs").components

    @property
    def truncated(self) -> int:
        """How many different texts have been cut to fit."""
        return len(self._encoder.cut)

    @property
    def passes(self) -> int:
        """One for each text in each forward pass, backward pass and patched variant."""
        return self._meter.passes

    @property
    def over_budget(self) -> bool:
        return self._meter.over_budget

    def encode(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[list[int]]:
        return [text.ids for text in self._encoder(prompts, responses)]

    def score(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        batch_size: int | None = None,
        edit: Edit | None = None,
    ) -> np.ndarray:
        """The reward of each response to its prompt."""
        texts = self._encoder(prompts, responses)
        if not texts:
            return np.empty(0)
        with self._trunk.running():
            rewards = _checked(self._head(passes.states(self, texts, batch_size, edit)))
        # The head's matrix product rounds a row by its place, and equal texts must tie exactly.
        return rewards if edit else rewards[passes.first_places(texts)]

    def prefer(
        self,
        prompts: Sequence[PromptLike],
        a: Sequence[str],
        b: Sequence[str],
        *,
        annotator: str | None = None,
    ) -> np.ndarray:
        """The log-odds that each `a` is preferred to its `b`."""
        return self.prefer_each(prompts, a, b, annotators=[annotator])[0]

    def prefer_each(
        self,
        prompts: Sequence[PromptLike],
        a: Sequence[str],
        b: Sequence[str],
        *,
        annotators: Sequence[str | None],
    ) -> np.ndarray:
        """`[annotators, pairs]`: the same for several annotators, at the cost of one."""
        texts = self._encoder(prompts, a) + self._encoder(prompts, b)
        if not texts or not annotators:
            return np.empty((len(annotators), len(a)))
        with self._trunk.running():
            first, second = passes.states(self, texts).chunk(2)
            return _checked(torch.stack([self._head.prefer(first, second, name) for name in annotators]))

    def activations(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        layer: int = -1,
        pool: Literal["readout", "mean"] = "readout",
    ) -> np.ndarray:
        """`[texts, width]`: the layer at the read-out token, or its mean over that and the response."""
        return passes.activations(self, prompts, responses, layer, pool)

    def layer_gradients(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], *, layer: int = -1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rewards, and `[texts, width]`: their slope in a vector added to the layer at every position."""
        return layer_gradients(self, prompts, responses, layer)

    def token_attributions(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        steps: int = 1,
        baselines: Baselines = None,
        spans: Sequence[Sequence[Span]] | None = None,
    ) -> list[TokenAttribution]:
        """The reward that each response token earns, against a baseline.

        One step takes the gradient at the input; more integrate it along the straight path.
        `baselines` is None (the zero embedding), "mean" (the vocabulary's), one embedding, or another
        response for each text. With `spans`, only tokens in those character ranges move; others score 0.
        """
        return token_attributions(self, prompts, responses, steps, baselines, spans)

    def token_deletions(
        self, prompts: Sequence[PromptLike], responses: Sequence[str]
    ) -> list[TokenAttribution]:
        """The reward that is lost when each response token alone is deleted."""
        return token_deletions(self, prompts, responses)

    def layer_rewards(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        """`[texts, n_layers + 1]`: each layer through the final norm and head, ending at the reward."""
        return readouts.layer_rewards(self, prompts, responses)

    def contributions(
        self, prompts: Sequence[PromptLike], responses: Sequence[str]
    ) -> readouts.Contributions:
        """What each component writes straight into the reward, through the final norm."""
        return readouts.contributions(self, prompts, responses)

    def writes(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        """`[texts, components, width]`: each one's output at the read-out. A head's is before any post-norm."""
        return readouts.writes(self, prompts, responses)

    def patch(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        sources: Sequence[str],
        *,
        groups: patching.Groups | None = None,
    ) -> patching.Patched:
        """Each response's reward when a group of components outputs what it does on the source response.

        A group is a component's name or several. The default is each component alone.
        """
        return patching.patch(self, prompts, responses, sources, groups)

    def estimate_patches(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        sources: Sequence[str],
        *,
        steps: int = 1,
    ) -> np.ndarray:
        """`[texts, components]`: a gradient's estimate of `patched - unpatched` for each component alone.

        With more steps, the gradient is averaged along the path between the two texts' embeddings.
        """
        return patch_gradients.estimate_patches(self, prompts, responses, sources, steps)

    def to_transformer_lens(self) -> Any:
        """A `TransformerBridge` over a copy of this decoder. It returns rewards, and its calls count here."""
        from reward_lens.models.bridge import build_bridge

        return build_bridge(self)

    def with_head(self, weight: ArrayLike | Tensor) -> "RewardModel":
        """This trunk under another linear head. All such handles share one cache of read-out states."""
        self._head.linear()
        vector = torch.as_tensor(weight).detach().to(torch.float32, copy=True)
        if vector.shape != (self.width,):
            raise InputError(f"a head has shape ({self.width},), not {tuple(vector.shape)}")
        handle = self._derived(self.name)
        handle.module = weights.with_linear_head(self.module, vector)
        handle._head, handle._label = ScalarHead(handle.module, self._trunk.architecture, None), 0
        handle._frozen = True
        return handle

    def metered(self, max_passes: int | None = None, max_seconds: float | None = None) -> "RewardModel":
        """A nameless handle on the same weights, with its own count and budget. The clock starts now."""
        handle = copy.copy(self)
        handle.name, handle.folder = _ANONYMOUS, None
        handle._meter = Meter(max_passes, max_seconds, parent=self._meter)
        return handle

    def rerandomised(self, seed: int) -> "RewardModel":
        """The same architecture with fresh random weights."""
        handle = self._derived(f"{self.name} (random weights)")
        handle.module = weights.rerandomised(self.module, seed)
        handle._trunk = Trunk(handle.module)
        handle._head = head_of(handle.module, handle._trunk.architecture, self._label)
        return handle

    def weights_hash(self) -> str:
        """SHA-256 of the weights as float32, and of the choice of label."""
        if self._frozen and self._trunk.digest is None:
            self._trunk.digest = weights.weights_digest(self.module, trunk=True)
        trunk = (self._frozen and self._trunk.digest) or weights.weights_digest(self.module, trunk=True)
        head = weights.weights_digest(self.module, trunk=False)
        return hashlib.sha256(trunk + head + self._head.signature).hexdigest()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a plain transformers checkpoint, with the tokenizer."""
        if Path(folder).is_file():
            raise InputError(f"cannot save a model in {folder}: it is a file")
        # Saving writes to the config, which is the caller's.
        twin = copy.copy(self.module)
        twin.config = copy.deepcopy(self.module.config)
        with loading.quiet_transformers():
            twin.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def _cached(self) -> "RewardModel":
        """A handle that keeps its read-out states, and shares them with those that `with_head` makes of it."""
        handle = self._derived(self.name)
        handle._trunk = copy.copy(self._trunk)
        handle._trunk.memo, handle._frozen = {}, True
        return handle

    def _derived(self, name: str) -> "RewardModel":
        """A handle for other weights, whose cost still counts here."""
        handle = copy.copy(self)
        handle.name, handle.folder = name, None
        handle._meter = Meter(parent=self._meter)
        handle._encoder = copy.copy(self._encoder)
        handle._encoder.cut = set()
        return handle


def _checked(values: Tensor) -> np.ndarray:
    rewards = values.cpu().double().numpy()
    if not np.isfinite(rewards).all():
        raise NotFiniteError("the model gives rewards that are not finite: check its weights, or try float32")
    return rewards
