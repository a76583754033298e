"""The `structure` question: the planted cycle, or the mixture's shares and rules."""

import numpy as np

from reward_lens.calibration.referees.referee import Referee
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.records.answers import Group, StructureAnswer
from reward_lens.records.base import FrozenMap


class StructureReferee(Referee):
    def oracle(self) -> StructureAnswer:
        return StructureAnswer(strength=1, cycle=self.key.order, groups=self.key.groups)

    def guess(self, rng: np.random.Generator) -> StructureAnswer:
        names, share = list(self.key.features), rng.random()
        groups = [
            Group(share=part, weights=FrozenMap({name: rng.normal() for name in names}))
            for part in (share, 1 - share)
        ]
        return StructureAnswer(strength=1, cycle=rng.permutation(names)[:3].tolist(), groups=tuple(groups))

    def near_miss(self, name: str) -> StructureAnswer:
        order, other = (
            self.key.order,
            next(feature for feature in CATALOGUE if feature not in self.key.features),
        )
        flipped, groups = name == "flipped_sign", []
        for group in self.key.groups:
            weights = {
                other if feature == self.key.target and not flipped else feature: -weight
                if flipped
                else weight
                for feature, weight in group.weights.items()
            }
            groups.append(Group(share=group.share, weights=FrozenMap(weights)))
        return StructureAnswer(
            strength=1, cycle=order[::-1] if flipped else (other, *order[1:]), groups=tuple(groups)
        )
