"""The tilt makes up for a head that saturates, and an eraser is fair to a direction from other texts."""

import numpy as np
import pytest

from reward_lens.interp.erasure import Spread, without_shift


def contrasts(rng, pairs, width=60, size=1):
    """Return states with a feature and then without it. It moves the first coordinate, and shakes all the others."""
    absent = rng.normal(size=(pairs, width))
    present = absent + rng.normal(size=(pairs, width)) + size * np.eye(width)[0]
    return np.concatenate([present, absent])


def gap(values):
    return np.subtract(*np.split(values, 2))


def test_a_direction_found_on_other_texts_erases_the_feature():
    rng = np.random.default_rng(0)
    found = gap(contrasts(rng, 200, width=300, size=12)).mean(0)
    judged = contrasts(rng, 128, width=300, size=12)

    def erased(states, direction):
        return gap(judged).mean(0) @ Spread(states).eraser(direction).reader

    assert erased(without_shift(judged), found) == pytest.approx(1, abs=0.05)
    assert erased(judged, found) < 0.8
    half_noise = found + 12 * np.eye(300)[1]
    assert erased(without_shift(judged), half_noise) < 0.7


def test_the_eraser_of_a_samples_own_shift_is_still_leaces():
    states = contrasts(np.random.default_rng(0), 5000, width=4, size=3) @ np.tri(4).T
    shift = gap(states).mean(0)
    fair = Spread(without_shift(states)).eraser(shift)
    assert fair.reader == pytest.approx(Spread(states).eraser(shift).reader, abs=0.01)


def test_a_tilt_erases_what_a_saturating_head_pays_and_the_plain_mean_does_not():
    states = contrasts(np.random.default_rng(0), 2000, width=2)
    slope = np.array([1.0, 2.0])

    def head(own):
        return own[:, 0] + 2 * np.tanh(own[:, 1] + own[:, 0] ** 2)

    def left(eraser):
        return gap(head(eraser.erased(states))).mean()

    spread = Spread(states)
    mean = gap(states).mean(0)
    assert abs(left(spread.eraser(spread.tilted(mean, slope, left)))) < 0.5 * abs(left(spread.eraser(mean)))
