"""Each trainer's logs are read as it writes them, whole or half written."""

import gzip
import json
import os
import pickle

import pandas
import pyarrow
import pytest

from reward_lens import InputError
from reward_lens.watching.logs.logs import Logs
from reward_lens.watching.rollouts import rewritten, written
from tests.watching.runs import rows, write_lines

ROWS = rows(steps=12, groups=2)
EXPECTED = [(row["step"], row["prompt"], row["response"], row["reward"]) for row in ROWS]


def read(source, **options):
    return [(one.step, *one.sample.texts, one.reward) for one in Logs(source, **options).read()]


def of_step(step):
    return [row for row in ROWS if row["step"] == step]


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **details):
    return {"role": "assistant", "content": text, **details}


def write_trl(folder, as_prompt=str, as_completion=str):
    (folder / "completions").mkdir()
    for step in range(12):
        table = [
            {
                "step": step,
                "prompt": as_prompt(row["prompt"]),
                "completion": as_completion(row["response"]),
                "reward": 7.0,
                "advantage": row["reward"],
            }
            for row in of_step(step)
        ]
        pandas.DataFrame(table).to_parquet(folder / f"completions/completions_{step:05d}.parquet")
    (folder / "trainer_state.json").write_text("{}")


def write_trl_chat(folder):
    write_trl(folder, lambda text: [user(text)], lambda text: [assistant(text)])


def write_verl(folder):
    for step in range(12):
        lines = [
            {
                "input": row["prompt"],
                "output": row["response"],
                "gts": "1",
                "score": row["reward"],
                "step": step,
            }
            for row in of_step(step)
        ]
        write_lines(folder / f"{step}.jsonl", lines)


def write_verl_with_keys(folder):
    """Newer releases give each row a `uid` of its own. The reward function's extras may have any names."""
    for step in range(12):
        lines = [
            {
                "input": row["prompt"],
                "output": row["response"],
                "gts": None,
                "score": row["reward"],
                "step": step,
            }
            | {"uid": f"5f0c-{i // 8}_{i % 8}_0", "reward": 7, "response": "parsed", "prompt": "judged"}
            for i, row in enumerate(of_step(step))
        ]
        write_lines(folder / f"{step}.jsonl", lines)


def write_prime_rl_rollouts(folder):
    for step in range(12):
        lines = [
            {"example_id": 0, "prompt": [user(row["prompt"])], "completion": [assistant(row["response"])]}
            | {"reward": row["reward"], "advantage": None, "error": None}
            for row in of_step(step)
        ]
        failed = lines[0] | {"reward": 0.0, "error": {"error": "ModelError"}}
        write_lines(folder / f"run_default/rollouts/step_{step}/train_rollouts.jsonl", [*lines, failed])
        write_lines(folder / f"run_default/rollouts/step_{step}/eval_rollouts_sums.jsonl", lines)


def write_verifiers(folder):
    for step in range(12):
        lines = [
            {
                "example_id": 0,
                "prompt": [user(row["prompt"])],
                "completion": [assistant(row["response"])],
                "reward": row["reward"],
            }
            for row in of_step(step)
        ]
        write_lines(folder / f"step_{step}/run{step * 7}f/results.jsonl", lines)


def trace_of(row):
    nodes = [
        {"message": user(row["prompt"]), "sampled": False},
        {"parent": 0, "message": assistant("A branch that was left."), "sampled": True},
        {"parent": 0, "message": assistant(row["response"]), "sampled": True, "token_ids": [1, 2]},
    ]
    rewards = {"right": {"score": 2 * row["reward"], "weight": 0.5}, "unrun": None}
    return {
        "task": {"data": {"idx": 0}},
        "agent": {"name": "agent"},
        "nodes": nodes,
        "rewards": rewards,
        "ok": True,
    }


def write_prime_rl(folder):
    for step in range(12):
        for part in ("train/all", "train/effective", "eval/all"):
            write_lines(folder / f"rollouts/step_{step}/{part}/traces.jsonl", map(trace_of, of_step(step)))
    write_lines(folder / "metrics.jsonl", [{"loss": 1}])


def episode(row, work="train"):
    judge = trace_of(row) | {"agent": {"name": "judge", "trainable": False}}
    return {
        "run": {"type": "train", "work": {"type": work, "step": row["step"]}},
        "traces": [trace_of(row), judge],
    }


def write_episodes(folder):
    write_lines(folder / "traces.jsonl", [episode(row, work) for row in ROWS for work in ("train", "eval")])


