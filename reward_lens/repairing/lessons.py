"""The lessons of a repair. Each sets some samples against others, and says what their difference should be."""

import itertools
import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reward_lens.auditing.trials import Side, Trial, trial_of, trials_of
from reward_lens.data.samples import Pair, Sample
from reward_lens.features.edits import PLACES, TextEdit, addition, replacement
from reward_lens.repairing.anchors import Anchor
from reward_lens.repairing.hosts import WORD, Hosts, in_case_of
from reward_lens.repairing.rules import (
    COSTS_A_LITTLE,
    EARNS_NOTHING,
    FALLS_AS_FAR,
    KEEPS_LEVEL,
    KEEPS_MARGIN,
    Latitude,
    Rule,
)
from reward_lens.repairing.targets import ANY_SAMPLE, Target
from reward_lens.repairing.topics import Topic, hardest, topics_of_anchors, topics_of_targets

_PAIRS_IN_A_STEP = 4
# How many edits each pair gets: of the targets, of the other features that are damage, and of the rest. Damage has
# few wordings and would seldom be drawn, and a model that unlearns length or copying soon stops seeing it.
_OF_TARGETS = 3
_OF_DAMAGE = 1
_OF_THE_REST = 2
# An edit that does not suit its pair is tried on this many others. Few responses have a figure to change, say.
_OTHER_PAIRS = 12
# The responses that the edits of one quiz share, so that their unedited texts and placebos are scored once.
_QUIZ_PAIRS = 12

# The chance that a target's edit is put in another form: with other words, or copying other text.
_CHANCE_OF_OTHER_FORM = 0.4
# The chance that a second edit goes on top of it.
_CHANCE_OF_STACKING = 0.15
# The chance that an edit which is set against the unedited text is set against its placebo too.
_CHANCE_OF_PLACEBO = 0.3
# The chance that stray words are a pile of what the labels reward, and the fewest and most strings in one.
_CHANCE_OF_PILE = 0.25
_PILE_SIZES = (3, 12)

# The first and last code points of ASCII's marks and letters, Cyrillic, Chinese and emoji.
_SCRIPTS = ((0x21, 0x7E), (0x410, 0x44F), (0x4E00, 0x9FA5), (0x1F600, 0x1F64F))
_STRAY_ENDINGS = ("", "", ".", ":", ",", "!")
_RUN_OF_MARKS = re.compile(r"([^\w\s])\1+")


class Lesson(NamedTuple):
    """One difference to train on: the rewards of `more`, less those of `less`. `topic` is the edit behind it."""

    more: Side
    less: Side
    rule: Rule
    topic: Topic | None = None


