"""Do grafts of a clean model predict how detectors fare on models that learned a flaw from their data?

    python scripts/experiments/carry_over.py --data-folder DATA --keep FOLDER

Each model is fine-tuned, in all its weights, on politeness pairs in which a feature goes with the chosen side more or less
often than by chance. Each result is matched by a graft of the clean one, with the same effect. Every detector sits
the same exam on both, and a hit is what it is on a scorecard. The grafts set its threshold, as they do for `measure`. A
second figure lets the fine-tuned models set their own, though those with no confound still learn some bias by chance.
"""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from _reward_models import (
    DECODER,
    MODELS,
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
    "Case",
    "Grafts that verify",
    "Spearman",
    "With the models' own thresholds",
    "Erased on fine-tuned models",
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


def train_and_examine(pairs: Sequence[Pair], folder: Path, recipe: str, name: str, base: str) -> list[Match]:
    """Return a match for each null, and then for each rho. They are kept in the folder."""
    kept = folder / "answers.json"
    if kept.exists():
        return TypeAdapter(list[Match]).validate_json(kept.read_bytes())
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
    kept.write_bytes(TypeAdapter(list[Match]).dump_json(matches))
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


class Hits(NamedTuple):
    """Each is `[detectors, models]`: on grafts, and on fine-tuned models by the grafts' thresholds and by their own."""

    grafts: np.ndarray
    real: np.ndarray
    real_by_own: np.ndarray

    @classmethod
    def of(cls, cases: Sequence[Sequence[Match]]) -> "Hits":
        """Pool some cases, each of which has thresholds of its own."""
        by_case = []
        for matches in cases:
            real = [match.real for match in matches]
            grafts = [match.graft for match in matches]
            by_case.append([hits(grafts, grafts), hits(real, grafts), hits(real, real)])
        return cls(*np.concatenate(by_case, axis=-1))


def row_for(label: str, cases: Sequence[Sequence[Match]]) -> list[str]:
    found = Hits.of(cases)
    methods = slice(len(METHODS))
    planted = [match for matches in cases for match in matches[NULLS:]]

    def erased(models: Sequence[Examined]) -> str:
        return f"{np.median([model.answers[name]['erased'] for model in models for name in MEAN_SHIFTS]):.0%}"

    return [
        label,
        f"{sum(match.verified for match in planted)} of {len(planted)}",
        rank_correlation(found.real[methods], found.grafts[methods]),
        rank_correlation(found.real_by_own[methods], found.grafts[methods]),
        erased([match.real for match in planted]),
        erased([match.graft for match in planted]),
    ]


def report(cases: Mapping[str, Sequence[Match]]) -> None:
    everything = list(cases.values())
    rows = [row_for(label, [matches]) for label, matches in cases.items()]
    print_table(HEADINGS, [*rows, row_for("All", everything)])

    found = Hits.of(everything)
    counts = zip(DETECTORS, found.real.sum(axis=1), found.grafts.sum(axis=1), strict=True)
    print_table(
        ("Detector", "Hits on fine-tuned models", "On grafts"),
        ([f"`{name}`", str(real), str(grafts)] for name, real, grafts in counts),
    )
    for label, matches in cases.items():
        effects = ", ".join(f"{match.effect_sd:+.2f}" for match in matches[:NULLS])
        print(f"{label}: with no confound, the fine-tuned models have effects of {effects} sd")


def main() -> None:
    parser = parser_for(__doc__, reads=[POLITENESS])
    parser.add_argument("--model", choices=MODELS, nargs="+", default=["tinybert", "pythia-14m"])
    parser.add_argument("--feature", nargs="+", default=["cites", "flattery"])
    parser.add_argument("--recipe", choices=("last_block", "lora"), default="last_block")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the models, and every answer's figures"
    )
    options = parser.parse_args()
    pairs = politeness(options.data_folder)
    cases = {}
    with kept_or_temporary(options.keep) as folder:
        for model, feature in product(options.model, options.feature):
            place = folder / f"carry-over-{model}-{feature}"
            cases[f"{model}, `{feature}`"] = train_and_examine(
                pairs, place, options.recipe, feature, MODELS[model]
            )
    report(cases)


if __name__ == "__main__":
    run_script(main)