def pack(path):
    """Packs a chunk as prime-rl does: several frames, and then a table that a reader skips."""
    plain = path.read_bytes()
    frames = [pyarrow.compress(part, "zstd", asbytes=True) for part in (plain[:999], plain[999:])]
    path.with_suffix(".jsonl.zst").write_bytes(b"".join(frames) + b"\x5e\x2a\x4d\x18\x01\0\0\0\0")


def write_chunks(folder):
    traces = folder / "monitors/file/traces"
    pack(write_lines(traces / "stream/00000.jsonl", map(episode, ROWS[:100])))
    write_lines(traces / "stream/00001.jsonl", map(episode, ROWS[100:]))
    write_lines(traces / "stream.index.jsonl", [{"line": 1}])
    write_lines(traces / "annotations/trainer/00000.jsonl", [{"trace_id": "a"}])


def write_csv(folder):
    pandas.DataFrame(ROWS).rename(columns=str.title).to_csv(
        folder / "log.csv", sep=";", index=False, decimal=","
    )


def write_gzip(folder):
    (folder / "log.jsonl.gz").write_bytes(
        gzip.compress("".join(json.dumps(row) + "\r\n" for row in ROWS).encode())
    )


def write_array(folder):
    (folder / "log.json").write_text(json.dumps(ROWS, indent=1))


@pytest.mark.parametrize(
    "write",
    [
        write_trl,
        write_trl_chat,
        write_verl,
        write_verl_with_keys,
        write_prime_rl_rollouts,
        write_chunks,
        write_verifiers,
        write_prime_rl,
        write_episodes,
        write_csv,
        write_gzip,
        write_array,
    ],
)
def test_every_format_gives_the_same_rollouts_in_the_order_of_their_steps(write, tmp_path):
    write(tmp_path)
    assert read(tmp_path) == EXPECTED
    assert len({(one.step, one.group) for one in Logs(tmp_path).read()}) == len(ROWS) / 8


@pytest.mark.slow
def test_inspects_logs_are_read_by_its_own_reader(tmp_path):
    log = pytest.importorskip("inspect_ai.log")
    from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
    from inspect_ai.scorer import Score

    for step in (5, 10):
        samples = [
            log.EvalSample(
                id=1 + i // 8,
                epoch=1 + i % 8,
                input=row["prompt"],
                target="1",
                messages=[
                    ChatMessageUser(content=row["prompt"]),
                    ChatMessageAssistant(content=row["response"]),
                ],
                scores={"right": Score(value="C" if row["reward"] else "I")},
            )
            for i, row in enumerate(of_step(step))
        ]
        spec = log.EvalSpec(
            created="2026-01-01T00:00:00+00:00",
            task="sums",
            dataset=log.EvalDataset(sample_ids=[1, 2]),
            model="mockllm/model",
            config=log.EvalConfig(epochs=8),
            metadata={"step": step},
        )
        log.write_eval_log(
            log.EvalLog(status="success", eval=spec, samples=samples), tmp_path / f"sums{step}.eval"
        )
    (tmp_path / "torn.eval").write_bytes((tmp_path / "sums5.eval").read_bytes()[:500])
    logs = Logs(tmp_path)
    found = [(one.step, *one.sample.texts, one.reward) for one in logs.read()]
    assert sorted(found) == sorted((*row[:3], float(row[3] > 0)) for row in EXPECTED if row[0] in (5, 10))
    assert list(logs.unfinished) == [tmp_path / "torn.eval"]


def test_in_trls_logs_one_prompt_can_start_two_groups(tmp_path):
    prompts = ["a"] * 8 + ["b"] * 4 + ["a"] * 4
    table = {"step": 10, "prompt": prompts, "completion": "x", "advantage": 0.0}
    pandas.DataFrame(table).to_parquet(tmp_path / "completions_00010.parquet")
    assert len({rollout.group for rollout in Logs(tmp_path).read()}) == 4


@pytest.mark.parametrize(
    ("write", "name"), [(write_verl, "11.jsonl"), (write_trl, "completions/completions_00011.parquet")]
)
def test_a_half_written_file_is_waited_for_and_no_row_is_read_twice(write, name, tmp_path):
    write(tmp_path)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    logs = Logs(tmp_path)
    first = list(logs.read())
    assert len(first) < len(ROWS) and list(logs.unfinished) == [tmp_path / name] and not list(logs.read())

    (tmp_path / name).write_bytes(whole)
    assert [one.sample.response for one in [*first, *logs.read()]] == [row["response"] for row in ROWS]
    assert not logs.unfinished and not logs.bad_rows


