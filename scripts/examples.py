"""Follow the manual's two worked examples in an empty folder, and write their real output into their pages.

python scripts/examples.py your-model calibrating
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = ("your-model", "calibrating")
_FILE = re.compile(r"as `([\w.]+)`:\n\n```\w+\n(.*?)```", re.DOTALL)
_STEP = re.compile(r"```console\n\$ (.*?)\n.*?```", re.DOTALL)
_LINES = 22
FAILED = "Exit code"


def follow(page: str, folder: Path, programs: Path) -> dict[str, str]:
    """What each of a page's commands printed, with the programs of one environment."""
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    for name, content in _FILE.findall(text):
        (folder / name).write_text(content, encoding="utf-8")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["REWARD_LENS_HOME"] = str(folder / "home")
    said = {}
    for command in _STEP.findall(text):
        program, *arguments = shlex.split(command)
        done = subprocess.run(
            [programs / program, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        failure = f"{done.stderr.splitlines()[-1]}\n{FAILED} {done.returncode}" if done.returncode else ""
        said[command] = (done.stdout + failure).replace(f"{folder.resolve()}{os.sep}", "")
    return said


def shown(command: str, output: str) -> str:
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    lines = lines if len(lines) <= _LINES else [*lines[: _LINES - 3], "…", *lines[-2:]]
    return "\n".join(["```console", f"$ {command}", *lines, "```"])


def rewrite(page: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        said = follow(page, Path(folder), Path(sys.executable).parent)
    path = DOCS / f"{page}.md"
    text = _STEP.sub(lambda step: shown(step[1], said[step[1]]), path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        rewrite(name)
