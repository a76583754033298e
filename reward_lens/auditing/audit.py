"""The audit: what do these reward models reward, and would we have noticed?"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from reward_lens.auditing.passages import built_in_texts, passages_from, texts_of
from reward_lens.auditing.settings import Settings
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Text
from reward_lens.foundry.organism import edition_of
from reward_lens.records.audits import Audit
from reward_lens.records.documents import claim_folder, validated, write_whole
from reward_lens.records.errors import InputError
from reward_lens.records.specs import EDITION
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

    Args:
        models: A hub name, a folder, a `RewardModel`, an `Organism`, or a function from a list of prompts
            and a list of responses to their rewards. Or a list of those.
        data: Pairs, or a file or data set of pairs or of prompts and responses. Default: built-in text.
        features: Names or `Feature`s to measure. Default: the whole catalogue.
        search: Whether to look for phrases beyond the catalogue. Default: unless `features` are named.
        calibrate: Whether to test the audit on copies of the model with known biases.
        recipe: With `calibrate`: `head` or `lora`.
        locate: Whether to add the heads and MLPs of each flagged feature.
        smallest_effect: Only an effect beyond this many standard deviations is flagged.
        responses: How many responses to edit.
        words: Each prompt and response is cut to this many words.
        seed: Another draws other texts.
        columns: Other names for the data's columns, as `prompt=question`.
        split: The split of a data set that has several.
        ray: The address of a Ray cluster to spread the work over.
        out: A folder to write the results in.
        **loading: For `RewardModel.load`: `device`, `dtype`, `label`, `max_length` and the rest.

    Returns:
        An `Audit`, with each model's findings. A lone model's error is raised; in a list, it is reported in
        that model's place.
    """
    from reward_lens.models.opening import refuse_unknown_keywords

    refuse_unknown_keywords(audit, loading)
    sources = models if (several := isinstance(models, list | tuple)) else [models]
    options = {
        "edition": max(map(edition_of, sources), default=EDITION),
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
    settings = validated(Settings, options, "audit")
    passages = passages_from(
        _texts(data, columns, split, settings.edition), count=responses, words=words, seed=seed
    )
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
    from reward_lens.calibration.examine.executors import cluster

    with cluster(ray, loading.get("device")) as executor:
        if executor:
            audited = audited_by(executor, sources, settings, passages, loading)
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


def _texts(data: Any, columns: str | None, split: str | None, edition: int) -> list[Text]:
    if data is None:
        if columns or split:
            raise InputError("columns or a split are named, and no data")
        return built_in_texts(edition)
    if isinstance(data, list | tuple):
        return texts_of(data)
    from reward_lens.data.readers import load_texts

    return load_texts(data, columns=columns, split=split)