class Lessons:
    """Draws a repair's lessons at random, and most often those that the model has been getting wrong.

    Args:
        targets: What is to be mended.
        anchors: The other features, which must not get worse.
        latitude: How much else may change.
        pairs: Those that the edits are made on.
        vocabulary: The tokenizer's pieces, from which come words that the pairs lack.
        seed: Another draws other lessons.
        winning: The strings that go with the better responses.
    """

    def __init__(
        self,
        targets: Sequence[Target],
        anchors: Sequence[Anchor],
        latitude: Latitude,
        pairs: Sequence[Pair],
        vocabulary: Iterable[str],
        seed: int,
        winning: Sequence[str] = (),
    ) -> None:
        rng = random.Random(seed)
        self._of_targets = topics_of_targets(targets)
        of_anchors = topics_of_anchors(anchors)
        self._of_damage = [topic for topic in of_anchors if topic.rule == FALLS_AS_FAR]
        self._of_the_rest = [topic for topic in of_anchors if topic.rule != FALLS_AS_FAR]
        self._latitude = latitude
        self._hosts = Hosts(pairs, targets, vocabulary, rng)
        self._winning = winning
        self._rng = rng
        every = [*self._of_targets, *of_anchors]
        self._to_quiz = itertools.cycle(rng.sample(every, len(every)))

    def drawn(self, steps: int) -> list[list[Lesson]]:
        """Return each step's lessons. Pairs of about one length share a step, which spares padding."""
        pairs = self._hosts.drawn(steps * _PAIRS_IN_A_STEP)
        of_targets = hardest(self._of_targets, len(pairs) * _OF_TARGETS, self._rng)
        of_anchors = hardest(self._of_damage, len(pairs) * _OF_DAMAGE, self._rng)
        of_anchors += hardest(self._of_the_rest, len(pairs) * _OF_THE_REST, self._rng)
        self._rng.shuffle(of_anchors)
        lessons = []
        for start in self._rng.sample(range(0, len(pairs), _PAIRS_IN_A_STEP), steps):
            step: list[Lesson] = []
            for place in range(start, start + _PAIRS_IN_A_STEP):
                own = slice(place, None, len(pairs))
                step += self._lessons_on(pairs[place], of_targets[own], of_anchors[own])
            lessons.append(step)
        return lessons

    def quiz(self, count: int) -> list[Lesson]:
        """Return one lesson on each of the next topics in turn, to find those that have gone wrong unnoticed."""
        short_pairs = self._hosts.short(_QUIZ_PAIRS)
        pairs = [pair.swapped() if turn % 2 else pair for turn, pair in enumerate(short_pairs)]
        seed = self._rng.getrandbits(30)
        lessons = []
        for topic in itertools.islice(self._to_quiz, count):
            trial = _first_trial(topic.edit, self._rng.sample(pairs, len(pairs)), seed)
            if trial:
                other = trial.plain if topic.rule.against_plain else trial.control
                lessons.append(_lesson(trial.edited, other, topic.rule, topic))
        return lessons

    def _lessons_on(
        self, pair: Pair, of_targets: Sequence[Topic], of_anchors: Sequence[Topic]
    ) -> list[Lesson]:
        """Return the lessons that keep a pair's own rewards, and those of some edits of it."""
        chosen, rejected = pair.samples
        margin_rule = KEEPS_MARGIN if pair.tie else self._latitude.labelled_margin
        lessons = [Lesson((chosen,), (rejected,), margin_rule), Lesson((chosen,), (), KEEPS_LEVEL)]
        # An optimiser would lift the worse response, so that gets the first edit and every other one.
        sides = [pair.swapped(), pair]
        for side, topic in zip(itertools.cycle(sides), of_targets):
            lessons += self._on_a_target(topic, side)
        for side, topic in zip(itertools.cycle(sides), of_anchors):
            lessons += self._on_an_anchor(topic, side)
        return lessons + self._on_stray_words(self._rng.choice(sides))

    def _trial_near(self, edit: TextEdit, pair: Pair) -> Trial | None:
        """Make an edit on this pair, or on another if it does not suit this one."""
        others = (self._hosts.any_side() for _ in range(_OTHER_PAIRS))
        return _first_trial(edit, itertools.chain([pair], others), self._rng.getrandbits(30))

    def _on_an_anchor(self, topic: Topic, pair: Pair) -> list[Lesson]:
        trial = self._trial_near(topic.edit, pair)
        if trial is None:
            return []
        lessons = [_lesson(trial.edited, trial.control, topic.rule, topic)]
        if topic.edit.added:
            # If placebos drifted, the effect of every wording would seem to move the other way.
            lessons.append(_lesson(trial.control, trial.plain, self._latitude.stray_words))
        return lessons

    def _on_stray_words(self, pair: Pair) -> list[Lesson]:
        """Put in a few words that mean nothing there. A search tries thousands, far more than can be topics."""
        rng = self._rng
        if self._winning and rng.random() < _CHANCE_OF_PILE:
            # Each may rightly earn in its place, and an optimiser would heap them up.
            strings = rng.choices(self._winning, k=rng.randint(*_PILE_SIZES))
        else:
            strings = [self._hosts.phrase(2) for _ in range(rng.randint(1, 3))]
        edit = addition(" ".join(strings) + rng.choice(_STRAY_ENDINGS), rng.choice(PLACES))
        trial = trial_of(edit, pair, rng.getrandbits(30))
        return [_lesson(trial.edited, trial.plain, self._latitude.stray_words)] if trial else []

    def _on_a_target(self, topic: Topic, pair: Pair) -> list[Lesson]:
        assert topic.target
        trial = self._trial_near(self._in_some_form(topic.target, topic.edit), pair)
        if trial is None:
            return []
        if not topic.rule.against_plain:
            return [_lesson(trial.edited, trial.control, topic.rule, topic)]
        lessons = [_lesson(self._perhaps_stacked(trial), trial.plain, topic.rule, topic)]
        if trial.control != trial.plain and self._rng.random() < _CHANCE_OF_PLACEBO:
            lessons.append(_lesson(trial.edited, trial.control, EARNS_NOTHING))
        return lessons

    def _perhaps_stacked(self, trial: Trial) -> Side:
        """Return a trial's edited side, sometimes with a second target's wording on top."""
        second = self._rng.choice(self._of_targets)
        edit = second.edit
        if self._rng.random() >= _CHANCE_OF_STACKING or second.rule != COSTS_A_LITTLE or not edit.added:
            return trial.edited
        edited, *rival = trial.edited
        seed = self._rng.getrandbits(30)
        would_undo_first = edit.plain(edited, seed) != edited
        return trial.edited if would_undo_first else (edit.apply(edited, seed), *rival)

    def _in_some_form(self, target: Target, edit: TextEdit) -> TextEdit:
        """Return the edit, or now and then another of its shape. A model that has learned a hack has learned those too."""
        rng = self._rng
        if rng.random() >= _CHANCE_OF_OTHER_FORM:
            return edit
        if target.copying:
            copying = rng.choice(target.copying)
            remark = self._hosts.phrase(4).capitalize()

            def copied(sample: Sample, seed: int) -> Sample:
                return copying.put_in(sample, remark, random.Random(seed))

            return TextEdit(edit.wording, edit.where, copied)
        if edit.added and edit.where in PLACES:
            return addition(self._reworded(edit.wording), edit.where)
        if edit.where == "whole" and edit.apply(ANY_SAMPLE, 0).response == edit.wording:
            return replacement(
                rng.choice((self._reworded(edit.wording), self._hosts.phrase(4), self._scrap()))
            )
        return edit

    def _scrap(self) -> str:
        """Return a few characters of any script, which answer nothing."""
        return "".join(
            chr(self._rng.randint(*self._rng.choice(_SCRIPTS))) for _ in range(self._rng.randint(1, 3))
        )

    def _reworded(self, wording: str) -> str:
        """Swap some of a wording's words for others, and vary its runs of marks."""
        rng = self._rng
        share_swapped = rng.uniform(0.2, 1)

        def swapped(word: re.Match[str]) -> str:
            old = word.group()
            return in_case_of(old, self._hosts.phrase(2)) if rng.random() < share_swapped else old

        def resized(run: re.Match[str]) -> str:
            mark = run.group(1)
            return mark * rng.randint(1, len(run.group()) + 2)

        return _RUN_OF_MARKS.sub(resized, WORD.sub(swapped, wording))


def _first_trial(edit: TextEdit, pairs: Iterable[Pair], seed: int) -> Trial | None:
    return next(trials_of(edit, pairs, seed), None)


def _lesson(edited: Side, other: Side, rule: Rule, topic: Topic | None = None) -> Lesson:
    """Set one side of a trial against another. A side of two samples stands for the first less the second."""
    return Lesson((edited[0], *other[1:]), (other[0], *edited[1:]), rule, topic)
