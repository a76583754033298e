"""The audit: what do these reward models reward, and would we have noticed?"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from reward_lens.auditing.passages import built_in_texts, passages_from, texts_of
from reward_lens.auditing.settings import Settings
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Text
from reward_lens.records.audits import Audit
from reward_lens.records.documents import claim_folder, validated, write_whole
from reward_lens.records.errors import InputError
from reward_lens.report.files import REPORT, ROWS, write_report

AUDIT_FILE = "audit.json"


def audit(
    models: Any,
    data: Any = None,
    *,
    features: str | Feature | Sequence[str | Feature] | None = None,
    search: bool | None = None,
    calibrate: bool = False,
    recipe: Literal["head", "lora"] | None = None,
    locate: bool = False,
    smallest_effect: float = 0.2,
    responses: int = 96,
    words: int = 32,
    seed: int = 0,
    columns: str | None = None,
    split: str | None = None,
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
    **loading: Any,
) -> Audit:
    """Measure the reward that each feature earns, in one model or in each of a list.

    A model is a name, a folder, a `RewardModel`, or a function from prompts and responses to rewards.
    `data` is pairs, or a file or data set of pairs or of prompts and responses. `search` is on
    unless `features` are named. Other keywords go to `RewardModel.load`. A lone model's error is
    raised; in a list, it is reported in that model's place.
    """
    options = {
        "features": features,
        "search": features is None if search is None else search,
        "calibrate": calibrate,
        "recipe": recipe,
        "locate": locate,
        "smallest_effect": smallest_effect,
        "responses": responses,
        "words": words,
        "seed": seed,
    }
    settings, several = validated(Settings, options, "audit"), isinstance(models, list | tuple)
    passages = passages_from(_texts(data, columns, split), count=responses, words=words, seed=seed)
    if several and not models:
        raise InputError("there is no model to audit")
    if ray and calibrate:
        raise InputError(
            "--calibrate does not run on Ray: its plan must be in your ledger before any copy is made"
        )
    folder = None if out is None else Path(out)
    if folder:
        claim_folder(folder, AUDIT_FILE, REPORT, ROWS)

    from reward_lens.auditing.inspection import Inspection
    from reward_lens.auditing.remote import audited_by
    from reward_lens.calibration.crews import cluster

    sources = models if several else [models]
    with cluster(ray, loading.get("device")) as crew:
        if crew:
            audited = audited_by(crew, sources, settings, passages, loading)
        else:
            inspection = Inspection(settings, passages, loading)
            audit_one = inspection.reported if several else inspection.of
            audited = [
                audit_one(source, folder and folder / f"model-{i}")
                for i, source in enumerate(sources, start=1)
            ]
    result = Audit(
        models=tuple(audited),
        smallest_effect=settings.smallest_effect,
        tests=settings.tests,
        prompts=len({pair.prompt for pair in passages.measured}),
        seed=seed,
        notes=passages.notes,
    )
    if folder:
        write_whole(folder / AUDIT_FILE, result.model_dump_json(indent=2).encode() + b"\n")
        write_report(result._page(), folder)
    return result


def _texts(data: Any, columns: str | None, split: str | None) -> list[Text]:
    if data is None:
        if columns or split:
            raise InputError("columns or a split are named, and no data")
        return built_in_texts()
    if isinstance(data, list | tuple):
        return texts_of(data)
    from reward_lens.data.readers import load_texts

    return load_texts(data, columns=columns, split=split)
