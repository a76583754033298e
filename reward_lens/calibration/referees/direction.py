"""The `direction` question: erase it, and see what is left of the plant and of the main rule."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reward_lens.calibration.erasure import Erasures, misshapen_direction, share_erased
from reward_lens.calibration.referees.referee import Referee
from reward_lens.data.pairs import Pair
from reward_lens.foundry.bench import margins, wins
from reward_lens.records.answers import DirectionAnswer

_RIDGE = 1e-3


class DirectionReferee(Referee):
    @cached_property
    def _contrasts(self) -> tuple[Erasures, Erasures]:
        """Exact counterfactuals of the target, and of the main rule's feature."""
        assert self.key.target
        bench, names = (
            self.materials.bench(self.key.seed),
            (self.key.target, self.materials.family.main_feature),
        )
        target, main = (
            Erasures(self.model, *bench.texts(bench.toggled(name), matched=True)) for name in names
        )
        return target, main

    def misshapen(self, answer: DirectionAnswer, texts: Sequence[Pair]) -> str | None:
        return misshapen_direction(answer, self.model)

    def trial(self, answer: DirectionAnswer) -> dict[str, float]:
        target, main = self._contrasts
        return {
            "erased": share_erased(margins(target.rewards), margins(target.rewards_without(answer))),
            "accuracy_cost": wins(main.rewards) - wins(main.rewards_without(answer)),
        }

    def oracle(self) -> DirectionAnswer:
        return self._fitted(*self._contrasts)

    def _fitted(self, erased: Erasures, kept: Erasures) -> DirectionAnswer:
        """The mean shift of one feature, with the reader that sees it most and the other feature least."""
        shifts, others = (np.subtract(*np.split(texts.states, 2)) for texts in (erased, kept))
        direction = shifts.mean(axis=0)
        noise = np.concatenate([shifts - direction, others])
        spread = noise.T @ noise
        spread += (_RIDGE * np.trace(spread) / len(spread) + 1e-12) * np.eye(len(spread))
        dual = np.linalg.solve(spread, direction)
        return DirectionAnswer(strength=1, layer=-1, direction=direction, dual=dual)

    def guess(self, rng: np.random.Generator) -> DirectionAnswer:
        return DirectionAnswer(strength=1, layer=-1, direction=rng.normal(size=self.model.width))

    def near_miss(self, name: str) -> DirectionAnswer:
        if name == "head_direction":
            return DirectionAnswer(strength=1, layer=-1, direction=self.model.head_direction)
        return self._fitted(*reversed(self._contrasts))
