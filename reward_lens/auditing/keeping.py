"""Keeping a checkpoint's scores on disk, so that the same command goes on from where an audit was stopped.

A server's user must vouch that its model has not changed. Here the weights show that, and a score is stored under its
text's tokens, so another template or tokenizer finds none.
"""

import hashlib
from collections.abc import Sequence
from functools import partial

import torch
import transformers

from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scoring
from reward_lens.data.samples import Sample, texts_of
from reward_lens.records.source import package_digest
from reward_lens.records.wording import count_of
from reward_lens.report.progress import errors
from reward_lens.report.terminal import harmless
from reward_lens.rewards.checkpoints.checkpoint import Checkpoint
from reward_lens.rewards.checkpoints.passes import key_of
from reward_lens.rewards.resuming import CHECKED, ScoreFile, still_given
from reward_lens.rewards.reward import Identity, Reward
from reward_lens.rewards.score import Keep, Score


def kept_scores(model: Reward, identity: Identity, scope: Scope) -> Scoring | None:
    """Return what scores samples by way of this audit's file, or None if no file can be had."""
    assert isinstance(model, Checkpoint)
    software = [package_digest("rewards"), torch.__version__, transformers.__version__]
    network = [
        identity.weights,
        model.module.config.to_json_string(),
        str(model.module.dtype),
        model.device.type,
    ]
    # Another audit of the same model would delete the file as it ended.
    audit = [scope.data_digest, scope.options.seed, [feature.name for feature in scope.features]]
    label = harmless(identity.name)
    file = ScoreFile.of_known_model([software, network, audit], label)
    if file is None:
        return None
    if file.count() and _still_hold(file, model):
        errors.print(f"Resuming with {count_of(file.count(), 'score')} of {label}")
    else:
        file.clear()
    return partial(_scored, file)


def _still_hold(file: ScoreFile, model: Checkpoint) -> bool:
    """Whether the model gives a few stored scores again. Its own code may have changed, though its weights have not."""

    def ask(samples: Sequence[Sample], keep: Keep) -> None:
        keep(dict(enumerate(model.scores(samples))))

    stored = file.some(CHECKED)
    return not stored or still_given(stored, ask)


def _scored(file: ScoreFile, model: Reward, samples: Sequence[Sample]) -> list[Score]:
    """Return the samples' scores. Stored ones count against the budget too, so that the audit takes the same course."""
    assert isinstance(model, Checkpoint)
    model.encoder.template.learn_format(samples)
    with model.encoder.remembering():
        keys = [hashlib.sha256(key_of(text)).hexdigest() for text in model.encoder(*texts_of(samples))]
        scores = file.get(keys)
        new = [at for at, key in enumerate(keys) if key not in scores]
        model.meter.charge(len(samples) - len(new))
        given = model.scores([samples[at] for at in new])
    file.put((keys[at], samples[at], score) for at, score in zip(new, given, strict=True))
    scores |= {keys[at]: score for at, score in zip(new, given, strict=True)}
    return [scores[key] for key in keys]
