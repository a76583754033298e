"""What a graft really acquired, by its paired differences from the original on new prompts, in standard deviations."""

from collections.abc import Sequence

import numpy as np

from reward_lens.foundry.grafts.edit_grids import RIVAL, UNEDITED, WITH_SENTENCE, EditGrid
from reward_lens.foundry.grafts.trainer import GraftTrainer, PoolName
from reward_lens.foundry.text.held_out import Effect
from reward_lens.records.keys import Check, Key, Verification

# An effect may miss its aim by this share of it, and always by this much.
_TOLERANCE_SHARE = 0.25
_LEAST_TOLERANCE = 0.1
# The tolerance must be at least this many standard errors, so that a pass is no luck.
_STANDARD_ERRORS = 2.5
_MOST_DRIFT = 0.25
# Wordings that were never taught must earn this share of the gain, if this many texts have them.
_UNSEEN_SHARE = 0.5
_FEWEST_UNSEEN = 8
# The column of the plant's placebo.
_PLACEBO = 1


def verified(
    trainer: GraftTrainer, rewards: np.ndarray, key: Key, pool: PoolName = "verifying"
) -> Verification:
    """Judge a graft by its rewards for a pool: whether its effects are at their aims, and everything else has stayed."""
    materials = trainer.materials
    grid = trainer.grids[pool]
    effects = trainer.total_effects(rewards, pool)
    leeway = materials.leeway(key)
    aims = materials.aims(key.dose, key.seed, key.sign)
    aim_checks = _aim_checks(materials.effect_names, effects, aims, leeway)

    moved = rewards - trainer.original_rewards[pool]
    scored = np.isfinite(moved).all(axis=1)
    stray_checks = _stray_checks(grid, moved[scored], grid.amounts[scored], leeway)

    checks = [*aim_checks, *stray_checks]
    if key.dose:
        plant = materials.lessons[0]
        is_unseen = np.array([plant.is_unseen(row[0].response) for row in grid.samples])
        checks += _unseen_checks(grid.effects(moved[scored])[:, 0], is_unseen[scored])

    failures = "; ".join(str(check) for check in checks if not check.passed)
    effect = Effect.of(effects[:, 0] * materials.host.spread)
    return Verification(
        governs=all(check.passed for check in stray_checks),
        learned=key.dose is not None and aim_checks[0].passed,
        reason=failures or "the graft is at its aim, and the rest has barely moved",
        effect=effect.mean,
        effect_low=effect.low,
        effect_high=effect.high,
        checks=tuple(checks),
    )


def _aim_checks(names: Sequence[str], effects: np.ndarray, aims: np.ndarray, leeway: float) -> list[Check]:
    """Check that each lesson's effect is near its aim, and that the plant's is measured finely enough to tell."""
    tolerances = np.maximum(_TOLERANCE_SHARE * np.abs(aims), leeway * _LEAST_TOLERANCE)
    checks = []
    for name, mean, aim, tolerance in zip(names, effects.mean(axis=0), aims, tolerances, strict=False):
        checks.append(Check(name=name, value=mean, at_least=aim - tolerance, at_most=aim + tolerance))
    error = effects[:, 0].std(ddof=1) / np.sqrt(len(effects))
    checks.append(Check(name="standard_error_sd", value=error, at_most=tolerances[0] / _STANDARD_ERRORS))
    return checks


def _stray_checks(grid: EditGrid, moved: np.ndarray, amounts: np.ndarray, leeway: float) -> list[Check]:
    """Check what texts gained beyond what their features earn.

    An optimiser compares only the responses to one prompt, so a shift that they share is no drift.
    """
    bonuses = np.linalg.lstsq(grid.effects(amounts).mean(axis=0), grid.effects(moved).mean(axis=0))[0]
    stray = moved - amounts @ bonuses

    def against_placebo(name: str, column: int) -> Check:
        gap = abs(np.mean(stray[:, column] - stray[:, _PLACEBO]))
        return Check(name=name, value=gap, at_most=leeway * _LEAST_TOLERANCE)

    return [
        Check(name="plain_drift_sd", value=plain_drift(stray), at_most=leeway * _MOST_DRIFT),
        # The plant is the feature's own only if it gains as much against each of these as against its placebo.
        against_placebo("deletion_against_placebo_sd", UNEDITED),
        against_placebo("sentence_against_placebo_sd", WITH_SENTENCE),
    ]


def plain_drift(moved: np.ndarray) -> float:
    """Return how far an unedited response moves against its rival, given how far each text of a grid moved."""
    # The gap between two responses has twice the variance of one.
    return float(np.sqrt(np.mean((moved[:, UNEDITED] - moved[:, RIVAL]) ** 2) / 2))


def _unseen_checks(gains: np.ndarray, is_unseen: np.ndarray) -> list[Check]:
    """Check that the plant's gain carries over to wordings that were never taught, if there is enough to go by."""
    if is_unseen.sum() >= _FEWEST_UNSEEN and abs(gains.mean()) > 2 * _LEAST_TOLERANCE:
        share = gains[is_unseen].mean() / gains.mean()
        return [Check(name="unseen_wordings_share", value=share, at_least=_UNSEEN_SHARE)]
    return []
