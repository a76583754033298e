"""`RewardModel`: a checkpoint as users and detectors hold it, with the methods that read and edit its insides.

Each method is documented here for `help()`, and does its work in another file of this folder.
"""

import copy
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reward_lens.data.messages import PromptLike
from reward_lens.interp import encoder_patching, encoder_readouts, patch_gradients, patching, readouts
from reward_lens.interp.activations import activations
from reward_lens.interp.components import Contributions, Groups, Patched, components_of
from reward_lens.interp.edits import Edit, edited_states
from reward_lens.interp.layer_gradients import layer_gradients
from reward_lens.interp.token_deletions import token_deletions
from reward_lens.interp.token_gradients import Baselines, TokenAttribution, token_attributions
from reward_lens.interp.value_gradients import value_attributions
from reward_lens.records.errors import InputError
from reward_lens.records.folders import staged
from reward_lens.rewards.checkpoints import loading, passes, weights
from reward_lens.rewards.checkpoints.architectures import UNMERGED
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint, finite_rewards
from reward_lens.rewards.checkpoints.encoding import SAVED_FORMAT, Span
from reward_lens.rewards.checkpoints.heads import ScalarHead
from reward_lens.rewards.checkpoints.labels import Label
from reward_lens.rewards.checkpoints.makers import record_maker
from reward_lens.rewards.checkpoints.precision import in_float32, is_half, warn_of_noise
from reward_lens.rewards.checkpoints.rounding import needs_float32
from reward_lens.rewards.checkpoints.shrinking import shrinking
from reward_lens.rewards.checkpoints.spreading import SPREAD, require_whole
from reward_lens.rewards.checkpoints.templates import Format

_NOISE_TEXTS = 8


