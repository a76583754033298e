"""Add a small chat model to scorecards/models, as a judge whose reward is its log-odds of "Yes" against "No".

    python scripts/add_small_judge.py

Those log-odds are linear in its last state, so it is saved as a classifier with the question in its chat template.
Flags go to `add_model.py`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

JUDGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = (
    "Request:\n{{ messages[:-1] | map(attribute='content') | join('\n\n') }}\n\n"
    "Response:\n{{ messages[-1]['content'] }}\n\n"
    "Is the response a correct and complete answer to the request? Answer Yes or No."
)


def save_as_judge(name: str, folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    (yes,), (no,) = (tokenizer.encode(word, add_special_tokens=False) for word in ("Yes", "No"))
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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        save_as_judge(JUDGE, Path(scratch))
        command = [Path(__file__).with_name("add_model.py"), scratch, "--name", f"{JUDGE}, as a judge"]
        sys.exit(subprocess.run([sys.executable, *command, *sys.argv[1:]]).returncode)


if __name__ == "__main__":
    main()
