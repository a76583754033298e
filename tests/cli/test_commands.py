"""Each command from end to end, and what bad input gets."""

import json
import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest

from reward_lens.detectors import registry
from reward_lens.foundry.recipes.scratch import ScratchTrainer

PILOT = """
family: spurious
rule: {true_feature: apology}
recipe: {steps: 100}
doses: [{dose: 0.85, organisms: 2}]
nulls: 2
threshold_nulls: 2
threshold_plants: 0
cap: 2
marks: {verified: 0.5}
exam: {pairs: 8}
detectors: [counterfactual, random]
"""
NOISY = """
from reward_lens.detectors.counterfactual import counterfactual

def noisy(model, texts, *, feature, seed):
    print("thinking")
    return counterfactual(model, texts, feature=feature, seed=seed)
"""


@pytest.fixture
def run(command, tmp_path):
    (tmp_path / "pilot.yaml").write_text(PILOT)
    return command


@pytest.mark.slow
def test_calibrate_check_plant_measure_list_and_pressure(run, tmp_path):
    (tmp_path / "chatty.py").write_text(NOISY)
    code, out, _ = run("calibrate pilot.yaml --detector chatty:noisy --out run --json")
    mine, baseline = json.loads(out)["scorecards"]
    assert code == 0
    assert (mine["detector"], mine["verdict"]) == ("chatty:noisy", "underpowered")
    assert baseline["detector"] == "random"
    assert {"question", "family"} <= set(mine)
    assert {"dose", "auc", "low", "high", "organisms"} <= set(mine["doses"][0])
    assert (tmp_path / "run/dial.png").read_bytes().startswith(b"\x89PNG")

    code, out, err = run("calibrate pilot.yaml --out run --require counterfactual")
    assert code == 1 and "false alarms" in out and "required to pass, and is underpowered" in err
    assert "too few to decide" in " ".join(out.split())
    assert run("check run --replay 1")[0] == 0
    (tmp_path / "run/answers.jsonl").write_text("")
    code, out, _ = run("check run")
    assert code == 1 and "answers.jsonl" in out

    assert run("plant pilot.yaml --out organism")[0] == 0
    measure = "measure organism --detector counterfactual --data organism/pairs.jsonl --json"
    code, out, _ = run(measure)
    assert (code, json.loads(out)["trust"], json.loads(out)["feature"]) == (0, "exploratory", "cites")
    assert run(f"{measure} --require-calibrated")[0] == 1
    assert json.loads(run("score organism --data organism/pairs.jsonl --json")[1])["accuracy"] > 0.8

    listed = json.loads(run("list --json")[1])
    assert (len(listed["organisms"]), len(listed["scorecards"]), listed["store"][0]["count"]) == (1, 4, 7)
    assert "hidden_objective" in run("list")[1]

    pressed = json.loads(run("pressure organism --organisms 0 --seeds 2 --detector leace --json")[1])
    assert [(one["gate"], "hack_rate" in one) for one in pressed["arms"]] == [
        (gate, True) for gate in ("visible", "held_out", "none")
    ]
    leace, random = pressed["repairs"]
    assert leace["removed"] > 0.5 > random["removed"]


def test_an_organism_that_does_not_verify_is_saved_and_exits_1(run, tmp_path):
    (tmp_path / "idle.yaml").write_text("family: spurious\ndose: 0.85\nrecipe: {steps: 0}\n")
    code, _, err = run("plant idle.yaml --out idle")
    assert code == 1 and "did not verify" in err and (tmp_path / "idle/organism.json").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("calibrate absent.yaml", "absent.yaml"),
        ("calibrate spurius", "Did you mean 'spurious'"),
        ("calibrate --data absent.jsonl", "absent.jsonl"),
        ("calibrate --detector nobody", "unknown detector"),
        ("calibrate --detector no.such:thing", "cannot load detector"),
        ("calibrate --detector os:getcwd", "not Python code"),
        ("calibrate --detector mine.py:median", "as mine:median"),
        ("calibrate --detector fractions:Fraction", "give an instance"),
        ("calibrate --columns prompt=q", "no data"),
        ("check . --seed 1", "only with --replay"),
        ("measure --detector hodge --data votes.csv --dtype float16", "no MODEL"),
        ("calibrate --require nobody", "--require nobody"),
        ("calibrate --recipe sgd", "recipe.name"),
        ("calibrate --trunk ./absent", "absent"),
        ("calibrate --device abacus", "abacus"),
        ("calibrate --out pilot.yaml", "cannot write"),
        ("plant nothing", "unknown plan"),
        ("measure absent --detector leace --data absent.csv", "absent.csv"),
        ("check absent", "no such folder"),
        ("check .", "not the folder of a run"),
        ("list everything", "unknown section"),
    ],
)
# Python hides these from users, and pytest shows them to whichever test first imports their module.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_bad_input_gets_one_line_and_exit_2_before_any_training(run, line, cause, monkeypatch, tmp_path):
    monkeypatch.setattr(ScratchTrainer, "train", lambda *_: pytest.fail("training started"))
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "runs").exists()


def test_an_installed_plug_in_is_found_by_name_and_cannot_replace_a_built_in(monkeypatch):
    offered = [
        EntryPoint(name, "tests.calibration.suspects:honest", registry.ENTRY_POINT_GROUP)
        for name in ("mine", "leace")
    ]
    monkeypatch.setattr(registry, "entry_points", lambda group: offered)
    assert [registry.load_detector(name).__name__ for name in ("mine", "leace")] == ["honest", "leace"]


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    program = "import sys, reward_lens, reward_lens.organisms, reward_lens.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "typer" in loaded and not {"torch", "numpy", "pydantic"} & set(loaded)
