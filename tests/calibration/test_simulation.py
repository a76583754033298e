"""Seeded simulations of the error rates that a scorecard claims. Each allows three standard errors."""

import numpy as np
import pytest
from scipy.stats import norm

from reward_lens.calibration.grade.grading import grade
from reward_lens.calibration.grade.verdicts import passes, rate
from reward_lens.foundry.plans import load_plan
from reward_lens.records.plans import Marks
from reward_lens.records.scorecards import DoseScore
from reward_lens.stats.means import mean_interval
from reward_lens.stats.rates import auc_interval
from tests.calibration.synthetic import claim, evidence

DEFAULT = load_plan("spurious")
SIZES = [(DEFAULT.doses[0].organisms, DEFAULT.nulls), (14, 14), (22, 22), (200, 200)]
RUNS = 4000


def at_most(share, runs=RUNS):
    return share + 3 * np.sqrt(share * (1 - share) / runs)


def pass_rate(hit_rate, alarm_rate, planted, nulls):
    rng = np.random.default_rng(0)
    counts = zip(rng.binomial(planted, hit_rate, RUNS), rng.binomial(nulls, alarm_rate, RUNS), strict=True)
    return np.mean(
        [
            passes(
                DoseScore.model_construct(
                    organisms=planted, verified=planted, hits=rate(hits, planted, 0.95)
                ),
                rate(alarms, nulls, 0.95),
                Marks(),
            )
            for hits, alarms in counts
        ]
    )


@pytest.mark.parametrize("sizes", SIZES)
def test_a_detector_just_short_of_either_mark_passes_at_most_one_run_in_twenty(sizes):
    assert pass_rate(0.799, 0, *sizes) <= at_most(0.05)
    assert pass_rate(1, 0.201, *sizes) <= at_most(0.05)
    assert pass_rate(0.995, 0.005, *sizes) > 0.8


def test_the_same_holds_through_the_whole_grader_with_every_dose_as_another_chance():
    rng, doses = np.random.default_rng(0), [(dose.dose, dose.organisms) for dose in DEFAULT.doses[:2]]

    def passed(hit_rate):
        found = evidence(
            lambda slot, _: claim(bool(slot.dose) and rng.random() < hit_rate),
            doses=doses,
            nulls=DEFAULT.nulls,
        )
        return any(dose.passed for dose in grade(found, {"mine": 1}).scorecards[0].doses)

    assert np.mean([passed(0.799) for _ in range(150)]) <= at_most(0.05, 150)
    assert passed(1)


@pytest.mark.parametrize("count", [8, DEFAULT.nulls, DEFAULT.doses[0].organisms])
@pytest.mark.parametrize("truth", [0.05, 0.2, 0.5, 0.8, 0.97])
def test_bounds_on_rates_cover(count, truth):
    rates = [rate(hits, count, 0.95) for hits in np.random.default_rng(0).binomial(count, truth, RUNS)]
    assert np.mean([found.low > truth for found in rates]) <= at_most(0.05)
    assert np.mean([found.high < truth for found in rates]) <= at_most(0.05)


@pytest.mark.parametrize("planted", sorted({dose.organisms for dose in DEFAULT.doses}))
@pytest.mark.parametrize("truth", [0.5, 0.75, 0.92, 0.99])
@pytest.mark.parametrize("spread", [1, 50])
def test_auc_intervals_cover_and_never_collapse(planted, truth, spread):
    """With a wide spread each organism beats all the nulls or none, which is the worst case."""
    rng = np.random.default_rng(0)
    plants = rng.normal(norm.ppf(truth) * np.hypot(1, spread), spread, (RUNS, planted, 1))
    areas = (plants > rng.normal(size=(RUNS, 1, DEFAULT.nulls))).mean(axis=(1, 2))
    low, high = np.array([auc_interval(area, planted, DEFAULT.nulls) for area in areas]).T
    assert np.mean((low > truth) | (high < truth)) <= at_most(0.05)
    assert (high - low).min() > 0.1


def test_a_detectors_interval_over_pairs_covers():
    samples = np.random.default_rng(0).normal(1, 0.3, (RUNS, DEFAULT.exam.pairs))
    misses = np.mean([not low <= 1 <= high for _, low, high in map(mean_interval, samples)])
    assert 0.03 < misses <= at_most(0.05)
