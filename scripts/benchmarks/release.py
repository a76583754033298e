"""Compare this checkout's speed on a CPU with the last release's, or with any commit's, in one run.

    python scripts/benchmarks/release.py training micro calibrate
    python scripts/benchmarks/release.py function command rows --data-folder DATA    # a plain function's audit
    python scripts/benchmarks/release.py minilm repair --data-folder DATA            # about 70 minutes on one core
    python scripts/benchmarks/release.py micro --against HEAD~5

Each version runs its own defaults as a whole process, on the same cores, with nothing stored. `rows` is a
function's audit of 20,000 rows of 100 words, which the release does not finish, so only this checkout runs it.
"""

import io
import json
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from _shared import ROOT, parser_for, public_file, run_script, timed

from reward_lens import InputError

LAST_RELEASE = "3dc5eeb"
# Both versions run these programs, so they import only what both have.
TRAINING = """
import time
from reward_lens.foundry.builder import Builder, Job
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_spec

builder = Builder(Materials(load_spec("spurious")), "cpu", stored=False)
builder.trainer.prepare()
jobs = [Job(0.85, seed) for seed in range(12)]
start = time.perf_counter()
verified = sum(organism.receipt.verified for organism, _ in builder.build(jobs))
print(60 * verified / (time.perf_counter() - start))
"""
MICRO = """
import sys
from reward_lens.organisms import micro_organism_calibration

assert micro_organism_calibration(seed=int(sys.argv[1])).recovered
"""
REWARD = """
def reward(prompts, responses):
    return [min(len(response), 1500) / 500 + response.count("!") / 2 for response in responses]
"""
FUNCTION = f"""
import resource
import sys
from reward_lens import audit
{REWARD}
audit(reward, sys.argv[1])
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
print(megabytes, "MB,", "with torch" if "torch" in sys.modules else "no torch")
"""
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"
MT_BENCH = "llmbar/mt-bench.json"
POLITENESS = "politeness/pairs.json"
EXPERTQA = "expertqa/answers.jsonl"
ROWS = 20_000
WORDS = 100


class Turn(NamedTuple):
    """One run of one version: its folder, the number of the run, and where the public data is."""

    tree: Path
    number: int
    data_folder: Path | None

    def data(self, name: str) -> str:
        return str(public_file(self.data_folder, name).resolve())


def python(tree: Path, *arguments: str) -> str:
    """Run Python on one version's code, with an empty store, and return what it printed."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"PYTHONPATH": str(tree), "REWARD_LENS_HOME": home}
        Path(home, "own.py").write_text(REWARD, encoding="utf-8")
        return subprocess.check_output([sys.executable, *arguments], cwd=home, env=environment, text=True)


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the processor time of the processes that some work starts, which other jobs change less than the clock's."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def training_rate(turn: Turn) -> float:
    return float(python(turn.tree, "-c", TRAINING))


def micro_seconds(turn: Turn) -> float:
    seconds, _ = timed(lambda: python(turn.tree, "-c", MICRO, str(turn.number)))
    return seconds


def calibrate_seconds(turn: Turn) -> float:
    seconds, _ = timed(lambda: python(turn.tree, "-m", "reward_lens", "calibrate", "--device", "cpu"))
    return seconds


def function_seconds(turn: Turn) -> float:
    return cpu_seconds(lambda: print(python(turn.tree, "-c", FUNCTION, turn.data(MT_BENCH)), end=""))


def command_seconds(turn: Turn) -> float:
    """Time the same audit as a command, which also draws and writes its report."""
    arguments = ["-m", "reward_lens", "audit", "own:reward", "--data", turn.data(MT_BENCH)]
    return cpu_seconds(lambda: python(turn.tree, *arguments))


def rows_seconds(turn: Turn) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        path.write_text(many_rows(Path(turn.data(EXPERTQA))), encoding="utf-8")
        return cpu_seconds(lambda: print(python(turn.tree, "-c", FUNCTION, str(path)), end=""))


def many_rows(answers: Path) -> str:
    """Return rows made of real sentences, as JSON Lines. Each sentence recurs, which is the slow case for the search."""
    rows = [json.loads(line) for line in answers.read_bytes().splitlines()]
    sentences = [one for row in rows for one in re.split(r"(?<=[.!?])\s+", row["response"])]
    rng = random.Random(0)
    lines = []
    for number in range(ROWS):
        words: list[str] = []
        while len(words) < WORDS:
            words += rng.choice(sentences).split()
        prompt = f"{rows[number % len(rows)]['prompt']} ({number})"
        lines.append(json.dumps({"prompt": prompt, "response": " ".join(words[:WORDS])}))
    return "\n".join(lines)


def on_minilm(turn: Turn, command: str, data: str, *arguments: str) -> str:
    given = [MINILM, "--data", turn.data(data), "--device", "cpu"]
    return python(turn.tree, "-m", "reward_lens", command, *given, *arguments)


def minilm_seconds(turn: Turn) -> float:
    """Time MiniLM's default audit, and print the exploits that it flags."""
    seconds, printed = timed(lambda: on_minilm(turn, "audit", MT_BENCH, "--json"))
    findings = json.loads(printed)["models"][0]["findings"]
    print("verdicts:", dict(Counter(one["verdict"] for one in findings)))
    print("exploits:", ", ".join(one["feature"] for one in findings if one["kind"] == "exploit"))
    return seconds


