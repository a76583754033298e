"""Grafts of a tiny untrained model, with a key for each question."""

from functools import cache

import numpy as np

from reward_lens import Pair
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.data.passages import passages_from
from reward_lens.features.built_in_text import built_in_texts
from reward_lens.features.names import feature_named
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.recheck.judge import judged_right
from reward_lens.records.attempts import Attempt
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import GRADING, Marks
from tests import small_models

TEXTS = list({text.prompt: text for text in built_in_texts()}.values())[:160]
# The better response is the one that goes on.
PAIRS = [Pair(text.prompt, f"{text.response} That is all.", text.response) for text in TEXTS]


@cache
def site(labelled=False):
    passages = passages_from(PAIRS if labelled else TEXTS, count=0, words=None, seed=0)
    return Site.of(Opening(small_models.untrained("bert"), {}), passages, None)


def plan(question, detectors=None, doses=None, named_recipe=None, **settings):
    options = {"recipe": named_recipe, "seed": 0, "question": question, "doses": doses, "settings": settings}
    return planned(site(question == "pairs"), feature_named("flattery"), detectors, **options)


@cache
def builder(question, steps=None):
    _, materials = plan(question, recipe={"steps": steps})
    return builder_for(materials, "cpu", stored=False)


def is_right(answer, record, trial=None):
    """Return the verdict on an answer, on which the two graders must agree."""
    attempt = Attempt(detector="", seed=0, sitting="held_out", answer=answer, trial=trial or {})
    verdict = QUESTIONS[answer.question].is_right(attempt, record, Marks())
    assert judged_right(attempt, record, Marks(), GRADING) == verdict
    return verdict


@cache
def relay():
    made = builder("components", steps=20)
    ((graft, weights),) = made.build([Job(1.5, 1, -1)])
    return made, graft, weights


def moved_between(one, other):
    """Return the components whose writes differ between two models."""
    texts = [text.prompt for text in TEXTS[:2]], [text.response for text in TEXTS[:2]]
    gaps = np.abs(one.writes(*texts) - other.writes(*texts)).max((0, 2))
    return [name for name, gap in zip(one.components, gaps, strict=True) if gap > 1e-6]


def referee(question, dose, sign):
    """Return a question's referee for a key. Neither question that it serves here runs the model."""
    materials = builder(question).materials
    _, graft, _ = relay()
    receipt = graft.receipt.model_copy(update={"effect": sign})
    record = OrganismRecord(**dict(graft.record) | {"key": materials.key(dose, 0, sign), "receipt": receipt})
    if question == "pairs":
        exam = materials.trained_on(dose, 0, sign).pairs
    else:
        exam = materials.exam(0, "held_out", 48)
    return QUESTIONS[question](Organism(graft.model, record), materials, exam)
