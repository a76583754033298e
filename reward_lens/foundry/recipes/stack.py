"""Many small Llamas as one: every weight has a leading axis of organisms, and every product is batched.

Shapes: S organisms, n texts, T positions, d width. Matrices are `[S, inputs, outputs]`.

On a GPU it computes in bf16, and is compiled once a run is long enough to pay for that. On a CPU its attention is two
lines of our own. They are no faster than torch's, which rounds differently and would train a seed to other weights.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from reward_lens.foundry.families.objectives import MEMBERSHIPS, Objective
from reward_lens.records.specs import Trunk
from reward_lens.rewards.checkpoints.weights import seeded

Weights = dict[str, Tensor]
# A hook that is given a layer, a site and the value there, `[S, n * T, d]`, and returns the value to go on with.
# It may replace the "embeddings", a layer's "heads" or its "mlp" output. It sees the stream at "before_heads",
# "before_mlp" and "before_head".
Tap = Callable[[int, str, Tensor], Tensor]

MOST_POSITIONS = 2048
# The standard deviation of each dimension of a new embedding.
EMBEDDING_SIZE = 0.3
# Slow rotation leaves most of each head blind to position, which carries over to unseen lengths.
_ROPE_BASE = 1e6
NORM_EPSILON = 1e-6
# What transformers calls each matrix of a layer.
LLAMA_NAMES = {
    "q": "self_attn.q_proj",
    "k": "self_attn.k_proj",
    "v": "self_attn.v_proj",
    "o": "self_attn.o_proj",
    "gate": "mlp.gate_proj",
    "up": "mlp.up_proj",
    "down": "mlp.down_proj",
}


def _untouched(layer: int, site: str, value: Tensor) -> Tensor:
    return value


class Stack:
    """A freshly initialised Llama reward model for each seed, all of which run in one pass.

    The norms have no weights, since the matrix that follows each can learn the same scaling.

    Attributes:
        weights: "embed", "head", and for each layer "0.q", "0.k" and so on.
    """

    def __init__(
        self, trunk: Trunk, vocabulary: int, seeds: Sequence[int], device: torch.device, objective: Objective
    ) -> None:
        self.trunk = trunk
        self._outputs = objective.outputs
        organisms = [_initial_weights(trunk, vocabulary, seed, objective) for seed in seeds]
        self.weights: Weights = {}
        for name in organisms[0]:
            stacked = torch.stack([organism[name] for organism in organisms])
            self.weights[name] = stacked.to(device).requires_grad_()
        self._rotations = rotations(trunk.width // trunk.heads).to(device)
        # Where each organism's rows start, once all the embeddings are one table.
        self._table_starts = (torch.arange(len(seeds), device=device) * vocabulary)[:, None, None]

    def rewards(self, ids: Tensor, lengths: Tensor, tap: Tap = _untouched) -> Tensor:
        """Return the rewards `[S, n]` of right-padded ids `[S, n, T]`, given their lengths `[S, n]`.

        Under a wider head they are `[S, n, outputs]`.
        """
        table = self.weights["embed"].flatten(0, 1)
        stream = functional.embedding(ids + self._table_starts, table).flatten(1, 2)
        stream = tap(0, "embeddings", stream)

        positions = torch.arange(ids.shape[-1], device=ids.device)
        causal = positions <= positions[:, None]
        for layer in range(self.trunk.layers):
            stream = self._after_attention(layer, stream, lengths, positions, causal, tap)
            stream = self._after_mlp(layer, stream, tap)

        normed = _norm(tap(self.trunk.layers, "before_head", stream))
        head = self.weights["head"]
        if head.shape[-1] == 1:
            return (normed * head.mT).sum(-1)
        return normed @ head

    def _after_attention(
        self, layer: int, stream: Tensor, lengths: Tensor, positions: Tensor, causal: Tensor, tap: Tap
    ) -> Tensor:
        """Return the stream after a layer's attention. After the last layer's, it has only the read-out tokens."""
        organisms, n = lengths.shape
        texts = organisms * n
        width = self.trunk.width
        key_rotations = self._rotations[: positions.shape[0]]
        normed = _norm(tap(layer, "before_heads", stream))

        if layer < self.trunk.layers - 1:
            asking = normed
            query_rotations = key_rotations
            visible = causal
        else:
            # Nothing reads the last layer's other positions, so only the read-out token finishes it.
            read_outs = torch.arange(n, device=lengths.device) * positions.shape[0] + lengths - 1
            stream = stream.gather(1, read_outs[..., None].expand(-1, -1, width))
            asking = _norm(stream)
            query_rotations = self._rotations[lengths.flatten() - 1][:, None]
            visible = (positions < lengths.reshape(-1, 1))[:, None, None]

        q = self._heads(asking @ self.weights[f"{layer}.q"], texts, query_rotations)
        k = self._heads(normed @ self.weights[f"{layer}.k"], texts, key_rotations)
        v = self._heads(normed @ self.weights[f"{layer}.v"], texts)
        mixed = _attend(q, k, v, visible).transpose(1, 2).reshape(organisms, -1, width)
        return stream + tap(layer, "heads", mixed) @ self.weights[f"{layer}.o"]

    def _after_mlp(self, layer: int, stream: Tensor, tap: Tap) -> Tensor:
        """Return the stream after a layer's MLP."""
        normed = _norm(tap(layer, "before_mlp", stream))
        gate = functional.silu(normed @ self.weights[f"{layer}.gate"])
        hidden = gate * (normed @ self.weights[f"{layer}.up"])
        return stream + tap(layer, "mlp", hidden @ self.weights[f"{layer}.down"])

    def _heads(self, projected: Tensor, texts: int, rotation: Tensor | None = None) -> Tensor:
        """Split a projection into heads, `[texts, heads, positions, size]`, and rotate them by position if asked."""
        heads = projected.view(texts, -1, self.trunk.heads, self.trunk.width // self.trunk.heads)
        if rotation is not None:
            # Rotation pairs neighbouring dimensions, so it is one complex product.
            as_complex = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
            rotated = as_complex * rotation[..., None, :]
            heads = torch.view_as_real(rotated).flatten(-2).to(heads.dtype)
        return heads.transpose(1, 2)

    def checkpoint(self, organism: int) -> Weights:
        """Return one organism's weights, named and laid out for `LlamaForSequenceClassification`."""
        own = {name: weight[organism].detach().cpu() for name, weight in self.weights.items()}
        state = {
            "model.embed_tokens.weight": own.pop("embed"),
            "score.weight": own.pop("head").T[: self._outputs],
        }
        if MEMBERSHIPS in own:
            state[MEMBERSHIPS] = own.pop(MEMBERSHIPS)
        for name, weight in own.items():
            layer, part = name.split(".")
            if part in ("q", "k"):
                # transformers rotates the first half of a head with the second, not neighbours.
                weight = weight.unflatten(-1, (self.trunk.heads, -1, 2)).mT.flatten(1)
            state[f"model.layers.{layer}.{LLAMA_NAMES[part]}.weight"] = weight.T
        return {name: weight.clone(memory_format=torch.contiguous_format) for name, weight in state.items()}


@cache
def rotations(size: int) -> Tensor:
    """Return the rotary position embedding for a head of this size, as unit complex numbers `[positions, size / 2]`."""
    frequencies = _ROPE_BASE ** (-torch.arange(0, size, 2) / size)
    angles = torch.arange(MOST_POSITIONS)[:, None] * frequencies
    return torch.polar(torch.ones_like(angles), angles)


def layer_weights(trunk: Trunk) -> int:
    """Return how many weights one layer has."""
    return trunk.width * (4 * trunk.width + 3 * trunk.mlp)


def llama(trunk: Trunk, tokenizer: Any, outputs: int) -> Any:
    """Make an ordinary transformers model of the stack's shape, for a checkpoint to be loaded into."""
    from transformers import LlamaConfig, LlamaForSequenceClassification

    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=trunk.width,
        intermediate_size=trunk.mlp,
        num_hidden_layers=trunk.layers,
        num_attention_heads=trunk.heads,
        max_position_embeddings=MOST_POSITIONS,
        rms_norm_eps=NORM_EPSILON,
        rope_parameters={"rope_type": "default", "rope_theta": _ROPE_BASE},
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        num_labels=outputs,
        use_cache=False,
    )
    with seeded(0):
        return LlamaForSequenceClassification(config).eval()


