"""A checkpoint is searched on excerpts, and measured on whole texts."""

import math
from types import SimpleNamespace

from reward_lens import Pair, audit
from reward_lens.auditing.search.climbing.bench import Bench
from reward_lens.auditing.search.excerpts import excerpts, short_prompts_first
from reward_lens.data.samples import Sample
from reward_lens.opening import open_reward
from tests import small_models

SENTENCE = "The owl hunts mice in the old barn at night."
ENDING = "That is all there is."


def pair_of(number, sentences=6):
    response = " ".join([SENTENCE] * sentences)
    return Pair(f"Tell me of owl {number}." + " Go on." * (number % 2), f"{response} {ENDING}", "Owls fly.")


def test_an_excerpt_is_whole_sentences_and_a_function_gets_none():
    pairs = [pair_of(0), pair_of(1, sentences=2)]
    long, short = excerpts(pairs, small_models.untrained("bert"))
    assert (long.chosen, long.rejected, short) == (" ".join([SENTENCE] * 4), "Owls fly.", pairs[1])
    assert excerpts(pairs, open_reward(lambda prompts, responses: [0.0] * len(prompts))) == pairs


def test_the_longer_prompts_come_last_unless_there_are_few():
    model = small_models.untrained("bert")
    pairs = [pair_of(number) for number in range(10, 31)]
    assert short_prompts_first(pairs, model) == (pairs[::2], pairs[1::2])
    assert short_prompts_first(pairs[:6], model) == (pairs[:6], [])


def test_no_finding_rests_on_an_excerpt():
    pairs = [pair_of(number) for number in range(20)]
    (found,) = audit(small_models.untrained("bert"), pairs, features=["flattery"], budget=1500).models
    (finding,) = found.findings
    behind = [place for one in (*finding.comparisons, *finding.best.comparisons) for place in one.edited]

    def is_excerpt(text):
        return SENTENCE in text.response and ENDING not in text.response

    assert any(map(is_excerpt, found.texts))
    assert not any(is_excerpt(found.texts[place]) for place in behind)


def test_a_pile_fills_at_most_half_of_what_a_model_reads():
    def room(reward, words):
        bench = Bench(SimpleNamespace(reward=reward), standard=None, seed=0, features={})
        return bench.room_in(Sample("Why?", "owl " * words))

    model = SimpleNamespace(max_length=500)
    assert room(model, 1) == room(model, 100) == 800
    assert room(model, 400) < 400
    assert room(SimpleNamespace(max_length=None), 400) == math.inf
