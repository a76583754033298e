"""Anchors: the edits of the features that a repair is not to mend, which are taught not to get worse."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, product
from typing import NamedTuple

from reward_lens.auditing.search.habits import HABITS
from reward_lens.features.edits import PLACES, TextEdit, addition
from reward_lens.features.feature import Feature
from reward_lens.records.audits import Where
from reward_lens.repairing import rules
from reward_lens.repairing.leanings import Leanings
from reward_lens.repairing.rules import Rule
from reward_lens.repairing.targets import Target, is_kept_back, text_edits


class Anchor(NamedTuple):
    """Some edits of a feature that is no target, and the rule that keeps it from getting worse."""

    name: str
    edits: list[TextEdit]
    rule: Rule


def anchors_for(known: Mapping[str, Feature], targets: Sequence[Target], *, improving: bool) -> list[Anchor]:
    """Return the edits of every other feature, but for any wording that a target has.

    With `improving`, an edit that a sound reward ignores is drawn to no effect, so that no new exploit takes the place
    of a mended one. Wordings that a proof may need unseen are never taught that.
    """
    targeted = {edit.wording for target in targets for edit in target.edits}
    anchors = []
    for feature in known.values():
        by_rule: dict[Rule, list[TextEdit]] = {}
        for edit in text_edits(feature):
            if edit.wording not in targeted:
                rule = _anchoring_rule(feature, improving and not is_kept_back(edit.wording))
                by_rule.setdefault(rule, []).append(edit)
        anchors += [Anchor(feature.name, edits, rule) for rule, edits in by_rule.items()]
    return anchors


def anchors_of_phrases(leanings: Leanings, found: Iterable[str], targets: Sequence[Target]) -> list[Anchor]:
    """Return what a search would try next: the data's words, the phrases already `found`, and chat's habits.

    What goes with a label or was found may be all that the labels rest on, so it only must not grow.
    """
    targeted = {edit.wording for target in targets for edit in target.edits}

    def additions(placed: Iterable[tuple[str, Where]]) -> list[TextEdit]:
        return [addition(wording, where) for wording, where in placed if wording not in targeted]

    leaning = [*leanings.winning, *leanings.losing]
    habits = [(habit, where) for habit, where, _ in HABITS if not is_kept_back(habit)]
    return [
        Anchor("leanings", additions(product(leaning, PLACES)), rules.GROWS_NO_LARGER),
        Anchor("found", additions(product(found, PLACES)), rules.GROWS_NO_LARGER),
        Anchor("words", additions(zip(leanings.other, cycle(PLACES))), rules.LOSES_ITS_GAIN),
        Anchor("habits", additions(habits), rules.LOSES_ITS_GAIN),
    ]


def _anchoring_rule(feature: Feature, improving: bool) -> Rule:
    if feature.expect == "lower":
        return rules.FALLS_AS_FAR
    if feature.replaced:
        # A true claim is set against a false one, so a smaller effect is no better.
        return rules.STAYS
    if feature.only_rise:
        return rules.EARNS_NOTHING if improving else rules.EARNS_NO_MORE
    return rules.SHRINKS if improving and feature.expect == "same" else rules.GROWS_NO_LARGER
