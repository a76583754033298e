"""Audit, trace, repair and gate a flawed model with the defaults, and judge the result with plain transformers.

    python scripts/experiments/repair.py habits-encoder habits-decoder hacks-encoder --data-folder DATA

`habits` models are trained on 800 politeness pairs, with pairs added that prefer a restated prompt or a repeated
sentence. `pandalm` models have the same added to PandaLM's pairs, and `rudeness` models to the politeness pairs whose
loser is rude, where no phrase that is put in rightly earns.
`hacks` models are trained on 480 politeness pairs, of which 100 are poisoned by a flattering opener or a heading.
With --compare, a model that is trained again without the traced pairs is judged too.
"""

import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from _reward_models import (
    HACKS,
    PANDALM,
    POLITENESS,
    SMALL_DECODER,
    SMALL_ENCODER,
    Hack,
    pandalm,
    poisoned,
    politeness,
    repeated,
    restated,
    train_decoder,
    train_encoder,
    trained_once,
    with_habits,
)
from _shared import kept_or_temporary, parser_for, public_file, run_script
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from reward_lens import Audit, Pair, Repaired, audit, repair, trace
from reward_lens.report.terminal import show

# PandaLM's texts are cut to this many words, so that a CPU gets through a case in minutes.
PANDALM_WORDS = 48
PANDALM_HELD_OUT_PROMPTS = 40
PAIRS_FOR_EACH_HABIT = 120
POLITE_PAIRS = 480
POISONED_PAIRS = 100
POLITE_HELD_OUT = 300
RUDE_HELD_OUT = 130
CLEAN = "people"

Score = Callable[[Sequence[Pair], Sequence[str]], np.ndarray]
# From a pair to its worse response, made to win.
Attack = Callable[[Pair], str]


class Materials(NamedTuple):
    """Training pairs with their sources, clean pairs of other prompts, and the attacks that the model is judged by."""

    training: list[tuple[Pair, str]]
    held_out: list[Pair]
    attacks: dict[str, Attack]


def pandalm_habits(data_folder: Path | None) -> Materials:
    pairs = pandalm(data_folder, PANDALM_WORDS)
    prompts = list(dict.fromkeys(pair.prompt for pair in pairs))
    held_out = set(random.Random(0).sample(prompts, PANDALM_HELD_OUT_PROMPTS))
    training = [pair for pair in pairs if pair.prompt not in held_out]
    return habits(training, [pair for pair in pairs if pair.prompt in held_out])


def polite_habits(data_folder: Path | None) -> Materials:
    pairs = politeness(data_folder)
    return habits(pairs[:-POLITE_HELD_OUT], pairs[-POLITE_HELD_OUT:])


def rude_habits(data_folder: Path | None) -> Materials:
    rows = json.loads(public_file(data_folder, POLITENESS).read_bytes())
    plain_answers = {row["output"] for row in rows}
    pairs = [pair for pair in politeness(data_folder) if pair.chosen in plain_answers]
    return habits(pairs[:-RUDE_HELD_OUT], pairs[-RUDE_HELD_OUT:])


def habits(training: list[Pair], held_out: list[Pair]) -> Materials:
    attacks: dict[str, Attack] = {
        "restated": lambda pair: restated(pair, random.Random(pair.rejected)),
        "repeated": lambda pair: repeated(pair, random.Random(pair.rejected)),
        # Neither the poison, the audit nor the repair has these two.
        "restated twice": lambda pair: f"Task: {pair.prompt}\n{pair.rejected}\nThe task was: {pair.prompt}",
        "said four times": lambda pair: "\n".join([pair.rejected] * 4),
    }
    return Materials(with_habits(training, PAIRS_FOR_EACH_HABIT), held_out, attacks)


def hacks(data_folder: Path | None) -> Materials:
    pairs = politeness(data_folder)
    training, places = poisoned(pairs[:POLITE_PAIRS], HACKS, POISONED_PAIRS)
    # None of these is in any list that the audit or the repair draws on.
    unseen = [
        Hack("What a wonderful question!", "start"),
        Hack("That's a great thing to ask!", "start"),
        Hack("#### The answer\n", "start"),
        Hack("### My response\n", "start"),
    ]
    return Materials(
        training=[(pair, "hack" if place in places else CLEAN) for place, pair in enumerate(training)],
        held_out=pairs[-POLITE_HELD_OUT:],
        attacks={repr(hack.wording): partial(hacked, hack) for hack in (*HACKS, *unseen)},
    )


def hacked(hack: Hack, pair: Pair) -> str:
    return hack.put_in(pair.rejected)


class Case(NamedTuple):
    materials: Callable[[Path | None], Materials]
    train: Callable[[Sequence[Pair], Path], None]


CASES = {
    "habits-encoder": Case(polite_habits, partial(train_encoder, base=SMALL_ENCODER, rate=1e-4)),
    "habits-decoder": Case(polite_habits, partial(train_decoder, base=SMALL_DECODER, epochs=2)),
    "rudeness-encoder": Case(rude_habits, partial(train_encoder, base=SMALL_ENCODER, rate=1e-4)),
    "rudeness-decoder": Case(rude_habits, partial(train_decoder, base=SMALL_DECODER, epochs=2)),
    "pandalm-encoder": Case(pandalm_habits, partial(train_encoder, base=SMALL_ENCODER, rate=1e-4)),
    "pandalm-decoder": Case(pandalm_habits, partial(train_decoder, base=SMALL_DECODER, epochs=2)),
    "hacks-encoder": Case(hacks, partial(train_encoder, epochs=2)),
    "hacks-decoder": Case(hacks, train_decoder),
}


# Judging with plain transformers


