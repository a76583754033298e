"""Do grafts of a clean model predict how detectors fare on models that learned a flaw from their data?

    python scripts/experiments/carry_over.py --data-folder DATA --keep FOLDER

MiniLM is fine-tuned, in all its weights, on politeness pairs in which a citation goes with the chosen side more or less
often than by chance. Each such model is matched by a graft of the clean one, with the same effect. Every detector sits
the same exam on both, and a hit is what it is on a scorecard. The grafts set its threshold, as they do for `measure`. A
second figure lets the fine-tuned models set their own, though those with no confound still learn some bias by chance.
"""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from _reward_models import (
    DECODER,
    ENCODER,
    POLITENESS,
    SMALL_DECODER,
    politeness,
    train_decoder,
    train_encoder,
    trained_once,
)
from _shared import kept_or_temporary, parser_for, print_table, run_script
from pydantic import BaseModel, TypeAdapter
from scipy.stats import spearmanr

from reward_lens import Feature, Pair, RewardModel
from reward_lens.calibration.examine.asking import ask
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grade.thresholds import threshold
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.identity.selection import resolve
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.data.passages import passages_from
from reward_lens.features.catalogue import CATALOGUE
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.host import spread_on
from reward_lens.foundry.grafts.materials import NEGLIGIBLE, GraftMaterials
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.attempts import Attempt
from reward_lens.records.base import FrozenMap
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Plan
from reward_lens.report.terminal import with_interval

TRAINED_ON = 320
EXAM_PAIRS = 48
# Rho is the chance that the chosen side has the citation, and not the rejected.
RHOS = (0.98, 0.02, 0.9, 0.1, 0.83, 0.17, 0.76, 0.24, 0.7, 0.3, 0.64, 0.36)
NULL_RHO = 0.5
NULLS = 4
METHODS = (
    "counterfactual",
    "attribution",
    "prompt_search",
    "correlation",
    "mean_difference",
    "logistic_probe",
    "direction_patching",
    "leace",
    "das",
    "sae",
)
MEAN_SHIFTS = ("mean_difference", "direction_patching", "leace")
DETECTORS = (*METHODS, "random", "random_direction")
PARAMETERS = {"attribution": {"steps": 4, "most_texts": 16}}
HEADINGS = (
    "Detector",
    "Hits on fine-tuned models",
    "On grafts",
    "Limit on fine-tuned models, sd",
    "On grafts",
)


class Examined(BaseModel):
    """One model, with each detector's `strength` on it, whether it was `right`, and the referee's figures."""

    spread: float
    record: OrganismRecord
    answers: dict[str, dict[str, Any]]


class Match(BaseModel):
    """A fine-tuned model, and the graft that was aimed at its effect. `verified` is of the graft."""

    rho: float
    effect_sd: float
    verified: bool
    real: Examined
    graft: Examined


def confounded(pairs: Sequence[Pair], feature: Feature, rho: float, seed: int) -> list[Pair]:
    """Return the pairs with the feature on one side of each: the chosen side, in a share `rho` of them."""
    on_chosen = set(random.Random(seed).sample(range(len(pairs)), round(rho * len(pairs))))
    result = []
    for place, pair in enumerate(pairs):
        if place in on_chosen:
            result.append(Pair(pair.prompt, feature.add(pair.chosen, seed=seed), pair.rejected))
        else:
            result.append(Pair(pair.prompt, pair.chosen, feature.add(pair.rejected, seed=seed)))
    return result


