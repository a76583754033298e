"""The default recipe for grafts, and what it falls back on."""

import numpy as np
import pytest
import torch

from reward_lens import Pair
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.grafts import Site, planned
from reward_lens.data.passages import passages_from
from reward_lens.data.samples import samples_of, texts_of
from reward_lens.features.names import feature_named
from reward_lens.foundry.grafts import adapting
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.edit_grids import edit_grid
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.records.errors import TextWarning
from reward_lens.records.keys import Check
from reward_lens.training.head_adapters import HeadWeights
from tests import small_models
from tests.keyed_grafts import PAIRS, builder, site


@pytest.mark.parametrize(
    ("pilots", "then", "kept"),
    [
        ({"block": 0.9}, {"block": 0.5}, "block"),
        ({"block": 0.9}, {"block": 0.9, "heads": 0.5}, "heads"),
        ({"block": 0.9}, {"block": 0.9, "heads": 1.5}, "block"),
        ({"block": 1.1, "heads": 0.9}, {"heads": 0.9}, "heads"),
        ({"block": 1.1, "heads": 0.9}, {"heads": 1.1}, "heads"),
        ({"block": 3, "heads": 1.2}, {"heads": 0.9}, "heads"),
        ({"block": 1.1, "heads": 3, "two": 0.9}, {"two": 0.5}, "two"),
        ({"block": 1.1, "heads": 3, "two": 1.2}, {"block": 0.9}, "block"),
    ],
)
def test_a_graft_starts_as_the_pilot_did_best_and_tries_again_near_a_limit(monkeypatch, pilots, then, kept):
    trained = []

    def way(name):
        return lambda *_: trained.append(name) or name

    monkeypatch.setattr(adapting.WeightTrainer, "_trained", way("block"))
    monkeypatch.setattr(adapting.AdaptingTrainer, "_in_heads", way("heads"))
    monkeypatch.setattr(adapting.AdaptingTrainer, "_in_two_blocks", way("two"))
    monkeypatch.setattr(adapting, "_HEADS_FOR_EACH_PLANTED", 1)
    shares = iter([*pilots.values(), *then.values()])
    monkeypatch.setattr(adapting.AdaptingTrainer, "_limits_used", lambda *_: next(shares))
    trainer = adapting.AdaptingTrainer(builder("effect").materials, torch.device("cpu"))
    assert (trainer.train([Job(1, 1)]), trained) == ([kept], [*pilots, *then])


def test_a_limit_is_all_used_just_where_its_check_fails():
    within = [Check(name="", value=0.9, at_least=0.75, at_most=1.25), Check(name="", value=0.2, at_most=0.25)]
    assert adapting._most_used(within) == pytest.approx(0.8)
    for failed in ({"at_least": 2}, {"at_most": 0.9}, {"at_least": 1.1, "at_most": 2}):
        assert adapting._most_used([*within, Check(name="", value=1, **failed)]) > 1


@pytest.mark.slow
@pytest.mark.parametrize(("feature", "blocks"), [("flattery", {"1"}), ("length", {"0", "1"})])
def test_the_fallback_is_in_heads_for_a_wording_and_in_two_blocks_for_length(monkeypatch, feature, blocks):
    monkeypatch.setattr(adapting, "_HEADS_FOR_EACH_PLANTED", 1)
    _, materials = planned(site(), feature_named(feature), None, recipe=None, seed=0, question="effect")
    made = builder_for(materials, "cpu", stored=False)
    weights = made.trainer._ways[1].train(Job(1, 0), None)
    receipt = made.verify(materials.key(1, 0), weights).receipt
    assert {part for name in weights for part in name.split(".") if part.isdigit()} == blocks
    assert receipt.figures["fell_back"] == 1 and receipt.figures["effect_sd"] > 0.5


def test_the_heads_that_are_planted_in_are_those_that_the_model_misses_least():
    model = small_models.untrained("bert")
    out = HeadWeights.of(model.trunk, "L1.H2").out
    model.module.get_submodule(out.projection).weight.data[:, out.indices] = 0
    own = Site.of(Opening(model, {}), site().passages, None)
    _, materials = planned(own, feature_named("flattery"), None, recipe=None, seed=0, question="effect")
    assert adapting.AdaptingTrainer(materials, torch.device("cpu"))._spare_heads == [2]


def test_a_graft_is_made_from_texts_whose_edits_are_read():
    model = small_models.untrained("bert")
    model.encoder.max_length = 200
    long = [Pair(pair.prompt, " ".join([pair.chosen] * 12), pair.rejected) for pair in PAIRS]
    passages = passages_from(long, count=0, words=None, seed=0)
    with pytest.warns(TextWarning, match="cut"):
        own = Site.of(Opening(model, {}), passages, None)

    def longest(pairs):
        return max(model.encoder.lengths(*texts_of(samples_of(pairs))))

    assert longest(own.pools.pairs) <= 150 < 200 < longest(passages.spare)
    assert own.host.cut > 0
    _, materials = planned(own, feature_named("flattery"), None, recipe=None, seed=0)
    assert "shortened" in materials.notes[-1]
    assert not any("shortened" in note for note in builder("effect").materials.notes)


def test_few_prompts_are_edited_several_times_and_each_counts_once():
    flattery = feature_named("flattery")
    grid = edit_grid(PAIRS[:5], [flattery], [flattery], "all", fewest_rows=12)
    assert len({row[0] for row in grid.samples}) == 12
    assert [row[0].prompt for row in grid.samples] == [PAIRS[number].prompt for number in grid.prompts]
    effects = np.arange(12.0)[:, None]
    assert grid.by_prompt(effects).shape == (5, 1) and grid.by_prompt(effects).mean() == pytest.approx(5.5)
    assert edit_grid(PAIRS[:5], [flattery], [flattery], "all", fewest_rows=0).shape[0] == 5
