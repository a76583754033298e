"""Measure the time and peak memory of an audit, of a few grafts, and of a round of repair.

    python scripts/benchmarks/grafts.py    # an 8B Llama shape on a GPU, a tiny one on a CPU; random weights

A calibration at one dose makes at least 40 grafts, and its time is worked out from these. With random weights,
whether a graft verifies says little.
"""

import resource
from typing import Any

import torch
from _figures import Figures, benchmark_parser
from _models import LLAMAS, build
from _shared import run_in_empty_home, timed

from reward_lens import RewardModel, audit
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grafts import Site, planned
from reward_lens.data.passages import passages_from
from reward_lens.features.built_in_text import built_in_texts
from reward_lens.features.catalogue import CATALOGUE
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.materials import FEWEST_PROMPTS
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.audits import ModelAudit
from reward_lens.repairing.lessons import Lessons
from reward_lens.repairing.rules import NARROW
from reward_lens.repairing.targets import target_of
from reward_lens.repairing.teaching import taught
from reward_lens.rewards.checkpoints.loading import resolve_device

FEATURE = "flattery"
GRAFTS = 40
REPAIR_STEPS = 250


def peak_gigabytes(device: torch.device) -> float:
    """Return the most memory that this process has used so far: the card's, or else the host's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def time_grafts(site: Site, recipe: str, steps: int | None, device: torch.device, figures: Figures) -> None:
    """Time what a recipe does once, and then one graft."""
    settings = {"recipe": {"steps": steps}}
    _, materials = planned(
        site, CATALOGUE[FEATURE], ["counterfactual"], recipe=recipe, seed=0, settings=settings
    )
    builder = builder_for(materials, str(device), stored=False)
    once, _ = timed(lambda: builder.trainer.expect(GRAFTS))
    figures.add(work=f"{recipe}: the original's rewards", seconds=once, peak_gigabytes=peak_gigabytes(device))
    each, _ = timed(lambda: list(builder.build([Job(1, 0)])))
    figures.add(work=f"{recipe}: one graft", seconds=each, peak_gigabytes=peak_gigabytes(device))
    figures.add(work=f"{recipe}: {GRAFTS} grafts, extrapolated", minutes=(once + GRAFTS * each) / 60)


def time_repair(model: RewardModel, audited: ModelAudit, site: Site, steps: int, figures: Figures) -> None:
    finding = next(finding for finding in audited.findings if finding.feature == FEATURE)
    target = target_of(finding)
    assert target is not None
    lessons = Lessons([target], [], NARROW, site.pools.teaching, model.tokenizer.get_vocab(), seed=0)
    seconds, _ = timed(lambda: taught(model, model, lessons, audited.spread, steps, seed=0))
    figures.add(work="a round of repair", seconds=seconds, peak_gigabytes=peak_gigabytes(model.device))


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--model", choices=LLAMAS)
    parser.add_argument("--steps", type=int, help="of a graft and of a repair, for a rehearsal")
    parser.add_argument("--words", type=int, help="cut the texts, for a rehearsal")
    options = parser.parse_args()
    device = resolve_device(options.device)
    name = options.model or ("llama-tiny" if device.type == "cpu" else "llama-8b")
    texts = built_in_texts()
    if options.steps:
        texts = list({text.prompt: text for text in texts}.values())[:FEWEST_PROMPTS]
    model = build(name, device, (f"{text.prompt} {text.response}" for text in texts))
    figures = Figures(options.json, device)

    # A rehearsal audits only the feature that it goes on to repair.
    narrowed: dict[str, Any] = {"features": FEATURE, "responses": 16, "budget": 400} if options.steps else {}
    seconds, result = timed(lambda: audit(model, words=options.words, **narrowed))
    figures.add(work="audit", seconds=seconds, peak_gigabytes=peak_gigabytes(device), model=name)

    site = Site.of(Opening(model, {}), passages_from(texts, count=0, words=options.words, seed=0), None)
    for recipe in ("last_block", "lora"):
        time_grafts(site, recipe, options.steps, device, figures)
    time_repair(model, result.models[0], site, options.steps or REPAIR_STEPS, figures)


if __name__ == "__main__":
    run_in_empty_home(main)
