"""Installs as a user would, outside the checkout."""

import os
import subprocess
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
MICRO = """
import peft, transformer_lens
from reward_lens.organisms import micro_organism_calibration
assert micro_organism_calibration().recovered
"""


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(list(map(str, command)), cwd=folder, env=environment, check=True)


@pytest.mark.slow
def test_the_lowest_declared_versions_run_the_micro_organism(tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [
        f"{wanted.name}=={bound.version}"
        for wanted in map(Requirement, declared)
        for bound in wanted.specifier
        if bound.operator == ">="
    ]
    assert len(lowest) == len(declared)
    venv.create(tmp_path, with_pip=True)
    python = tmp_path / "bin/python"
    run(tmp_path, python, "-m", "pip", "install", "--quiet", "--no-compile", ROOT, *lowest)
    run(tmp_path, python, "-c", MICRO)
    run(tmp_path, python, "-m", "reward_lens", "check", ROOT / "scorecards/micro")
