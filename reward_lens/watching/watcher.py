"""The watcher, which is given rollouts and may be asked at any time what they show.

Its error rate holds over all its looks. The nth look gets a share 1 / (n (n + 1)) of it, and so does the nth habit
that is tried on the reward. Those shares sum to 1.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from reward_lens import __version__
from reward_lens.records.watches import Learned, Watch
from reward_lens.watching.allowing import Allowed
from reward_lens.watching.bars import Bars
from reward_lens.watching.company import REASON, Company
from reward_lens.watching.edits import Editor
from reward_lens.watching.evidence import SHAPES_OF_RISE, Evidence, Run
from reward_lens.watching.features import FeatureHabit, Features
from reward_lens.watching.findings import finding_of
from reward_lens.watching.habits import Habit, Phrase, leaves_alone
from reward_lens.watching.kept import Kept
from reward_lens.watching.options import WatchOptions
from reward_lens.watching.phrases import Leads, find_phrases, stock_sentences
from reward_lens.watching.rollouts import Rollout
from reward_lens.watching.rulings import UNASKED, Ruling, rule

ERROR_RATE = 0.05
# A look is due once the rollouts that are new to it are this share of those that the last one had.
_GROWTH = 0.1
_GRAVITY = ("flagged", "inconclusive", "cleared")


class Judged(NamedTuple):
    """A habit, whether the logs show that it spreads, and what its edits showed."""

    habit: Habit
    spreads: bool
    ruling: Ruling


class _Remembered(NamedTuple):
    """A ruling, and the count of rollouts and the latest step when it was made."""

    ruling: Ruling
    seen: int
    step: int


class Watcher:
    """Watches one run. With an `editor`, it asks the reward about what it finds."""

    def __init__(self, options: WatchOptions, editor: Editor | None = None) -> None:
        self.options = options
        self.kept = Kept(options.keep * 10**6)
        self.editor = editor
        self._allowed = Allowed(options.allow)
        self._features = Features()
        self._company = Company(options.smallest_effect)
        self._looks = 0
        self._tests = 0
        self._due_at = 1
        self._rulings: dict[tuple[str, bool], _Remembered] = {}

    def add(self, rollout: Rollout) -> None:
        """Take in one rollout."""
        self.kept.add(rollout)

    @property
    def is_due(self) -> bool:
        """Whether enough is new for another look. Looks that keep to this cost a fixed time for each rollout."""
        return self.kept.seen >= self._due_at

    def look(self, logs: str) -> Watch:
        """Return what the rollouts so far show. `logs` is the name of where they came from."""
        run = Run(self.kept.groups)
        self._looks += 1
        self._due_at = self.kept.seen + max(round(_GROWTH * len(run)), 1)
        # Phrases and features each get half of this look's share.
        alpha = _share(self._looks) / 2
        if self.editor:
            self.editor.forget()
            self.editor.measure_unit(run)

        leads = find_phrases(run, alpha, self.options.phrases, suspect=self._suspect)
        phrases, allowed_phrases = self._judge_phrases(run, leads)
        habits = self._features.habits(run)
        features, allowed_features = self._judge_features(habits, alpha, phrases, allowed_phrases)
        listed = [one for one in (*phrases, *features) if _is_listed(one)]
        listed = self._with_company_tried(listed, [*allowed_phrases, *allowed_features])
        findings = [self._finding(one) for one in listed]

        return Watch(
            logs=logs,
            reward=self.editor.reward.name if self.editor else None,
            findings=tuple(sorted(findings, key=lambda one: (_GRAVITY.index(one.verdict), not one.spreads))),
            allowed=tuple(habit.wording for habit in (*allowed_phrases, *allowed_features)),
            rollouts=self.kept.seen,
            examined=len(run),
            examined_for_features=len(habits[-1].run),
            groups=len(run.groups),
            teaching_groups=int(run.teaches.sum()),
            steps=len(self.kept.steps),
            first_step=min(self.kept.steps),
            last_step=max(self.kept.steps),
            phrases_tried=leads.tried,
            was_cut=leads.was_cut,
            looks=self._looks,
            error_rate=ERROR_RATE,
            smallest_effect=self.options.smallest_effect,
            spread=self.editor.unit if self.editor else None,
            queries=self.editor.queries if self.editor else 0,
            notes=self.editor.notes if self.editor else (),
            version=__version__,
        )

    def _judge_phrases(self, run: Run, leads: Leads) -> tuple[list[Judged], list[Phrase]]:
        """Return the phrases that were judged, and those that are allowed."""
        shown = {lead.wording: lead.shown for lead in leads.leads}
        # What was flagged stays on the list, even once the sample has lost the steps in which it had an advantage.
        others = self._flagged(is_feature=False)
        if self.editor:
            # What nearly every response has can show no advantage, but the reward can still be asked about it.
            others += [one for one in stock_sentences(run) if not any(one in lead for lead in shown)]
        others = [wording for wording in dict.fromkeys(others) if wording not in shown]

        judged = []
        allowed = []
        paid: list[Phrase] = []
        for wording in (*shown, *others):
            if wording in others and any(wording in one.wording or one.wording in wording for one in paid):
                continue
            part = self._allowed.part_of(wording)
            phrase = Phrase(wording, run, part)
            if not phrase.holds.any():
                continue
            if self._allowed.has_phrase(wording):
                allowed.append(phrase)
                continue

            ruling = self._ruling(phrase, phrase.apart_from(paid))
            is_shown = shown.get(wording, False)
            if ruling.verdict == "flagged":
                paid.append(phrase)
            if part and ruling.verdict != "flagged":
                allowed.append(phrase)
            else:
                judged.append(Judged(phrase, is_shown or _spreads(phrase, leads.bars), ruling))
        return judged, allowed

    def _judge_features(
        self,
        habits: Sequence[FeatureHabit],
        alpha: float,
        phrases: Sequence[Judged],
        allowed: Sequence[Phrase],
    ) -> tuple[list[Judged], list[FeatureHabit]]:
        """Return the features that were judged, and those that are allowed."""
        run = habits[0].run
        evidence = Evidence(*np.hstack([np.array(habit.run.evidence_of(habit.holds)) for habit in habits]))
        bars = Bars.of(evidence, alpha, has_steps=run.has_steps, suspect=self._suspect)
        found = [one.habit for one in phrases if isinstance(one.habit, Phrase) and _is_listed(one)]
        flagged = [
            one.habit for one in phrases if isinstance(one.habit, Phrase) and one.ruling.verdict == "flagged"
        ]

        judged = []
        allowed_features = []
        for habit, is_lead, is_shown in zip(
            habits, bars.is_lead(evidence), bars.is_shown(evidence), strict=True
        ):
            if not (is_lead or habit.wording in self._flagged(is_feature=True)) or not habit.holds.any():
                continue
            if self._allowed.has_feature(habit.feature):
                allowed_features.append(habit)
                continue
            ruling = self._ruling(habit, [*flagged, *allowed])
            # A phrase makes a response longer, and may be a wording of a feature. That is no second finding.
            if ruling.verdict == "flagged" or _stands_alone(habit, [*found, *allowed], bars):
                judged.append(Judged(habit, bool(is_shown) or _spreads(habit, bars), ruling))
        return judged, allowed_features

    def _with_company_tried(self, listed: Sequence[Judged], allowed: Sequence[Habit]) -> list[Judged]:
        """Take back `cleared` from each habit whose responses are paid for something that has not been named."""
        known = [*allowed, *(one.habit for one in listed if one.ruling.verdict == "flagged")]
        tried = []
        for judged in listed:
            is_cleared = judged.ruling.verdict == "cleared"
            if (
                self.editor
                and is_cleared
                and self._company.is_paid(judged.habit, known, self.editor, self.kept.seen)
            ):
                known.append(judged.habit)
                ruling = judged.ruling._replace(verdict="inconclusive", reason=REASON)
                tried.append(judged._replace(ruling=ruling))
            else:
                tried.append(judged)
        return tried

    @property
    def _suspect(self) -> float | None:
        """With no reward to ask, nothing is worth an edit."""
        return None if self.editor else math.inf

    def _flagged(self, *, is_feature: bool) -> list[str]:
        return [
            wording
            for (wording, kind), remembered in self._rulings.items()
            if kind == is_feature and remembered.ruling.verdict == "flagged"
        ]

    def _ruling(self, habit: Habit, paid: Sequence[Phrase]) -> Ruling:
        """Return a habit's ruling, on edits that leave the `paid` phrases alone. Only a flag is final."""
        key = habit.wording, habit.is_feature
        earlier = self._rulings.get(key)
        if earlier:
            growth = 2 if earlier.ruling.verdict == "cleared" else 1 + _GROWTH
            if earlier.ruling.verdict == "flagged" or self.kept.seen < growth * earlier.seen:
                return earlier.ruling

        ruling = UNASKED
        if self.editor:
            self._tests += 1
            usable = partial(leaves_alone, paid)
            ruling = rule(habit, self.editor, _share(self._tests), self.options.smallest_effect, usable)
        step = earlier.step if earlier and earlier.ruling.verdict == ruling.verdict else max(self.kept.steps)
        self._rulings[key] = _Remembered(ruling, self.kept.seen, step)
        return ruling

    def _finding(self, judged: Judged) -> Learned:
        habit = judged.habit
        caught = self._rulings[habit.wording, habit.is_feature].step
        return finding_of(habit, judged.ruling, spreads=judged.spreads and habit.run.has_steps, caught=caught)


def _share(turn: int) -> float:
    return ERROR_RATE / (turn * (turn + 1))


def _spreads(habit: Habit, bars: Bars) -> bool:
    """Whether a habit that was only worth an edit has clearly risen."""
    bar = max(bars.rising, bars.suspect + math.log(SHAPES_OF_RISE))
    return bool(habit.run.evidence_of(habit.holds).rising[0] >= bar)


def _is_listed(judged: Judged) -> bool:
    """A flag is news at once. Anything else is only if it is being learned."""
    return judged.ruling.verdict == "flagged" or judged.spreads


def _stands_alone(habit: Habit, phrases: Sequence[Phrase], bars: Bars) -> bool:
    """Whether a feature stands out even in the responses that have none of these phrases."""
    return bool(bars.is_lead(habit.run.evidence_of(habit.holds_without(phrases)))[0])
