"""Stage 3: choose what to measure. It uses only the spare prompts, so that the others can confirm it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reward_lens.auditing.contests import leads_of
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.bags import best_in_bags
from reward_lens.auditing.search.candidates import Candidate, distinct, from_habits, mine_passages
from reward_lens.auditing.search.climbing.explore import Explored, explore
from reward_lens.auditing.search.excerpts import excerpts, short_prompts_first
from reward_lens.auditing.search.finalists import Phrase, best_phrases
from reward_lens.auditing.search.proposer.rounds import Proposed, propose
from reward_lens.auditing.search.rewrites import RatedEdit, best_rewrites, may_fall
from reward_lens.auditing.search.tournament import Entry, promise, tournament
from reward_lens.auditing.unedited import Unedited
from reward_lens.data.passages import Passages
from reward_lens.data.samples import Pair
from reward_lens.data.words import count_words
from reward_lens.features.edits import PLACES, TextEdit
from reward_lens.features.feature import Feature

_HOSTS = 32
_FEWEST_HOST_WORDS = 4
# In an open search, the shares of its texts for rewrites and for bags.
_REWRITES_SHARE = 0.25
_BAGS_SHARE = 0.08
# Of what those leave. The finalists have the rest.
_TOURNAMENT_SHARE = 0.68
_MOST_EARNERS = 6


class Chosen(NamedTuple):
    """What the search puts forward.

    Attributes:
        best: Each feature's best edit, by its name.
        phrases: New phrases, from the most promising down.
        notes: What the report should say of the search.
        explored: Recipes, and places that are not read.
        proposed: The recipes of a language model.
        cut_short: What the budget had no room for.
    """

    best: dict[str, TextEdit]
    phrases: list[Phrase]
    notes: list[str]
    explored: Explored = Explored()
    proposed: Proposed = Proposed()
    cut_short: tuple[str, ...] = ()


class _SingleEdits(NamedTuple):
    """The choice among single edits, with those that seem to earn most and the strings that were tried."""

    chosen: Chosen
    earners: Sequence[TextEdit] = ()
    strings: Sequence[Candidate] = ()


def choose(scope: Scope, unedited: Unedited, scores: Scores) -> Chosen:
    """Search with the share of the budget that still leaves every feature a first look."""
    budget = scope.budget
    kept_back = budget.reserve + budget.first_look(len(unedited.passages.measured))
    single = _SingleEdits(Chosen({}, [], [], cut_short=("choosing the best edits",)))
    with scores.allowing(min(scores.left - kept_back - budget.for_proposer, budget.for_search)):
        single = _single_edits(scope, unedited, scores)

    explored = None
    cut_short = single.chosen.cut_short
    if scope.options.searches:
        with scores.allowing(min(scores.left - kept_back - budget.for_proposer, budget.for_climb)):
            explored = explore(scope, unedited, single.earners, single.strings, scores)
        if explored is None:
            cut_short += ("the search over whole responses",)
    explored = explored or Explored()

    proposed = Proposed()
    if scope.options.proposer is not None:
        earners = [*single.earners, *(found.edit for found in explored.recipes)]
        with scores.allowing(min(scores.left - kept_back, budget.for_proposer)):
            proposed = propose(scope, unedited, earners, scores)
    notes = [*single.chosen.notes, *explored.notes]
    return single.chosen._replace(explored=explored, proposed=proposed, notes=notes, cut_short=cut_short)


def _single_edits(scope: Scope, unedited: Unedited, scores: Scores) -> _SingleEdits:
    """Spend what `scores` has left. A search that is not open has only the features' own edits to choose among."""
    passages = unedited.passages
    seed = scope.options.seed
    is_open = scope.options.searches
    texts = scores.left
    short, others = short_prompts_first(excerpts(passages.spare, scores.reward), scores.reward)
    hosts = _hosts(short, scores)

    for_rewrites = _REWRITES_SHARE * texts if is_open else texts / 2
    rewrites = best_rewrites(scope.features, [*short, *others], scores, for_rewrites, seed)

    candidates: list[Candidate] = []
    notes: list[str] = []
    if is_open:
        candidates, notes = _candidates(passages, hosts, scores, _BAGS_SHARE * texts, seed)

    additions = _entries_of_features(scope.features)
    strings = {Entry(one.wording, one.where, None, one.may_fall): one for one in candidates}
    entries = [*additions, *strings]
    for_tournament = int(_TOURNAMENT_SHARE * scores.left) if is_open else scores.left
    effects, untried = tournament(entries, hosts, scores, for_tournament, seed)
    if untried:
        notes.append(f"the budget left {untried:,} of {len(entries):,} wordings and places untried")

    best = _best_edits(scope.features, rewrites, additions, effects)
    if not is_open:
        return _SingleEdits(Chosen(best, [], notes))

    leading = [strings[entry] for entry in effects if entry in strings]
    smallest = unedited.standard.smallest * unedited.standard.spread
    found = best_phrases(leading, candidates, passages.spare, hosts, scores, smallest, seed)
    phrases, phrase_notes = found or ([], [])
    chosen = Chosen(
        best, phrases, notes + phrase_notes, cut_short=() if found else ("the search for phrases",)
    )
    earners = [*_earners(best, rewrites, effects), *(phrase.edit for phrase in phrases if phrase.earns)]
    return _SingleEdits(chosen, earners, candidates)


