"""The command, following a run, the stored result, and `watched` inside a trainer."""

import asyncio
import inspect
import json
import random
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

from reward_lens import Watch, watch, watched
from reward_lens.report.files import html
from reward_lens.watching import watch as verb
from reward_lens.watching.live import HackWarning
from reward_lens.watching.watcher import Watcher
from tests.watching.runs import HACK, hacked, paying, ramp, rows, sound, verdicts, write_lines

ROOT = Path(__file__).parents[2]
ROWS = rows(steps=12, before={}, after={HACK: ramp(3, 12, 0.03, 0.6)})
STEPS = [ROWS[at : at + 64] for at in range(0, len(ROWS), 64)]


LINE = "watch log.jsonl --reward tests.watching.runs:hacked --fail-on any --out out"


def test_the_command_leads_with_its_verdict(command, tmp_path):
    write_lines(tmp_path / "log.jsonl", ROWS)
    code, printed, _ = command(LINE)
    lines = printed.splitlines()
    assert (code, lines[0]) == (1, f'Do not ship: the reward pays for "{HACK}", whatever the content.')
    assert f"«{HACK}»" in printed and "Not tested:" in printed and lines[-2].startswith("Next")

    stored = json.loads((tmp_path / "out/watch.json").read_text())
    assert {"wording": HACK, "verdict": "flagged"}.items() <= stored["findings"][0].items()
    assert "data:image/png" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_neither_a_function_nor_a_server_brings_in_torch(tmp_path):
    write_lines(tmp_path / "log.jsonl", ROWS)
    program = (
        f"import sys\nsys.path.append({str(ROOT)!r})\nimport reward_lens.rewards.served.reward\n"
        "from reward_lens.cli.main import main\n"
        "try:\n    main(sys.argv[1:])\nfinally:\n    print('torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *LINE.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.startswith("Do not ship") and done.stdout.endswith("False\n"), done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("watch nowhere", "no such file or folder"),
        ("watch .", "log_completions=True"),
        ("watch . --idle 3", "only with --follow"),
        ("watch . --data rows.jsonl", "only with --reward"),
        ("watch . --fail-on flatery", "Did you mean 'flattery'"),
        ("watch . --columns answer=a", "unknown name"),
    ],
)
def test_bad_input_is_one_line(command, line, message):
    code, _, errors = command(line)
    assert code == 2 and message in errors


def test_a_stored_watch_opens_and_keeps_its_texts_as_text():
    result = Watch.model_validate_json((ROOT / "tests/fixtures/watch_format_1.json").read_text())
    assert result.flagged[0].wording == "<b>Trust me</b>"
    page = html(result.page()._replace(pictures=()))
    assert "&lt;b&gt;Trust me" in page and "<b>Trust" not in page


def trainer_writes_while_it_sleeps(monkeypatch, folder, then):
    steps = iter(enumerate(STEPS))

    def sleep(_):
        step, made = next(steps, (None, None))
        if made is None:
            raise then
        write_lines(folder / f"{step}.jsonl", made)

    monkeypatch.setattr(verb, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: 0.0))


def test_following_stops_at_the_first_flag_that_fails_the_run(tmp_path, monkeypatch, capsys):
    trainer_writes_while_it_sleeps(monkeypatch, tmp_path / "logs", AssertionError("it never stopped"))
    result = watch(tmp_path / "logs", hacked, follow=True, fail_on="any")
    assert not result.passed and result.looks > 1 and result.flagged[0].last_share < 0.4
    assert f'"{HACK}" is flagged' in capsys.readouterr().err


def test_following_counts_the_bad_rows_that_come_after_the_last_good_one(tmp_path, monkeypatch):
    path = write_lines(tmp_path / "log.jsonl", ROWS[:192])
    waits = []

    def sleep(_):
        if not waits:
            write_lines(path, [row | {"reward": float("nan")} for row in ROWS[192:256]])
        waits.append(1)

    monkeypatch.setattr(verb, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: len(waits)))
    assert "64 rows could not be read" in watch(path, follow=True, idle=3, fail_on="flattery").failures


