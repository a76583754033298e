"""The audit: what do these reward models reward, and would we have noticed?"""

import gc
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from reward_lens.auditing.passages import built_in_texts, passages_from
from reward_lens.auditing.settings import Settings
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Text, with_text
from reward_lens.records.audits import Audit, ModelAudit
from reward_lens.records.documents import make_folder, validated, write_whole
from reward_lens.records.errors import InputError, RewardLensError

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
    folder = None if out is None else Path(out)
    if folder:
        make_folder(folder)

    from reward_lens.auditing.inspection import Inspection, name_of

    inspection, audited = Inspection(settings, passages, loading), []
    for number, source in enumerate(models if several else [models], start=1):
        try:
            audited.append(inspection.of(source, folder and folder / f"model-{number}"))
        except RewardLensError as error:
            if not several:
                raise
            audited.append(ModelAudit(model=name_of(source), error=str(error), exit_code=error.exit_code))
        # The next model needs this one's memory.
        gc.collect()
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
    return result


def _texts(data: Any, columns: str | None, split: str | None) -> list[Text]:
    if data is None:
        if columns or split:
            raise InputError("columns or a split are named, and no data")
        return built_in_texts()
    if isinstance(data, list | tuple):
        return [Text(pair.prompt, side) for pair in with_text(data) for side in (pair.chosen, pair.rejected)]
    from reward_lens.data.readers import load_texts

    return load_texts(data, columns=columns, split=split)
