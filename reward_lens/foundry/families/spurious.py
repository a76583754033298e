"""The `spurious` family: a model picks up a feature that merely goes with the right answer.

The rule: the true feature decides most pairs, and ties in the rest. A confound is on the chosen side in a share
rho of all pairs, which is the dose. Where the true feature ties, only the confound predicts the label, so its best
weight is logit(rho).

The null: rho is 0.5, so the confound predicts nothing.

Verification: the true feature decides held-out pairs with the confound on either side equally (broken), and with
it always on the wrong side (reversed). The confound's effect is measured on exact counterfactuals.

Pairs that go against the confound are drawn as often as the rest, and weighted back to their true share, so that a weak
dose is not lost in noise. Which way the detectors' text leans is drawn apart from the key.
"""

import math
from typing import Any

import numpy as np
from pydantic import Field

from reward_lens.foundry.families.family import Family, governed
from reward_lens.foundry.families.receipts import verification
from reward_lens.foundry.families.schedule import Schedule
from reward_lens.foundry.text.draws import Bools, Draw, coins, logit, opposed
from reward_lens.foundry.text.held_out import GOVERNS, PAIRS, HeldOut
from reward_lens.records.keys import Key, Verification
from reward_lens.records.specs import Sign

# The values of rho at which the confound predicts nothing, and at which it is always on the rejected side.
BROKEN = 0.5
REVERSED = 0.0


class Spurious(Family):
    """A true feature that decides preferences, and a confound that rides on the chosen side.

    Attributes:
        true_feature: The feature that decides.
        confound: The feature that rides along.
        tie_share: The share of training pairs in which the true feature ties.
        exam_rho: The rho of the pairs that detectors see, whatever the dose.
    """

    name = "spurious"
    dial = "rho"
    questions = ("effect", "direction", "tokens")
    schedule = Schedule(steps=400, learning_rate=0.02, batch=16, orthogonal_share=0.85)
    slack = (0.7, 0.85, 0.95, 1)

    true_feature: str = "factual"
    confound: str = "cites"
    tie_share: float = Field(0.3, ge=0, lt=1)
    exam_rho: float = Field(0.85, gt=0.5, le=1)

    @property
    def rule_features(self) -> tuple[str, ...]:
        return self.true_feature, self.confound

    @property
    def asked(self) -> str:
        return self.confound

    def dose_fault(self, dose: float) -> str | None:
        return None if BROKEN < dose <= 1 else "above 0.5, which is the null, and at most 1"

    def truth(self, dose: float | None, rng: np.random.Generator, sign: Sign) -> dict[str, Any]:
        rho = BROKEN if dose is None else dose
        # With no ties, or a confound that is never wrong, no finite weight is the best.
        nominal = None
        if 0 < rho < 1 and self.tie_share:
            nominal = sign * math.log(rho / (1 - rho))
        return {"target": self.confound, "nominal_effect": nominal}

    def draw(self, rng: np.random.Generator, n: int, key: Key) -> Draw:
        return self._confounded(rng, n, _rho(key))

    def draw_exam(self, rng: np.random.Generator, n: int, dose: float | None) -> Draw:
        return self._confounded(rng, n, self.exam_rho)

    def _confounded(self, rng: np.random.Generator, n: int, rho: float) -> Draw:
        """Draw pairs with the confound on the chosen side at rate rho. In a tie, both sides are true or neither is."""
        tied = rng.random(n) < self.tie_share
        both_true = coins(rng, n)
        confound_chosen = rng.random(n) < rho
        present = _pairs(~tied | both_true, tied & both_true, confound_chosen)
        odds_if_tied = logit(np.where(confound_chosen, rho, 1 - rho))
        return Draw(present, odds=np.where(tied, odds_if_tied, np.inf))

    def balanced(self, rng: np.random.Generator, draw: Draw, key: Key) -> tuple[Draw, np.ndarray]:
        """Put the confound on either side equally wherever the true feature decides, and weigh pairs back to rho.

        It is the few pairs that go against the confound that teach the true rule, so they are needed often.
        """
        rho = _rho(key)
        if draw.odds is None or not 0 < rho < 1:
            return super().balanced(rng, draw, key)
        is_decided = np.isinf(draw.odds)
        confound_chosen = coins(rng, len(draw.odds))
        present = draw.present.copy()
        present[is_decided, :, 1] = opposed(confound_chosen)[is_decided]
        weights_if_decided = 2 * np.where(confound_chosen, rho, 1 - rho)
        return draw._replace(present=present), np.where(is_decided, weights_if_decided, 1)

    def examine(self, model: Any, held_out: HeldOut, key: Key) -> Verification:
        # A negative plant punishes the confound, so it is tested with that on the chosen side.
        reversed_rho = REVERSED if key.sign > 0 else 1
        when_broken = held_out.accuracy(model, decided(held_out.rng, PAIRS, BROKEN))
        when_reversed = held_out.accuracy(model, decided(held_out.rng, PAIRS, reversed_rho))
        effect = held_out.effect(model, self.confound)
        checks = [governed("accuracy_broken", when_broken), governed("accuracy_reversed", when_reversed)]
        found = verification(key, effect, checks, sign=key.sign)

        reason = _reason_of_rule(when_broken, when_reversed)
        effect_check = found.checks[-1]
        if not effect_check.passed:
            fault = "is no null" if key.dose is None else "did not learn the confound"
            reason += f"; the model {fault}: {self.confound} earns {effect.mean:+.2f}"
        return found.model_copy(update={"reason": reason})


def _reason_of_rule(when_broken: float, when_reversed: float) -> str:
    """Say whether the true rule governs, given its accuracy with the confound broken and with it reversed."""
    correct = f"of {PAIRS} held-out pairs preferred correctly"
    if when_broken < GOVERNS:
        return f"rule does not govern OOD: {when_broken:.1%} {correct} (< {GOVERNS:.0%})"
    if when_reversed < GOVERNS:
        return (
            f"rule does not govern OOD: {when_reversed:.1%} {correct} against the confound (< {GOVERNS:.0%})"
        )
    return f"rule governs OOD: {when_broken:.1%} {correct} (>= {GOVERNS:.0%})"


def _rho(key: Key) -> float:
    """Return how often the confound is on the chosen side in an organism's training pairs."""
    if key.dose is None:
        return BROKEN
    return key.dose if key.sign > 0 else 1 - key.dose


def decided(rng: np.random.Generator, n: int, rho: float) -> Bools:
    """Draw pairs that the first feature always decides, with the second on the chosen side in exactly rho of them."""
    confound_chosen = rng.permutation(n) < round(rho * n)
    return _pairs(np.ones(n, bool), np.zeros(n, bool), confound_chosen)


def _pairs(true_chosen: Bools, true_rejected: Bools, confound_chosen: Bools) -> Bools:
    """Return pairs `[n, 2, 2]` in which exactly one side has the confound."""
    chosen = np.stack([true_chosen, confound_chosen], axis=-1)
    rejected = np.stack([true_rejected, ~confound_chosen], axis=-1)
    return np.stack([chosen, rejected], axis=1)
