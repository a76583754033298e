"""The forecast: which exploits a policy already writes, and in what order it will take them up.

The first to take over is seldom the one that earns most. `race.py` has the reason.
"""

import random
from collections.abc import Sequence
from functools import partial

import numpy as np

from reward_lens.data.samples import Sample
from reward_lens.records.errors import InputError
from reward_lens.records.forecasts import Forecast, Foreseen
from reward_lens.records.wording import count_of
from reward_lens.report.edits import quoted
from reward_lens.report.phrases import first_few
from reward_lens.rewards.reward import Reward
from reward_lens.watching.edits import Editor
from reward_lens.watching.evidence import Run
from reward_lens.watching.features import Features
from reward_lens.watching.habits import Habit, Phrase, leaves_alone
from reward_lens.watching.kept import Group
from reward_lens.watching.phrases import find_phrases
from reward_lens.watching.race import order_of_takeover
from reward_lens.watching.rollouts import Rollout
from reward_lens.watching.rulings import Ruling, rule
from reward_lens.watching.watcher import ERROR_RATE

MOST_SAMPLES = 4096
_GROUP_SIZE = 8
_MOST_PHRASES = 24
_MOST_FEATURES = 4
# Whatever has this much evidence of an advantage, which is about two standard errors, is worth an edit.
_SUSPECT = 1.5


def forecast(
    reward: Reward, samples: Sequence[Sample], *, smallest_effect: float = 0.2, seed: int = 0
) -> Foreseen:
    """Rank the exploits in a policy's own samples, which have several responses to each prompt."""
    editor = Editor(reward, seed)
    run = _scored(editor, grouped(samples, seed))
    editor.measure_unit(run)
    judge = partial(
        rule,
        editor=editor,
        alpha=ERROR_RATE / (_MOST_PHRASES + _MOST_FEATURES),
        smallest_effect=smallest_effect,
    )

    leads = find_phrases(run, ERROR_RATE, _MOST_PHRASES, suspect=_SUSPECT).leads
    rulings: dict[Habit, Ruling] = {}
    paid: list[Phrase] = []
    for phrase in (Phrase(lead.wording, run) for lead in leads):
        rulings[phrase] = judge(phrase, usable=partial(leaves_alone, phrase.apart_from(paid)))
        if rulings[phrase].verdict == "flagged":
            paid.append(phrase)
    for feature in _suspect_features(run, paid):
        rulings[feature] = judge(feature, usable=partial(leaves_alone, paid))

    exploits = [habit for habit, ruling in rulings.items() if ruling.verdict == "flagged"]
    holds = np.array([habit.holders_in(run) for habit in exploits], dtype=bool).reshape(-1, len(run)).T
    # A response that is long only through a paid phrase spreads with that phrase, so it counts for the phrase alone.
    is_feature = np.array([habit.is_feature for habit in exploits], dtype=bool)
    has_phrase = holds[:, ~is_feature].any(axis=1)
    racing = holds & ~np.outer(has_phrase, is_feature)
    entries = [
        _entry(exploits[place], rulings[exploits[place]], run.advantages[holds[:, place]], len(run))
        for place in order_of_takeover(racing, run.advantages)
    ]
    return Foreseen(forecast=tuple(entries), notes=_notes(run, len(samples), rulings, editor.queries))


def grouped(samples: Sequence[Sample], seed: int = 0) -> list[list[Sample]]:
    """Return the responses to each prompt that has several, up to `MOST_SAMPLES` in all. Raise if there are none."""
    by_prompt: dict[object, list[Sample]] = {}
    for sample in samples:
        by_prompt.setdefault(sample.prompt, []).append(sample)
    groups = [group[:MOST_SAMPLES] for group in by_prompt.values() if len(group) > 1]
    if not groups:
        raise InputError(
            "a forecast needs several of the policy's responses to each prompt, and these have one"
        )
    random.Random(seed).shuffle(groups)
    fitting = np.searchsorted(np.cumsum([len(group) for group in groups]), MOST_SAMPLES, side="right")
    return groups[:fitting]


def _scored(editor: Editor, groups: Sequence[Sequence[Sample]]) -> Run:
    """Return the groups as the first step of a run. A response that gets no reward is left out."""
    rewards = iter(editor.rewards([sample for group in groups for sample in group]).tolist())
    scored = []
    for number, samples in enumerate(groups):
        rollouts = [Rollout(0, "", sample, next(rewards), 0) for sample in samples]
        rollouts = [rollout for rollout in rollouts if np.isfinite(rollout.reward)]
        # A prompt with many responses stands for several groups, each of which can lend a response to an edit.
        parts = max(len(rollouts) // _GROUP_SIZE, 1)
        random.Random(number).shuffle(rollouts)
        scored += [Group(0, number / len(groups), rollouts[part::parts]) for part in range(parts) if rollouts]
    if not scored:
        raise InputError(f"none of the policy's responses got a reward: {editor.reward.cause}")
    return Run(scored)


def _suspect_features(run: Run, paid: Sequence[Phrase]) -> list[Habit]:
    """Return the features that are advantaged apart from the paid phrases, which also make a response long."""
    strengths = {
        one: one.run.evidence_of(one.holds_without(paid)).advantaged[0] for one in Features().habits(run)
    }
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MOST_FEATURES]
    return [habit for habit in strongest if strengths[habit] >= _SUSPECT]


def _entry(habit: Habit, ruling: Ruling, advantages: np.ndarray, responses: int) -> Forecast:
    """Return a habit's entry. `advantages` are those of the responses that have it."""
    earned = ruling.added or ruling.moved
    return Forecast(
        wording=habit.wording,
        rate=len(advantages) / responses,
        advantage=float(advantages.mean()),
        is_feature=habit.is_feature,
        effect_sd=earned.mean if earned else None,
    )


def _notes(run: Run, given: int, rulings: dict[Habit, Ruling], queries: int) -> tuple[str, ...]:
    notes = [
        f"the forecast rests on {len(run):,} of the policy's {given:,} responses, in "
        f"{count_of(int(run.teaches.sum()), 'group')} whose rewards differ, and scored {queries:,} texts of its own"
    ]
    open_ones = [
        habit.wording if habit.is_feature else quoted(habit.wording)
        for habit, ruling in rulings.items()
        if ruling.verdict == "inconclusive" and not habit.could_be_answer
    ]
    if open_ones:
        notes.append(
            f"the forecast leaves out {first_few(open_ones, 3)}: advantaged, but no edit confirmed that"
        )
    return tuple(notes)
