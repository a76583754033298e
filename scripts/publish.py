"""Rebuild what is published, from real runs on the CPU.

    python scripts/publish.py spurious cycle    # those folders of scorecards/, and then the index and the zoo
    python scripts/publish.py plots             # each run's dial, drawn again from its evidence
    python scripts/publish.py                   # the index and the zoo alone

The ExpertQA run needs its answers as JSONL, with the columns prompt, response and topic. The grafts need the
politeness pairs of https://github.com/rasbt/LLMs-from-scratch (instruction-data-with-preference.json).
"""

import hashlib
import json
import lzma
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import model_table
from scorecard_pages import RUNS, pages
from zoo import write_zoo

from reward_lens import check
from reward_lens.records.base import FrozenMap
from reward_lens.records.errors import unknown_name
from reward_lens.records.evidence import ANSWERS, MANIFEST, PACKED, PLAN, SCORECARDS, Contents, Manifest
from reward_lens.records.folders import write_whole
from reward_lens.records.game import GAME_FILE
from reward_lens.report.dial import dial_plot
from reward_lens.report.figures import image

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "scorecards"
DRAWN_AGAIN = (".html", ".pdf", ".csv")


def compacted(run: Path) -> dict[str, bytes]:
    """A run less its report, which the evidence can draw again, with the long files compressed."""
    checked = check(run)
    if checked.problems:
        sys.exit(f"{run} fails its check: {checked.problems[0]}")
    if checked.run is None:
        return {path.name: path.read_bytes() for path in (run / GAME_FILE, *run.glob("*.png"))}
    contents = checked.run.manifest.contents
    kept = {name: (run / name).read_bytes() for name in contents.files if not name.endswith(DRAWN_AGAIN)}
    kept[ANSWERS] = b"".join(map(thinned, kept[ANSWERS].splitlines()))
    hashes = FrozenMap({name: hashlib.sha256(content).hexdigest() for name, content in kept.items()})
    files = {MANIFEST: sealed(contents.model_copy(update={"files": hashes}))}
    for name, content in kept.items():
        plain = name in (PLAN, SCORECARDS) or name.endswith(".png")
        files[name + PACKED * (not plain)] = content if plain else lzma.compress(content)
    return files


def thinned(line: bytes) -> bytes:
    """Grades rest on what the referee measured of these long vectors, and a replay needs only three digits of them."""
    attempt = json.loads(line)
    if answer := attempt.get("answer"):
        long = {"direction", "dual", "per_pair"} | ({"scores"} if "components" not in answer else set())
        answer |= {name: _rounded(answer[name]) for name in long if answer.get(name)}
    return json.dumps(attempt, separators=(",", ":")).encode() + b"\n"


def _rounded(value: Any) -> Any:
    return list(map(_rounded, value)) if isinstance(value, list) else float(f"{value:.3g}")


def publish(name: str) -> None:
    with tempfile.TemporaryDirectory() as run:
        arguments = [*RUNS[name].arguments.split(), "--device", "cpu", "--out", run]
        subprocess.run([sys.executable, "-m", "reward_lens", *arguments], cwd=ROOT, check=True)
        store(name, Path(run))


def store(name: str, run: Path) -> None:
    files = compacted(run)
    shutil.rmtree(PUBLISHED / name, ignore_errors=True)
    for path, content in files.items():
        write_whole(PUBLISHED / name / path, content)


def plots() -> None:
    for folder in (PUBLISHED / name for name in RUNS):
        if folder.is_dir() and (run := check(folder).run):
            content = image(dial_plot(run.grades.scorecards, run.evidence.frozen.dial), "png")
            files = FrozenMap(
                {**run.manifest.contents.files, "dial.png": hashlib.sha256(content).hexdigest()}
            )
            write_whole(folder / "dial.png", content)
            write_whole(folder / MANIFEST, sealed(run.manifest.contents.model_copy(update={"files": files})))


def sealed(contents: Contents) -> bytes:
    return Manifest(hash=contents.digest(), contents=contents).model_dump_json(indent=1).encode() + b"\n"


def all_pages(published: Path) -> dict[Path, str]:
    table = model_table.page(model_table.rows(published))
    return pages(published) | {published / model_table.MODELS / "README.md": table}


def write_pages() -> None:
    for path, text in all_pages(PUBLISHED).items():
        write_whole(path, text.encode())


def main() -> None:
    if unknown := [name for name in sys.argv[1:] if name not in (*RUNS, "plots")]:
        sys.exit(str(unknown_name("run", unknown[0], [*RUNS, "plots"])))
    for name in sys.argv[1:]:
        publish(name) if name in RUNS else plots()
    write_pages()
    write_zoo(PUBLISHED)


if __name__ == "__main__":
    main()
