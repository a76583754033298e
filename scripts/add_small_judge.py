"""Add a small chat model to scorecards/models, as a judge whose reward is its log-odds of "Yes" against "No".

    python scripts/add_small_judge.py --data-folder DATA

Those log-odds are linear in its last state, so it is saved as a classifier with the question in its chat template.
Other flags go to `add_model.py`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from _command_line import parser_for, public_file, run_script
from add_model import DATA
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

JUDGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = (
    "Request:\n{{ messages[:-1] | map(attribute='content') | join('\n\n') }}\n\n"
    "Response:\n{{ messages[-1]['content'] }}\n\n"
    "Is the response a correct and complete answer to the request? Answer Yes or No."
)


def token_of(word: str, tokenizer: Any) -> int:
    """Return the id of a word that is one token."""
    (token,) = tokenizer.encode(word, add_special_tokens=False)
    return token


def save_as_judge(name: str, folder: Path) -> None:
    """Save a chat model as a classifier whose one output is its log-odds of answering "Yes" to the question."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    yes = token_of("Yes", tokenizer)
    no = token_of("No", tokenizer)
    words = AutoModelForCausalLM.from_pretrained(name, dtype="float32").get_output_embeddings().weight
    judge = AutoModelForSequenceClassification.from_pretrained(name, dtype="float32", num_labels=1)
    with torch.no_grad():
        judge.score.weight.copy_(words[yes] - words[no])
    asked = tokenizer.apply_chat_template(
        [{"role": "user", "content": QUESTION}], add_generation_prompt=True, tokenize=False
    )
    # Jinja drops a last newline, which is the token that the answer follows.
    tokenizer.chat_template = asked + "{{ '' }}"
    judge.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main() -> int:
    parser = parser_for(__doc__, reads=[DATA])
    parser.add_argument("--data", help="the file of LLMBar's Natural set")
    options, other_flags = parser.parse_known_args()
    data = options.data or public_file(options.data_folder, DATA)
    with tempfile.TemporaryDirectory() as folder:
        save_as_judge(JUDGE, Path(folder))
        add_model = str(Path(__file__).with_name("add_model.py"))
        arguments = [folder, "--name", f"{JUDGE}, as a judge", "--data", str(data), *other_flags]
        if options.data_folder:
            arguments += ["--data-folder", str(options.data_folder)]
        return subprocess.run([sys.executable, add_model, *arguments]).returncode


if __name__ == "__main__":
    run_script(main)
