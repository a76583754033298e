"""Auditing models on a cluster, one to a unit of work. A folder travels with its unit; a hub name is fetched there."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from reward_lens.auditing.contrasts import Contrasts
from reward_lens.auditing.inspection import Inspection, failed
from reward_lens.auditing.passages import Passages
from reward_lens.auditing.settings import Settings
from reward_lens.calibration.examine.executors import Executor
from reward_lens.models.opening import is_checkpoint, looked_up, name_of
from reward_lens.records.audits import ModelAudit
from reward_lens.records.errors import RewardLensError
from reward_lens.records.folders import write_whole
from reward_lens.report.progress import progress

Files = dict[str, bytes]


def audited_by(
    executor: Executor,
    sources: Sequence[Any],
    settings: Settings,
    passages: Passages | Contrasts,
    loading: Mapping[str, Any],
) -> list[ModelAudit]:
    audited, sent = {}, {}
    for number, source in enumerate(sources):
        try:
            sent[number] = looked_up(source)
        except RewardLensError as error:
            audited[number] = failed(source, error)
    context = sent, settings, passages, {**loading, "device": executor.device}
    results = executor.map(_Visit, context, ((number, _files(source)) for number, source in sent.items()))
    with progress("Models audited", len(sent)) as advance, closing(results):
        for number, found in results:
            audited[number] = found.model_copy(update={"model": name_of(sources[number])})
            advance()
    return [audited[number] for number in range(len(sources))]


def _files(source: Any) -> Files | None:
    """Subfolders hold a trainer's earlier checkpoints, and are left behind."""
    folder = Path(source).expanduser() if is_checkpoint(source) else None
    return (
        {f.name: f.read_bytes() for f in folder.iterdir() if f.is_file()}
        if folder and folder.is_dir()
        else None
    )


class _Visit:
    def __init__(self, sources: Mapping[int, Any], *how: Any) -> None:
        self._sources, self._inspection = sources, Inspection(*how)

    def __call__(self, unit: tuple[int, Files | None]) -> tuple[int, ModelAudit]:
        number, files = unit
        with tempfile.TemporaryDirectory() as folder:
            for name, content in (files or {}).items():
                write_whole(Path(folder, name), content)
            found = self._inspection.reported(self._sources[number] if files is None else folder, None)
        error = found.error and found.error.replace(folder, name_of(self._sources[number]))
        return number, found.model_copy(update={"error": error})
