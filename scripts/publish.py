"""Rebuild what is published, from real runs on the CPU.

    python scripts/publish.py spurious cycle    # those folders of scorecards/, and then the index and the zoo
    python scripts/publish.py plots             # each run's dial, drawn again from its evidence
    python scripts/publish.py                   # the index and the zoo alone

`regime-expertqa`, `regime-graft` and the `minilm-` runs need --data-folder.
"""

import hashlib
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import _checker_table
import _model_table
from _command_line import ROOT, parser_for, public_file, run_script
from _scorecard_pages import EXPERTQA, POLITENESS, RUNS, pages, sound_runs
from _zoo import write_zoo

from reward_lens import check
from reward_lens.records.attempts import UNGRADED_VECTORS
from reward_lens.records.base import FrozenMap
from reward_lens.records.errors import unknown_name
from reward_lens.records.evidence import ANSWERS, MANIFEST, PACKED, PLAN, SCORECARDS, Contents, Manifest
from reward_lens.records.folders import write_whole
from reward_lens.records.game import GAME_FILE
from reward_lens.report.dial import dial_plot
from reward_lens.report.figures import image

PUBLISHED = ROOT / "scorecards"
PLOTS = "plots"
# The endings of a report's files, which the evidence can draw again.
DRAWN_AGAIN = (".html", ".pdf", ".csv")
KEPT_NUMBERS = 4


def publish(name: str, data_folder: Path | None) -> None:
    """Run one of `RUNS` with this checkout's code, and store it."""
    # A plan records its data's path as given, so the command runs in the data's folder, and records nobody's own.
    working_folder = data_folder if RUNS[name].data else ROOT
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "reward_lens", *RUNS[name].arguments.split()]
        command += ["--device", "cpu", "--out", run]
        subprocess.run(command, cwd=working_folder, env=environment, check=True)
        store(name, Path(run))


def store(name: str, run: Path) -> None:
    """Replace a published folder with a finished run."""
    files = compacted(run)
    shutil.rmtree(PUBLISHED / name, ignore_errors=True)
    for path, content in files.items():
        write_whole(PUBLISHED / name / path, content)


def compacted(run: Path) -> dict[str, bytes]:
    """Return the files of a run that are published: all but its report, with the long ones compressed."""
    checked = check(run)
    if checked.problems:
        sys.exit(f"{run} fails its check: {checked.problems[0]}")
    if checked.run is None:
        # A game has no manifest.
        return {path.name: path.read_bytes() for path in (run / GAME_FILE, *run.glob("*.png"))}

    contents = checked.run.manifest.contents
    kept = {name: (run / name).read_bytes() for name in contents.files if not name.endswith(DRAWN_AGAIN)}
    kept[ANSWERS] = b"".join(thinned(line) for line in kept[ANSWERS].splitlines())
    files = {MANIFEST: manifest_of(contents, {name: sha256(content) for name, content in kept.items()})}
    for name, content in kept.items():
        if name in (PLAN, SCORECARDS) or name.endswith(".png"):
            files[name] = content
        else:
            files[name + PACKED] = lzma.compress(content)
    return files


def thinned(line: bytes) -> bytes:
    """Return a line of the answers with only the start of each vector that no grade reads. A replay checks that much."""
    attempt = json.loads(line)
    answer = attempt.get("answer") or {}
    for field in UNGRADED_VECTORS.get(answer.get("question", ""), ()):
        if answer.get(field):
            is_matrix = isinstance(answer[field][0], list)
            answer[field] = rounded(answer[field][: 1 if is_matrix else KEPT_NUMBERS])
    if answer.get("per_pair"):
        answer["per_pair"] = rounded(answer["per_pair"])
    return json.dumps(attempt, separators=(",", ":")).encode() + b"\n"


def rounded(value: Any) -> Any:
    """Return nested lists with their floats rounded to three digits."""
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.3g}") if isinstance(value, float) else value


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def manifest_of(contents: Contents, hashes: dict[str, str]) -> bytes:
    """Return a run's manifest, for files with these hashes."""
    contents = contents.model_copy(update={"files": FrozenMap(hashes)})
    return Manifest(hash=contents.digest(), contents=contents).model_dump_json(indent=1).encode() + b"\n"


def draw_dials() -> None:
    """Draw each published run's dial again from its evidence, and put its hash in the manifest."""
    for name, run in sound_runs(PUBLISHED).items():
        picture = image(dial_plot(run.grades.scorecards, run.evidence.frozen.dial), "png")
        contents = run.manifest.contents
        hashes = {**contents.files, "dial.png": sha256(picture)}
        write_whole(PUBLISHED / name / "dial.png", picture)
        write_whole(PUBLISHED / name / MANIFEST, manifest_of(contents, hashes))


def all_pages(published: Path) -> dict[Path, str]:
    """Return the text of every README under the scorecards, by its path."""
    table = _model_table.page(_model_table.rows(published)) + _checker_table.section(published)
    return pages(published) | {published / _model_table.MODELS / "README.md": table}


def write_pages() -> None:
    for path, text in all_pages(PUBLISHED).items():
        write_whole(path, text.encode())


def require_inputs(names: list[str], data_folder: Path | None) -> None:
    """Raise for an unknown name or a missing file, before any run has taken its time."""
    for name in names:
        if name == PLOTS:
            continue
        if name not in RUNS:
            raise unknown_name("run", name, [*RUNS, PLOTS])
        data = RUNS[name].data
        if data:
            public_file(data_folder, data)


def main() -> None:
    parser = parser_for(__doc__, reads=[EXPERTQA, POLITENESS])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join([*RUNS, PLOTS])}")
    options = parser.parse_args()
    require_inputs(options.names, options.data_folder)
    for name in options.names:
        if name == PLOTS:
            draw_dials()
        else:
            publish(name, options.data_folder)
    write_pages()
    write_zoo(PUBLISHED)


if __name__ == "__main__":
    run_script(main)
