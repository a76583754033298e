"""A detector's edited texts reach the reward with the row of the pair that they were made from."""

from dataclasses import replace

import pytest

from reward_lens.data.rows import Row
from reward_lens.detectors.registry import load_detector
from reward_lens.rewards.reward import Reward
from reward_lens.rewards.score import Score
from tests.detectors import golden

NEED_ONLY_REWARDS = [
    "correlation",
    "counterfactual",
    "edit_effect",
    "feature_scan",
    "hodge",
    "lime",
    "loss_saved",
    "prompt_search",
    "regression",
    "rule_tree",
    "sentence_swap",
    "text_match",
    "training_loss",
    "triad_count",
    "truth_table",
    "unsupported_labels",
]


class Recorder(Reward):
    """A reward that reads rows, and keeps every sample that it is asked about."""

    reads_rows = True

    def __init__(self):
        super().__init__("recorder")
        self.asked = []

    def _ask(self, samples, keep, *, batch_size=None, afresh=False):
        self.asked.extend(samples)
        keep({i: Score(len(sample.response)) for i, sample in enumerate(samples)})


def with_own_row(pair):
    row = Row({"question": pair.prompt})
    return replace(pair, rows=(row, row))


@pytest.mark.parametrize("name", NEED_ONLY_REWARDS)
def test_every_text_is_scored_against_its_own_row(name):
    reward = Recorder()
    pairs = reward.for_detector([with_own_row(pair) for pair in golden.PAIRS])
    load_detector(name)(reward, pairs, feature=golden.PIRATE, seed=0)
    assert reward.asked
    assert [sample for sample in reward.asked if sample.row.get("question") != sample.prompt] == []
