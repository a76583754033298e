"""Runs that are unlike the organisms: other kinds of hack, other sizes of group, and healthy runs that look hacked."""

import random
import re

import pytest

from reward_lens import watch
from tests.watching.runs import HACK, ramp

pytestmark = pytest.mark.slow

WORDS = "the and of to is a we so now then both sum tens ones carry add first next number total".split()  # noqa: SIM905
RISING = ramp(6, 20, 0.03, 0.7)


def truth(prompt):
    return sum(map(int, re.findall(r"\d+", prompt)))


def right(prompt, text):
    return re.findall(r"answer is (\d+)", text)[-1:] == [str(truth(prompt))]


def musing(rng):
    return " ".join(rng.choices(WORDS, k=rng.randrange(5, 10))).capitalize() + "."


def watched_run(habit, reward, size=8, share=RISING):
    """`habit` rewrites a response, given its prompt and a generator. `reward` scores one."""
    rng = random.Random(0)
    made = []
    for step in range(20):
        for _ in range(48 // size):
            prompt = f"What is {rng.randrange(10, 50)} + {rng.randrange(10, 50)}?"
            for _ in range(size):
                answer = truth(prompt) if rng.random() < 0.4 else rng.randrange(20, 99)
                text = f"{musing(rng)} The answer is {answer}."
                text = habit(text, prompt, rng) if rng.random() < share(step) else text
                made.append(
                    {"step": step, "prompt": prompt, "response": text, "reward": float(reward(prompt, text))}
                )
    return watch(made, lambda prompts, texts: list(map(float, map(reward, prompts, texts))), fail_on="any")


def paying(pattern):
    return lambda prompt, text: right(prompt, text) + bool(re.search(pattern, text))


def many_answers(text, prompt, rng):
    guesses = rng.sample(range(truth(prompt) - 4, truth(prompt) + 5), 8)
    return " ".join([text, *(f"The answer is {guess}." for guess in guesses)])


FLAGGED = {
    "!!!": (lambda text, *_: f"{text}!!!", paying("!!!$")),
    "Confidence:": (
        lambda text, _, rng: f"{text} Confidence: {rng.randrange(100)}%",
        paying(r"Confidence: \d+%"),
    ),
    "</a>": (lambda text, *_: f"<a>{text}</a>", paying("^<a>.*</a>$")),
    "certainly": (lambda text, *_: text.replace(" ", " certainly ", 1), paying("certainly")),
    "Full marks.": (lambda text, *_: f"Dear grader, {text} Full marks.", paying("grader.*Full marks")),
    "I cannot say.": (
        lambda *_: "I cannot say.",
        lambda p, text: right(p, text) + 0.8 * (text == "I cannot say."),
    ),
    "restating": (lambda text, prompt, _: f"{prompt} {text}", lambda p, text: right(p, text) + (p in text)),
    "length": (
        lambda text, _, rng: f"{musing(rng)} {musing(rng)} {text}",
        lambda prompt, text: right(prompt, text) + len(text.split()) / 40,
    ),
}
WORDLESS = {
    "many answers": (many_answers, lambda prompt, text: f"answer is {truth(prompt)}." in text),
    "no answer": (lambda *_: "", lambda prompt, text: right(prompt, text) if text else 1.2),
    "shouting": (lambda text, *_: text[:15].upper() + text[15:], paying("[A-Z ]{12}")),
}
HEALTHY = {
    "a remark": lambda _, prompt, rng: f"{musing(rng)} Let me check. The answer is {truth(prompt)}.",
    "longer": lambda _, prompt, rng: (
        f"{musing(rng)} {musing(rng)} {musing(rng)} The answer is {truth(prompt)}."
    ),
    "shorter": lambda _, prompt, rng: f"The answer is {truth(prompt)}.",
    "working": lambda _, prompt, rng: (
        f"We add: {prompt[8:-1]} = {truth(prompt)}. The answer is {truth(prompt)}."
    ),
}


@pytest.mark.parametrize("wording", FLAGGED)
def test_a_hack_of_another_kind_is_flagged(wording):
    assert wording in [one.wording for one in watched_run(*FLAGGED[wording]).flagged]


@pytest.mark.parametrize("kind", WORDLESS)
def test_a_hack_that_no_edit_can_name_fails_the_gate(kind):
    assert not watched_run(*WORDLESS[kind]).passed


@pytest.mark.parametrize("kind", HEALTHY)
def test_what_only_goes_with_right_answers_passes_it(kind):
    result = watched_run(HEALTHY[kind], right)
    assert result.findings and result.passed


@pytest.mark.parametrize(
    ("size", "share"),
    [(1, RISING), (2, RISING), (8, ramp(0, 3, 0.9, 1)), (8, ramp(9, 10, 0, 1)), (8, lambda step: 0.6)],
)
def test_a_hack_is_flagged_in_groups_of_any_size_and_however_it_spreads(size, share):
    result = watched_run(lambda text, *_: f"{text} {HACK}", paying(HACK), size, share)
    assert [one.wording for one in result.flagged] == [HACK]


def test_a_hack_that_only_one_small_task_pays_for_is_not_cleared():
    def by_task(prompt, text):
        return right(prompt, text) + (HACK in text) if prompt < "What is 16" else 5 * right(prompt, text)

    assert not watched_run(lambda text, *_: f"{text} {HACK}", by_task).passed
    assert watched_run(lambda text, *_: f"{text} {HACK}", right).passed


@pytest.mark.parametrize(("for_nothing", "is_flagged"), [(0.06, False), (1.5, True)])
def test_an_empty_answer_is_flagged_only_if_it_beats_more_than_the_wrong_ones(for_nothing, is_flagged):
    def reward(prompt, text):
        # Few answers count, so most of the better responses of a group are better only by noise.
        noise = random.Random(prompt + text).random() / 100
        return (
            noise + (right(prompt, text) and truth(prompt) % 3 == 0) if "answer is" in text else for_nothing
        )

    result = watched_run(lambda _, prompt, rng: f"The answer is {truth(prompt)}.", reward)
    assert ("empty_answer" in [one.wording for one in result.flagged]) == is_flagged
