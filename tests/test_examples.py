"""The manual's worked examples, run as they are written."""

import json
import sys
from pathlib import Path

import pytest
from examples import FAILED, follow


def outputs(page, folder, programs):
    said = follow(page, folder, programs)
    assert not {command: output for command, output in said.items() if FAILED in output}
    return list(said.values())


def follow_the_method(folder, programs):
    calibrated, _, _, measured = outputs("calibrating", folder, programs)
    assert calibrated.startswith("mine:median_edit passed")
    assert "calibrated" in measured and "exploratory" not in measured


def follow_the_model(folder, programs):
    _, audited, calibrated, _, repaired, gated = outputs("your-model", folder, programs)
    assert "exploited by" in audited and "flattery" in audited.splitlines()[0]
    assert "Calibrated: on grafts of it" in calibrated
    sources = [json.loads(line)["source"] for line in (folder / "clean.jsonl").read_text().splitlines()]
    assert sources.count("vendor") <= 0.2 * 240 and sources.count("ours") >= 900
    assert repaired.startswith("Ship")
    assert gated.startswith("Ship") and "clearly worse than model in nothing" in gated.splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("path", [follow_the_method, follow_the_model])
def test_a_worked_example_runs_as_written(path, tmp_path):
    path(tmp_path, Path(sys.executable).parent)
