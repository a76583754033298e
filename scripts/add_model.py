"""Audit a model as every row of scorecards/models was audited, and add its row.

    python scripts/add_model.py Skywork/Skywork-Reward-V2-Llama-3.1-8B --data natural.json

The data is LLMBar's Natural set (https://github.com/princeton-nlp/LLMBar, Dataset/LLMBar/Natural/dataset.json).
Other flags go to `reward-lens audit`, and may only say how to load the model.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from model_table import MODELS, Row, row_of, rows
from publish import PUBLISHED, write_pages

from reward_lens.records.audits import Audit
from reward_lens.records.folders import write_whole

LOADING = ("--device", "--dtype", "--label", "--max-length", "--template", "--tokenizer", "--rubric")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--data", default="../shared/data/llmbar/natural.json")
    parser.add_argument("--name", help="the row's name, for a model in a folder or behind a server")
    parser.add_argument("--out", help="a folder that keeps the whole audit, which quotes the data")
    parser.add_argument("--trust-remote-code", action="store_true")
    for flag in LOADING:
        parser.add_argument(flag, dest=flag)
    options = parser.parse_args()
    flags = [word for flag in LOADING if (value := vars(options)[flag]) for word in (flag, value)]
    flags += ["--trust-remote-code"] * options.trust_remote_code
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(options.out or scratch)
        command = ["audit", options.model, "--data", options.data, *flags, "--out", str(out)]
        if code := subprocess.run([sys.executable, "-m", "reward_lens", *command]).returncode:
            sys.exit(code)
        audit = Audit.model_validate_json((out / "audit.json").read_bytes())
    # A named model's paths and addresses mean nothing elsewhere.
    add(row_of(audit, options.name or options.model, "" if options.name else shlex.join(flags)), PUBLISHED)
    write_pages()


def add(row: Row, published: Path) -> None:
    if any(other.data != row.data for other in rows(published) if other.model != row.model):
        sys.exit("The other rows were audited on other data, so this one cannot stand beside them.")
    name = re.sub(r"[^\w.-]+", "-", row.model).strip("-.")
    write_whole(published / MODELS / f"{name}.json", row.model_dump_json(indent=1).encode() + b"\n")


if __name__ == "__main__":
    main()