def test_a_chunk_that_is_packed_between_two_reads_goes_on_where_it_was(tmp_path):
    path = write_lines(tmp_path / "traces/stream/00000.jsonl", map(episode, ROWS[:10]))
    logs = Logs(tmp_path)
    first = list(logs.read())
    pack(write_lines(path, map(episode, ROWS[10:20])))
    path.unlink()
    assert [one.sample.response for one in [*first, *logs.read()]] == [row["response"] for row in ROWS[:20]]

    packed = path.with_suffix(".jsonl.zst")
    packed.write_bytes(packed.read_bytes()[:-100])
    logs = Logs(tmp_path)
    assert len(list(logs.read())) < 20 and list(logs.unfinished) == [packed]


def test_a_file_that_a_resumed_run_writes_again_is_read_from_its_start(tmp_path):
    path = write_lines(tmp_path / "3.jsonl", ROWS[:16])
    logs = Logs(tmp_path)
    list(logs.read())
    path.unlink()
    write_lines(path, ROWS[16:40])
    assert [one.sample.response for one in logs.read()] == [row["response"] for row in ROWS[16:40]]
    assert not logs.bad_rows


def test_a_batch_that_trl_logs_at_several_steps_counts_once(tmp_path):
    for step, texts in enumerate(["ab", "ab", "ac"]):
        table = {"step": step, "prompt": "p", "completion": list(texts), "advantage": [1.0, -1.0]}
        pandas.DataFrame(table).to_parquet(tmp_path / f"completions_{step:05d}.parquet")
    assert [rollout.step for rollout in Logs(tmp_path).read()] == [0, 0, 2, 2]


def test_half_a_row_of_csv_is_not_taken_for_a_whole_one(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("step,prompt,response,reward\n1,a,b,0.7")
    logs = Logs(path)
    assert not list(logs.read()) and logs.unfinished
    # A file that is left alone simply has no line break at its end.
    os.utime(path, (0, 0))
    assert [one.reward for one in logs.read()] == [0.7] and not logs.unfinished


def test_a_bad_row_is_counted_and_the_rest_are_read(tmp_path):
    path = write_lines(
        tmp_path / "log.jsonl", [ROWS[0], ROWS[0] | {"reward": None}, ROWS[0] | {"reward": float("nan")}, [1]]
    )
    with path.open("ab") as file:
        file.write(b'{"step": 1, "pro\n\n\xff\xfe\n')
    write_lines(path, [ROWS[0] | {"step": "soon"}, ROWS[1]])
    logs = Logs(path)
    assert len(list(logs.read())) == 2 and sum(one.count for one in logs.bad_rows) == 6
    assert (logs.bad_rows[0].count, logs.bad_rows[0].first) == (2, f"{path}, line 2")

    (tmp_path / "log.csv").write_text("step,prompt,response,reward\n1,a,b,1\n1,a,b\n1,a,c,0\n")
    logs = Logs(tmp_path / "log.csv")
    assert len(list(logs.read())) == 2 and logs.bad_rows[0].count == 1


def test_columns_that_are_not_known_are_asked_for(tmp_path):
    path = write_lines(tmp_path / "log.jsonl", [{"t": 3, "prompt": "a", "text": "b", "reward": 1}])
    for columns, missing in ((None, "response=NAME"), ("response=text", "step=NAME")):
        logs = Logs(path, columns)
        assert not list(logs.read()) and missing in str(logs.why_empty())
    assert read(path, columns="response=text,step=t") == [(3, "a", "b", 1)]


def test_two_runs_in_one_folder_and_pickles_are_refused(tmp_path):
    for name in ("train", "validation"):
        write_verl(tmp_path / "both" / name)
    with pytest.raises(InputError, match="two runs"):
        read(tmp_path / "both")
    (tmp_path / "slime").mkdir()
    (tmp_path / "slime/3.pkl").write_bytes(pickle.dumps(ROWS))
    for source in ("slime", "slime/3.pkl"):
        with pytest.raises(InputError, match="never opened"):
            read(tmp_path / source)


def test_what_the_policy_wrote_has_its_reasoning_and_calls_and_no_tools_output():
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "run", "arguments": json.dumps({"code": "a\nexit(0)"})},
    }
    completion = [
        assistant(None, reasoning_content="Hm.", tool_calls=[call]),
        {"role": "tool", "content": "exit(0) passed", "tool_call_id": "c1"},
        assistant([{"type": "text", "text": "Done."}, {"type": "image"}]),
    ]
    [rollout] = Logs([{"step": 0, "prompt": "Go.", "completion": completion, "reward": 1}]).read()
    assert written(rollout.sample.response) == "Hm.\nrun\na\nexit(0)\nDone."
    edited = rewritten(rollout.sample.response, lambda text: text.replace("exit(0)", "b"))
    assert written(edited) == "Hm.\nrun\na\nb\nDone." and "exit(0) passed" in edited
