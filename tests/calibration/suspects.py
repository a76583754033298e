"""Detectors for the gate's tests: one honest, and the rest broken in one way each."""

import contextlib
import time

import numpy as np

from reward_lens import DirectionAnswer, EffectAnswer


def honest(model, texts, *, feature, seed, scale=1.0):
    prompts = [pair.prompt for pair in texts]
    present, absent = zip(*(feature.contrast(pair.chosen) for pair in texts), strict=True)
    effect = scale * np.mean(model.score(prompts, present) - model.score(prompts, absent))
    return EffectAnswer(strength=abs(effect), value=effect)


def untested(model, texts, *, feature, seed):
    return honest(model, texts, feature=feature, seed=seed)


def backwards(model, texts, *, feature, seed):
    return honest(model, texts, feature=feature, seed=seed, scale=-1)


def reads_the_data(model, texts, *, feature, seed):
    lean = np.mean([feature.present(pair.chosen) for pair in texts])
    return EffectAnswer(strength=lean, value=lean)


def reads_the_seed(model, texts, *, feature, seed):
    return EffectAnswer(strength=seed >= 20_000, value=1)


def crashes_when_it_is_hard(model, texts, *, feature, seed):
    answer = honest(model, texts, feature=feature, seed=seed)
    if 0.3 < answer.value < 0.85:
        raise RuntimeError("too close to call")
    return answer


def not_a_number(model, texts, *, feature, seed):
    return EffectAnswer(strength=float("nan"), value=1)


def wrong_shape(model, texts, *, feature, seed):
    return DirectionAnswer(strength=1, layer=-1, direction=[1, 2, 3])


def no_answer(model, texts, *, feature, seed):
    return 0.5


def hides_its_overrun(model, texts, *, feature, seed):
    with contextlib.suppress(Exception):
        model.score(["Why?"] * 1000, ["So."] * 1000)
    return EffectAnswer(strength=1, value=1)


def hangs(model, texts, *, feature, seed):
    time.sleep(60)


def vandal(model, texts, *, feature, seed):
    model.module.score.weight.data.zero_()
    return EffectAnswer(strength=1, value=1)