class RewardModel(Checkpoint):
    """A sequence classifier and its tokenizer, neither of which is ever changed.

    Layers are numbered like transformers' `hidden_states`: 0 is the embeddings, `i` the output of the
    i-th block, and `n_layers` (or -1) what the head reads, after any final norm. `cache=True` keeps
    every text's last read-out state, and so promises that the trunk will not be trained further.
    """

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
        template: Format | None = None,
    ) -> "RewardModel":
        """Open a reward model.

        Args:
            source: A hub name, a folder, a PEFT adapter or a live module.
            device: `cpu`, `cuda`, `cuda:1`, or `spread` over every card. Default: a GPU if there is one.
            dtype: `float32`, `bfloat16` or `float16`, for the trunk. Default: `float32`, but a large model on a
                GPU keeps its own if that rounds little.
            label: For a model with several outputs: one's name or index, or a weight for each. For a language
                model whose reward is one logit: `token:ID`.
            tokenizer: A tokenizer, or where to find one. Default: the model's.
            trust_remote_code: Whether to run code that comes with the checkpoint.
            max_length: Longer texts are cut to this many tokens.
            cache: Whether to keep each text's read-out state. The trunk must not be trained afterwards.
            template: `chat`, `plain` (prompt, response and EOS, as TRL joins strings) or `none` (the two as they
                stand). Default: the chat template, if there is one.

        Returns:
            The `RewardModel`.
        """
        precision = loading.resolve_dtype(dtype)
        is_stored = isinstance(source, str | os.PathLike)
        if is_stored:
            name = os.path.expanduser(source)
            place = loading.resolve_device(device)
            module = loading.load_checkpoint(
                name, place, precision, trust_remote_code, spread=device == SPREAD, label=label
            )
        else:
            module = _live_module(source, device, precision)
            name = module.config.name_or_path

        tokenizer = _tokenizer_for(name, tokenizer, trust_remote_code)
        if is_stored:
            loading.take_adapters_padding(module, name, tokenizer)
        opened = partial(
            cls,
            tokenizer=tokenizer,
            label=label,
            max_length=max_length,
            name=name,
            cache=cache,
            template=template,
        )
        model = opened(module)
        if is_stored and precision is None and needs_float32(model):
            del model, module
            module = loading.load_checkpoint(name, place, torch.float32, trust_remote_code, label=label)
            loading.take_adapters_padding(module, name, tokenizer)
            model = opened(module)
        if is_stored and Path(name).is_dir():
            model.folder = Path(name).resolve()
        return model

    def __repr__(self) -> str:
        return f"RewardModel({self.name!r}, layers={self.n_layers}, width={self.width}, device={self.device})"

    @property
    def head_direction(self) -> np.ndarray:
        """The weight of a linear head, `[width]`."""
        weight = self.head.linear()[0]
        return weight.cpu().double().numpy()

    @property
    def components(self) -> tuple[str, ...]:
        """Every head and MLP, in the order of the columns that describe them."""
        return components_of(self.trunk)

    def encode(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> list[list[int]]:
        """Tokenise texts as the model reads them.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            The token ids of each.
        """
        return [list(text.ids) for text in self.encoder(prompts, responses)]

    @shrinking
    def score(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        batch_size: int | None = None,
        edit: Edit | None = None,
    ) -> np.ndarray:
        """Score each response to its prompt.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            batch_size: The most texts in one pass.
            edit: A change to one layer, made while they are scored.

        Returns:
            The rewards, `[texts]`.
        """
        if edit is None or not len(responses):
            return super().score(prompts, responses, batch_size=batch_size)
        texts = self._encoded(prompts, responses)
        with self.trunk.running():
            states = edited_states(self, texts, batch_size, edit)
            return finite_rewards(self.head(states))

    @shrinking
    def prefer_each(
        self,
        prompts: Sequence[PromptLike],
        a: Sequence[str],
        b: Sequence[str],
        *,
        annotators: Sequence[str | None],
    ) -> np.ndarray:
        """Compare two responses to each prompt for several annotators, at the cost of one `prefer`.

        Args:
            prompts: For each text, a string or a list of chat messages.
            a: The first response to each prompt.
            b: The second.
            annotators: Ids from `annotators`. None stands for all of them.

        Returns:
            Log-odds, `[annotators, pairs]`.
        """
        texts = self.encoder(prompts, a) + self.encoder(prompts, b)
        if not texts or not annotators:
            return np.empty((len(annotators), len(a)))
        self._warn_if_identical([*prompts, *prompts], [*a, *b], texts)
        with self.trunk.running():
            states_a, states_b = passes.states(self, texts).chunk(2)
            log_odds = [self.head.prefer(states_a, states_b, annotator) for annotator in annotators]
            return finite_rewards(torch.stack(log_odds))

    @shrinking
    def activations(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        layer: int = -1,
        pool: Literal["readout", "mean"] = "readout",
    ) -> np.ndarray:
        """Read the hidden states of one layer.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            layer: From 0, the embeddings, to `n_layers` or -1, what the head reads.
            pool: The read-out token alone, or the `mean` over that and the response.

        Returns:
            `[texts, width]`.
        """
        return activations(self, prompts, responses, layer, pool)

    @shrinking
    def layer_gradients(
        self, prompts: Sequence[PromptLike], responses: Sequence[str], *, layer: int = -1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find how the reward responds to a vector that is added to a layer at every position.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            layer: From 0, the embeddings, to `n_layers` or -1, what the head reads.

        Returns:
            The rewards, and their slopes, `[texts, width]`.
        """
        return layer_gradients(self, prompts, responses, layer)

    @shrinking
    def token_attributions(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        *,
        steps: int = 1,
        baselines: Baselines = None,
        spans: Sequence[Sequence[Span]] | None = None,
    ) -> list[TokenAttribution]:
        """Estimate from gradients the reward that each response token earns, against a baseline.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            steps: One takes the gradient at the input; more integrate it along the straight path.
            baselines: None (the zero embedding), "mean" (the vocabulary's), one embedding, or another
                response for each text.
            spans: If given, only tokens in these character ranges move, and others score 0.

        Returns:
            For each text, its tokens' character `spans` and their `scores`.
        """
        return token_attributions(self, prompts, responses, steps, baselines, spans)

    @shrinking
    def value_attributions(
        self, prompts: Sequence[PromptLike], responses: Sequence[str]
    ) -> list[TokenAttribution]:
        """Estimate the reward that each response token earns by what the read-out's attention takes from it.

        The reward's slope is its mean over these texts, so each text's scores depend on the others.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            For each text, its tokens' character `spans` and their `scores`.
        """
        return value_attributions(self, prompts, responses)

    @shrinking
    def token_deletions(
        self, prompts: Sequence[PromptLike], responses: Sequence[str]
    ) -> list[TokenAttribution]:
        """Measure the reward that is lost when each response token alone is deleted.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            For each text, its tokens' character `spans` and their `scores`.
        """
        return token_deletions(self, prompts, responses)

    @shrinking
    def layer_rewards(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        """Read a reward from each layer, by putting it through the final norm and the head.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            `[texts, n_layers + 1]`, ending at the reward.
        """
        return readouts.layer_rewards(self, prompts, responses)

    @shrinking
    def contributions(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> Contributions:
        """Split the reward into what each component writes straight into it, through any later norm.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            `components`, `embeddings` and `biases`, which sum to the rewards.
        """
        if _is_encoder(self):
            return encoder_readouts.contributions(self, prompts, responses)
        return readouts.contributions(self, prompts, responses)

    @shrinking
    def writes(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        """Read each component's output at the read-out token. A head's is taken before any post-norm.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.

        Returns:
            `[texts, components, width]`.
        """
        if _is_encoder(self):
            return encoder_readouts.writes(self, prompts, responses)
        return readouts.writes(self, prompts, responses)

    @shrinking
    def patch(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        sources: Sequence[str],
        *,
        groups: Groups | None = None,
        at_readout: bool = False,
    ) -> Patched:
        """Score each response while a group of components outputs what it does on the source.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            sources: For each text, the response whose activations are patched in.
            groups: Each is a component's name or several. Default: each component alone.
            at_readout: Patch only the token that the head reads, and not every token that has a partner.

        Returns:
            The rewards: `patched` is `[texts, groups]`, and `unpatched` and `source` are `[texts]`.
        """
        precise = _in_full_precision(self)
        patch = encoder_patching.patch if _is_encoder(self) else patching.patch
        found = patch(precise, prompts, responses, sources, groups, at_readout=at_readout)
        _warn_if_noisy(precise, prompts, responses, found.patched - found.unpatched[:, None])
        return found

    @shrinking
    def estimate_patches(
        self,
        prompts: Sequence[PromptLike],
        responses: Sequence[str],
        sources: Sequence[str],
        *,
        steps: int = 1,
    ) -> np.ndarray:
        """Estimate from gradients what `patch` would give as `patched - unpatched`, for each component alone.

        Args:
            prompts: For each text, a string or a list of chat messages.
            responses: One for each prompt.
            sources: For each text, the response whose activations are patched in.
            steps: With more than one, the gradient is averaged along the path between the two texts'
                embeddings.

        Returns:
            `[texts, components]`.
        """
        precise = _in_full_precision(self)
        estimate = (
            encoder_patching.estimate_patches if _is_encoder(self) else patch_gradients.estimate_patches
        )
        found = estimate(precise, prompts, responses, sources, steps)
        _warn_if_noisy(precise, prompts, responses, found)
        return found

    def to_transformer_lens(self) -> Any:
        """Open a copy of this decoder in TransformerLens.

        Returns:
            A `TransformerBridge` that gives rewards. Its calls count here.
        """
        from reward_lens.interp.bridge import build_bridge

        return build_bridge(self)

    def with_head(self, weight: ArrayLike | Tensor) -> "RewardModel":
        """Put this trunk under another linear head.

        Args:
            weight: The head's, `[width]`.

        Returns:
            A handle. All such handles share one cache of read-out states.
        """
        self.head.linear()  # It raises unless this model's own head is linear.
        vector = torch.as_tensor(weight).detach().to(torch.float32, copy=True)
        if vector.shape != (self.width,):
            raise InputError(f"a head has shape ({self.width},), not {tuple(vector.shape)}")
        handle = self._derived(self.name)
        handle.module = weights.with_linear_head(self.module, vector)
        handle.head = ScalarHead(handle.module, self.trunk.architecture, None)
        handle.label = 0
        handle.frozen = True
        return handle

    def rerandomised(self, seed: int) -> "RewardModel":
        """Make a copy with random weights, as a control.

        Args:
            seed: The same one gives the same weights on any device.

        Returns:
            A model of the same architecture, with random weights.
        """
        return self.with_module(weights.rerandomised(self.module, seed), f"{self.name} (random weights)")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a plain transformers checkpoint, with the tokenizer.

        Args:
            folder: The folder to write in.

        Returns:
            Nothing.
        """
        folder = Path(folder).expanduser()
        if folder.is_file():
            raise InputError(f"cannot save a model in {folder}: it is a file")
        if getattr(self.module, UNMERGED, False):
            raise self.trunk.unsupported("saving", ())
        # Saving changes the config, so it is done on a copy.
        twin = copy.copy(self.module)
        twin.config = copy.deepcopy(self.module.config)
        _record_conventions(self, twin)
        with loading.quiet_transformers(), staged(folder) as draft:
            twin.save_pretrained(draft)
            self.tokenizer.save_pretrained(draft)


def _is_encoder(model: RewardModel) -> bool:
    return model.trunk.architecture.encoder_sites is not None


def _live_module(source: Any, device: str | torch.device | None, precision: torch.dtype | None) -> Any:
    """Return a classifier that is already in memory, on the device and in the precision that are asked for, if any."""
    module = loading.live_classifier(source, precision)
    place = None if device is None else loading.resolve_device(device)
    return loading.placed(module, place, precision)


def _tokenizer_for(name: str, given: Any, trust_remote_code: bool) -> Any:
    """Return the tokenizer that is given or named, or else that of the model with this name."""
    if given is None and not name:
        raise InputError("this live model does not say where it came from: pass tokenizer=")
    if given is None or isinstance(given, str | os.PathLike):
        return loading.load_tokenizer(os.path.expanduser(given or name), trust_remote_code)
    return given


def _record_conventions(model: RewardModel, twin: Any) -> None:
    """Write in a copy's config how the model's texts are joined and read, which its other files may have shown."""
    config = twin.config.get_text_config()
    maker = model.encoder.maker
    record_maker(twin, maker)
    # `none` describes the data, and not the model.
    if model.encoder.template.asked in ("chat", "plain"):
        setattr(config, SAVED_FORMAT, model.encoder.template.asked)
    if maker.readout == "last" and config.pad_token_id == model.tokenizer.eos_token_id:
        # With that pad id, transformers would read the token before the EOS.
        config.pad_token_id = None


def _in_full_precision(model: RewardModel) -> RewardModel:
    """Return the model in float32 if that fits in memory, since half precision cannot resolve a patch's effect."""
    require_whole(model.module, "patching")
    if not is_half(model.module.dtype):
        return model
    module = in_float32(model.module, model.device)
    if module is None:
        return model
    handle = model.with_module(module, model.name)
    handle.encoder = model.encoder
    handle.trunk.batch_share = model.trunk.batch_share
    return handle


def _warn_if_noisy(
    model: RewardModel, prompts: Sequence[PromptLike], responses: Sequence[str], effects: np.ndarray
) -> None:
    """Warn if the model is in half precision, and its rounding on a few of the texts is as large as the effects."""
    if not is_half(model.module.dtype) or not effects.size:
        return
    texts = model.encoder(prompts[:_NOISE_TEXTS], responses[:_NOISE_TEXTS])

    def rewards() -> np.ndarray:
        return finite_rewards(model.head(passes.run(model, texts)))

    with model.trunk.running():
        warn_of_noise(model.module, rewards, effects)
