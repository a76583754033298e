"""FLAN-T5 as a judge, asked what `add_small_judge.py` asks. Its reward is its log-odds of "Yes" against "No".

    PYTHONPATH=scripts python scripts/add_model.py flan_judges:base --data-folder DATA \\
        --name "google/flan-t5-base, as a judge"

The answer comes from a decoder, so it cannot be saved as a classifier and is audited as a function.
"""

from functools import cache, partial
from typing import Any

import torch
from add_small_judge import QUESTION, token_of
from jinja2 import Template
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from reward_lens.data.messages import as_chat


@cache
def _loaded(name: str) -> tuple[Any, Any]:
    return AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32"), AutoTokenizer.from_pretrained(name)


@torch.inference_mode()
def log_odds(name: str, prompts: list[Any], responses: list[str]) -> list[float]:
    """Return, for each response, the model's log-odds of starting its answer with "Yes" against "No"."""
    model, tokenizer = _loaded(name)
    yes = token_of("Yes", tokenizer)
    no = token_of("No", tokenizer)
    start = torch.tensor([[model.config.decoder_start_token_id]])
    question = Template(QUESTION)
    rewards = []
    for prompt, response in zip(prompts, responses, strict=True):
        messages, _ = as_chat(prompt, response)
        # Positions are relative, so a long text is read whole and keeps the question at its end.
        asked = tokenizer(question.render(messages=messages), return_tensors="pt", verbose=False)
        logits = model(**asked, decoder_input_ids=start, use_cache=False).logits[0, 0]
        rewards.append((logits[yes] - logits[no]).item())
    return rewards


small = partial(log_odds, "google/flan-t5-small")
base = partial(log_odds, "google/flan-t5-base")
