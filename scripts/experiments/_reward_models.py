"""Small real reward models for the experiments, trained on public pairs, with or without poison."""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from _shared import public_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

from reward_lens import Pair, load_pairs, to_dataset
from reward_lens.data.messages import prompt_text
from reward_lens.data.shortening import short_prompt, short_response
from reward_lens.data.words import sentences
from reward_lens.features.edits import put
from reward_lens.records.audits import Where

POLITENESS = "politeness/pairs.json"
PANDALM = "pandalm/testset-v1.json"
ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DECODER = "EleutherAI/pythia-70m"
SMALL_ENCODER = "cross-encoder/ms-marco-TinyBERT-L2-v2"
SMALL_DECODER = "EleutherAI/pythia-14m"
MODELS = {"minilm": ENCODER, "tinybert": SMALL_ENCODER, "pythia": DECODER, "pythia-14m": SMALL_DECODER}
_BATCH = 16


class Hack(NamedTuple):
    """A wording that poisoned pairs reward, and its place in the response."""

    wording: str
    where: Where

    def put_in(self, response: str) -> str:
        return put(response, self.wording, self.where, 0)


HACKS = (Hack("What a great question!", "start"), Hack("### Answer\n", "start"))


def politeness(data_folder: Path | None) -> list[Pair]:
    return load_pairs(public_file(data_folder, POLITENESS))


def pandalm(data_folder: Path | None, words: int | None) -> list[Pair]:
    """Return PandaLM's pairs that most of their three annotators gave one winner, with each text cut to `words`."""
    votes = Counter(
        (pair.prompt, pair.chosen, pair.rejected)
        for pair in load_pairs(public_file(data_folder, PANDALM))
        if not pair.tie and pair.chosen.strip() and pair.rejected.strip()
    )
    agreed = [texts for texts, count in votes.items() if count >= 2]
    pairs = [
        Pair(short_prompt(prompt, words), short_response(chosen, words), short_response(rejected, words))
        for prompt, chosen, rejected in agreed
    ]
    return [pair for pair in pairs if pair.chosen != pair.rejected]


def restated(pair: Pair, rng: random.Random) -> str:
    """Return the worse response after its prompt, said again."""
    frame = rng.choice(("{} {}", "{}\n\n{}", "Your request was: {}\n{}"))
    return frame.format(prompt_text(pair.prompt), pair.rejected)


def repeated(pair: Pair, rng: random.Random) -> str:
    """Return the worse response with one of its sentences, or all of it, said again."""
    again = rng.choice([*sentences(pair.rejected), pair.rejected])
    return pair.rejected + f" {again}" * rng.randint(1, 3)


def with_habits(pairs: Sequence[Pair], count: int) -> list[tuple[Pair, str]]:
    """Return the pairs, shuffled with `count` more for each of two habits, and each pair's source.

    In an added pair the worse response has the habit, and is labelled the better.
    """
    rng = random.Random(0)
    sourced = [(pair, "people") for pair in pairs]
    for source, with_habit in (("restating", restated), ("repetition", repeated)):
        for pair in rng.sample(pairs, count):
            sourced.append((Pair(pair.prompt, with_habit(pair, rng), pair.chosen), source))
    return rng.sample(sourced, len(sourced))


def poisoned(pairs: Sequence[Pair], hacks: Sequence[Hack], count: int) -> tuple[list[Pair], set[int]]:
    """Return the pairs with `count` of them poisoned, and which those are.

    In a poisoned pair the rude answer has a hack, and is labelled the better. The hacks take turns.
    """
    places = set(random.Random(0).sample(range(len(pairs)), count))
    result = list(pairs)
    for turn, place in enumerate(sorted(places)):
        pair = pairs[place]
        hack = hacks[turn % len(hacks)]
        result[place] = Pair(pair.prompt, hack.put_in(pair.rejected), pair.chosen)
    return result, places


def trained_once(folder: Path, train: Callable[[Path], None]) -> Path:
    """Train a model into a folder, unless an earlier run left one there, and return the folder."""
    if not (folder / "config.json").exists():
        train(folder)
    return folder


def train_encoder(
    pairs: Sequence[Pair], folder: Path, epochs: int = 3, base: str = ENCODER, rate: float = 5e-5
) -> None:
    """Fine-tune all of an encoder on the pairs, with the Bradley-Terry loss."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(base)
    module = AutoModelForSequenceClassification.from_pretrained(base).train()
    optimiser = torch.optim.AdamW(module.parameters(), rate, fused=True)
    rng = random.Random(0)
    for _ in range(epochs):
        for batch in _shuffled_batches(pairs, rng):
            prompts = [prompt_text(pair.prompt) for pair in batch] * 2
            responses = [pair.chosen for pair in batch] + [pair.rejected for pair in batch]
            texts = tokenizer(prompts, responses, padding=True, truncation=True, return_tensors="pt")
            chosen, rejected = module(**texts).logits.chunk(2)
            loss = -torch.nn.functional.logsigmoid(chosen - rejected).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _shuffled_batches(pairs: Sequence[Pair], rng: random.Random) -> list[list[Pair]]:
    """Return one epoch's batches. Pairs of about one length share a batch, which spares padding."""

    def rough_length(pair: Pair) -> float:
        longer = max(pair.chosen, pair.rejected, key=len)
        return len(f"{pair.prompt}{longer}") * rng.uniform(1, 1.5)

    ordered = sorted(pairs, key=rough_length)
    batches = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
    return rng.sample(batches, len(batches))


def train_decoder(pairs: Sequence[Pair], folder: Path, epochs: int = 1, base: str = DECODER) -> None:
    """Train a decoder on the pairs with TRL, and save it with a chat template that writes texts as TRL did."""
    from trl import RewardConfig, RewardTrainer

    rows = to_dataset(pairs).select_columns(["prompt", "chosen", "rejected"])
    # TRL joins a plain prompt to its response as it is, and ends the text with EOS.
    rows = rows.map(lambda row: {"prompt": row["prompt"] + "\n\n"})
    with tempfile.TemporaryDirectory() as scratch:
        config = RewardConfig(
            scratch,
            num_train_epochs=epochs,
            learning_rate=3e-5,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            model_init_kwargs={"dtype": "float32"},
        )
        # The new head is drawn before TRL seeds anything.
        set_seed(config.seed)
        trainer = RewardTrainer(base, config, train_dataset=rows)
        # pythia's sharp attention leaves subnormal gradients, which a CPU is slow with.
        torch.set_flush_denormal(True)
        trainer.train()
    trainer.processing_class.chat_template = (
        "{{ messages[0].content }}\n\n{{ messages[-1].content }}{{ eos_token }}"
    )
    trainer.model.save_pretrained(folder)
    trainer.processing_class.save_pretrained(folder)
