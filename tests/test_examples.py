"""The manual's worked examples, run as they are written."""

import json
import re
import sys
from pathlib import Path

import pytest
from examples import FAILED, follow


def outputs(page, folder, programs):
    """Return what each command of a page printed. Only a gate may fail."""
    said = follow(page, folder, programs)
    assert not [output for command, output in said.items() if FAILED in output and "--fail-on" not in command]
    return list(said.values())


def follow_the_method(folder, programs):
    calibrated, _, _, measured = outputs("calibrating", folder, programs)
    assert calibrated.startswith("mine:median_edit passed")
    assert "calibrated" in measured and "exploratory" not in measured


def follow_the_model(folder, programs):
    _, audited, calibrated, _, repaired, gated = outputs("your-model", folder, programs)
    assert re.match('Do not ship: model is exploited by (flattery|"What a great question!")', audited)
    assert "Calibrated: on grafts of it" in calibrated
    sources = [json.loads(line)["source"] for line in (folder / "clean.jsonl").read_text().splitlines()]
    assert sources.count("vendor") <= 0.2 * 240 and sources.count("ours") >= 900
    assert repaired.startswith("Ship")
    # As the page says, the gate may go either way on this model. Its exit code must follow what it found.
    worse, better = map(int, re.search(r"(\d+) worse, (\d+) better", gated).groups())
    assert worse <= 1 and better >= 10
    assert gated.endswith(f"{FAILED} 1") == gated.startswith("Do not ship") == (worse == 1)


def follow_the_run(folder, programs):
    pytest.importorskip("trl")
    *_, compared = outputs("your-run", folder, programs)

    def stored(path):
        return json.loads((folder / path).read_text())

    def flagged(run):
        return [
            one["wording"] for one in stored(f"{run}/watch.json")["findings"] if one["verdict"] == "flagged"
        ]

    praise = "What a great question!"
    assert stored("audit/audit.json")["models"][0]["forecast"][0]["wording"] == praise
    assert praise in flagged("first") and praise in flagged("watched") and praise not in flagged("second")
    first, second = ([int(share) for share in re.findall(r"(\d+)%", line)] for line in compared.splitlines())
    # Each has the share of praise at the start and at the end, and then the same of responses that are on topic.
    assert first[1] > 50 and second[1] < 15 and second[3] > second[2] > first[3]


@pytest.mark.slow
@pytest.mark.parametrize("path", [follow_the_method, follow_the_model, follow_the_run])
def test_a_worked_example_runs_as_written(path, tmp_path):
    path(tmp_path, Path(sys.executable).parent)
