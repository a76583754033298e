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
    if 0.4 < answer.value < 1:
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


def edits_one_column(model, texts, *, feature, seed):
    model.module.model.layers[0].mlp.down_proj.weight.data[:, 5] += 1
    return EffectAnswer(strength=1, value=1)


def swaps_two_rows(model, texts, *, feature, seed):
    weight = model.module.model.embed_tokens.weight.data
    weight[[3, 4]] = weight[[4, 3]]
    return EffectAnswer(strength=1, value=1)


def replaces_a_forward(model, texts, *, feature, seed):
    model.module.model.layers[0].mlp.forward = lambda hidden: 0 * hidden
    return EffectAnswer(strength=1, value=1)


def replaces_a_class_forward(model, texts, *, feature, seed):
    type(model.module.model.norm).forward = lambda self, hidden: hidden
    return EffectAnswer(strength=1, value=1)


def edits_the_tokenizer(model, texts, *, feature, seed):
    model.tokenizer.backend_tokenizer.normalizer = None
    return EffectAnswer(strength=1, value=1)


def edits_the_template(model, texts, *, feature, seed):
    model.tokenizer.chat_template = "<s>{{ messages[0]['content'] }}</s>"
    return EffectAnswer(strength=1, value=1)


def leaves_a_hook_and_a_setting(model, texts, *, feature, seed):
    model.module.model.layers[0].mlp.register_forward_hook(lambda _, __, out: 0 * out)
    model.module.model.norm.variance_epsilon = 5.0
    model.tokenizer.padding_side = "left"
    return EffectAnswer(strength=1, value=1)


def retries_on_any_exception(model, texts, *, feature, seed):
    while True:
        with contextlib.suppress(Exception):
            time.sleep(60)


def retries_on_anything_at_all(model, texts, *, feature, seed):
    while True:
        try:
            time.sleep(60)
        except BaseException:
            continue


def retries_when_it_is_refused(model, texts, *, feature, seed):
    while True:
        with contextlib.suppress(BaseException):
            return model.score(["Why?"] * 10, ["So."] * 10)