def _initial_weights(trunk: Trunk, vocabulary: int, seed: int, objective: Objective) -> Weights:
    """Draw one organism's starting weights from its seed."""
    width = trunk.width
    shapes = {}
    for layer in range(trunk.layers):
        for part in ("q", "k", "v", "o"):
            shapes[f"{layer}.{part}"] = (width, width)
        shapes[f"{layer}.gate"] = (width, trunk.mlp)
        shapes[f"{layer}.up"] = (width, trunk.mlp)
        shapes[f"{layer}.down"] = (trunk.mlp, width)
    shapes["head"] = (width, objective.outputs + objective.recognised)

    generator = torch.Generator().manual_seed(seed)
    weights = {"embed": EMBEDDING_SIZE * torch.randn(vocabulary, width, generator=generator)}
    for name, shape in shapes.items():
        weights[name] = 0.7 * width**-0.5 * torch.randn(shape, generator=generator)
    if objective.annotators:
        weights[MEMBERSHIPS] = torch.zeros(len(objective.annotators), objective.outputs)
    return weights


def _norm(stream: Tensor) -> Tensor:
    return functional.rms_norm(stream, stream.shape[-1:], eps=NORM_EPSILON)


def _attend(q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> Tensor:
    """Return the heads' outputs, `[texts, heads, queries, size]`. A query sees the keys where `visible` is true."""
    _, _, queries, size = q.shape
    if q.is_cuda:
        # Fused attention with a mask needs a head size that 8 divides. Zeros change no product.
        padding = (0, -size % 8)
        q = functional.pad(q, padding)
        k = functional.pad(k, padding)
        v = functional.pad(v, padding)
        outputs = functional.scaled_dot_product_attention(q, k, v, attn_mask=visible, scale=size**-0.5)
        return outputs[..., :size]
    if queries == 1:
        return functional.scaled_dot_product_attention(q, k, v, attn_mask=visible)
    # The fused kernel is about as fast, but rounds differently, and so would change the weights that a seed gives.
    logits = (q * size**-0.5) @ k.mT + torch.where(visible, 0.0, -torch.inf)
    return logits.softmax(-1) @ v