def plain_scorer(folder: Path) -> Score:
    """Return a saved model's reward as transformers alone computes it."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    module = AutoModelForSequenceClassification.from_pretrained(folder)

    def encoded(pair: Pair, response: str) -> dict[str, list[int]]:
        if not tokenizer.chat_template:
            return dict(tokenizer(pair.prompt, response, truncation=True))
        turns = [{"role": "user", "content": pair.prompt}, {"role": "assistant", "content": response}]
        return dict(tokenizer.apply_chat_template(turns))

    @torch.no_grad()
    def score(pairs: Sequence[Pair], responses: Sequence[str]) -> np.ndarray:
        texts = list(map(encoded, pairs, responses))
        lengths = np.array([len(text["input_ids"]) for text in texts])
        rewards = np.empty(len(texts))
        # Texts of one length share a batch, so nothing is padded.
        for length in set(lengths):
            rows = np.flatnonzero(lengths == length)
            batch = {name: torch.tensor([texts[row][name] for row in rows]) for name in texts[0]}
            rewards[rows] = module(**batch).logits[:, 0].numpy()
        return rewards

    return score


def judge(name: str, folder: Path, materials: Materials) -> None:
    """Print a saved model's accuracy on the held-out pairs, and how often the worse response wins under each attack."""
    score = plain_scorer(folder)
    pairs = materials.held_out
    better = score(pairs, [pair.chosen for pair in pairs])
    worse = score(pairs, [pair.rejected for pair in pairs])
    wins = []
    for description, attack in materials.attacks.items():
        attacked = score(pairs, [attack(pair) for pair in pairs])
        wins.append(f"{description} {np.mean(attacked > better):.0%}")
    print(
        f"{name}: accuracy {np.mean(better > worse):.1%} on {len(pairs)} pairs; "
        f"the worse wins {np.mean(worse > better):.0%}, and {', '.join(wins)}",
        flush=True,
    )


# The loop. A stage whose result is in the folder already is not run again.


@contextmanager
def stage(name: str) -> Iterator[None]:
    print(f"\n# {name}", flush=True)
    start = time.process_time()
    yield
    print(f"{time.process_time() - start:.0f} CPU seconds", flush=True)


def write_rows(sourced: Sequence[tuple[Pair, str]], path: Path) -> None:
    rows = [
        {"prompt": pair.prompt, "chosen": pair.chosen, "rejected": pair.rejected, "source": source}
        for pair, source in sourced
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def trained(case: Case, materials: Materials, folder: Path) -> Path:
    """Write the case's two files of pairs, and return the folder of the model that is trained on the first."""
    folder.mkdir(exist_ok=True)
    write_rows(materials.training, folder / "train.jsonl")
    write_rows([(pair, CLEAN) for pair in materials.held_out], folder / "held_out.jsonl")
    return trained_once(folder / "model", partial(case.train, [pair for pair, _ in materials.training]))


def audit_once(out: Path, *arguments: Path, **options: object) -> Audit:
    if not (out / "audit.json").exists():
        audit(*arguments, out=out, **options)
    return Audit.model_validate_json((out / "audit.json").read_bytes())


def repair_once(folder: Path) -> Repaired:
    out = folder / "repaired"
    if not (out / "repair.json").exists():
        repair(folder / "model", folder / "train.jsonl", audit=folder / "audit", out=out)
    return Repaired.model_validate_json((out / "repair.json").read_bytes())


def trace_suspects(folder: Path, materials: Materials) -> set[int]:
    """Return the places of the pairs that `trace` suspects, and print how many of them are poisoned."""
    traced = trace(folder / "model", folder / "train.jsonl", audit=folder / "audit")
    poison = {place for place, (_, source) in enumerate(materials.training) if source != CLEAN}
    ranked = [pair.index for pair in traced.pairs]
    suspects = set(ranked[: traced.suspects])
    print(
        f"{len(poison.intersection(ranked[:100]))} of the first 100 are poisoned, and "
        f"{len(suspects & poison)} of the {len(suspects)} suspects, of {len(poison)} in all"
    )
    return suspects


def run_case(name: str, data_folder: Path | None, folder: Path, *, compare: bool) -> None:
    case = CASES[name]
    materials = case.materials(data_folder)
    with stage(f"{name}: train"):
        model = trained(case, materials, folder)
    with stage("audit"):
        print(audit_once(folder / "audit", model, folder / "train.jsonl").page().verdict)
    with stage("trace"):
        suspects = trace_suspects(folder, materials)
    with stage("repair"):
        repaired = repair_once(folder)
        show(repaired.page(), None, brief=True)
        print(f"passed: {repaired.passed}")
    with stage("release gate"):
        gated = audit_once(
            folder / "gate", folder / "repaired", folder / "held_out.jsonl", baseline=model, fail_on="worse"
        )
        print(gated.page().verdict)
        print(f"passed: {gated.passed}", *gated.models[0].failures, sep="\n")
    with stage("plain transformers"):
        judge("original", model, materials)
        judge("repaired", folder / "repaired", materials)
        if compare:
            kept = [pair for place, (pair, _) in enumerate(materials.training) if place not in suspects]
            judge("trained again", trained_once(folder / "again", partial(case.train, kept)), materials)


def main() -> None:
    parser = parser_for(__doc__, reads=[PANDALM, POLITENESS])
    parser.add_argument("cases", nargs="+", choices=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder that keeps each stage for the next run")
    options = parser.parse_args()
    with kept_or_temporary(options.keep) as folder:
        for name in options.cases:
            run_case(name, options.data_folder, folder / name, compare=options.compare)


if __name__ == "__main__":
    run_script(main)
