"""The detectors of a run: looked up, given their parameters, and identified."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from reward_lens.calibration.identity.identify import identify
from reward_lens.detectors.protocol import Detector
from reward_lens.detectors.registry import load_detector
from reward_lens.foundry.families import Family
from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError
from reward_lens.records.plans import DetectorEntry, Identity, Plan

Named = str | Detector


class Selection(NamedTuple):
    plan: Plan
    detectors: dict[str, Detector]
    identities: tuple[Identity, ...]
    sources: dict[str, str]
    questions: tuple[str, ...]


def resolve(detector: Named, parameters: Mapping[str, Any] | None = None) -> Detector:
    found = load_detector(detector) if isinstance(detector, str) else detector
    if not callable(found):
        raise InputError(f"a detector is a name or a callable, not {type(found).__name__}")
    return partial(found, **parameters) if parameters else found


def select(
    plan: Plan, family: Family, asked: Sequence[Named] | Mapping[str, Named] | None = None
) -> Selection:
    """Detectors that are `asked` for replace the plan's, apart from its baselines, which give the scale."""
    chosen = [(entry, resolve(entry.name, entry.parameters)) for entry in plan.detectors]
    if asked:
        labelled = asked.items() if isinstance(asked, Mapping) else [(None, detector) for detector in asked]
        first = [_entry(plan, label, detector) for label, detector in labelled]
        titles = {entry.title for entry, _ in first}
        chosen = first + [
            (e, d) for e, d in chosen if e.title not in titles and identify(d)[0].role == "baseline"
        ]
        plan = validated(Plan, dict(plan) | {"detectors": [entry for entry, _ in chosen]}, "detectors")

    identities = []
    sources: dict[str, str] = {}
    for entry, detector in chosen:
        try:
            identity, texts = identify(detector, entry.title)
        except InputError as error:
            raise InputError(f"detector {entry.title!r}: {error}") from None
        if identity.question not in (None, *family.questions):
            raise InputError(
                f"detector {entry.title!r} answers the {identity.question} question, "
                f"and the {family.name} family has keys only for {', '.join(family.questions)}"
            )
        identities.append(identity)
        sources |= texts
    declared = {identity.question for identity in identities}
    questions = tuple(question for question in family.questions if {question, None} & declared)
    return Selection(plan, {entry.title: d for entry, d in chosen}, tuple(identities), sources, questions)


def _entry(plan: Plan, label: str | None, detector: Named) -> tuple[DetectorEntry, Detector]:
    if isinstance(detector, str):
        listed = (entry for entry in plan.detectors if entry.title == detector)
        entry = next(listed, None) or validated(DetectorEntry, {"name": detector}, "detector")
        return entry.model_copy(update={"label": label or entry.label}), resolve(entry.name, entry.parameters)
    identity, _ = identify(resolve(detector))
    entry = DetectorEntry(name=identity.path, label=label or identity.title)
    # Where a plan can hold the arguments of a partial, a replay can give them again.
    with suppress(ValidationError):
        entry = DetectorEntry(**dict(entry) | {"parameters": getattr(detector, "keywords", {})})
    return entry, detector
