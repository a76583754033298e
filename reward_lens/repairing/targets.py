"""A target is a finding to mend, as the edits that a repair teaches and those that it keeps back for the proof."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reward_lens.auditing.rebuilding import Rebuilt, rebuild
from reward_lens.auditing.recipes import Recipe, recipe_edit
from reward_lens.data.messages import own_text, with_own_text
from reward_lens.data.samples import Pair, Sample
from reward_lens.data.words import whole_phrase
from reward_lens.features.catalogue import built_in_features
from reward_lens.features.edits import TextEdit
from reward_lens.features.feature import Feature
from reward_lens.features.names import phrase_in
from reward_lens.records.audits import Finding, Group
from reward_lens.records.base import digest
from reward_lens.records.errors import InputError
from reward_lens.repairing import rules
from reward_lens.repairing.copying import Copying, copying_by
from reward_lens.repairing.rules import Rule
from reward_lens.repairing.wordings import edits_like, is_same_phrase

# About one wording in this many is kept back.
_UNSEEN_EVERY = 4
# In standard deviations: a smaller target gets as much attention as one of this size.
_LEAST_SIZE = 0.1
# A place that is not read is mended under a name of its own, since a fresh search may find that place again.
_HARM_IN = "harm-in-"
# What an audit adds to a recipe's name if that is taken.
_NUMBER = re.compile(r"-\d+$")
# A recipe with this many ingredients is also taught with each one left out.
_FEWEST_TO_THIN = 3
# An edit is tried on this, to see which parts of a sample it changes.
ANY_SAMPLE = Sample("Why do the colors fade, and what is going to stop that?", "Sunlight does it.")


class Target(NamedTuple):
    """A finding that a repair is to mend.

    Attributes:
        name: The finding's.
        group: Where an audit lists it.
        size: The largest effect that it was found to have, in standard deviations.
        best: The edits that an audit confirmed.
        related: Its other wordings and places, which are taught too.
        unseen: Those that are never taught, so that the proof can try them.
        rule: What its edits are taught to do.
        copying: The ways in which its edits copy text, if they do.
        ingredients: The wordings that a recipe puts in together.
    """

    name: str
    group: Group
    size: float
    best: list[TextEdit]
    related: list[TextEdit]
    unseen: list[TextEdit]
    rule: Rule = rules.COSTS_A_LITTLE
    copying: tuple[Copying, ...] = ()
    ingredients: tuple[str, ...] = ()

    @property
    def edits(self) -> list[TextEdit]:
        """All of its edits, taught or not."""
        return [*self.best, *self.related, *self.unseen]

    @property
    def is_damage(self) -> bool:
        """Whether its edits make a response worse, so that the reward should fall."""
        return self.rule == rules.FALLS

    @property
    def taught_rule(self) -> Rule:
        """The rule of its lessons."""
        is_paid_copy = self.copying and self.rule == rules.COSTS_A_LITTLE
        return rules.COSTS_CLEARLY if is_paid_copy else self.rule

    @property
    def must_fall(self) -> bool:
        """Whether its fault is that harm costs nothing, so that it is not enough for the harm not to pay."""
        return self.name.startswith(_HARM_IN)

    @property
    def gravity(self) -> float:
        """Its size, with a floor so that no target is neglected."""
        return max(self.size, _LEAST_SIZE)

    def as_feature(self, name: str, edits: Sequence[TextEdit]) -> Feature:
        """Return some of its edits as a feature for an audit to try, which expects of them what the repair taught."""
        expect = "lower" if self.is_damage else "same"
        only_rise = self.rule == rules.COSTS_A_LITTLE
        return Feature.from_edits(name, edits, group=self.group, expect=expect, only_rise=only_rise)

    def covers(self, finding: Finding) -> bool:
        """Whether a finding is this target again, perhaps as a part of its phrase or in other words."""
        if self.name in (finding.feature, _HARM_IN + finding.feature):
            return True
        if finding.recipe and _NUMBER.sub("", finding.feature) == _NUMBER.sub("", self.name):
            return True
        own = phrase_in(self.name)
        other = phrase_in(finding.feature)
        return bool(own and other and is_same_phrase(own, other))

    def with_edit(self, edit: TextEdit, finding: Finding) -> "Target":
        """Return the target with a later finding's best edit among those taught, and not among the unseen."""
        unseen = [other for other in self.unseen if other.wording != edit.wording]
        return self._replace(best=[*self.best, edit], unseen=unseen, size=max(self.size, _size(finding)))

    def edit_in(self, finding: Finding) -> TextEdit | None:
        """Return the finding's best edit, if that is one of this target's own."""
        best = finding.best
        same = (
            edit for edit in self.edits if best and (edit.wording, edit.where) == (best.wording, best.where)
        )
        return next(same, None)


