"""Where each architecture keeps the things that are read and patched. One row an architecture."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from torch import nn


@dataclass(frozen=True)
class BlockSites:
    """Module paths inside a decoder block. The input of `attention_out` is the heads' outputs.

    A post-norm sits between a module and the residual stream.
    """

    attention_norm: str = "input_layernorm"
    attention: str = "self_attn"
    attention_out: str = "self_attn.o_proj"
    mlp_norm: str = "post_attention_layernorm"
    mlp: str = "mlp"
    attention_post_norm: str | None = None
    mlp_post_norm: str | None = None
    # Three projections, or one whose output is laid out [q k v, head] (stacked) or [head, q k v].
    qkv: tuple[str, ...] = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    qkv_layout: Literal["separate", "stacked", "interleaved"] = "separate"
    qk_norms: tuple[str, str] | None = None


@dataclass(frozen=True)
class Architecture:
    """`blocks` and `final_norm` are paths in the base model; `head` lists paths in the classifier.

    A `readout` of None means that the model pools in a way of its own, so only its forward pass is used.
    """

    readout: Literal["first", "last"] | None
    head: tuple[str, ...] = ()
    blocks: str | None = None
    final_norm: str | None = None
    sites: BlockSites | None = None


_OTHER_DECODER = Architecture("last", ("score",))
_LLAMA = replace(_OTHER_DECODER, blocks="layers", final_norm="norm", sites=BlockSites())
_ROBERTA = Architecture("first", ("classifier",), "encoder.layer")
_DEBERTA = Architecture("first", ("pooler", "classifier"), "encoder.layer")
RELU = "<relu>"

ARCHITECTURES = {
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": replace(_LLAMA, sites=BlockSites(qk_norms=("self_attn.q_norm", "self_attn.k_norm"))),
    "gemma2": replace(
        _LLAMA,
        sites=BlockSites(
            mlp_norm="pre_feedforward_layernorm",
            attention_post_norm="post_attention_layernorm",
            mlp_post_norm="post_feedforward_layernorm",
        ),
    ),
    "gpt2": replace(
        _LLAMA,
        blocks="h",
        final_norm="ln_f",
        sites=BlockSites("ln_1", "attn", "attn.c_proj", "ln_2", qkv=("attn.c_attn",), qkv_layout="stacked"),
    ),
    "gpt_neox": replace(
        _LLAMA,
        final_norm="final_layer_norm",
        sites=BlockSites(
            attention="attention",
            attention_out="attention.dense",
            qkv=("attention.query_key_value",),
            qkv_layout="interleaved",
        ),
    ),
    "bert": Architecture("first", ("bert.pooler", "classifier"), "encoder.layer"),
    "distilbert": Architecture("first", ("pre_classifier", RELU, "classifier"), "transformer.layer"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "electra": _ROBERTA,
    "deberta": _DEBERTA,
    "deberta-v2": _DEBERTA,
}
DECODERS = tuple(name for name, row in ARCHITECTURES.items() if row.sites)


def architecture_of(module: Any) -> Architecture:
    """The table's row. Code from outside transformers may do anything, whatever its config says."""
    if not type(module).forward.__module__.startswith("transformers.models.") and not _is_generic(module):
        return Architecture(None)
    row = ARCHITECTURES.get(module.config.model_type)
    if row and (row.sites is None or _is_causal(module.config)):
        return row
    return _OTHER_DECODER if isinstance(getattr(module, "score", None), nn.Linear) else Architecture(None)


def _is_generic(module: Any) -> bool:
    return type(module).forward.__module__ == "transformers.modeling_layers"


def _is_causal(config: Any) -> bool:
    return getattr(config, "is_causal", True) and not getattr(config, "use_bidirectional_attention", False)
