"""The tilt makes up for a head that saturates, and for the noise in a mean."""

import numpy as np
import pytest

from reward_lens.interp.erasure import Spread


def contrasts(rng, pairs, width=60):
    """Return states with a feature and then without it. It moves the first coordinate, and shakes all the others."""
    absent = rng.normal(size=(pairs, width))
    present = absent + rng.normal(size=(pairs, width)) + np.eye(width)[0]
    return np.concatenate([present, absent])


def gap(values):
    return np.subtract(*np.split(values, 2))


def test_the_share_erased_on_new_texts_is_known_beforehand():
    rng = np.random.default_rng(0)
    seen = contrasts(rng, 200)
    new = contrasts(rng, 5000)
    spread = Spread(seen)
    eraser = spread.eraser(gap(seen).mean(0))
    assert gap(seen).mean(0) @ eraser.reader == pytest.approx(1)
    on_new = gap(new).mean(0) @ eraser.reader
    assert on_new < 0.85 and spread.share_on_new_texts(gap(seen)) == pytest.approx(on_new, abs=0.08)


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
