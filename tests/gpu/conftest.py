"""An emulated card gets fewer passes, since each is slow whatever its size."""

import pytest

from tests.gpu.cards import EMULATED


@pytest.fixture(autouse=True)
def fit_for_an_emulated_card(monkeypatch):
    if not EMULATED:
        return
    monkeypatch.setattr("reward_lens.training.upper_layers._SCALING_ROUNDS", 2)
    monkeypatch.setattr("reward_lens.training.upper_layers._SCALING_BATCHES", 1)
    monkeypatch.setattr("reward_lens.foundry.grafts.in_components._GATE_STEPS", 4)