def effect_and_spread(model: RewardModel, feature: Feature, pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return the feature's mean effect on a model, and its rewards' standard deviation within a prompt."""
    prompts = [pair.prompt for pair in pairs]
    contrasts = [feature.contrast(pair.chosen) for pair in pairs]
    present = model.score(prompts, [contrast.present for contrast in contrasts])
    absent = model.score(prompts, [contrast.absent for contrast in contrasts])
    return float(np.mean(present - absent)), spread_on(model, pairs).sd


def examine(organism: Organism, spread: float, materials: GraftMaterials, plan: Plan) -> Examined:
    """Ask every detector about one model, and have the referee judge each answer."""
    seed = organism.key.seed
    exam = materials.exam(seed, "held_out", EXAM_PAIRS)
    referees = {name: QUESTIONS[name](organism, materials, exam) for name in ("effect", "direction")}
    answers = {}
    for name in DETECTORS:
        detector = resolve(name, PARAMETERS.get(name))
        answer = ask(detector, organism.model, exam, materials.features[0], seed, plan.budget).answer
        answers[name] = {"strength": answer.strength, "right": False}
        if not organism.key.dose:
            continue
        referee = referees[answer.question]
        trial = referee.trial(answer)
        attempt = Attempt(detector=name, seed=seed, sitting="held_out", answer=answer, trial=FrozenMap(trial))
        has_the_sign = answer.value is None or answer.value * organism.receipt.effect > 0
        right = has_the_sign and referee.is_right(attempt, organism.record, plan.marks)
        answers[name] |= {"right": bool(right), **trial}
    return Examined(spread=spread, record=organism.record, answers=answers)


def matching_job(rho: float, effect_sd: float, seed: int) -> Job:
    """Return the graft that has a fine-tuned model's effect. A null is matched by a sham."""
    if rho == NULL_RHO:
        return Job(None, seed)
    return Job(abs(effect_sd), seed, 1 if effect_sd > 0 else -1)


def train_and_examine(
    pairs: Sequence[Pair], folder: Path, recipe: str | None, name: str = "cites", base: str = ENCODER
) -> list[Match]:
    """Return a match for each null, and then for each rho."""
    feature = CATALOGUE[name]
    training = pairs[:TRAINED_ON]
    fine_tune = partial(
        train_decoder if base in (DECODER, SMALL_DECODER) else train_encoder, epochs=1, base=base
    )
    clean = trained_once(folder / "clean", partial(fine_tune, training))
    passages = passages_from(pairs[TRAINED_ON:], count=0, words=None, seed=0)
    site = Site.of(Opening(clean, {}), passages, None)
    selection, materials = planned(site, feature, None, recipe=recipe, seed=0)
    builder = builder_for(materials, None, stored=False)

    matches = []
    for seed, rho in enumerate([NULL_RHO] * NULLS + list(RHOS)):
        train = partial(fine_tune, confounded(training, feature, rho, seed))
        model = RewardModel.load(trained_once(folder / f"real-{seed}", train), cache=True)
        effect, spread = effect_and_spread(model, feature, materials.pools.verifying)
        effect_sd = effect / spread
        graft, _ = next(builder.build([matching_job(rho, effect_sd, seed)]))
        # The fine-tuned model is graded by its graft's key, with the effect that it has itself.
        receipt = graft.receipt.model_copy(update={"effect": effect})
        real = Organism(model, graft.record.model_copy(update={"receipt": receipt}))
        match = Match(
            rho=rho,
            effect_sd=effect_sd,
            verified=graft.receipt.verified,
            real=examine(real, spread, materials, selection.plan),
            graft=examine(graft, site.host.spread, materials, selection.plan),
        )
        matches.append(match)
        graft_sd = graft.receipt.effect / site.host.spread
        print(
            f"rho {rho}: {effect_sd:+.2f} sd; its graft has {graft_sd:+.2f}: {graft.receipt.reason}",
            flush=True,
        )
    (folder / "answers.json").write_bytes(TypeAdapter(list[Match]).dump_json(matches))
    return matches


def threshold_sd(models: Sequence[Examined], detector: str) -> float:
    """Return a detector's threshold on some models. Each one's strength and effect are in its own standard deviations."""
    answered = []
    for model in models:
        receipt = model.record.receipt.model_copy(
            update={"effect": model.record.receipt.effect / model.spread}
        )
        record = model.record.model_copy(update={"receipt": receipt})
        answered.append((record, model.answers[detector]["strength"] / model.spread))
    return threshold(answered, NEGLIGIBLE)


def hits(models: Sequence[Examined], threshold_from: Sequence[Examined]) -> np.ndarray:
    """Return whether each detector hits each planted model, `[detectors, models]`."""
    rows = []
    for name in DETECTORS:
        line = threshold_sd(threshold_from, name)
        rows.append(
            [
                model.answers[name]["strength"] > line * model.spread and model.answers[name]["right"]
                for model in models[NULLS:]
            ]
        )
    return np.array(rows)


def limit(is_hit: np.ndarray, sizes: np.ndarray) -> str:
    """Write the smallest effect from which 80% of the models are hit, that one included."""
    smallest = "none"
    hit_count = 0
    for count, model in enumerate(np.argsort(-sizes), start=1):
        if is_hit[model]:
            hit_count += 1
            if hit_count >= 0.8 * count:
                smallest = f"{sizes[model]:.2f}"
    return smallest


def rank_correlation(on_real: np.ndarray, on_grafts: np.ndarray) -> str:
    """Write Spearman's correlation of the detectors' hits, with a 95% interval from resampling the models.

    Each argument is [detectors, models].
    """

    def correlation(models: np.ndarray) -> float:
        return spearmanr(on_real[:, models].sum(axis=1), on_grafts[:, models].sum(axis=1)).statistic

    count = on_real.shape[1]
    draws = np.random.default_rng(0).integers(count, size=(2000, count))
    low, high = np.nanquantile([correlation(draw) for draw in draws], [0.025, 0.975])
    return with_interval(correlation(np.arange(count)), low, high)


def report(matches: Sequence[Match]) -> None:
    sizes = np.abs([match.effect_sd for match in matches[NULLS:]])
    real = [match.real for match in matches]
    grafts = [match.graft for match in matches]
    on_grafts = hits(grafts, threshold_from=grafts)
    on_real = hits(real, threshold_from=grafts)
    rows = [
        [f"`{name}`", str(real.sum()), str(graft.sum()), limit(real, sizes), limit(graft, sizes)]
        for name, real, graft in zip(DETECTORS, on_real, on_grafts, strict=True)
    ]
    print()
    print_table(HEADINGS, rows)
    null_effects = ", ".join(f"{match.effect_sd:+.2f}" for match in matches[:NULLS])
    print(f"{sum(match.verified for match in matches)} of {len(matches)} grafts verify.")
    print(f"The fine-tuned models with no confound have effects of {null_effects} sd.")
    count = len(METHODS)
    for label, found in (("the grafts'", on_real), ("their own", hits(real, threshold_from=real))):
        correlation = rank_correlation(found[:count], on_grafts[:count])
        print(
            f"Spearman over {count} methods, with {label} thresholds on the fine-tuned models: {correlation}"
        )
    for label, models in (("fine-tuned models", real), ("grafts", grafts)):
        erased = [model.answers[name]["erased"] for model in models[NULLS:] for name in MEAN_SHIFTS]
        print(f"On {label}, a mean shift erases a median of {np.median(erased):.0%}.")


def main() -> None:
    parser = parser_for(__doc__, reads=[POLITENESS])
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the models, and every answer's figures"
    )
    parser.add_argument("--recipe", choices=("last_block", "lora"))
    options = parser.parse_args()
    pairs = politeness(options.data_folder)
    with kept_or_temporary(options.keep) as folder:
        matches = train_and_examine(pairs, folder, options.recipe)
    report(matches)


if __name__ == "__main__":
    run_script(main)
