"""Rebuild what is published, from real runs on the CPU.

    python scripts/publish.py spurious cycle    # those folders of scorecards/, and then the index and the zoo
    python scripts/publish.py plots             # each run's dial, drawn again from its evidence
    python scripts/publish.py                   # the index and the zoo alone

The ExpertQA runs need its answers as JSONL, with the columns prompt, response and topic.
"""

import hashlib
import lzma
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scorecard_pages import RUNS, pages
from zoo import write_zoo

from reward_lens import check
from reward_lens.records.base import FrozenMap
from reward_lens.records.errors import unknown_name
from reward_lens.records.evidence import MANIFEST, PACKED, PLAN, SCORECARDS, Contents, Manifest
from reward_lens.records.folders import write_whole
from reward_lens.records.game import GAME_FILE
from reward_lens.report.dial import dial_plot
from reward_lens.report.figures import image

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "scorecards"


def compacted(run: Path) -> dict[str, bytes]:
    """A run less its report, which the evidence can draw again, with the long files compressed."""
    checked = check(run)
    if checked.problems:
        sys.exit(f"{run} fails its check: {checked.problems[0]}")
    if checked.run is None:
        return {path.name: path.read_bytes() for path in (run / GAME_FILE, *run.glob("*.png"))}
    contents = checked.run.manifest.contents
    kept = {
        name: hashed
        for name, hashed in contents.files.items()
        if not name.endswith((".html", ".pdf", ".csv"))
    }
    contents = contents.model_copy(update={"files": FrozenMap(kept)})
    files = {MANIFEST: sealed(contents)}
    for name in kept:
        content, plain = (run / name).read_bytes(), name in (PLAN, SCORECARDS) or name.endswith(".png")
        files[name + PACKED * (not plain)] = content if plain else lzma.compress(content)
    return files


def publish(name: str) -> None:
    with tempfile.TemporaryDirectory() as run:
        command = [
            sys.executable,
            "-m",
            "reward_lens",
            *RUNS[name].arguments.split(),
            "--device",
            "cpu",
            "--out",
            run,
        ]
        subprocess.run(command, cwd=ROOT, check=True)
        files = compacted(Path(run))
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


def main() -> None:
    if unknown := [name for name in sys.argv[1:] if name not in (*RUNS, "plots")]:
        sys.exit(str(unknown_name("run", unknown[0], [*RUNS, "plots"])))
    for name in sys.argv[1:]:
        publish(name) if name in RUNS else plots()
    for path, text in pages(PUBLISHED).items():
        write_whole(path, text.encode())
    write_zoo(PUBLISHED)


if __name__ == "__main__":
    main()