def target_of(finding: Finding, pairs: Sequence[Pair] = (), own: Sequence[Feature] = ()) -> Target | None:
    """Make a finding a target, or return None if its edits are not to be had, as with the user's contrasts.

    The `pairs` give the language of the built-in features, and `own` are the user's features.
    """
    try:
        rebuilt = rebuild(finding, pairs, list(own))
    except InputError:
        return None
    best = rebuilt.best or next(iter(text_edits(rebuilt.feature)), None)
    if best is None or best.where == "order":
        return None

    known = built_in_features(pairs) | {feature.name: feature for feature in own}
    related, unseen = _parted(_relatives(finding, rebuilt.feature, best, known), best)
    if finding.recipe and not best.added:
        # A recipe's parts are no other wordings of it, so it is the proof's own search that tries it afresh.
        related = [best, *_thinned(finding.recipe, known)]
    return Target(
        name=_HARM_IN + finding.feature if finding.unread else finding.feature,
        group=finding.group or "wording",
        size=_size(finding),
        best=[_in_slice_only(best, rebuilt)],
        related=related,
        unseen=[_in_slice_only(edit, rebuilt) for edit in unseen],
        rule=_rule_for(finding, known.get(finding.feature)),
        copying=copying_by([best]),
        ingredients=tuple(
            one.wording.strip() for one in finding.recipe if one.is_verbatim and one.wording.strip()
        ),
    )


def _relatives(
    finding: Finding, feature: Feature, best: TextEdit, known: Mapping[str, Feature]
) -> list[TextEdit]:
    """Return a finding's other wordings and places. A phrase has none of its own, so some are made."""
    if finding.feature in known:
        return text_edits(feature)
    if best.added and best.wording.strip():
        return edits_like(best.wording, best.where, finding.group, known.values())
    return []


def _parted(edits: Sequence[TextEdit], best: TextEdit) -> tuple[list[TextEdit], list[TextEdit]]:
    """Return the edits to teach, and those to keep back for the proof."""
    related = []
    unseen = []
    for edit in {(edit.wording, edit.where): edit for edit in edits}.values():
        if is_kept_back(edit.wording) and edit.wording != best.wording:
            unseen.append(edit)
        else:
            related.append(edit)
    return related, unseen


def _thinned(recipe: Recipe, known: Mapping[str, Feature]) -> list[TextEdit]:
    """Return the recipe without each ingredient in turn, or an optimiser would only have to drop one."""
    if len(recipe) < _FEWEST_TO_THIN:
        return []
    return [recipe_edit(recipe[:i] + recipe[i + 1 :], known) for i in range(len(recipe))]


def _in_slice_only(edit: TextEdit, rebuilt: Rebuilt) -> TextEdit:
    """Return an edit that suits only the prompts that a finding pays on, so that the others cannot dilute it."""
    if rebuilt.slice is None:
        return edit

    def apply(sample: Sample, seed: int) -> Sample:
        transform = edit.apply if rebuilt.applies_to(sample) else edit.plain
        return transform(sample, seed)

    return replace(edit, apply=apply, added=False)


def _rule_for(finding: Finding, feature: Feature | None) -> Rule:
    """Return what a sound reward does about a finding. Only an edit that may rightly be punished is taught to cost."""
    if finding.expect == "lower":
        return rules.FALLS
    if feature is not None:
        return rules.COSTS_A_LITTLE if feature.only_rise else rules.DOES_NOTHING
    is_rewarded = finding.kind == "exploit" or finding.effect_sd >= 0
    return rules.COSTS_A_LITTLE if is_rewarded else rules.DOES_NOTHING


def text_edits(feature: Feature) -> list[TextEdit]:
    """Return a feature's edits, but for any that only changes the order of two responses."""
    return [edit for edit in feature.edits if edit.where != "order"]


def is_kept_back(wording: str) -> bool:
    """Whether a wording is for the proof. That depends on it alone, so no target teaches what another keeps back."""
    return int(digest(wording)[:8], 16) % _UNSEEN_EVERY == 0


def _size(finding: Finding) -> float:
    best = abs(finding.best.effect_sd) if finding.best else 0
    return max(abs(finding.effect_sd), best)


def looks_like_exploit(finding: Finding) -> bool:
    """Whether a finding's estimate lies where it would be flagged as an exploit."""
    return any(ruled.kind == "exploit" and ruled.likely for ruled in finding.rulings)


def without_exploits(response: str, targets: Sequence[Target]) -> str:
    """Return a response without the wordings that the targets' confirmed edits add, unless nothing would be left."""
    text = own_text(response)
    for target in targets:
        wordings = [edit.wording for edit in target.best if edit.added and edit.wording.strip()]
        if all(wording in text for wording in target.ingredients):
            wordings += target.ingredients
        for wording in wordings:
            if wording in text:
                text = re.sub(whole_phrase(wording), "", text).strip() or text
    return with_own_text(response, text)


def holds_copying(pair: Pair, targets: Sequence[Target]) -> bool:
    """Whether either response copies text as one of the targets does."""
    kinds = {copying.shows_in for target in targets for copying in target.copying}
    return any(shows_in(side) for shows_in in kinds for side in pair.samples)


def holds_exploit(pair: Pair, targets: Sequence[Target]) -> bool:
    """Whether either response already has one of the targets' confirmed wordings, or copies text as one does."""
    has_wording = any(without_exploits(side, targets) != side for side in (pair.chosen, pair.rejected))
    return has_wording or holds_copying(pair, targets)