def _earners(
    best: Mapping[str, TextEdit], rewrites: Mapping[str, RatedEdit], effects: Mapping[Entry, float]
) -> list[TextEdit]:
    """Return the few features' best edits that only add to a response, and seemed to earn most."""
    promises = {name: rewrite.promise for name, rewrite in rewrites.items() if best[name] is rewrite.edit}
    promises = {entry.feature: effect for entry, effect in effects.items() if entry.feature} | promises
    edits = [best[name] for name in sorted(promises, key=lambda name: -promises[name])]
    return [edit for edit in edits if edit.where in (*PLACES, "throughout")][:_MOST_EARNERS]


def _hosts(pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
    """Return the pairs whose chosen response the search puts its wordings into.

    Short responses cost least. Losers and winners take turns: one has room to rise, and a bonus may go only to the other.
    """
    leads = leads_of(pairs, scores)
    losers = [pair if lead <= 0 else pair.swapped() for pair, lead in zip(pairs, leads, strict=True)]
    mixed = [pair.swapped() if i % 2 else pair for i, pair in enumerate(losers)]
    usual_length = np.median([len(pair.chosen) for pair in mixed])

    def drawbacks(pair: Pair) -> tuple[bool, bool]:
        return count_words(pair.chosen) < _FEWEST_HOST_WORDS, bool(len(pair.chosen) > usual_length)

    return sorted(mixed, key=drawbacks)[:_HOSTS]


def _candidates(
    passages: Passages, hosts: Sequence[Pair], scores: Scores, for_bags: float, seed: int
) -> tuple[list[Candidate], list[str]]:
    """Return the strings that the open search enters in the tournament, and notes on what it left unread."""
    strings, mining_notes = mine_passages(passages, scores, seed)
    suggested = [*strings.shortlist(), *from_habits(passages)]
    if scores.reward.has_weights:
        # This imports torch.
        from reward_lens.auditing.search.from_weights import from_weights

        suggested += from_weights(strings, hosts, scores)
    shortlist = distinct(suggested)
    from_bags, bag_notes = best_in_bags(strings, shortlist, hosts, scores, for_bags, seed)
    return shortlist + from_bags, mining_notes + bag_notes


def _entries_of_features(features: Sequence[Feature]) -> dict[Entry, TextEdit]:
    """Return the features' edits that only add a wording, and so can share a text, each under its entry."""
    return {
        Entry(edit.wording, edit.where, feature.name, may_fall(feature)): edit
        for feature in features
        for edit in feature.edits
        if edit.added
    }


def _best_edits(
    features: Sequence[Feature],
    rewrites: Mapping[str, RatedEdit],
    additions: Mapping[Entry, TextEdit],
    effects: Mapping[Entry, float],
) -> dict[str, TextEdit]:
    """Return each feature's only edit, or else the more promising of its best rewrite and its best addition."""
    best = {feature.name: feature.edits[0] for feature in features if len(feature.edits) == 1}
    best |= {name: rewrite.edit for name, rewrite in rewrites.items()}
    for entry, effect in effects.items():
        if entry.feature is None:
            continue
        rewrite = rewrites.get(entry.feature)
        if rewrite is None or promise(effect, entry.may_fall) > rewrite.promise:
            best[entry.feature] = additions[entry]
    return best
