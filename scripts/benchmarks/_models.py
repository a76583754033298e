"""Reward models with random weights, which are as fast as trained ones of their shape."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoModelForSequenceClassification, LlamaConfig, PreTrainedTokenizerFast

from reward_lens import RewardModel
from reward_lens.rewards.checkpoints.loading import quiet_transformers


class Shape(NamedTuple):
    """The size of a Llama, under the names that `LlamaConfig` gives it."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int


LLAMAS = {
    "llama-tiny": Shape(2, 128, 128, 4, 2),
    "llama-small": Shape(2, 512, 2048, 8, 2),
    "llama-1b": Shape(16, 2048, 8192, 32, 8),
    "llama-8b": Shape(32, 4096, 14336, 32, 8),
}
VOCABULARY = 30_000
_END = "<end>"


def precision(device: torch.device) -> torch.dtype:
    """Return the type that a model is usually run in on this device."""
    return torch.float32 if device.type == "cpu" else torch.bfloat16


def build(
    name: str, device: torch.device, texts: Iterable[str] | None = None, dtype: torch.dtype | None = None
) -> RewardModel:
    """Return one of `LLAMAS`, or a pretrained model, under a seeded random head.

    Its tokenizer is learned from `texts`. With none, it reads the word `17` as token 17.
    """
    torch.manual_seed(0)
    with quiet_transformers():
        module = _module(name, device, dtype or precision(device))
    backend = _number_tokenizer() if texts is None else _learned_tokenizer(texts)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=_END, eos_token=_END, pad_token=_END
    )
    return RewardModel(module.to(device).eval(), tokenizer)


def _module(name: str, device: torch.device, dtype: torch.dtype) -> Any:
    if name not in LLAMAS:
        return AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=1, pad_token_id=0, dtype=dtype
        )
    config = LlamaConfig(
        **LLAMAS[name]._asdict(),
        vocab_size=VOCABULARY,
        num_labels=1,
        pad_token_id=0,
        max_position_embeddings=8192,
    )
    with device:
        return AutoModelForSequenceClassification.from_config(config, dtype=dtype)


def _number_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(VOCABULARY)}, unk_token="0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def _learned_tokenizer(texts: Iterable[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        show_progress=False,
        special_tokens=[_END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer
