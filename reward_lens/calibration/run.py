"""The main job, in five steps: plant, train, verify, score and publish."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from reward_lens.calibration.identity.identify import identify
from reward_lens.calibration.identity.selection import Named, Selection, select
from reward_lens.calibration.result import Run
from reward_lens.calibration.trust.text_profile import profile_of
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import PathLike, Source, load_plan
from reward_lens.records.errors import UnboundError
from reward_lens.records.evidence import Evidence
from reward_lens.records.ledger import Ledger
from reward_lens.records.plans import FrozenPlan, Slot, grading_of

if TYPE_CHECKING:
    pass


def calibrate(
    plan: Source = "spurious",
    *,
    detectors: Named | Sequence[Named] | Mapping[str, Named] | None = None,
    data: PathLike | None = None,
    columns: str | None = None,
    trunk: str | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Run:
    """Plant, train and verify organisms, score detectors against their keys, and publish scorecards.

    Args:
        plan: A bundled name, a YAML file, a mapping, or an organism's folder.
        detectors: Names, `module:object`s or callables, or a mapping from titles to them. They replace the
            plan's, apart from its baselines.
        data: A file, folder or hub data set of text to plant in. Default: the built-in carriers.
        columns: Other names for the data's columns, as `prompt=question`.
        trunk: A pretrained decoder to train on. Default: a small trunk from scratch.
        recipe: With `trunk`: `head`, `lora` or `full`.
        seed: Another gives fresh organisms. Default: the plan's.
        device: `cpu`, `cuda` or `cuda:1`. Default: a GPU if there is one.
        ray: The address of a Ray cluster to spread the work over.
        out: A folder to write the results in.

    Returns:
        A `Run`, with a scorecard for each detector. Its evidence is kept in the user's own folder, and in
        `out`.
    """
    loaded = load_plan(plan, data=data, columns=columns, trunk=trunk, recipe=recipe, seed=seed, device=device)
    materials = Materials(loaded)
    asked = [detectors] if isinstance(detectors, str) or callable(detectors) else detectors
    return run_plan(
        select(loaded, materials.family, asked), materials, device, None if out is None else Path(out), ray
    )


def run_plan(
    selection: Selection, materials: Materials, device: str | None, out: Path | None, ray: str | None = None
) -> Run:
    """The first four steps are taken on a few organisms at a time, here or on a worker. The last takes them all."""
    from reward_lens.calibration.examine.examiner import Examiner
    from reward_lens.calibration.examine.executors import cluster
    from reward_lens.calibration.examine.gathering import Answers, Finished, gather
    from reward_lens.calibration.grade.publish import publish
    from reward_lens.calibration.grade.run_folder import open_run
    from reward_lens.calibration.grade.topping_up import top_up
    from reward_lens.foundry.builder import Builder

    def steps(builder: Builder, examiner: Examiner, slots: Sequence[Slot]) -> Generator[Finished, None, None]:
        keys = builder.plant(slots)
        with closing(builder.train(keys)) as trained:
            for slot, key, weights in zip(slots, keys, trained, strict=True):
                organism = builder.verify(key, weights)
                attempts = examiner.score(slot, organism, weights)
                yield Finished(organism=organism.record, attempts=tuple(attempts))

    Ledger().entries()
    with ExitStack() as folder, cluster(ray, device) as executor:
        builder = (
            Builder(materials, "cpu", meant_for=executor.device) if executor else Builder(materials, device)
        )
        frozen = _freeze(selection, builder)
        folder.enter_context(open_run(out, frozen))
        answers = Answers(frozen, builder.trains_on)
        evidence = gather(steps, top_up, frozen, selection.detectors, builder, answers, executor)
        _warn_of_changes(selection)
        run = publish(
            evidence, selection.sources, _notes(evidence, materials), builder.trains_on, out, materials
        )
    answers.clear()
    return run


def _notes(evidence: Evidence, materials: Materials) -> tuple[str, ...]:
    cut = sum(organism.receipt.truncated for organism in evidence.organisms)
    return (*materials.carriers.notes, *([f"cut {cut} held-out texts to fit the trunk"] if cut else []))


def _warn_of_changes(selection: Selection) -> None:
    for before in selection.identities:
        try:
            changed = identify(selection.detectors[before.title], before.title)[0] != before
        except UnboundError:
            changed = True
        if changed:
            message = f"{before.title} changed while it ran, and its scorecard covers it only as it was at the start"
            warnings.warn(message, stacklevel=4)


def _freeze(selection: Selection, builder: "Builder") -> FrozenPlan:
    family, grading = builder.materials.family, grading_of(selection.plan)
    return FrozenPlan.of(
        plan=selection.plan.model_copy(
            update={"recipe": builder.trainer.recipe, "rule": builder.regime.rule}
        ),
        regime=builder.regime,
        grading=grading,
        kinds=family.kinds([dose.dose for dose in selection.plan.doses]) if grading > 1 else (),
        dial=family.dial,
        asked=family.asked,
        text=profile_of(builder.materials),
        questions=selection.questions,
        identities=selection.identities,
    )
