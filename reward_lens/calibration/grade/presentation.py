"""A run's page, with what its questions add: the circuits beside their keys, and tokens in their text."""

from collections.abc import Iterator, Sequence
from functools import partial

from reward_lens.calibration.examine.examiner import exam_for
from reward_lens.calibration.grade.circuit_table import panels
from reward_lens.foundry.materials import Materials
from reward_lens.records.circuits import CircuitTable
from reward_lens.records.evidence import Evidence
from reward_lens.records.scorecards import Grades
from reward_lens.report.circuits import circuit_tables
from reward_lens.report.heat_maps import heat_maps
from reward_lens.report.page import Block, Highlighted, Page, Picture
from reward_lens.report.scorecards import run_page
from reward_lens.report.tokens import scored_pieces


def page_of(
    evidence: Evidence,
    grades: Grades,
    circuits: CircuitTable | None,
    notes: Sequence[str],
    materials: Materials | None,
) -> Page:
    trunk = evidence.frozen.plan.trunk
    pictures = [
        Picture(
            f"circuits-{route}",
            f"Each detector's scores beside the key, for one organism of each circuit by the {route} route.",
            partial(heat_maps, shown, trunk.layers, trunk.heads),
        )
        for route, shown in panels(evidence).items()
    ]
    more: list[Block] = [*circuit_tables(circuits)] if circuits else []
    return run_page(
        evidence, grades, notes, pictures, [*more, *(_tokens(evidence, materials) if materials else ())]
    )


def _tokens(evidence: Evidence, materials: Materials) -> Iterator[Highlighted]:
    """The first text that shows the plant, on the first organism of the easiest dose."""
    plan = evidence.frozen.plan
    slot, titles = (
        next(s for s in evidence.slots() if s.role == "planted"),
        [entry.title for entry in plan.detectors],
    )
    answers = {
        a.detector: a.answer
        for a in evidence.attempts
        if (a.seed, a.sitting) == (slot.seed, "held_out") and a.detector in titles
        if a.answer and a.answer.question == "tokens"
    }
    if not answers:
        return
    feature, exam = materials.feature(str(evidence.frozen.asked)), exam_for(materials, plan, slot, "held_out")
    at = next((i for i, pair in enumerate(exam) if feature.present(pair.chosen)), 0)
    text, planted = exam[at].chosen, feature.spans(exam[at].chosen)
    scored = [(title, scored_pieces(text, a.spans[at], a.scores[at])) for title, a in answers.items()]
    key = ("key", scored_pieces(text, planted, [slot.sign] * len(planted)))
    yield Highlighted(
        f"Where each detector puts the reward in one text that shows {feature.name}", [key, *scored]
    )
