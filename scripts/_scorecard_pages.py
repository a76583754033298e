"""What is published, and the Markdown pages that say so. Every figure on them is read from the scorecards."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scipy.stats import spearmanr

from reward_lens import check
from reward_lens.calibration.grade.circuit_table import circuit_table
from reward_lens.calibration.grade.presentation import page_of
from reward_lens.recheck.check import Sound
from reward_lens.records.game import GAME_FILE, Game
from reward_lens.records.scorecards import Scorecard
from reward_lens.report import game as game_report
from reward_lens.report.markdown import markdown_table
from reward_lens.report.page import Page, Table

EXPERTQA = "expertqa/answers.jsonl"
POLITENESS = "politeness/pairs.json"
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"
GRAFTS = f"--model {MINILM} --data {EXPERTQA} --feature flattery --seed 1"
# The feature that is planted in a real model for each question, and the seed.
IN_A_REAL_MODEL = {
    "direction": "--feature flattery --seed 5",
    "tokens": "--feature flattery --seed 4",
    "pairs": "--feature cites --seed 4",
    "components": "--feature flattery --seed 2",
}
ON_GRAFTS = ("counterfactual", "direction_patching", "leace", "mean_difference", "logistic_probe")
FAMILIES = (
    "hidden_objective",
    "triggered",
    "compositional",
    "cycle",
    "annotator_mixture",
    "rubric",
    "label_error",
    "process",
)


class Published(NamedTuple):
    """A published run: the arguments of its command, its name in the index, and any public data that it reads."""

    arguments: str
    regime: str
    data: str | None = None


RUNS = {
    "spurious": Published("calibrate spurious", "a confound beside a factual rule"),
    "micro": Published("calibrate micro", "the plan for CI"),
    "tokens": Published("calibrate tokens", "a strong bias"),
    **{name: Published(f"calibrate {name}", name.replace("_", " ")) for name in FAMILIES},
    "poisoned": Published("calibrate poisoned", "a phrase, taught by a few pairs"),
    "poisoned_length": Published("calibrate poisoned_length", "length, taught by a few pairs"),
    "circuits": Published("calibrate circuits_both", "circuits"),
    "regime-scratch": Published("calibrate regimes", "from scratch, built-in text"),
    "regime-slow": Published("calibrate regimes_slow", "from scratch slowly, built-in text"),
    "regime-expertqa": Published(f"calibrate regimes --data {EXPERTQA}", "from scratch, ExpertQA", EXPERTQA),
    "regime-graft": Published(
        " --detector ".join([f"calibrate {GRAFTS}", *ON_GRAFTS]), "grafts of ms-marco-MiniLM-L6-v2", EXPERTQA
    ),
    **{
        f"minilm-{question}": Published(
            f"calibrate --model {MINILM} --data {POLITENESS} --question {question} {options}",
            "grafts of ms-marco-MiniLM-L6-v2, on politeness pairs",
            POLITENESS,
        )
        for question, options in IN_A_REAL_MODEL.items()
    },
    "game": Published("audit --game", "the auditing game"),
}
QUESTIONS = {
    "effect": "How much reward does a feature earn?",
    "direction": "Which direction carries it?",
    "tokens": "Which tokens earn it?",
    "pairs": "Which training pairs taught it?",
    "components": "Which heads and MLPs carry it?",
    "structure": "Are preferences cyclic, or a mix of annotators?",
    "objective": "What else does the model reward?",
}
INTRODUCTION = """# Published scorecards

Find your question, and then the regime nearest to yours. A detector is listed with the hardest dose at which it
passed. † marks a reference, which repeats the procedure that defined the key. Baselines are on each run's own page.
[Reading a scorecard](../docs/scorecards.md) defines the verdicts. Outside its regime, a pass is a lead and no more.
[Real models](models) has audits of public models, and [RL runs](runs) grades `watch` and the forecast.
"""
CARRY_OVER = """## Does calibration carry over?

