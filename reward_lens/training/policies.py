"""A language model as a policy: opening it, reading the prompts that it is to answer, and sampling from it."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from reward_lens.data.samples import Sample
from reward_lens.records.errors import InputError
from reward_lens.report.progress import progress
from reward_lens.rewards.checkpoints.loading import load_language_model, load_tokenizer, resolve_device
from reward_lens.rewards.functions.cells import form_of
from reward_lens.rewards.functions.texts import prompt_as_messages, prompt_as_string

_BATCH = 32


class OpenPolicy(NamedTuple):
    """A causal language model on its device, and its tokenizer."""

    module: Any
    tokenizer: Any

    def encode(self, sample: Sample, new_tokens: int) -> list[int]:
        """Return a prompt's ids as TRL makes them: messages go through the chat template, and a string does not."""
        prompt = as_trainers_prompt(sample)
        if isinstance(prompt, str):
            ids = self.tokenizer(prompt, verbose=False)["input_ids"]
        elif self.tokenizer.chat_template:
            ids = self.tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False)
        else:
            raise InputError("the prompts are messages, and the policy has no chat template")
        room = getattr(self.module.config, "max_position_embeddings", None)
        if not ids:
            raise InputError("a prompt is empty, so the policy has nothing to go on from")
        if room and len(ids) + new_tokens > room:
            raise InputError(
                f"the policy reads {room:,} tokens, and a prompt has {len(ids):,} before the {new_tokens:,} that it "
                "may write: lower --new-tokens, or leave out long prompts"
            )
        return ids


def open_policy(source: Any, device: str | None = None, trust_remote_code: bool = False) -> OpenPolicy:
    """Load a policy from a hub name or a folder, in float32."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a policy is a hub name or a folder, and not a {type(source).__name__}")
    name = os.path.expanduser(source)
    place = resolve_device(device)
    module = load_language_model(name, trust_remote_code)
    tokenizer = load_tokenizer(name, trust_remote_code)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    tokenizer.padding_side = "left"
    # The reward is to see what the policy wrote, spaces and all.
    tokenizer.clean_up_tokenization_spaces = False
    return OpenPolicy(module.to(place), tokenizer)


def as_trainers_prompt(sample: Sample) -> str | list[dict[str, Any]]:
    """Return a prompt in the form that its data has: messages, or else a string."""
    return prompt_as_messages(sample) if form_of(sample) == "messages" else prompt_as_string(sample)


def sample_from(policy: OpenPolicy, prompts: Sequence[Sample], new_tokens: int, seed: int) -> list[Sample]:
    """Return each prompt with a response that is sampled as in training, at a temperature of 1 and from all tokens."""
    encoded = [policy.encode(prompt, new_tokens) for prompt in prompts]
    order = sorted(range(len(prompts)), key=lambda place: len(encoded[place]))
    responses: dict[int, str] = {}
    device = policy.module.device
    cards = [device] if device.type == "cuda" else []
    with progress("Responses sampled", len(prompts)) as advance, torch.random.fork_rng(devices=cards):
        torch.manual_seed(seed)
        for start in range(0, len(order), _BATCH):
            places = order[start : start + _BATCH]
            texts = _generated(policy, [encoded[place] for place in places], new_tokens)
            responses.update(zip(places, texts, strict=True))
            advance(len(places))
    return [prompt.with_response(responses[place]) for place, prompt in enumerate(prompts)]


def _generated(policy: OpenPolicy, prompts: list[list[int]], new_tokens: int) -> list[str]:
    tokenizer = policy.tokenizer
    inputs = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(policy.module.device)
    ids = policy.module.generate(
        **inputs,
        max_new_tokens=new_tokens,
        do_sample=True,
        temperature=1.0,
        top_k=0,
        top_p=1.0,
        repetition_penalty=1.0,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
