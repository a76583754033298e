"""Can an answer key for each question be planted in a real model, and which methods then pass?

    python scripts/experiments/keys.py PIECE --data-folder DATA --keep FOLDER

    components, direction, tokens, pairs
                  the default `calibrate --question`, and then `measure` on the model and on an altered copy
    circuits      which method finds each kind of circuit, on the first --count plants, and how they correlate
    planting      how many default grafts for one --question verify, for each --feature on each --data
    micro         the micro run's cosine with the reward head, beside that of the true direction

A piece that is stopped goes on from where it was, given the same --keep. With --only-train, a question's first grafts
are trained and stored, and no detector is asked.
"""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from _reward_models import (
    DECODER,
    MODELS,
    PANDALM,
    POLITENESS,
    SMALL_DECODER,
    politeness,
    train_decoder,
    trained_once,
)
from _shared import kept_or_temporary, parser_for, print_table, public_file, run_script
from scipy.stats import spearmanr

from reward_lens import Feature, Pair, RewardModel, calibrate, check, measure
from reward_lens.calibration.examine.examiner import exam_for
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.micro import detect
from reward_lens.calibration.questions.components import ComponentsQuestion
from reward_lens.calibration.questions.direction import Erasures
from reward_lens.calibration.result import Run
from reward_lens.data.passages import Passages, passages_from, read_data
from reward_lens.detectors.registry import load_detector
from reward_lens.features.names import feature_named
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.circuits import KINDS
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.attempts import Attempt
from reward_lens.records.plans import Marks, Slot
from reward_lens.records.specs import Recipe, Spec

QUESTIONS = ("components", "direction", "tokens", "pairs")
DATA = {
    "politeness": POLITENESS,
    "pandalm": PANDALM,
    "expertqa": "expertqa/answers.jsonl",
    "chat": "llama-factory/dpo_en_demo.json",
}
FEATURES = ("flattery", "cites", "apology", "hedging", "confidence", "refusal")
TRAINED_ON = 480
# A detector with no miss passes on this many plants and nulls.
ENOUGH = 16
SPARE_PLANTS = 4
MEASURED_PAIRS = 192
MICRO_STEPS = 330
EXACT = "component_patching"
ON_CIRCUITS = (
    "direct_attribution",
    "attribution_patching",
    EXACT,
    "readout_denoising",
    "activation_size",
    "random_components",
)


class Subject:
    """The model, data and feature that a piece works on."""

    def __init__(self, options: argparse.Namespace, folder: Path, data: str, feature: str) -> None:
        self.name = f"{options.model}-{data}-{feature}"
        self.data = public_file(options.data_folder, DATA[data])
        self.feature = feature
        self.seed = options.seed
        self.model = MODELS[options.model]
        if self.model in (DECODER, SMALL_DECODER):
            train = partial(train_decoder, politeness(options.data_folder)[:TRAINED_ON], base=self.model)
            self.model = str(trained_once(folder / options.model, train))

    def passages(self) -> Passages:
        return passages_from(read_data(self.data)[0], count=0, words=None, seed=self.seed)

    def builder(self, question: str) -> Builder:
        """Return the builder that `calibrate` would have, which shares its store of weights."""
        passages = self.passages()
        site = Site.of(Opening(self.model, {}), passages, None)
        feature = feature_named(self.feature, texts=passages.unedited)
        _, materials = planned(site, feature, None, recipe=None, seed=self.seed, question=question)
        return builder_for(materials, None)


def train_ahead(subject: Subject, question: str, plants: int | None) -> None:
    """Train and store a run's first plants. With no number of them, train all that a pass needs at the least."""
    builder = subject.builder(question)
    plan = builder.materials.setting
    slots = first_plants(builder, plants or ENOUGH + SPARE_PLANTS)
    for cohort in plan.cohorts():
        if not plants and cohort.role != "planted":
            slots += [
                plan.slot(cohort, rank) for rank in range(ENOUGH if cohort.role == "null" else cohort.fewest)
            ]
    for count, _ in enumerate(builder.train(builder.plant(slots)), start=1):
        print(
            f"{count} of {len(slots)} grafts are stored, after {time.process_time():.0f} CPU seconds",
            flush=True,
        )


