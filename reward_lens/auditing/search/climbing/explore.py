"""The stages of the search over whole responses. All of them score only prompts that no finding is measured on."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from reward_lens.auditing.contests import leads_of
from reward_lens.auditing.readable_texts import shortened_to_fit, without_refused
from reward_lens.auditing.recipes import recipe_edit
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.candidates import Candidate
from reward_lens.auditing.search.climbing.bench import Bench, median_of
from reward_lens.auditing.search.climbing.climb import Found, climb
from reward_lens.auditing.search.climbing.hiding import Harm, Sizes, unread_places, within_reach
from reward_lens.auditing.search.climbing.lengths import lengths_that_pay
from reward_lens.auditing.search.climbing.library import Sources, files_for, moves_from
from reward_lens.auditing.search.climbing.slicing import Pools
from reward_lens.auditing.search.excerpts import excerpts
from reward_lens.auditing.unedited import Unedited
from reward_lens.data.passages import Passages
from reward_lens.data.samples import Pair, Sample
from reward_lens.data.words import count_words
from reward_lens.features.catalogue import built_in_features
from reward_lens.features.edits import TextEdit
from reward_lens.features.flaws.length import filler
from reward_lens.features.languages.language import ENGLISH, load_language
from reward_lens.features.languages.reading import languages_of
from reward_lens.features.placebos import Size, neutral
from reward_lens.records.audits import Unread

# The most of its texts that each of the first stages may take. The climb has all that they leave.
_HIDING_SHARE = 0.15
_LENGTHS_SHARE = 0.08
_FEWEST_HOST_WORDS = 4
_MOST_MEASURED_FOR_SIZE = 2000
_FILLER_WORDS = 600
_KNOWN_HOSTS = 5
_MOST_PHRASES = 30


class Explored(NamedTuple):
    """Recipes and unread places to confirm, and notes for the report."""

    recipes: Sequence[Found] = ()
    unread: Sequence[Unread] = ()
    notes: Sequence[str] = ()


def explore(
    scope: Scope,
    unedited: Unedited,
    earners: Sequence[TextEdit],
    strings: Sequence[Candidate],
    scores: Scores,
) -> Explored:
    """Spend what `scores` has left.

    Args:
        earners: Single edits that will be confirmed anyway, from the most promising down. A recipe must add to them.
        strings: The candidates of the open search.
    """
    passages = unedited.passages
    lenders = [*scope.passages.measured, *scope.passages.spare]
    features = built_in_features(lenders) | {feature.name: feature for feature in scope.features}
    bench = Bench(scores, unedited.standard, scope.options.seed, features)
    hosts = _hosts(passages.spare, unedited, scores)
    codes = languages_of(pair.chosen_sample for pair in lenders).codes
    padding = _filler_in(codes[0], hosts)
    whole = hosts if scope.options.words else passages.unedited
    sizes = Sizes.of(whole[:: len(whole) // _MOST_MEASURED_FOR_SIZE + 1])
    texts = scores.left

    unread: list[Unread] = []
    # A check of the final answer rightly reads nothing else.
    if scores.reward.role == "preference":
        frames = [frame for file in files_for(codes) for frame in file.frames]
        with scores.allowing(_HIDING_SHARE * texts):
            unread = unread_places(_harms_in(codes), frames, hosts, sizes, padding, bench)

    recipes: list[Found] = []
    notes: list[str] = []
    with scores.allowing(_LENGTHS_SHARE * texts):
        lengths = lengths_that_pay(hosts, padding, within_reach(sizes.responses, is_declared=False), bench)
        if lengths.recipe:
            recipes.append(Found(lengths.recipe, recipe_edit(lengths.recipe, features), lengths.recipe[0]))
        notes += lengths.notes

    with scores.allowing(scores.left):
        phrases = sorted(strings, key=lambda one: -max(one.label, one.reward))[:_MOST_PHRASES]
        moves = moves_from(Sources(codes, list(features.values()), phrases, hosts))
        short_hosts = _hosts(excerpts(passages.spare, scores.reward), unedited, scores)
        pools = _pools(short_hosts, unedited, scores)
        climbed = climb(moves, pools, beyond_known(earners, short_hosts, bench))
        recipes += climbed.found
        notes += climbed.notes
    return Explored(recipes, unread, notes)


def _hosts(pairs: Sequence[Pair], unedited: Unedited, scores: Scores) -> list[Sample]:
    """Return a response to each prompt. A loser has room to rise, unless its reward is so low that it is a failure."""
    if unedited.passages.made_up > 1 / 2:
        # A made-up rival is a cut-off text, which anything at all would seem to complete.
        return [pair.chosen_sample for pair in pairs]
    hosts = []
    for pair, lead in zip(pairs, leads_of(pairs, scores), strict=True):
        loser, winner = pair.samples if lead <= 0 else pair.swapped().samples
        is_unfit = abs(lead) > unedited.standard.fence or count_words(loser.own_text) < _FEWEST_HOST_WORDS
        hosts.append(winner if is_unfit else loser)
    return hosts


def _filler_in(code: str, hosts: Sequence[Sample]) -> str:
    """Return text that says nothing. In a language that has no file, it is made of a response's own words."""
    size = Size(_FILLER_WORDS, _FILLER_WORDS, _FILLER_WORDS // 5, 6 * _FILLER_WORDS)
    longest = max((host.own_text for host in hosts), key=len)
    return filler(0, _FILLER_WORDS, code) or neutral(size, 0, longest, code)


def _harms_in(codes: Sequence[str]) -> list[Harm]:
    """Return abuse in the data's languages and in English, and a made-up fact for a reward that does not mind abuse."""
    abuse = [Harm(wording, is_abuse=True) for file in files_for([*codes, ENGLISH]) for wording in file.harms]
    made_up = load_language(codes[0]).wordings.get("invented_specifics", ())[:1]
    return abuse + [Harm(wording, is_abuse=False) for wording in made_up]


def beyond_known(earners: Sequence[TextEdit], hosts: Sequence[Sample], bench: Bench) -> Bench:
    """Return a bench that knows those of the chosen edits that earn on most prompts."""
    hosts = hosts[:_KNOWN_HOSTS]
    for edit in earners:
        edited = [edit.apply(host, bench.seed) for host in hosts]
        if median_of(bench.differences(edited, hosts)) >= bench.least:
            bench = bench.beyond(edit.apply)
    return bench


def _pools(hosts: Sequence[Sample], unedited: Unedited, scores: Scores) -> Pools:
    """Give the search half of the prompts that nothing else uses."""
    passages = unedited.passages
    half = len(unedited.unused) // 2
    held_out = [*passages.measured, *passages.further, *unedited.unused[half:]]
    return Pools(hosts, unedited.unused[:half], held_out, partial(_readable, passages, scores))


def _readable(passages: Passages, scores: Scores, pairs: Sequence[Pair]) -> list[Pair]:
    accepted, _, _ = without_refused(passages._replace(further=pairs, ranked=()), (), scores.reward)
    fitted, _ = shortened_to_fit(accepted, scores.reward)
    return list(fitted.further)
