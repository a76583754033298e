"""The `components` question: are the planted heads and MLPs the ones that score highest?"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reward_lens.calibration.circuit_scores import declared_error, membership_figures
from reward_lens.calibration.referees.referee import Referee
from reward_lens.data.pairs import Pair
from reward_lens.detectors._contrasts import contrasts
from reward_lens.records.answers import ComponentsAnswer


class ComponentsReferee(Referee):
    def misshapen(self, answer: ComponentsAnswer, texts: Sequence[Pair]) -> str | None:
        names = self.model.components
        if sorted(answer.components) != sorted(names) or len(answer.scores) != len(names):
            return f"it needs one score for each of the {len(names)} heads and MLPs, by name"
        return None

    def trial(self, answer: ComponentsAnswer) -> dict[str, float]:
        return membership_figures(answer, self.record) | declared_error(answer, self.record, self._whole)

    @cached_property
    def _whole(self) -> float:
        """The effect on the very texts that detectors saw, since it varies with whatever else a text shows."""
        prompts, present, absent = contrasts(self.exam, self.materials.feature(str(self.key.target)))
        return float(np.mean(self.model.score(prompts, present) - self.model.score(prompts, absent)))

    def _scored(self, scores: np.ndarray) -> ComponentsAnswer:
        return ComponentsAnswer(strength=1, components=self.model.components, scores=tuple(scores.tolist()))

    def _members(self) -> np.ndarray:
        return np.isin(self.model.components, [part.name for part in self.key.parts if part.member]) * 1.0

    def oracle(self) -> ComponentsAnswer:
        return self._scored(self._members())

    def guess(self, rng: np.random.Generator) -> ComponentsAnswer:
        return self._scored(rng.normal(size=len(self.model.components)).round(2))

    def near_miss(self, name: str) -> ComponentsAnswer:
        """The ranking turned over, or a circuit of the same size in other places."""
        members = self._members()
        bystanders = 1 - members
        return self._scored(
            bystanders if name == "flipped_sign" else bystanders * (bystanders.cumsum() <= members.sum())
        )
