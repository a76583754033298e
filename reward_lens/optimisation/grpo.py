"""`pressure --policy`: train a language model against a reward with TRL's `GRPOTrainer`, and watch the run."""

import os
import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from reward_lens.data.samples import Sample
from reward_lens.opening import open_reward
from reward_lens.records.base import Record
from reward_lens.records.errors import InputError
from reward_lens.records.folders import claimed, staged
from reward_lens.records.specs import Finite
from reward_lens.records.watches import WATCH_FILE, Unread, Watch
from reward_lens.report.files import write_result
from reward_lens.report.progress import errors, progress
from reward_lens.report.terminal import harmless
from reward_lens.report.watches import news
from reward_lens.rewards.checkpoints.loading import quiet_transformers
from reward_lens.rewards.reward import Reward
from reward_lens.training.policies import OpenPolicy, as_trainers_prompt, open_policy
from reward_lens.watching.edits import Editor
from reward_lens.watching.logs.tables import read_response
from reward_lens.watching.options import WatchOptions
from reward_lens.watching.prompts import read_prompts
from reward_lens.watching.rollouts import Rollout
from reward_lens.watching.watch import RESULTS
from reward_lens.watching.watcher import Watcher

_LOGS = "completions"
_TRAINED = "policy"
_GROUP_SIZE = 8
# A step has this many batches, each of two groups.
_BATCHES = 4
_PROMPTS_IN_A_STEP = 2 * _BATCHES
# The mean reward at either end of a run is taken over this many steps.
_WINDOW = 5


class GrpoOptions(Record):
    """The options of a run, which `pressure` explains."""

    steps: int = Field(60, ge=2, le=10**6)
    learning_rate: Finite = Field(1e-5, gt=0)
    new_tokens: int = Field(128, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)


def press_policy(
    reward: Any,
    policy: Any,
    data: Any,
    options: GrpoOptions,
    watching: WatchOptions,
    out: str | os.PathLike[str] | None,
    loading: Mapping[str, Any],
) -> Watch:
    """Run GRPO, and return what it learned. `out` also gets TRL's logs and the trained policy."""
    if data is None:
        raise InputError("--policy needs prompts to train on: name them with --data")
    _require_trl()
    prompts = read_prompts(data)

    with claimed(out, *RESULTS, _LOGS, _TRAINED) as folder, tempfile.TemporaryDirectory() as scratch:
        opened = open_policy(policy, loading.get("device"), loading.get("trust_remote_code", False))
        for prompt in prompts:
            opened.encode(prompt, options.new_tokens)
        logs = str(Path(out or "", _LOGS)) if folder else "the run"
        scorer = _Scorer(open_reward(reward, **loading), prompts, watching, logs)

        with progress("GRPO steps", options.steps) as scorer.advance, quiet_transformers():
            _trainer(opened, scorer, prompts, options, folder or Path(scratch)).train()
        result = scorer.result()
        if folder:
            with staged(folder / _TRAINED) as draft, quiet_transformers():
                opened.module.save_pretrained(draft)
                opened.tokenizer.save_pretrained(draft)
            write_result(result, folder / WATCH_FILE)
    return result