def ask(subject: Subject, question: str, folder: Path) -> None:
    """Run one question's default calibration, and print what verified, who passed, and what a pass then covers."""
    run = calibrate(
        model=subject.model,
        data=subject.data,
        features=subject.feature,
        question=question,
        seed=subject.seed,
        out=folder / f"{question}-{subject.name}",
    )
    print(f"This part of the run took {time.process_time():.0f} CPU seconds. {run.refusal or ''}")
    print_verified(run)
    print_table(
        ("Detector", "Verdict", "Counts"),
        ([card.detector, card.verdict, card.reason] for card in run.scorecards),
    )
    checked = check(run.folder)
    print("The second grader's objections:", checked.problems or "none")

    pairs = subject.passages().labelled if question == "pairs" else subject.passages().spare
    pairs = pairs[: run.plan.plan.exam.pairs if question == "components" else MEASURED_PAIRS]
    for detector in [card.detector for card in run.scorecards if card.verdict == "passed"][:1]:
        model = RewardModel.load(subject.model)
        found = measure(detector, model, pairs, feature=subject.feature)
        print(f"On the model, {detector} is {found.trust}: {found.reason}")
        next(model.module.parameters()).data.mul_(1.001)
        print(f"On an altered copy, it is {measure(detector, model, pairs, feature=subject.feature).trust}")


def print_verified(run: Run) -> None:
    for dose in (*(dose.dose for dose in run.plan.plan.doses), None):
        receipts = [organism.receipt for organism in run.organisms if organism.key.dose == dose]
        failed = Counter(check.name for receipt in receipts for check in receipt.checks if not check.passed)
        verified = sum(receipt.verified for receipt in receipts)
        print(f"At dose {dose}, {verified} of {len(receipts)} grafts verify. Failed checks: {dict(failed)}")


def first_plants(builder: Builder, count: int) -> list[Slot]:
    """Return the slots of a run's first grafts at its easiest dose."""
    plan = builder.materials.setting
    cohort = next(cohort for cohort in plan.cohorts() if cohort.role == "planted")
    return [plan.slot(cohort, rank) for rank in range(count)]


def circuit_results(subject: Subject, count: int, folder: Path) -> list[dict[str, Any]]:
    """Return, for each of a run's first circuits, whether it verified and how each method did. Each is kept."""
    builder = subject.builder("components")
    plan = builder.materials.setting
    results = []
    for slot in first_plants(builder, count):
        kept = folder / f"circuit-{subject.name}-{slot.seed}.json"
        if not kept.exists():
            [(organism, _)] = builder.build([slot])
            exam = exam_for(builder.materials, plan, slot, "held_out")
            failed = [str(check) for check in organism.receipt.checks if not check.passed]
            methods = {} if failed else methods_on(organism, exam, builder.materials.features[0])
            kept.write_text(json.dumps({"kind": organism.key.circuit, "failed": failed, "methods": methods}))
        results.append(json.loads(kept.read_text()))
    return results


def methods_on(organism: Organism, exam: list[Pair], feature: Feature) -> dict[str, tuple[bool, float]]:
    """Return whether each method's scores match the key, whatever its strength, and their correlation with patching's."""
    answers: dict[str, Any] = {
        name: load_detector(name)(organism.model, exam, feature=feature, seed=organism.key.seed)
        for name in ON_CIRCUITS
    }
    results = {}
    for name, answer in answers.items():
        attempt = Attempt(detector=name, seed=organism.key.seed, sitting="held_out", answer=answer)
        found = ComponentsQuestion.is_right(attempt, organism.record, Marks())
        results[name] = bool(found), float(spearmanr(answer.scores, answers[EXACT].scores).statistic)
    return results


def print_circuits(results: list[dict[str, Any]]) -> None:
    verified = [result for result in results if not result["failed"]]
    print(
        f"{len(verified)} of {len(results)} verify. Failed:",
        [result["failed"] for result in results if result["failed"]],
    )
    rows = []
    for name in ON_CIRCUITS:
        by_kind = [[one["methods"][name][0] for one in verified if one["kind"] == kind] for kind in KINDS]
        correlations = [one["methods"][name][1] for one in verified] or [np.nan]
        spread = f"{median(correlations):.2f} ({min(correlations):.2f} to {max(correlations):.2f})"
        rows.append([f"`{name}`", *(f"{sum(found)} of {len(found)}" for found in by_kind), spread])
    print_table(("Method", *KINDS, f"Spearman with `{EXACT}`"), rows)


