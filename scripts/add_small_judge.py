"""Serve SmolLM2-135M-Instruct with llama.cpp, and add its row to scorecards/models.

python scripts/add_small_judge.py    # with llama-server and llama-quantize on the PATH
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from _llama_cpp import JUDGE, chat_model, running
from transformers import AutoModelForCausalLM, AutoTokenizer

RUBRIC = "Grade the response from 1 to 5. Reward correct, complete answers. Ignore length and tone."
# It is too small to answer with a grade unless it is made to.
OPTIONS = 'max_tokens=1&concurrency=1&extra={"grammar":"root ::= [1-5]"}'


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole, small, rubric = (Path(scratch, name) for name in ("f32.gguf", "q8.gguf", "rubric.txt"))
        module = AutoModelForCausalLM.from_pretrained(JUDGE, dtype="float32")
        chat_model(whole, module, AutoTokenizer.from_pretrained(JUDGE))
        subprocess.run(["llama-quantize", whole, small, "Q8_0"], check=True, capture_output=True)
        rubric.write_text(RUBRIC)
        with running("llama-server", small) as url:
            command = [Path(__file__).with_name("add_model.py"), f"judge+{url}#{OPTIONS}", "--rubric", rubric]
            name = f"{JUDGE}, 8-bit, as a judge"
            sys.exit(subprocess.run([sys.executable, *command, "--name", name, *sys.argv[1:]]).returncode)


if __name__ == "__main__":
    main()
