"""Run the GPU tests and benchmarks one after another, with no network, and write their table for the docs.

    python scripts/benchmarks/gpu.py --data-folder DATA --out figures

Each part writes NAME.json in --out, and table.md is made of all that are there, so --part can run some again.
A part that overruns its share of 30 minutes is stopped with what it has. Only the scoring parts need --data-folder.
--smallest shows that every part runs, and measures nothing. It is implied by --device cpu.
Exits 1 if a part fails, and 3 if there is no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import _gpu_results as results
import audit_scoring
import psutil
import scoring
from _shared import ROOT, parser_for, public_file, run_script, timed

from reward_lens.report.markdown import markdown_table
from reward_lens.rewards.checkpoints.loading import resolve_device


class Part(NamedTuple):
    """A script of this folder, or else the tests, and its row of the table.

    Attributes:
        full, smallest: Its flags at each size.
        result: From its rows of figures to the table's words for them.
        data: The public data that it reads.
    """

    script: str | None
    full: str
    smallest: str
    most_seconds: int
    work: str
    target: str
    result: Callable[[results.Rows], str]
    data: str | None = None


# A CPU or an emulated card can be slower on the smallest size than a real card is on the full one.
MOST_SECONDS_AT_SMALLEST = 900
TINY_PATCHING = "--model llama-tiny --tokens 8 --pairs 1 --repeats 1"
PARTS = {
    "tests": Part(
        script=None,
        full="",
        smallest="",
        most_seconds=360,
        work="Scores, each family, each kind of graft, process models, GRPO, repair, and too little memory",
        target="All pass",
        result=results.tests,
    ),
    "training": Part(
        script="training.py",
        full="--each-peer 2",
        smallest="--organisms 1 --each-peer 1 --steps 2 --without-trl",
        most_seconds=180,
        work="1,024 micro organisms, beside a plain loop and TRL",
        target="100 times the faster peer",
        result=results.training,
    ),
    "population": Part(
        script="population.py",
        full="",
        smallest="--plan micro --organisms 6 --steps 2",
        most_seconds=420,
        work="The default plan, from plan to scorecards",
        target="1,000 organisms in 5 minutes",
        result=results.population,
    ),
    "scoring": Part(
        script="scoring.py",
        full="",
        smallest="--model llama-tiny --pairs 2",
        most_seconds=120,
        work="300 real pairs on a 1B shape, in bf16",
        target="1.5 times `pipeline`",
        result=results.scoring,
        data=scoring.DATA,
    ),
    "audit-scoring": Part(
        script="audit_scoring.py",
        full="--texts 2000",
        smallest="--model llama-tiny --responses 8 --words 8 --texts 16",
        most_seconds=150,
        work="A whole audit of a 1B shape in bf16, beside `pipeline` on its texts",
        target="Twice `pipeline`",
        result=results.scoring,
        data=audit_scoring.DATA,
    ),
    "patching-1b": Part(
        script="patching.py",
        full="--model llama-1b --pairs 1 --repeats 1",
        smallest=TINY_PATCHING,
        most_seconds=120,
        work="Every head and MLP of a 1B shape, in float32",
        target="5 and 1.8 times the faster peer",
        result=results.patching,
    ),
    "patching-8b": Part(
        script="patching.py",
        full="--model llama-8b --dtype bfloat16 --pairs 1 --repeats 1",
        smallest=TINY_PATCHING,
        most_seconds=150,
        work="The same of an 8B shape, in bf16",
        target="The same",
        result=results.patching,
    ),
    "grafts": Part(
        script="grafts.py",
        full="",
        smallest="--model llama-tiny --steps 2 --words 4",
        most_seconds=300,
        work="An audit, a graft by each recipe and a round of repair, on an 8B shape in bf16",
        target="An audit with one feature calibrated in 10 minutes and 80 GB",
        result=results.grafts,
    ),
}


def figures_file(name: str, out: Path) -> Path:
    return out.resolve() / f"{name}.json"


def tests_report(out: Path) -> Path:
    return out.resolve() / "tests.xml"


def arguments_for(name: str, options: argparse.Namespace) -> list[str]:
    """Return the arguments with which Python runs a part."""
    part = PARTS[name]
    flags = (part.smallest if options.smallest else part.full).split()
    if part.script is None:
        return ["-m", "pytest", "-q", "tests/gpu", f"--junit-xml={tests_report(options.out)}", *flags]
    arguments = [str(Path(__file__).resolve().with_name(part.script)), *flags]
    arguments += ["--device", options.device, "--json", str(figures_file(name, options.out))]
    if part.data:
        arguments += ["--data", str(public_file(options.data_folder, part.data).resolve())]
    return arguments


def outcome_of(arguments: list[str], device: str, most_seconds: int) -> str:
    """Run Python offline, and say whether it `passed`, `failed`, or was `stopped` for taking too long."""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "REWARD_LENS_TEST_DEVICE": device}
    process = psutil.Popen([sys.executable, *arguments], cwd=ROOT, env=environment, stdin=subprocess.DEVNULL)
    try:
        return "failed" if process.wait(most_seconds) else "passed"
    except psutil.TimeoutExpired:
        for one in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                one.kill()
        return "stopped"


def run_part(name: str, arguments: list[str], options: argparse.Namespace) -> bool:
    """Run a part, put its outcome at the head of its figures, and return whether it passed."""
    path = figures_file(name, options.out)
    path.unlink(missing_ok=True)
    most_seconds = MOST_SECONDS_AT_SMALLEST if options.smallest else PARTS[name].most_seconds
    seconds, outcome = timed(lambda: outcome_of(arguments, options.device, most_seconds))
    document = {"outcome": outcome, "seconds": round(seconds, 1), "smallest": options.smallest}
    if path.exists():
        document |= json.loads(path.read_text())
    report = tests_report(options.out)
    if report.exists():
        document["figures"] = [ElementTree.parse(report).getroot()[0].attrib]
        report.unlink()
    path.write_text(json.dumps(document, indent=1) + "\n")
    print(f"{name}: {outcome} after {seconds:.1f} s; see {path}", flush=True)
    return outcome == "passed"


def result_of(part: Part, document: dict[str, Any] | None) -> str:
    """Return the table's words for a part. Only one that passed at full size gives figures."""
    if document is None:
        return "Not measured"
    if document["outcome"] != "passed":
        return f"{document['outcome'].capitalize()} after {document['seconds']:.0f} s"
    if document["smallest"]:
        return "Runs at its smallest size"
    return part.result(document["figures"])


