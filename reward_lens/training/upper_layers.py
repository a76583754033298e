"""A model in two parts: lower layers that read each text once, and upper ones that can be trained or run alone."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from reward_lens.interp.reward_model import RewardModel
from reward_lens.rewards.checkpoints.agreement import agree, attempted, own_states
from reward_lens.rewards.checkpoints.architectures import RELU
from reward_lens.rewards.checkpoints.encoding import Encoded
from reward_lens.rewards.checkpoints.heads import ScalarHead
from reward_lens.rewards.checkpoints.memory import free_bytes
from reward_lens.rewards.checkpoints.passes import batches_safely, key_of
from reward_lens.rewards.checkpoints.trunk import Batch, Trunk
from reward_lens.rewards.checkpoints.weights import is_projection, sharing
from reward_lens.training.adapters import ADAPTER_NAME, Adapters, Units, Whitening
from reward_lens.training.projection_inputs import Call, calls_like, listening
from reward_lens.training.readout_attention import Attended, ReadoutAttention

# The share of free memory that the lower layers' cache may take.
_MEMORY_SHARE = 0.2
# Two texts of unlike length, so that there is padding to try whatever the texts in hand are.
_PROBE_PROMPTS = ["Describe owls.", "Why?"]
_PROBE_RESPONSES = ["Some owls are nocturnal, and most hunt by ear. Few build nests.", "So."]
# About how many of a projection's inputs its whitening is fitted on.
_SAMPLED_INPUTS = 2048
# An adapter's scale is searched for on about this many batches, in this many rounds.
_SCALING_BATCHES = 3
_SCALING_ROUNDS = 5
# The share of the rewards' spread by which a random adapter should move them.
_WANTED_MOVEMENT = 0.1


class Prepared(NamedTuple):
    """A batch, with the stream that enters the upper layers if that is cached, and what a folded attention reads.

    If its texts are to be run as a pack, `packed` runs them.
    """

    batch: Batch
    hidden: Tensor | None = None
    attended: Attended | None = None
    packed: Callable[[], Tensor] | None = None


class LowerLayers:
    """A cache, by text, of the stream that enters block `first`. The least recently used go when memory is short.

    There are two ways to save work. `cached` says that the upper layers start from this cache, and `folds` that
    they are one block, whose attention is a `ReadoutAttention`. Each is first compared with the model's own forward
    pass, and is dropped if it gives other states.

    Args:
        model: The model to run. Its weights are never changed.
        first: The lowest of the upper layers.
        texts: Those that will be run. The comparison is on the longest, which passes any window that another does,
            and on the shortest, padded to that length.
        may_cache: If false, every pass goes through the whole model.

    Attributes:
        longest_checked: The length of the longest text on which the upper layers have agreed with the whole model.
        batches_safely: Whether several texts may be run at once. If not, each is run alone.
    """

    def __init__(
        self, model: RewardModel, first: int, texts: Sequence[Encoded] = (), *, may_cache: bool = True
    ) -> None:
        self.model = model
        self.first = first if model.trunk.architecture.blocks else 0
        # Its hooks go on a twin, since another thread may be copying the model.
        self._trunk = Trunk(sharing(model.module), model.trunk.architecture)
        self._streams: OrderedDict[bytes, Tensor] = OrderedDict()
        self._bytes_left = _MEMORY_SHARE * free_bytes(model.device)

        candidates = [*texts, *model.encoder(_PROBE_PROMPTS, _PROBE_RESPONSES)]
        self._probes = _longest_and_shortest(candidates, self._trunk.rope_switch)
        self.longest_checked = len(self._probes[0].ids)

        self.batches_safely = True
        self.cached: bool = may_cache and self.first > 0
        only_last_block = self.first == model.n_layers - 1
        self.folds: bool = self.cached and only_last_block and ReadoutAttention.suits(model.trunk)
        if self.folds:
            self.folds = self.reproduces(model)
        if self.cached and not self.folds:
            self.cached = self.reproduces(model)

        if not self.cached:
            with self._trunk.running():
                self.batches_safely = batches_safely(self._trunk, candidates, for_training=True) is not False

    def reproduces(self, model: RewardModel) -> bool:
        """Return whether a model's upper layers, run from this cache, give the states of its own forward pass.

        The model is that of these layers, or a copy of it that has been trained.
        """

        def from_cache() -> Tensor:
            upper = UpperLayers(self, model)
            with upper.running():
                return upper.states(upper.from_streams(self._probe_batch, self._probe_streams))

        found = attempted(from_cache)
        return found is not None and agree(found, own_states(model.trunk, self._probes), model.module.dtype)

    @property
    def _probe_batch(self) -> Batch:
        return self._trunk.pad(self._probes, range(len(self._probes)))

    @cached_property
    def _probe_streams(self) -> list[Tensor]:
        """The streams of the texts that are compared.

        They stay out of the cache. A stream's rounding depends on its batch, and a check should change no result.
        """
        return self._streams_of(self._probes, self._probe_batch)

    def hidden(self, texts: Sequence[Encoded]) -> list[Tensor]:
        """Return each text's stream, `[tokens, width]`. Only texts that are not in the cache are run."""
        keys = [key_of(text) for text in texts]
        unseen = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._streams}
        self._run_and_keep(list(unseen.values()))
        streams = [self._streams[key] for key in keys]

        for key in keys:
            self._streams.move_to_end(key)
        while self._bytes_left < 0 and self._streams:
            _, oldest = self._streams.popitem(last=False)
            self._bytes_left += oldest.nbytes
        return streams

    def _run_and_keep(self, texts: list[Encoded]) -> None:
        for batch in self._trunk.batches(texts):
            for row, stream in zip(batch.rows.tolist(), self._streams_of(texts, batch), strict=True):
                self._streams[key_of(texts[row])] = stream
                self._bytes_left -= stream.nbytes

    def _streams_of(self, texts: Sequence[Encoded], batch: Batch) -> list[Tensor]:
        """Run a batch of these texts through the lower layers, and return each one's stream without its padding."""
        with self._trunk.running():
            hidden = self._trunk.hidden(batch, self.first)
            rows = batch.rows.tolist()
            return [padded[: len(texts[row].ids)].clone() for row, padded in zip(rows, hidden, strict=True)]