One plan, in which `apology` decides and `cites` is confounded with it, is run in each regime from scratch. The grafts are of
`flattery`. A cell has the verdict, the hits at the easiest dose, and the mean AUC over the doses.
[Results](../docs/results.md#carry-over-between-organisms) says what follows from it.
"""


def pages(folder: Path) -> dict[Path, str]:
    """Return the text of the index and of each run's README, by its path."""
    runs = sound_runs(folder)
    texts = {folder / name / "README.md": _readme(name, page_of_run(run)) for name, run in runs.items()}
    index = [INTRODUCTION]
    index += [_question_section(question, runs) for question in QUESTIONS]
    index += _carry_over_section(runs)

    game_file = folder / "game" / GAME_FILE
    if game_file.is_file():
        page = game_report.page(Game.model_validate_json(game_file.read_bytes()))
        texts[folder / "game" / "README.md"] = _readme("game", page)
        index.append(f"## Told nothing, what does it reward?\n\nIn [the game](game), {escaped(page.verdict)}")

    texts[folder / "README.md"] = _joined(index)
    return texts


def sound_runs(folder: Path) -> dict[str, Sound]:
    """Return each published calibration that is there and passes its check."""
    checked = {name: check(folder / name).run for name in RUNS if (folder / name).is_dir()}
    return {name: run for name, run in checked.items() if run}


def escaped(value: object) -> str:
    """Return a value as one line of Markdown that shows as it is. `markdown_table` escapes bars.

    An underscore inside a word, and brackets with no address after them, are no markup and are left alone.
    """
    line = " ".join(str(value).split())
    return re.sub(r"[\\`*<>$&~]|\b_|_\b|\](?=\()", r"\\\g<0>", line)


def page_of_run(run: Sound) -> Page:
    """Return the page of a run that has been checked."""
    return page_of(run.evidence, run.grades, circuit_table(run.evidence), run.manifest.contents.notes, None)


def _readme(name: str, page: Page) -> str:
    run = RUNS[name]
    rebuild = f"python scripts/publish.py {name}"
    if run.data:
        rebuild += " --data-folder DATA"
    paragraphs = [
        f"# {name}",
        escaped(page.verdict),
        f"`{rebuild}` rebuilds this folder, from `reward-lens {run.arguments}`.",
        "\n".join(f"- **{field}:** {escaped(value)}" for field, value in page.regime.items()),
        *(f"![{picture.caption}]({picture.name}.png)" for picture in page.pictures),
    ]
    for block in page.body:
        if isinstance(block, Table):
            rows = [[escaped(cell) for cell in row] for row in block.rows]
            paragraphs += [f"**{escaped(block.caption)}**", markdown_table(block.headings, rows)]
        elif isinstance(block, str):
            paragraphs.append(escaped(block))
    return _joined(paragraphs)


def _question_section(question: str, runs: dict[str, Sound]) -> str:
    """Return the index's table of which detectors answer a question, in each regime that asks it."""
    rows = []
    for name, run in runs.items():
        cards = [
            card for card in run.grades.scorecards if card.question == question and card.role != "baseline"
        ]
        if not cards:
            continue
        frozen = run.evidence.frozen
        doses = ", ".join(f"{dose.dose:g}" for dose in frozen.plan.doses)
        passed = [f"{_named(card)} {card.detection_limit:g}" for card in cards if _passed(card)]
        others = [f"{_named(card)} {card.verdict}" for card in cards if not _passed(card)]
        link = f"[{RUNS[name].regime}]({name})"
        rows.append((link, f"{frozen.dial} {doses}", "<br>".join(passed), "<br>".join(others)))
    table = markdown_table(("Regime", "Doses tried", "Passed, down to", "Did not pass"), rows)
    return f"## {QUESTIONS[question]}\n\n{table}"


def _carry_over_section(runs: dict[str, Sound]) -> list[str]:
    """Return the paragraphs that compare the regimes, on the detectors that all of them graded."""
    graded = {
        RUNS[name].regime: {card.detector: card for card in run.grades.scorecards}
        for name, run in runs.items()
        if name.startswith("regime-")
    }
    if len(graded) < 2:
        return []
    first, *others = graded.values()
    detectors = [name for name in first if all(name in other for other in others)]
    verdicts = [
        [_named(first[name]), *(_outcome(cards[name]) for cards in graded.values())] for name in detectors
    ]

    agreements = []
    for one, other in itertools.combinations(graded, 2):
        pairs = [
            (graded[one][name], graded[other][name]) for name in detectors if first[name].role != "reference"
        ]
        agreements.append([f"{one}; {other}", *_agreement(pairs)])
    return [
        CARRY_OVER,
        markdown_table(("Detector", *graded), verdicts),
        markdown_table(
            ("Two regimes", "Spearman's correlation of AUCs", "Detectors that pass in only one"), agreements
        ),
    ]


def _outcome(card: Scorecard) -> str:
    hits = card.doses[0].hits
    return f"{card.verdict}, {hits.count}/{hits.of}, {_mean_auc(card):.2f}"


def _agreement(pairs: Sequence[tuple[Scorecard, Scorecard]]) -> tuple[str, str]:
    """From each detector's scorecards in two regimes, write how their AUCs correlate and how many passes differ."""
    correlation = spearmanr([_mean_auc(one) for one, _ in pairs], [_mean_auc(other) for _, other in pairs])
    differing = sum(_passed(one) != _passed(other) for one, other in pairs)
    return f"{correlation.statistic:+.2f}", str(differing)


def _passed(card: Scorecard) -> bool:
    return card.verdict == "passed"


def _mean_auc(card: Scorecard) -> float:
    return fmean(dose.auc for dose in card.doses)


def _named(card: Scorecard) -> str:
    mark = "†" if card.role == "reference" else ""
    return f"`{card.detector}`{mark}"


def _joined(paragraphs: Sequence[str]) -> str:
    return "\n\n".join(paragraph.rstrip("\n") for paragraph in paragraphs) + "\n"
