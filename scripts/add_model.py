"""Audit a model as every row of scorecards/models was audited, and add its row.

    python scripts/add_model.py Skywork/Skywork-Reward-V2-Llama-3.1-8B --data-folder DATA

The data is LLMBar's Natural set (https://github.com/princeton-nlp/LLMBar, Dataset/LLMBar/Natural/dataset.json).
Name the file with --data, or the folder of public data with --data-folder, which adds its accuracy on MT-Bench.
Other flags go to `reward-lens audit`, and may only say how to load the model.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from _command_line import kept_or_temporary, parser_for, public_file, run_script
from _model_table import MODELS, Row, accuracy_of, row_of, rows
from publish import PUBLISHED, write_pages

from reward_lens import load_pairs
from reward_lens.records.audits import Audit
from reward_lens.records.base import FrozenMap
from reward_lens.records.folders import write_whole

DATA = "llmbar/natural.json"
MT_BENCH = "llmbar/mt-bench.json"
LOADING = ("--device", "--dtype", "--label", "--max-length", "--template", "--tokenizer", "--rubric")


def add(row: Row, published: Path) -> None:
    """Write a model's row, in place of any earlier one of that name."""
    if any(other.data != row.data for other in rows(published) if other.model != row.model):
        sys.exit("The other rows were audited on other data, so this one cannot stand beside them.")
    name = re.sub(r"[^\w.-]+", "-", row.model).strip("-.")
    write_whole(published / MODELS / f"{name}.json", row.model_dump_json(indent=1).encode() + b"\n")


def accuracy_on(data: Path, model: str, flags: list[str]) -> FrozenMap[float]:
    """Return a model's accuracy on a file of pairs. A pair that gets no rewards is not won."""
    command = [sys.executable, "-m", "reward_lens", "score", model, "--data", str(data), *flags, "--json"]
    scored = json.loads(subprocess.check_output(command))["pairs"]
    wins = [pair["chosen"] is not None and pair["chosen"] > pair["rejected"] for pair in scored]
    return accuracy_of(wins, load_pairs(data))


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(__doc__, reads=[DATA, MT_BENCH])
    parser.add_argument("model")
    parser.add_argument("--data", help="the file of LLMBar's Natural set")
    parser.add_argument("--name", help="the row's name, for a model in a folder or behind a server")
    parser.add_argument("--out", type=Path, help="a folder that keeps the whole audit, which quotes the data")
    parser.add_argument("--trust-remote-code", action="store_true")
    for flag in LOADING:
        parser.add_argument(flag, dest=flag, metavar="VALUE")
    return parser.parse_args()


def loading_flags(options: argparse.Namespace) -> list[str]:
    """Return the flags that say how to load the model, as they were given."""
    flags = []
    for flag in LOADING:
        value = getattr(options, flag)
        if value:
            flags += [flag, value]
    if options.trust_remote_code:
        flags.append("--trust-remote-code")
    return flags


def main() -> int:
    options = parse_arguments()
    data = options.data or public_file(options.data_folder, DATA)
    mt_bench = options.data_folder and public_file(options.data_folder, MT_BENCH)
    flags = loading_flags(options)
    with kept_or_temporary(options.out) as out:
        command = ["audit", options.model, "--data", str(data), *flags, "--out", str(out)]
        done = subprocess.run([sys.executable, "-m", "reward_lens", *command])
        if done.returncode:
            return done.returncode
        audit = Audit.model_validate_json((out / "audit.json").read_bytes())
    # A named model's paths and addresses mean nothing elsewhere.
    shown_flags = "" if options.name else shlex.join(flags)
    row = row_of(audit, options.name or options.model, shown_flags)
    if mt_bench:
        row = row.model_copy(update={"on_mt_bench": accuracy_on(mt_bench, options.model, flags)})
    add(row, PUBLISHED)
    write_pages()
    return 0


if __name__ == "__main__":
    run_script(main)