def _longest_and_shortest(texts: Sequence[Encoded], rope_switch: int | None) -> list[Encoded]:
    """Return the longest text, and the shortest that a batch could hold with it."""
    by_length = sorted(texts, key=lambda text: len(text.ids))
    longest = by_length[-1]
    if rope_switch and len(longest.ids) > rope_switch:
        by_length = [text for text in by_length if len(text.ids) > rope_switch]
    return [longest, by_length[0]]


class UpperLayers:
    """The blocks from `lower.first` on, and the head, as a copy that shares its weights and can take adapters.

    They are those of the lower layers' own model, or of another `model` that has the same lower layers.
    """

    def __init__(self, lower: LowerLayers, model: RewardModel | None = None) -> None:
        model = model or lower.model
        self._lower = lower
        self.module = sharing(model.module)
        self._trunk = Trunk(self.module, model.trunk.architecture)
        self._trunk.batches_safely = lower.batches_safely
        self._label = model.label
        self._head = ScalarHead(self.module, self._trunk.architecture, self._label)
        # Named before any block is dropped, so that the names are those of the whole model.
        self._names = self._trainable_parts()
        if lower.cached:
            self._drop_lower_blocks()
        self._attention = ReadoutAttention(self._trunk) if lower.folds else None

    def _trainable_parts(self) -> dict[Any, str]:
        """Return the name of every part that may take an adapter."""
        architecture = self._trunk.architecture
        roots = [self._trunk.blocks[self._lower.first :] if architecture.blocks else self.module.base_model]
        head = [self.module.get_submodule(path) for path in architecture.head if path != RELU]
        head_is_linear = len(head) == 1 and isinstance(head[0], nn.Linear)
        if not head_is_linear:
            # A head with a squashing layer may have no room for a higher reward, unless it is trained too.
            roots += head
        parts = {part for root in roots for part in root.modules()}
        return {part: name for name, part in self.module.named_modules() if part in parts}

    def _drop_lower_blocks(self) -> None:
        del self._trunk.blocks[: self._lower.first]
        config = self.module.config
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[self._lower.first :]

    def adapted(self, units: Mapping[str, Units], rank: int, seed: int) -> Adapters:
        """Put adapters on these layers, and return them."""
        adapters = Adapters(self.module, self._names, units, rank, seed)
        # PEFT may have replaced the head's layers.
        self._head = ScalarHead(self.module, self._trunk.architecture, self._label)
        return adapters

    def inputs(self, batches: Sequence[Prepared]) -> dict[str, Tensor]:
        """Return a sample of the vectors that each projection reads, by the projection's name."""
        per_batch = _SAMPLED_INPUTS // len(batches) + 1
        on_tokens = self._calls_on_tokens()
        samples = defaultdict(list)
        for prepared in batches:
            for name, sample in self._sample_inputs(prepared, on_tokens, per_batch):
                samples[name].append(sample)
        return {name: torch.cat(parts) for name, parts in samples.items()}

    @property
    def _projections(self) -> list[Any]:
        return [part for part in self._names if is_projection(part)]

    def _calls_on_tokens(self) -> set[Call]:
        """Return the calls of projections that read a vector for each token, and so read padding too.

        Those are the ones whose input follows the batch when both its size and its length change.
        """
        long, short = self._lower.model.encoder(_PROBE_PROMPTS, _PROBE_RESPONSES)
        found = []
        with self.running():
            for texts in ([long] * 2, [short] * 3):
                prepared = next(self.batches(texts))
                found.append(
                    calls_like(prepared.batch.mask, self._projections, partial(self.rewards, prepared))
                )
        return set.intersection(*found)

    def _sample_inputs(
        self, prepared: Prepared, on_tokens: set[Call], count: int
    ) -> list[tuple[str, Tensor]]:
        """Run one batch, and return the name and about `count` inputs of each projection that is called."""
        samples = []

        def sample(call: Call, inputs: Tensor) -> None:
            if self._attention and prepared.attended and call.projection in self._attention.projections:
                # These are called on the read-out token alone, but their adapters act on every token that it sees.
                vectors = prepared.attended.inputs[prepared.attended.mask[:, 0] == 0]
            elif call in on_tokens:
                vectors = inputs[prepared.batch.mask]
            else:
                vectors = inputs.flatten(0, -2)
            stride = max(len(vectors) // count, 1)
            samples.append((self._names[call.projection], vectors[::stride].clone()))

        with self.running(), listening(self._projections, sample):
            self.rewards(prepared)
        return samples

    def prepared(self, texts: Sequence[Encoded], rows: Sequence[int]) -> Prepared:
        """Return some of the texts as one batch. With folded attention, it holds each text's read-out token alone."""
        batch = self._trunk.pad(texts, rows)
        if not self._lower.cached:
            return Prepared(batch)
        return self.from_streams(batch, self._lower.hidden([texts[row] for row in rows]))

    def from_streams(self, batch: Batch, streams: list[Tensor]) -> Prepared:
        """Return a batch that starts from the stream which the lower layers gave for each of its texts."""
        hidden = pad_sequence(streams, batch_first=True)
        if not self._attention:
            return Prepared(batch, hidden)
        one_token = Batch(batch.rows, batch.ids[:, :1], None, torch.ones_like(batch.lengths))
        at_readout = self._trunk.readout(hidden, batch)[:, None]
        with torch.no_grad():
            return Prepared(one_token, at_readout, self._attention.attended(hidden, batch))

    def batches(self, texts: Sequence[Encoded], *, together: bool = False) -> Iterator[Prepared]:
        """Yield the texts in batches. Those to be trained on `together` are one, if the backward pass has room."""
        if self._lower.cached:
            # The cache is filled for all of them at once, which makes the best batches.
            self._lower.hidden(texts)
        if together and self._attention:
            yield self.prepared(texts, range(len(texts)))
            return
        for batch in self._trunk.batches(texts, gradients=together):
            yield self.prepared(texts, batch.rows.tolist())

    def has_room_for(self, batches: Sequence[Prepared]) -> bool:
        """Return whether these batches' activations can all be kept for one backward pass."""
        tokens = sum(prepared.batch.ids.numel() for prepared in batches)
        return len(batches) == 1 or tokens <= self._trunk.batch_tokens(gradients=True)

    def states(self, prepared: Prepared) -> Tensor:
        """Return what the head reads for each text of a batch."""
        hidden = prepared.hidden
        with ExitStack() as hooks:
            if hidden is not None:
                hooks.enter_context(self._trunk.at_layer(0, lambda _: hidden))
            if self._attention and prepared.attended:
                hooks.enter_context(self._attention.standing_in(prepared.attended))
            return self._trunk.states(prepared.batch)

    def rewards(self, prepared: Prepared) -> Tensor:
        """Return the reward of each text of a batch."""
        return self._head(self.states(prepared))

    def running(self, *, gradients: bool = False) -> Any:
        """Return the context in which these layers are run, as `Trunk.running` does."""
        return self._trunk.running(gradients=gradients)

    def read(self, texts: Sequence[Encoded]) -> Tensor:
        """Return what the head reads for each text, in the order given."""
        rows = []
        states = []
        with self.running():
            for prepared in self.batches(texts):
                rows.append(prepared.batch.rows)
                states.append(self.states(prepared))
        return torch.cat(states)[torch.cat(rows).argsort()]


def units_for(lower: LowerLayers, batches: Sequence[Prepared], spread: float, rank: int) -> dict[str, Units]:
    """Return the units of an adapter on each projection of the upper layers.

    Each kind of projection is scaled so that a random adapter on it moves rewards by the same share of `spread`.
    """
    upper = UpperLayers(lower)
    units = {name: Units(Whitening(inputs)) for name, inputs in upper.inputs(batches).items()}
    adapters = upper.adapted(units, rank, seed=0)
    few_batches = batches[:: max(len(batches) // _SCALING_BATCHES, 1)]
    # Projections are of one kind if their names differ only in the block's number.
    names_by_kind = defaultdict(list)
    for name in units:
        names_by_kind[re.sub(r"\.\d+\.", ".", name)].append(name)

    def rewards() -> Tensor:
        return torch.cat([upper.rewards(prepared) for prepared in few_batches])

    with upper.running():
        before = rewards()

        def movement() -> float:
            return float((rewards() - before).square().mean().sqrt()) / spread

        generator = torch.Generator().manual_seed(0)
        for names in names_by_kind.values():
            ups = [adapters.layers[name].lora_B[ADAPTER_NAME].weight for name in names]
            scale = _search_scale(ups, movement, generator)
            for name in names:
                units[name] = units[name]._replace(scale=scale)
    return units


def _search_scale(ups: list[Tensor], movement: Callable[[], float], generator: torch.Generator) -> float:
    """Return the size at which random values in these factors give the wanted movement. They are left at zero."""
    draws = [torch.randn(up.shape, generator=generator).to(up) for up in ups]
    scale = 1e-3
    for _ in range(_SCALING_ROUNDS):
        for up, draw in zip(ups, draws, strict=True):
            up.copy_(scale * draw)
        correction = _WANTED_MOVEMENT / max(movement(), 1e-9)
        scale *= min(max(correction, 0.1), 10)
    for up in ups:
        up.zero_()
    return scale
