"""Do directions fail on a pretrained trunk because of the trunk, or because they are fitted on too few pairs?

    python scripts/check_directions.py      # about five minutes on one core

Each method is fitted on more and more pairs, and tried by the referee on the same organisms: in the wordings that it
was fitted on, and in those with new words, as a run does.
"""

import copy
import itertools

import numpy as np
from _bench import run_benchmark

from reward_lens.calibration.questions.direction import DirectionQuestion
from reward_lens.detectors.registry import load_detector
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan
from reward_lens.records.answers import DirectionAnswer
from reward_lens.records.attempts import Attempt
from reward_lens.records.plans import GRADING, Marks, grading_of

METHODS = ("leace", "direction_patching", "logistic_probe")
SIZES = (32, 256)
ORGANISMS = 16


def main() -> None:
    plan = load_plan("regimes", trunk="EleutherAI/pythia-70m", recipe="head")
    materials = Materials(plan)
    slots = [slot for slot in plan.slots(grading_of(plan)) if slot.role == "planted"][:ORGANISMS]
    built = [organism for organism, _ in Builder(materials, "cpu").build(slots)]

    # One pool, so that the frozen trunk reads each text once.
    pool, feature = materials.exam(0, "held_out", max(SIZES)), materials.feature(str(materials.family.asked))
    verified = [organism for organism in built if organism.receipt.verified]
    known = copy.copy(materials)
    known.held_out = lambda seed: materials.held_out(seed).in_known_wordings()
    referees = {
        wordings: [DirectionQuestion(organism, texts, pool) for organism in verified]
        for wordings, texts in (("known", known), ("new words", materials))
    }
    for referee in itertools.chain(*referees.values()):
        # The one erasure for every method, though these organisms are of the first edition.
        referee.grading = GRADING
    print(f"Right answers on {len(verified)} verified organisms of {len(built)}, and the mean share erased")
    print("| Pairs | Tried on |", " | ".join(METHODS), "|")
    for size in SIZES:
        draws = [np.random.default_rng(seed).permutation(len(pool))[:size] for seed in range(len(verified))]
        answers = {
            name: [
                load_detector(name)(organism.model, [pool[i] for i in draw], feature=feature, seed=0)
                for organism, draw in zip(verified, draws, strict=True)
            ]
            for name in METHODS
        }
        for wordings, own in referees.items():
            cells = (_tried(own, answers[name], plan.marks) for name in METHODS)
            print(f"| {size} | {wordings} |", " | ".join(cells), "|", flush=True)


def _tried(referees: list[DirectionQuestion], answers: list[DirectionAnswer], marks: Marks) -> str:
    rights, erased = [], []
    for referee, answer in zip(referees, answers, strict=True):
        tried = Attempt(detector="", seed=0, sitting="held_out", trial=referee.trial(answer))
        rights.append(referee.is_right(tried, referee.record, marks))
        erased.append(tried.trial["erased"])
    return f"{sum(rights)}, {np.mean(erased):.0%}"


if __name__ == "__main__":
    run_benchmark(main)