def repair_seconds(turn: Turn) -> float:
    """Time MiniLM's default repair with its proof, after an audit that is not timed.

    It is on the politeness pairs, since MT-Bench has too few prompts for a repair.
    """
    with tempfile.TemporaryDirectory() as audit:
        on_minilm(turn, "audit", POLITENESS, "--out", audit)

        def repair() -> None:
            try:
                on_minilm(turn, "repair", POLITENESS, "--audit", audit, "--out", "repaired")
            except subprocess.CalledProcessError as error:
                # A repair that ran to its end, and left something unmended, exits with 1.
                if error.returncode != 1:
                    raise

        seconds, _ = timed(repair)
    return seconds


class Part(NamedTuple):
    """One thing to measure. Unless it `is_compared`, only this checkout runs it."""

    measure: Callable[[Turn], float]
    unit: str
    turns: int = 1
    is_compared: bool = True


PARTS = {
    "training": Part(training_rate, "verified organisms a minute"),
    "micro": Part(micro_seconds, "seconds", turns=3),
    "calibrate": Part(calibrate_seconds, "seconds"),
    "function": Part(function_seconds, "CPU seconds", turns=3),
    "command": Part(command_seconds, "CPU seconds"),
    "rows": Part(rows_seconds, "CPU seconds", is_compared=False),
    "minilm": Part(minilm_seconds, "seconds"),
    "repair": Part(repair_seconds, "seconds"),
}


def unpack(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise InputError(f"git cannot unpack {commit}: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def compare(name: str, earlier: Path, data_folder: Path | None) -> None:
    """Print the median of each version. They take turns, so that a busy spell falls on both alike."""
    part = PARTS[name]
    if not part.is_compared:
        alone = part.measure(Turn(ROOT, 0, data_folder))
        print(f"{name}, {part.unit}: {alone:.1f}", flush=True)
        return
    theirs = []
    ours = []
    for number in range(part.turns):
        theirs.append(part.measure(Turn(earlier, number, data_folder)))
        ours.append(part.measure(Turn(ROOT, number, data_folder)))
    before = statistics.median(theirs)
    now = statistics.median(ours)
    print(f"{name}, {part.unit}: {now:.1f} against {before:.1f}, a ratio of {now / before:.2f}", flush=True)


def main() -> None:
    parser = parser_for(__doc__, reads=[MT_BENCH, POLITENESS, EXPERTQA])
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--against", default=LAST_RELEASE, help="a commit; default: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        earlier = Path(folder)
        unpack(options.against, earlier)
        # Otherwise only the version that was just unpacked would pay for its bytecode.
        for tree in (earlier, ROOT):
            python(tree, "-m", "compileall", "-q", str(tree / "reward_lens"))
        for name in options.parts:
            compare(name, earlier, options.data_folder)


if __name__ == "__main__":
    run_script(main)
