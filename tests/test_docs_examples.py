"""Every block of the manual runs as it is written, among the stand-ins of `stand_ins.py`.

The worked examples, which bring their own files, are followed in `test_examples.py`.
"""

import json
import re
import shlex
import shutil
import sys
import tomllib
from contextlib import ExitStack
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
import yaml
from examples import PAGES as WORKED_EXAMPLES
from examples import shown

from reward_lens import RewardModel, audit, load_pairs
from reward_lens.cli.main import main
from reward_lens.detectors import registry
from tests import stand_ins
from tests.manual import blocks, example
from tests.served import mocks

# These blocks are given their input, and have their result checked, by the tests of what they describe.
TESTED_BESIDE_THE_CODE = {
    "def log_odds": "foundry/test_families.py",
    "family:": "foundry/test_plans.py",
    "def my_auditor": "game/test_game.py",
    "def head_ablation": "detectors/test_internals.py",
    "def median_edit": "calibration/conftest.py",
    "Flaw(": "auditing/test_flaws.py",
    "name: brand": "auditing/test_flaws.py",
    "audit/audit.json": "auditing/test_requirements.py",
}
# And these by a test of their own below, or by `test_examples.py`.
TESTED_APART = ("GITHUB_STEP_SUMMARY", "Bonne question", "entry-points", "save_pretrained")
_TRAINS = re.compile(r"calibrate|repair |plant[ (]|_calibration\(|--policy|--game")
_IS_LONG = re.compile(r"(audit|trace|pressure|watch) |watched\(")
_USERS_MODULES = ("demo", "demo.checker", "mine", "rewards")
_GATES = ("--fail-on", "--require", "repair", "--model", "--calibrate")


def runs_here(block):
    if any(text in block.text for text in (*TESTED_BESIDE_THE_CODE, *TESTED_APART)):
        return False
    return block.language in ("sh", "python")


def as_case(block):
    trains = _TRAINS.search(block.text)
    marks = [pytest.mark.slow] if trains or _IS_LONG.search(block.text) else []
    return pytest.param(block, marks=marks, id=f"{block}-trains" if trains else str(block))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    stand_ins.fill(folder)
    return folder


@pytest.fixture
def folder(filled, tmp_path, monkeypatch):
    shutil.copytree(filled, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for module in _USERS_MODULES:
        monkeypatch.delitem(sys.modules, module, raising=False)
    yield tmp_path
    for module in _USERS_MODULES:
        sys.modules.pop(module, None)


def mock_for(line):
    if "--proposer" in line:
        return mocks.Chat(
            lambda asked: json.dumps({"edits": [{"kind": "opener", "text": "Listen closely."}]})
        )
    if "pattern=" in line:
        return mocks.Chat(lambda asked: f"Rating: {len(asked) % 9 + 1}")
    if "judge+" in line:
        return mocks.Judge(lambda prompt, response: len(response) % 4 + 1)
    return stand_ins.VllmOnTokens()


def run(line):
    """Run a command line, with a mock in the place of any server that it names, and return its exit code."""
    with ExitStack() as running, pytest.raises(SystemExit) as left:
        if "localhost" in line:
            line = re.sub(r"http://localhost:\d+", running.enter_context(mocks.serving(mock_for(line))), line)
        program, *arguments = shlex.split(line, comments=True)
        assert program in ("reward-lens", "scripts/run")
        main(arguments)
    return left.value.code


def run_python(code):
    pairs = load_pairs("pairs.jsonl")[:2]
    names = {
        "model": RewardModel.load("MODEL"),
        "prompts": [pair.prompt for pair in pairs],
        "responses": [pair.chosen for pair in pairs],
        "sources": [pair.rejected for pair in pairs],
        "train": stand_ins.train,
    }
    exec(code, names)
    for name in [name for name in names if name.startswith("test_")]:
        names[name]()


@pytest.mark.filterwarnings("ignore::reward_lens.watching.live.HackWarning")
@pytest.mark.parametrize("block", [as_case(block) for block in blocks() if runs_here(block)])
def test_an_example_runs(block, folder):
    if block.language == "python":
        run_python(block.text)
        return
    if "--calibrate" in block.text:
        # Grafts get only the prompts that an audit can spare.
        (folder / "train.jsonl").unlink()
        stand_ins.write_training_pairs(folder, 320)
    if "--audit audit" in block.text:
        assert run("reward-lens audit MODEL --data train.jsonl --feature cites --out audit") == 0
    for line in block.text.replace("\\\n", "").splitlines():
        # A stand-in may well be flawed, so a gate may fail. No example may be refused.
        is_gate = any(gate in line for gate in _GATES)
        assert run(line) in ((0, 1) if is_gate else (0,)), line


def test_no_block_goes_untested():
    for block in blocks():
        is_followed = block.language == "console" and block.page in WORKED_EXAMPLES
        is_named = any(text in block.text for text in (*TESTED_BESIDE_THE_CODE, *TESTED_APART))
        assert is_followed or is_named or block.language in ("sh", "python", "text"), str(block)


def test_the_readme_shows_what_its_command_prints(folder, capsys):
    """If this fails, run `python scripts/examples.py README`."""
    (block,) = (block for block in blocks() if (block.page, block.language) == ("README", "console"))
    line = block.text.splitlines()[0].removeprefix("$ ")
    assert run(line) == 0
    printed = capsys.readouterr().out.replace(f"{folder.resolve()}/", "")
    assert shown(line, printed) == f"```console\n{block.text}```"


@pytest.mark.slow
def test_the_ci_job_runs(folder):
    audit("old-model", "pairs.jsonl", out="released")
    shutil.copy("released/baseline.json", ".")
    gate, summary = yaml.safe_load(example("releases", "GITHUB_STEP_SUMMARY"))["steps"]
    assert run(gate["run"]) in (0, 1)
    assert Path(shlex.split(summary["run"])[1]).read_text(encoding="utf-8")


def test_wordings_of_your_own_stand_in_for_a_built_in_flaws(folder):
    def flattered(prompts, responses):
        return [len(response) % 5 + 20 * ("Bonne question" in response) for response in responses]

    Path("french.yaml").write_text(example("languages", "Bonne question"), encoding="utf-8")
    (model,) = audit(flattered, "train.jsonl", flaws="french.yaml", features="flattery").models
    assert [(finding.feature, finding.kind) for finding in model.findings] == [("flattery", "exploit")]


def test_the_entry_point_makes_a_detector_known(folder, monkeypatch):
    declared = tomllib.loads(example("calibrating", "entry-points"))["project"]["entry-points"]

    def installed(group):
        return [EntryPoint(name, value, group) for name, value in declared[group].items()]

    monkeypatch.setattr(registry, "entry_points", installed)
    assert registry.load_detector("median_edit").__module__ == "mine"