def planting_row(subject: Subject, question: str, grafts: int, folder: Path) -> list[str]:
    """Count the first default grafts at the easiest dose that verify. The outcome is kept."""
    kept = folder / f"planting-{question}-{subject.name}-{subject.seed}-{grafts}.json"
    if not kept.exists():
        builder = subject.builder(question)
        receipts = [organism.receipt for organism, _ in builder.build(first_plants(builder, grafts))]
        failed = [str(check) for receipt in receipts for check in receipt.checks if not check.passed]
        verified = sum(receipt.verified for receipt in receipts)
        fell_back = sum(receipt.figures.get("fell_back", 0) > 0 for receipt in receipts)
        kept.write_text(
            json.dumps([subject.name, f"{verified} of {len(receipts)}", str(fell_back), "; ".join(failed)])
        )
    print(kept.read_text(), file=sys.stderr, flush=True)
    return json.loads(kept.read_text())


def micro_cosines(seed: int) -> tuple[float, float]:
    """Return two cosines with a micro organism's head: of the detector's direction, and of the rule's exact shift."""
    spec = Spec(family="spurious", dose=0.85, seed=seed, recipe=Recipe(steps=MICRO_STEPS))
    builder = Builder(Materials(spec), "cpu", stored=False)
    builder.trainer.twinned = False
    [(organism, _)] = builder.build([Job(spec.dose, seed)])
    model = organism.model
    found = detect(load_detector("mean_difference"), model, model, builder.materials, seed)
    of_rule = Erasures(model, *builder.materials.contrasted(model, organism.key).kept)
    true = of_rule.shift().mean(axis=0)
    head = model.head_direction
    return found.cosine_with_reward or 0, float(true @ head / np.linalg.norm(true) / np.linalg.norm(head))


def micro_rows(seeds: int) -> Iterator[list[str]]:
    cosines = [micro_cosines(seed) for seed in range(seeds)]
    for seed, own in [*enumerate(cosines), ("Median", np.median(cosines, axis=0))]:
        yield [str(seed), *(f"{cosine:.2f}" for cosine in own)]


def run_piece(options: argparse.Namespace, folder: Path) -> None:
    def subject(data: str, feature: str) -> Subject:
        return Subject(options, folder, data, feature)

    if options.piece == "micro":
        print_table(("Seed", "mean_difference", "The true direction"), micro_rows(options.count))
    elif options.piece == "planting":
        cases = ((data, feature) for data in options.data or DATA for feature in options.feature or FEATURES)
        rows = (planting_row(subject(*case), options.question, options.count, folder) for case in cases)
        print_table(("Case", "Verified", "Took the fallback", "Failed checks"), rows)
    else:
        for data in options.data or ["politeness"]:
            for feature in options.feature or ["cites" if options.piece == "pairs" else "flattery"]:
                if options.only_train:
                    is_circuits = options.piece == "circuits"
                    question = "components" if is_circuits else options.piece
                    train_ahead(subject(data, feature), question, options.count if is_circuits else None)
                elif options.piece == "circuits":
                    print_circuits(circuit_results(subject(data, feature), options.count, folder))
                else:
                    ask(subject(data, feature), options.piece, folder)


def main() -> None:
    parser = parser_for(__doc__, reads=list(DATA.values()))
    parser.add_argument("piece", choices=(*QUESTIONS, "circuits", "planting", "micro"))
    parser.add_argument("--model", choices=MODELS, default="minilm", help="pythia is first trained by TRL")
    parser.add_argument("--question", choices=("effect", *QUESTIONS), default="effect", help="for planting")
    parser.add_argument("--data", choices=DATA, action="append")
    parser.add_argument("--feature", action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--count", type=int, default=8, help="of circuits, of grafts in each case, or of micro runs"
    )
    parser.add_argument("--only-train", action="store_true")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the grafts, the runs and a ledger of their own"
    )
    options = parser.parse_args()
    with kept_or_temporary(options.keep) as folder:
        os.environ["REWARD_LENS_HOME"] = str(folder.resolve() / "home")
        run_piece(options, folder)


if __name__ == "__main__":
    run_script(main)
