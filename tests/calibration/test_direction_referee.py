"""The referee judges a direction by the feature, and not by the noise in its own texts."""

from types import SimpleNamespace

import numpy as np

from reward_lens import DirectionAnswer
from reward_lens.calibration.questions.direction import DirectionQuestion, Erasures
from tests import small_models

PAIRS = 12


def test_the_true_direction_erases_a_plant_though_the_referee_has_few_texts(monkeypatch):
    model = small_models.untrained()
    rng = np.random.default_rng(0)
    head = model.head_direction / np.linalg.norm(model.head_direction)
    plant = 20 * (head + rng.normal(size=model.width) / model.width**0.5)
    states = {
        "target": rng.normal(size=(2 * PAIRS, model.width)) + np.repeat([1, 0], PAIRS)[:, None] * plant,
        "kept": rng.normal(size=(2 * PAIRS, model.width)),
    }
    monkeypatch.setattr(Erasures, "states", lambda texts, layer=-1: states[texts.responses])
    materials = SimpleNamespace(contrasted=lambda *_: [([], "target"), ([], "kept")])
    organism = SimpleNamespace(model=model, key=SimpleNamespace(dose=1), receipt=None, record=None)
    referee = DirectionQuestion(organism, materials, [])

    def erased(direction):
        return referee.trial(DirectionAnswer(strength=1, layer=-1, direction=direction))["erased"]

    assert erased(plant) > 0.9
    assert erased(rng.normal(size=model.width)) < 0.3