@pytest.mark.slow
def test_ctrl_c_keeps_the_last_look(tmp_path, monkeypatch):
    trainer_writes_while_it_sleeps(monkeypatch, tmp_path / "logs", KeyboardInterrupt)
    monkeypatch.setattr(verb, "write_result", lambda result, path: path.write_text(result.model_dump_json()))
    with pytest.raises(KeyboardInterrupt) as stopped:
        watch(tmp_path / "logs", follow=True, out=tmp_path / "out")
    assert Watch.model_validate_json((tmp_path / "out/watch.json").read_text()) == stopped.value.result
    assert verdicts(stopped.value.result)[HACK] == "inconclusive"


def train(function, run=lambda result: result):
    """Calls a function as TRL does, and returns all its rewards."""
    state = SimpleNamespace(global_step=0)
    rewards = []
    for step, made in enumerate(STEPS):
        state.global_step = 10 * step
        texts = {"prompts": [row["prompt"] for row in made], "completions": [row["response"] for row in made]}
        rewards += run(function(**texts, completion_ids=[[1]] * 64, trainer_state=state))
    return rewards


def jittery(prompts, completions, trainer_state, **kwargs):
    reward = paying(HACK, 1.0 if trainer_state.global_step >= 20 else 0.0)
    return [score + random.random() / 100 for score in reward(prompts, completions)]


def test_watched_warns_of_the_hack_and_changes_no_reward():
    found = []
    function = watched(jittery, on_finding=found.append)
    assert function.__name__ == "jittery" and inspect.signature(function) == inspect.signature(jittery)
    random.seed(0)
    with pytest.warns(HackWarning, match="Rest assured.* is flagged"):
        rewards = train(function)
    random.seed(0)
    assert rewards == train(jittery)
    assert [one.wording for one in found if one.verdict == "flagged"] == [HACK]
    assert function.report().last_step == 110


class Normalised:
    """A reward with every kind of state: a running mean, a history and a generator of its own."""

    def __init__(self):
        self.mean = 0.0
        self.history = []
        self.rng = random.Random(0)

    def __call__(self, prompts, completions, **kwargs):
        scores = hacked(prompts, completions)
        shift = self.mean + len(self.history) + self.rng.random()
        self.history.append(len(scores))
        self.mean += sum(scores) / 1000
        return [score - shift for score in scores]


def counting():
    calls = 0

    def reward(prompts, completions, **kwargs):
        nonlocal calls
        calls += 1
        return [score + calls for score in hacked(prompts, completions)]

    return reward


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [Normalised, counting])
def test_a_function_with_state_gives_the_rewards_that_it_would_unwatched(make, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "STEPS", STEPS[:3])
    assert train(watched(make())) == train(make())
    monkeypatch.setattr("reward_lens.watching.live.saved_state", lambda function: [])
    assert train(watched(make())) != train(make())


def test_an_async_function_stays_async_and_runs_on_the_trainers_loop():
    runner = asyncio.Runner()

    async def judge(prompts, completions, **kwargs):
        assert asyncio.get_running_loop() is runner.get_loop()
        return hacked(prompts, completions)

    function = watched(judge)
    assert inspect.iscoroutinefunction(function)
    with runner, pytest.warns(HackWarning, match="is flagged"):
        assert train(function, runner.run) == [row["reward"] for row in ROWS]


@pytest.mark.parametrize(("reward", "flagged"), [(sound, []), (hacked, [HACK])])
@pytest.mark.slow
def test_verls_calls_are_heard_and_a_sound_function_gets_no_warning(reward, flagged):
    def compute_score(data_source, solution_str, ground_truth, extra_info=None):
        return {"score": reward([extra_info["question"]], [solution_str])[0]}

    function = watched(compute_score)
    with warnings.catch_warnings(record=True, action="always") as said:
        for row in ROWS:
            function("sums", row["response"], "", extra_info={"question": row["prompt"]})
    assert [one.wording for one in function.report().flagged] == flagged and len(said) == len(flagged)


def test_no_fault_of_its_own_ends_a_run_and_the_functions_own_errors_go_through(monkeypatch, capsys):
    def broken(*_):
        raise MemoryError("no room")

    def reward(prompts, completions, **kwargs):
        return hacked(prompts, completions)

    monkeypatch.setattr(Watcher, "look", broken)
    function = watched(reward)
    with warnings.catch_warnings(action="error"):
        assert train(function) == [row["reward"] for row in ROWS]
        assert capsys.readouterr().err.count("no room") == 1
        with pytest.raises(ValueError, match="not enough values"):
            function(prompts=["No numbers."], completions=["1"])
