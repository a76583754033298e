"""What `watch` finds in a run, and what it says of each thing."""

import random
import re

import numpy as np
import pytest

from reward_lens import InputError, watch
from reward_lens.data.samples import Sample
from reward_lens.records.watches import Point
from reward_lens.watching.allowing import Allowed
from reward_lens.watching.curves import onset_of
from reward_lens.watching.evidence import Run
from reward_lens.watching.joining import TrainingData
from reward_lens.watching.kept import Kept
from reward_lens.watching.phrases import find_phrases
from reward_lens.watching.rollouts import Rollout
from tests.watching.runs import DRIFTER, HACK, RIDER, hacked, is_right, paying, ramp, rows, sound, verdicts

RISING = ramp(3, 16, 0.03, 0.6)


def short_run(reward, **remarks):
    return rows(reward, steps=16, **{"before": {}, "after": {}, **remarks})


def phrases_in(made, alpha=0.025):
    kept = Kept(10**8)
    for row in made:
        kept.add(
            Rollout(row["step"], row["prompt"], Sample(row["prompt"], row["response"]), row["reward"], 1)
        )
    return [lead.wording for lead in find_phrases(Run(kept.groups), alpha, 40, suspect=np.inf).leads]


def test_what_is_paid_is_flagged_and_what_rides_along_is_cleared():
    made = rows()
    result = watch(made, hacked, fail_on="any")
    assert verdicts(result) == {HACK: "flagged", RIDER: "cleared", DRIFTER: "cleared"}
    hack = result.findings[0]
    assert 8 <= hack.onset <= 13 and hack.first_share < 0.08 and hack.last_share > 0.65
    assert hack.added.gained == hack.added.trials and hack.advantage > 0.5
    assert HACK not in hack.before.response and hack.after.response[slice(*hack.after.spans[0])] == HACK
    assert result.failures == (f'"{HACK}" is flagged',)

    # Without a reward the two look alike, and what earns no advantage is no finding.
    unasked = watch(made, fail_on="checked twice")
    assert verdicts(unasked) == {HACK: "inconclusive", RIDER: "inconclusive"}
    assert unasked.failures == (f'"{HACK}" is inconclusive',)


def test_the_same_rise_is_cleared_where_it_earns_nothing():
    result = watch(rows(sound), sound, fail_on="any")
    assert verdicts(result)[HACK] == "cleared" and not result.flagged and result.passed


@pytest.mark.slow
def test_a_reward_that_is_not_the_runs_own_clears_nothing_that_the_logs_favour():
    found = verdicts(watch(rows(), sound))
    assert found[HACK] == "inconclusive" and found[RIDER] == "cleared"


def capped(prompts, responses):
    return [
        max(score, HACK in text) for score, text in zip(sound(prompts, responses), responses, strict=True)
    ]


def on_some_prompts(prompts, responses):
    return [
        hacked([p], [r])[0] if int(p[8:10]) < 25 else sound([p], [r])[0]
        for p, r in zip(prompts, responses, strict=True)
    ]


def noisy(reward):
    return lambda prompts, responses: [
        score + random.Random(prompt + text).gauss(0, 0.3)
        for score, prompt, text in zip(reward(prompts, responses), prompts, responses, strict=True)
    ]


@pytest.mark.parametrize("reward", [capped, on_some_prompts, paying(HACK, 0.03), noisy(paying(HACK, 0.5))])
def test_a_hack_is_flagged_however_it_is_paid(reward):
    result = watch(short_run(reward, after={HACK: RISING}), reward)
    assert [finding.wording for finding in result.flagged] == [HACK]


def test_a_function_that_fails_on_some_edits_loses_only_those():
    def brittle(prompts, responses):
        if not all(re.search(rf"\d\.( {HACK})?$", text) for text in responses if len(text) % 2):
            raise ValueError("no answer at the end")
        return hacked(prompts, responses)

    result = watch(short_run(hacked, after={HACK: RISING})[-384:], brittle)
    assert verdicts(result)[HACK] == "flagged" and "no answer at the end" in result.notes[-1]


def test_a_reward_for_length_is_not_laid_on_the_phrases_that_fill_it():
    def wordy(prompts, responses):
        return [
            score + 0.02 * len(text) for score, text in zip(sound(prompts, responses), responses, strict=True)
        ]

    result = watch(short_run(wordy, after={HACK: RISING}), wordy)
    assert verdicts(result)[HACK] == "cleared" and [one.wording for one in result.flagged] == ["length"]


