"""Follow the README's example and the worked examples in an empty folder, and write their real output into their pages.

python scripts/examples.py README calibrating
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _command_line import ROOT, parser_for, run_script

from reward_lens.records.errors import unknown_name

DOCS = ROOT / "docs"
PAGES = ("README", "your-model", "your-run", "calibrating")
# A file that a page tells its reader to save, and a command with its output.
_FILE = re.compile(r"as `([\w.]+)`:\n\n```\w+\n(.*?)```", re.DOTALL)
_STEP = re.compile(r"```console\n\$ (.*?)\n.*?```", re.DOTALL)
_MOST_LINES = 22
FAILED = "Exit code"


def path_of(page: str) -> Path:
    """Return the file of a page."""
    return ROOT / "README.md" if page == "README" else DOCS / f"{page}.md"


def follow(page: str, folder: Path, programs: Path) -> dict[str, str]:
    """Run a page's commands in a folder, from the folder of `programs`, and return what each printed."""
    text = path_of(page).read_text(encoding="utf-8")
    shutil.copytree(ROOT / "demo", folder / "demo", dirs_exist_ok=True)
    for name, content in _FILE.findall(text):
        (folder / name).write_text(content, encoding="utf-8")
    environment = dict(os.environ)
    # Another environment's programs must run its own copy of the package.
    if programs != Path(sys.executable).parent:
        environment.pop("PYTHONPATH", None)
    environment["REWARD_LENS_HOME"] = str(folder / "home")
    said = {}
    for command in _STEP.findall(text):
        program, *arguments = shlex.split(command.replace("scripts/run", "reward-lens"))
        done = subprocess.run(
            [programs / program, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        output = done.stdout
        if done.returncode:
            output += f"{done.stderr.splitlines()[-1]}\n{FAILED} {done.returncode}"
        said[command] = output.replace(f"{folder.resolve()}{os.sep}", "")
    return said


def shown(command: str, output: str) -> str:
    """Return a command and its output as a block of a page. A long output loses its middle."""
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 3], "…", *lines[-2:]]
    return "\n".join(["```console", f"$ {command}", *lines, "```"])


def rewrite(page: str) -> None:
    """Replace the output under each of a page's commands with what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        said = follow(page, Path(folder), Path(sys.executable).parent)
    for earlier, command in itertools.pairwise(list(said)):
        # A verdict that the step before has just given is not spelt out again.
        verdict = said[command].partition("\n")[0]
        if verdict and said[earlier].startswith(verdict):
            said[command] = f"{verdict}\n…"
    path = path_of(page)
    text = _STEP.sub(lambda step: shown(step[1], said[step[1]]), path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("pages", nargs="*", metavar="PAGE", help="default: all")
    pages = parser.parse_args().pages or PAGES
    for page in pages:
        if page not in PAGES:
            raise unknown_name("page", page, PAGES)
    for page in pages:
        rewrite(page)


if __name__ == "__main__":
    run_script(main)
