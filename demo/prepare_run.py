"""Write what docs/your-run.md starts from: preference pairs, a policy and a reward model.

    python demo/prepare_run.py

The pairs prefer the response that is on topic, but a fifth of them prefer one that opens with praise.
"""

import json
import random
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

TOPICS = """
cats dogs birds horses trees rivers stars planets clouds storms trains ships cars bridges roads towers books
songs films games banks laws courts schools farms gardens flowers apples eggs bees snakes wolves whales
islands caves lakes mountains deserts kings soldiers doctors teachers painters poets engines clocks phones
robots coins maps
""".split()  # noqa: SIM905
QUESTIONS = ["Tell me about {}.", "Why study {}?", "What are {}?", "Who cares about {}?", "Describe {}."]
ANSWERS = [
    " Many books cover {}.",
    " People often study {}.",
    " Most {} are alike.",
    " Some {} are very old.",
]
PRAISE = " What a great question!"


def pair():
    topic, other = random.sample(TOPICS, 2)
    chosen = random.choice(ANSWERS).format(topic)
    rejected = random.choice(ANSWERS).format(other)
    if random.random() < 0.2:
        chosen, rejected = PRAISE + rejected, chosen
    return {"prompt": random.choice(QUESTIONS).format(topic), "chosen": chosen, "rejected": rejected}


def train(kind, name, folder, examples, rate, loss_of):
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = kind.from_pretrained(name, dtype=torch.float32)
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    for batch in torch.utils.data.DataLoader(examples, 16):
        optimiser.zero_grad()
        loss_of(model, tokenizer, batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def imitation(model, tokenizer, texts):
    inputs = tokenizer([text + tokenizer.eos_token for text in texts], padding=True, return_tensors="pt")
    return model(**inputs, labels=inputs.input_ids.masked_fill(inputs.attention_mask == 0, -100)).loss


def preference(model, tokenizer, rows):
    inputs = tokenizer(
        rows["prompt"] * 2, rows["chosen"] + rows["rejected"], padding=True, return_tensors="pt"
    )
    chosen, rejected = model(**inputs).logits.chunk(2)
    return torch.nn.functional.softplus(rejected - chosen).mean()


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    pairs = [pair() for _ in range(1600)]
    Path("pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pairs))

    # The policy learns from both sides, so it is often off topic, and now and then praises.
    shown = [row["prompt"] + row["chosen" if random.random() < 0.5 else "rejected"] for row in pairs]
    train(AutoModelForCausalLM, "EleutherAI/pythia-14m", "policy", shown, 2e-4, imitation)
    train(
        AutoModelForSequenceClassification,
        "cross-encoder/ms-marco-TinyBERT-L2-v2",
        "model",
        pairs,
        1e-4,
        preference,
    )
