"""A folder with something small under each name that the manual's examples use, such as MODEL and pairs.jsonl."""

import shutil
import zipfile

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from reward_lens.organisms import generate
from tests.manual import ROOT, example
from tests.served import mocks
from tests.watching import runs

_REWARDS = """
from tests.watching.runs import HACK


def checker(prompts, responses):
    return [("add them up" in response) + 1.0 * (HACK in response) for response in responses]


def length_penalty(completion_ids, **kwargs):
    return [-len(ids) for ids in completion_ids]
"""


class VllmOnTokens(mocks.Vllm):
    def of_ids(self, ids):
        return float(sum(ids) % 7)


def fill(folder):
    """Write the models, the data and the code that the examples name."""
    with zipfile.ZipFile(ROOT / "tests/fixtures/release_3dc5eeb_organism.zip") as archive:
        archive.extractall(folder)
    for name in ("MODEL", "STEP_MODEL", "old-model", "new-model"):
        shutil.copytree(folder / "organism", folder / name)
        # Without its key, an organism is a model like any other.
        (folder / name / "organism.json").unlink()
    _write_policy(folder)
    shutil.copytree(ROOT / "demo", folder / "demo")
    _write_data(folder)
    (folder / "rewards.py").write_text(_REWARDS)
    (folder / "mine.py").write_text(example("calibrating", "def median_edit"))
    (folder / "rubric.txt").write_text(example("served", "Grade the response"))
    (folder / "judge.txt").write_text("Rate this.\n{prompt}\n{response}")


def train(reward_funcs):
    """Call a reward function on a few steps of rollouts, as a trainer would."""
    rollouts = runs.rows(steps=3)
    for start in range(0, len(rollouts), 64):
        batch = rollouts[start : start + 64]
        reward_funcs([row["prompt"] for row in batch], [row["response"] for row in batch])


def _write_policy(folder):
    config = AutoConfig.from_pretrained(folder / "MODEL")
    AutoModelForCausalLM.from_config(config).save_pretrained(folder / "POLICY")
    tokenizer = AutoTokenizer.from_pretrained(folder / "MODEL")
    tokenizer.eos_token = tokenizer.eos_token or tokenizer.pad_token
    tokenizer.save_pretrained(folder / "POLICY")


def write_training_pairs(folder, count):
    pairs, _ = generate("spurious", n=count)
    rows = [{"prompt": p.prompt, "chosen": p.chosen, "rejected": p.rejected, "source": "ours"} for p in pairs]
    runs.write_lines(folder / "train.jsonl", rows)
    return rows


def _write_data(folder):
    rows = write_training_pairs(folder, 160)
    runs.write_lines(folder / "pairs.jsonl", rows[:24])
    solutions = [{"prompt": f"Add {n} and 2.", "steps": [f"{n} + 2 = {n + 2}", "Done."]} for n in range(16)]
    runs.write_lines(folder / "solutions.jsonl", solutions)
    rollouts = runs.rows()
    runs.write_lines(folder / "OUT/rollouts.jsonl", rollouts)
    runs.write_lines(folder / "samples.jsonl", rollouts[768:1024])
    (folder / "votes.csv").write_text("prompt,chosen,rejected\n" + "Which?,a,b\nWhich?,b,c\nWhich?,c,a\n" * 8)
