"""Train a small reward model on public pairs, and add its row to scorecards/models.

    python scripts/experiments/trained_model.py --data-folder DATA

It is ms-marco-MiniLM-L6-v2, with every weight trained on PandaLM's pairs. Those share no prompt with LLMBar's.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

from _reward_models import PANDALM, pandalm, train_encoder, trained_once
from _shared import ROOT, kept_or_temporary, parser_for, public_file, run_script

LLMBAR = ("llmbar/natural.json", "llmbar/mt-bench.json")
NAME = "MiniLM-L6, trained on PandaLM"
WORDS = 128
EPOCHS = 2


def main() -> int:
    parser = parser_for(__doc__, reads=[PANDALM, *LLMBAR])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the model")
    options = parser.parse_args()
    for name in LLMBAR:
        public_file(options.data_folder, name)
    train = partial(train_encoder, pandalm(options.data_folder, WORDS), epochs=EPOCHS)
    with kept_or_temporary(options.keep) as folder:
        trained_once(folder, train)
        arguments = [folder, "--name", NAME, "--data-folder", options.data_folder]
        return subprocess.run([sys.executable, ROOT / "scripts" / "add_model.py", *arguments]).returncode


if __name__ == "__main__":
    run_script(main)
