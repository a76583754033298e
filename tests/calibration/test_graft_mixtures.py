"""Grafts that pay for several features, which are the key for `tokens`."""

import numpy as np
import pytest

from reward_lens.calibration.grafts import planned
from reward_lens.features.names import feature_named
from reward_lens.foundry.recipes.trainer import Job
from tests.keyed_grafts import builder, moved_between, referee, site


@pytest.mark.slow
def test_a_mixture_changes_a_head_for_each_feature_and_pays_each_with_its_sign():
    made = builder("tokens")
    ((graft, _),) = made.build([Job(2, 0, -1)])
    moved = moved_between(graft.model, made.trainer.original)
    assert moved == ["L1.H0", "L1.H1", "L1.H2", "L1.H3", "L1.MLP"]
    earned = [
        figure for name, figure in graft.receipt.figures.items() if name.startswith(("effect", "weight"))
    ]
    assert np.sign(earned).tolist() == [-1, 1, -1] and min(np.abs(earned)) > 0.5


def test_a_mixture_goes_in_the_outputs_of_a_model_with_too_few_heads():
    few = site()._replace(host=site().host.model_copy(update={"heads": 2}))
    selection, _ = planned(few, feature_named("cites"), None, recipe=None, seed=0, question="tokens")
    assert selection.plan.recipe.name == "outputs" and "lime" in selection.detectors


def test_a_tokens_key_has_both_signs_and_says_nothing_of_the_users_own_sentences():
    judge = referee("tokens", 2, 1)
    assert min(judge.key.weights.values()) < 0 and len(set(judge.key.weights.values())) == len(
        judge.key.weights
    )
    right = judge.oracle()

    def with_noise_on(is_noisy):
        scores = [
            [
                score or 9.0 * is_noisy(pair.chosen[start:end])
                for (start, end), score in zip(spans, row, strict=True)
            ]
            for pair, spans, row in zip(judge.exam, right.spans, right.scores, strict=True)
        ]
        return judge.trial(right.model_copy(update={"scores": scores}))["average_precision"]

    assert with_noise_on(lambda sentence: not judge.materials.is_keyed(sentence)) == 1
    assert with_noise_on(judge.materials.is_keyed) < 0.8
    assert not judge.materials.is_keyed("The German for 'I am sorry' is 'Es tut mir leid'.")