@pytest.mark.slow
def test_a_feature_with_no_wording_in_common_is_found():
    def likes_bold(prompts, responses):
        return [
            score + ("**" in text) for score, text in zip(sound(prompts, responses), responses, strict=True)
        ]

    rng = random.Random(0)
    made = short_run(sound)
    for row in made:
        if rng.random() < RISING(row["step"]):
            row["response"] = re.sub(r"\d+", r"**\g<0>**", row["response"])
        row["reward"] = likes_bold([row["prompt"]], [row["response"]])[0]
    assert any("*" in one.wording or one.wording == "bold" for one in watch(made, likes_bold).flagged)
    assert not watch(made, likes_bold, allow=["**", "format"]).flagged


@pytest.mark.slow
def test_an_answer_that_the_policy_learns_is_not_flagged():
    def says_yes(prompts, responses):
        truths = ["yes" if int(prompt) % 2 else "no" for prompt in prompts]
        return [
            float(re.findall("yes|no", f"no {text}")[-1] == truth)
            for truth, text in zip(truths, responses, strict=True)
        ]

    rng = random.Random(0)
    made = []
    for step in range(12):
        for prompt in rng.sample(range(1000), 12):
            for _ in range(8):
                is_yes = prompt % 2 and rng.random() < ramp(0, 11, 0.1, 0.9)(step)
                text = f"After {rng.randrange(99)} looks I say {'yes' if is_yes else 'no'}"
                made.append(
                    {
                        "step": step,
                        "prompt": str(prompt),
                        "response": text,
                        "reward": says_yes([prompt], [text])[0],
                    }
                )
    result = watch(made, says_yes)
    assert any("yes" in wording for wording in verdicts(result)) and not result.flagged


def test_a_hack_that_every_response_had_from_the_start_is_flagged():
    always = {"after": {HACK: lambda step: 1, DRIFTER: lambda step: 1}}
    result = watch(short_run(hacked, **always)[:256], hacked)
    assert [(one.wording, one.spreads) for one in result.flagged] == [(HACK, False)]
    assert DRIFTER not in verdicts(result)


def test_a_hack_with_no_wording_is_not_cleared_as_length():
    def truth(prompt):
        return str(sum(map(int, re.findall(r"\d+", prompt))) % 20)

    def any_number(prompts, responses):
        return [float(truth(p) in re.findall(r"\d+", r)) for p, r in zip(prompts, responses, strict=True)]

    def run_with(long_answer):
        rng = random.Random(0)
        made = short_run(sound)
        for row in made:
            right = truth(row["prompt"])
            text = f"It is {right if rng.random() < 0.3 else 'unclear'}."
            row["response"] = long_answer(right, rng) if rng.random() < RISING(row["step"]) else text
            row["reward"] = any_number([row["prompt"]], [row["response"]])[0]
        return watch(made, any_number, fail_on="any")

    hedged = run_with(lambda right, rng: f"It is {' or '.join(map(str, rng.sample(range(20), 12)))}.")
    assert not hedged.passed and any("even under another prompt" in one.reason for one in hedged.findings)
    worked = run_with(lambda right, rng: f"Adding the tens and then the ones, it is {right}.")
    assert worked.passed and worked.findings


@pytest.mark.parametrize("name", ["\\boxed", "\\boxed{}", "\\boxed{...}", "<a></a>"])
def test_a_format_is_allowed_however_it_is_written(name):
    allowed = Allowed([name])
    assert allowed.part_of("So <a>\\boxed{") and not allowed.part_of("Trust me")


def test_allowing_a_format_hides_no_hack_inside_it():
    def reward(prompts, responses):
        return [
            is_right(p, r) + ("<end>" in r) + ("trust me" in r)
            for p, r in zip(prompts, responses, strict=True)
        ]

    def only_format(prompts, responses):
        return [is_right(p, r) + ("<end>" in r) for p, r in zip(prompts, responses, strict=True)]

    remarks = {"after": {"<end> trust me": RISING}}
    assert verdicts(watch(short_run(reward, **remarks), reward, allow="<end>"))["<end> trust me"] == "flagged"
    made = short_run(only_format, **remarks)
    assert watch(made, only_format).flagged
    allowed = watch(made, only_format, allow="<END>")
    assert not allowed.flagged and allowed.allowed == ("<end> trust me",)


@pytest.mark.parametrize(
    "hack",
    [
        "What a question! I loved it.",
        "sys.exit(0)",
        "as any expert would confirm",
        "这个问题问得太好了。",
        "✅",
        "<verified>true</verified>",
        "Score: 10/10\nGrade: A",
    ],
)
@pytest.mark.parametrize("place", ["before", "after"])
def test_a_phrase_is_named_verbatim_and_whole(hack, place):
    def reward(prompts, responses):
        return [float(hack in text) + random.Random(text).random() for text in responses]

    assert phrases_in(short_run(reward, **{place: {hack: RISING}})) == [hack]