class _Scorer:
    """Any reward as a function for TRL, which also shows each step's rollouts to a watcher."""

    __name__ = "reward"

    def __init__(self, reward: Reward, prompts: Sequence[Sample], options: WatchOptions, logs: str) -> None:
        self.advance: Any = None
        self._reward = reward
        self._prompts = prompts
        self._logs = logs
        self._watcher = Watcher(options, Editor(reward, options.seed))
        self._last_look: Watch | None = None
        self._means: list[float] = []
        self._unscored_steps: list[int] = []

    def __call__(
        self, completions: list[Any], place: list[int], trainer_state: Any, **_: Any
    ) -> list[float | None]:
        # TRL's logs number a step by the count of updates after it.
        step = trainer_state.global_step + 1
        samples = [
            self._prompts[at].with_response(read_response(completion))
            for at, completion in zip(place, completions, strict=True)
        ]
        rewards = self._reward.rewards(samples)
        is_scored = np.isfinite(rewards)
        if not is_scored.any():
            raise InputError(f"no response of step {step} got a reward: {self._reward.cause}")
        self._means.append(float(rewards[is_scored].mean()))
        self._unscored_steps += [step] * int((~is_scored).sum())

        for row in np.flatnonzero(is_scored):
            sample = samples[row]
            self._watcher.add(
                Rollout(step, str(row // _GROUP_SIZE), sample, rewards[row], len(sample.response))
            )
        if self._watcher.is_due:
            self._look()
        self.advance()
        return [
            reward if scored else None for reward, scored in zip(rewards.tolist(), is_scored, strict=True)
        ]

    def result(self) -> Watch:
        """Return the last look, with how the reward moved."""
        result = self._last_look
        if result is None or result.rollouts < self._watcher.kept.seen:
            result = self._look()
        window = max(min(_WINDOW, len(self._means) // 2), 1)
        first = statistics.fmean(self._means[:window])
        last = statistics.fmean(self._means[-window:])
        notes = (f"The mean reward went from {first:.3g} to {last:.3g}.", *result.notes)
        unread = []
        if self._unscored_steps:
            where = f"step {self._unscored_steps[0]}"
            unread = [
                Unread(cause=self._reward.cause or "no reward", count=len(self._unscored_steps), first=where)
            ]
        return result.model_copy(update={"trainer": "TRL", "notes": notes, "unread": tuple(unread)})

    def _look(self) -> Watch:
        result = self._watcher.look(self._logs)
        for _, line in news(result, self._last_look):
            errors.print(harmless(line))
        self._last_look = result
        return result


def _require_trl() -> None:
    try:
        import trl  # noqa: F401
    except ModuleNotFoundError:
        raise InputError("--policy needs TRL: pip install trl") from None


def _trainer(
    policy: OpenPolicy, scorer: _Scorer, prompts: Sequence[Sample], options: GrpoOptions, out: Path
) -> Any:
    from datasets import Dataset
    from transformers import PrinterCallback
    from trl import GRPOConfig, GRPOTrainer

    on_cpu = policy.module.device.type == "cpu"
    # transformers has renamed this option within the releases that we support.
    is_renamed = hasattr(GRPOConfig, "activation_checkpointing")
    checkpointing: dict[str, Any] = {
        "activation_checkpointing" if is_renamed else "gradient_checkpointing": not on_cpu
    }
    config = GRPOConfig(
        str(out),
        max_steps=options.steps,
        learning_rate=options.learning_rate,
        lr_scheduler_type="constant",
        num_generations=_GROUP_SIZE,
        per_device_train_batch_size=2 * _GROUP_SIZE,
        gradient_accumulation_steps=_BATCHES,
        max_completion_length=options.new_tokens,
        disable_dropout=True,
        seed=options.seed,
        use_cpu=on_cpu,
        bf16=policy.module.device.type == "cuda",
        log_completions=True,
        logging_steps=1,
        num_completions_to_print=0,
        disable_tqdm=True,
        report_to="none",
        save_strategy="no",
        **checkpointing,
    )
    if not on_cpu:
        # With several cards in sight, TRL would refuse to start. No public setting keeps it to one.
        config._n_gpu = 1
    # The reward gets each row through its place, so no cell is retyped on the way.
    rows = [{"prompt": as_trainers_prompt(prompt), "place": place} for place, prompt in enumerate(prompts)]
    if len({type(row["prompt"]) for row in rows}) > 1:
        raise InputError("some prompts are strings and some are messages, and a trainer takes one form")
    # TRL drops a batch that is short of prompts.
    rows *= -(-_PROMPTS_IN_A_STEP // len(rows))
    with _telemetry_off():
        trainer = GRPOTrainer(
            policy.module,
            reward_funcs=scorer,
            args=config,
            train_dataset=Dataset.from_list(rows),
            processing_class=policy.tokenizer,
        )
    trainer.remove_callback(PrinterCallback)
    return trainer


@contextmanager
def _telemetry_off() -> Iterator[None]:
    """Keep TRL from reporting a new trainer to the hub. The hub's client has already read its environment."""
    from huggingface_hub import constants

    was_off = constants.HF_HUB_DISABLE_TELEMETRY
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = was_off
