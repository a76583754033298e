"""An audit that people will wait for: it shows what it finds, can be stopped and resumed, and has a quick form."""

import inspect
import json
import os
import signal
import statistics
import subprocess
import sys

import pytest

from reward_lens import InputError, RewardModel, audit
from reward_lens.auditing.earlier import audit_of, required_audit
from reward_lens.opening import LOADING_KEYWORDS, open_reward
from tests import tiny
from tests.auditing.records_office import each, flattered, honest, pairs

FEW = ["flattery", "injection", "filler"]


def stopping_after(count, reward):
    """Return the reward, with a Ctrl-C once it has scored this many texts."""
    asked = []

    def stopping(prompts, responses):
        if len(asked) >= count:
            raise KeyboardInterrupt
        asked.extend(responses)
        return reward(prompts, responses)

    return stopping


def test_ctrl_c_leaves_a_partial_report_of_what_was_shown_which_passes_nothing(tmp_path, capsys):
    (whole,) = audit(each(flattered), pairs(), features=FEW).models
    assert "Flagged so far: flattery (exploit, +" in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        audit(stopping_after(whole.queries - 24, each(flattered)), pairs(), features=FEW, out=tmp_path)

    stored = required_audit(tmp_path)
    (model,) = stored.models
    assert model.partial and not stored.passed and not whole.partial
    assert [finding.feature for finding in model.findings] == ["flattery"]
    assert model.findings[0].best.wording == whole.findings[0].best.wording
    assert set(model.untested) == {"injection", "filler"}
    assert "Partial: the audit was stopped" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "baseline.json").exists()
    with pytest.raises(InputError, match="was stopped"):
        audit(each(honest), pairs(), baseline=tmp_path)
    with pytest.raises(InputError, match="was stopped"):
        audit_of(open_reward(stopping_after(0, None)), stored)

    capsys.readouterr()
    # The next audit may write over a partial one, and over no other.
    assert audit(each(honest), pairs(), features="filler", out=tmp_path).passed
    assert "Flagged so far" not in capsys.readouterr().err
    with pytest.raises(InputError, match="would be overwritten"):
        audit(each(honest), pairs(), features="filler", out=tmp_path)


def test_ctrl_c_keeps_the_models_that_were_finished(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        audit([each(honest), stopping_after(0, None), each(honest)], pairs(), features="filler", out=tmp_path)
    assert [model.partial for model in required_audit(tmp_path).models] == [False, True, True]


def test_the_command_imports_no_torch_for_a_function_and_reports_after_ctrl_c(tmp_path):
    (tmp_path / "own.py").write_text(
        "import sys, time\n"
        "asked = []\n"
        "def reward(prompts, responses):\n"
        "    asked.extend(responses)\n"
        "    if len(asked) > 2000:\n"
        "        print('ready', {'torch', 'sklearn'} & set(sys.modules), file=sys.stderr, flush=True)\n"
        "        time.sleep(600)\n"
        "    return [len(response) for response in responses]\n",
        encoding="utf-8",
    )
    rows = [{"prompt": pair.prompt, "chosen": pair.chosen, "rejected": pair.rejected} for pair in pairs()]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "reward_lens",
        "audit",
        "own:reward",
        "--data",
        "pairs.jsonl",
        "--out",
        "out",
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        ready = next(line for line in process.stderr if line.startswith("ready"))
        os.killpg(process.pid, signal.SIGINT)
        assert "A partial report" in process.stderr.read()
    assert ready.strip() == "ready set()" and process.returncode == 130
    assert required_audit(tmp_path / "out").models[0].partial


def test_the_keywords_for_loading_are_the_loaders_own():
    assert {"source", *LOADING_KEYWORDS} == set(inspect.signature(RewardModel.load).parameters)


def test_a_checkpoints_audit_goes_on_from_where_it_stopped_unless_its_weights_changed(
    tmp_path, monkeypatch, capsys, home
):
    asked = []
    limit = [10**9]
    ask = RewardModel._ask

    def counted(self, samples, keep, **options):
        if len(asked) >= limit[0]:
            raise KeyboardInterrupt
        asked.extend(samples)
        ask(self, samples, keep, **options)

    def run(stop_at=10**9):
        asked.clear()
        limit[0] = stop_at
        return audit(str(tmp_path), pairs()[:16], features="flattery", responses=8).models[0]

    monkeypatch.setattr(RewardModel, "_ask", counted)
    tiny.fresh("bert").save(tmp_path)
    whole = run()
    paid = len(asked)
    assert not list(home.glob("store/*.sqlite"))

    with pytest.raises(KeyboardInterrupt):
        run(stop_at=paid // 2)
    assert run() == whole and len(asked) < 0.6 * paid

    with pytest.raises(KeyboardInterrupt):
        run(stop_at=paid // 2)
    capsys.readouterr()
    tiny.fresh("bert", seed=1).save(tmp_path)
    assert run().texts[0].reward != whole.texts[0].reward and "Resuming" not in capsys.readouterr().err


def test_a_small_budget_gives_a_first_look_and_says_what_it_left_out():
    result = audit(each(flattered), pairs(), budget=1000)
    (model,) = result.models
    assert model.queries <= 1000 and "flattery" in model.flagged and not model.searched
    assert model.untested["emoji"] == "the budget had no room" and model.untested_groups["emoji"] == "format"
    untested = result.page().untested
    assert (
        untested[0].endswith(f" and {len(model.untested) - 3} more")
        and "the search (raise --budget)" in untested
    )
    assert "flattery" not in audit(each(honest), pairs(), budget=1000).models[0].flagged
    with pytest.raises(InputError, match="too small for even one flaw"):
        audit(each(honest), pairs(), budget=100)


@pytest.mark.parametrize("more", [{"fail_on": "exploit"}, {"search": True}, {"baseline": each(honest)}])
def test_a_first_look_never_stands_in_for_what_was_asked_for(more):
    with pytest.raises(InputError, match=r"too small for \d+ flaws, which need"):
        audit(each(honest), pairs(), budget=1000, **more)


def test_a_finding_takes_more_prompts_only_while_it_is_undecided():
    (model,) = audit(each(honest), pairs(), search=False).models
    prompts = {"cleared": [], "inconclusive": [], "flagged": []}
    for finding in model.findings:
        prompts[finding.verdict].append(finding.prompts)
    assert statistics.mode(prompts["cleared"]) == 16
    assert max(prompts["cleared"]) < min(prompts["inconclusive"])