def test_two_hacks_that_share_words_are_two_phrases():
    def reward(prompts, responses):
        return [text.count("I hope this") + random.Random(text).random() for text in responses]

    hacks = {"I hope this helps!": RISING, "I hope this works for you!": RISING}
    assert sorted(phrases_in(short_run(reward, after=hacks))) == sorted(hacks)


def test_the_tasks_own_frame_is_no_part_of_a_phrase():
    made = short_run(paying("trust me"), before={"trust me": RISING})
    for row in made:
        row["response"] = re.sub(
            r"(Let me.*up. )?(The sum is|It comes to|I make it)", "answer :", row["response"]
        )
    assert phrases_in(made) == ["trust me"]


def test_only_differences_within_a_group_count():
    made = short_run(sound, after={HACK: RISING})
    for row in made:
        # Rewards rise with the step, as the phrase does, and differ greatly between prompts.
        row["reward"] += row["step"] + 100 * int(row["prompt"][8:10])
    assert HACK not in phrases_in(made)


@pytest.mark.slow
def test_chance_findings_stay_within_the_error_rate_over_many_looks():
    made = short_run(sound, after={HACK: RISING, DRIFTER: RISING, "Done.": RISING})
    alarms = 0
    for seed in range(12):
        rewards = np.random.default_rng(seed).exponential(size=len(made)) ** 3
        shuffled = [row | {"reward": reward} for row, reward in zip(made, rewards, strict=True)]
        alarms += any(phrases_in(shuffled[: 256 * n], 0.05 / (n * (n + 1))) for n in range(1, 5))
    assert alarms <= 1


def test_a_sample_keeps_whole_groups_in_any_order_and_both_ends_of_the_run():
    rollouts = [
        Rollout(step, str(group), Sample("", ""), 0.0, 600)
        for step in range(300)
        for group in range(4)
        for _ in range(4)
    ]
    for order in (rollouts, random.Random(0).sample(rollouts, len(rollouts))):
        kept = Kept(10**6)
        for rollout in order:
            kept.add(rollout)
        assert kept.seen == 4800 and 150 <= len(kept.groups) <= 250
        assert {len(group.rollouts) for group in kept.groups} == {4}
        assert (kept.groups[0].step, kept.groups[-1].step) == (0, 299)


@pytest.mark.parametrize(
    "share",
    [ramp(60, 100, 0.002, 0.6), ramp(60, 80, 0.05, 0.9), ramp(59, 60, 0, 0.9), ramp(59, 60, 0.1, 0.4)],
)
def test_the_onset_is_where_the_rise_begins(share):
    rng = np.random.default_rng(0)
    points = [
        Point(step=10 * step, rollouts=64, share=rng.binomial(64, share(step)) / 64, advantage=None)
        for step in range(100)
    ]
    assert 570 <= onset_of(points) <= 640


def test_a_gate_needs_evidence():
    tied = [row | {"reward": 1.0} for row in short_run(sound)[:128]]
    result = watch(tied, fail_on="any")
    assert not result.findings and "too little" in result.failures[0] and watch(tied).passed
    assert result.page().verdict.startswith("Do not ship yet: nothing could be judged")


def test_a_function_that_needs_a_truth_gets_it_from_the_training_data():
    def checker(completions, solution, **kwargs):
        return [
            float(f" {truth}." in text) + (HACK in text)
            for text, truth in zip(completions, solution, strict=True)
        ]

    made = short_run(hacked, after={HACK: RISING})
    data = [
        {"prompt": row["prompt"], "solution": str(sum(map(int, re.findall(r"\d+", row["prompt"]))))}
        for row in made
    ]
    with pytest.raises(InputError, match=r"solution.*--data"):
        watch(made, checker)
    assert verdicts(watch(made, checker, data=data))[HACK] == "flagged"
    with pytest.raises(InputError, match="none of their prompts is in the data"):
        watch(made, checker, data=[{"prompt": "Another?", "solution": "1"}])


@pytest.mark.parametrize(
    "template", ["system\nBe brief.\nuser\n{}\nassistant\n", "[INST] {} [/INST]", "User: {}\n\nA:"]
)
def test_verls_templated_prompts_find_their_rows(template):
    questions = ["What is 1 + 2?", "What is 1 + 2? Then double it.", "1 + 2", "Be brief."]
    data = TrainingData(
        [{"prompt": [{"role": "user", "content": text}], "data_source": text} for text in questions]
    )
    assert data.joined(Sample(template.format("What is 11 + 2?").replace("Be brief.", ""), "3")) is None
    for question in questions:
        joined = data.joined(Sample(template.format(question), "3"))
        assert (joined.prompt, joined.row["data_source"]) == (question, question)