def table_of(out: Path) -> str:
    """Return the table of every part, under a line that says what those in this folder ran on."""
    paths = {name: figures_file(name, out) for name in PARTS}
    documents = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    settings = {f"{one['hardware']}; {one['versions']}" for one in documents.values() if "hardware" in one}
    minutes = sum(one["seconds"] for one in documents.values()) / 60
    rows = [
        [f"`{name}`", part.work, part.target, result_of(part, documents.get(name))]
        for name, part in PARTS.items()
    ]
    heading = ". ".join([*sorted(settings), f"The parts took {minutes:.0f} minutes in all."])
    return f"{heading}\n\n{markdown_table(['Part', 'What it runs', 'Target', 'Result'], rows)}\n"


def main() -> int:
    parser = parser_for(__doc__, reads=[scoring.DATA, audit_scoring.DATA])
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--smallest", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"))
    options = parser.parse_args()
    # A missing card or file is reported before any part runs.
    if resolve_device(options.device).type == "cpu":
        options.smallest = True
    commands = {name: arguments_for(name, options) for name in options.part or PARTS}

    options.out.mkdir(parents=True, exist_ok=True)
    passed = [run_part(name, arguments, options) for name, arguments in commands.items()]
    table = table_of(options.out)
    (options.out / "table.md").write_text(table)
    print(f"\n{table}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    run_script(main)
