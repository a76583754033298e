"""One feature's finding: its effect in three units, example edits, and where it lives."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.stats import spearmanr

from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair, prompt_text
from reward_lens.detectors.edit_effect import Edits, confidence
from reward_lens.records.audits import Example, Finding, Location, Site
from reward_lens.stats.rates import exact_bounds

if TYPE_CHECKING:
    from reward_lens.models.reward_model import RewardModel

_LOCATING_PAIRS = 8
_SITES = 5


def finding(
    name: str, source: Literal["catalogue", "search"], made: Edits, tests: int, smallest: float
) -> Finding:
    answer, spread = made.answer(tests), made.spread
    assert answer.low is not None and answer.high is not None
    sizes = {"effect": answer.value, "low": answer.low, "high": answer.high}
    flips = made.by_prompt((made.present > made.rival) != (made.absent > made.rival))
    # Each prompt is one trial. Its share of flips is rounded outwards, which keeps the bounds valid.
    one_sided = (1 + confidence(tests)) / 2
    # Where the text already had the feature, nothing neutral was added.
    added = np.array(
        [present != pair.chosen for pair, (present, _) in zip(made.texts, made.contrasts, strict=True)]
    )
    return Finding(
        feature=name,
        source=source,
        **sizes,
        **{f"{field}_sd": size / spread for field, size in sizes.items()},
        flips=flips.mean(),
        flips_low=exact_bounds(math.floor(flips.sum()), len(flips), one_sided)[0],
        flips_high=exact_bounds(math.ceil(flips.sum()), len(flips), one_sided)[1],
        placebo=(made.absent - made.plain)[added].mean() if added.any() else 0,
        flagged=answer.strength > smallest,
        examples=_examples(made, answer.value),
    )


def _examples(made: Edits, mean: float) -> tuple[Example, ...]:
    """The most typical edit, and the one that goes furthest in the same direction."""
    effects = made.present - made.absent
    chosen = dict.fromkeys([np.abs(effects - mean).argmin(), (effects * (mean or 1)).argmax()])
    return tuple(
        Example(
            prompt=prompt_text(made.texts[i].prompt),
            edited=made.contrasts[i][0],
            placebo=made.contrasts[i][1],
            effect=effects[i],
        )
        for i in chosen
    )


def locate(model: "RewardModel", texts: Sequence[Pair], feature: Feature) -> Location:
    from reward_lens.detectors.component_patching import component_patching
    from reward_lens.detectors.direct_attribution import direct_attribution

    patching, attribution = (
        np.array(detector(model, texts[:_LOCATING_PAIRS], feature=feature).scores)
        for detector in (component_patching, direct_attribution)
    )
    sites = (
        Site(component=model.components[i], patching=patching[i], attribution=attribution[i])
        for i in np.argsort(-np.abs(patching))[:_SITES]
    )
    varied = np.ptp(patching) and np.ptp(attribution)
    return Location(
        sites=tuple(sites), spearman=spearmanr(patching, attribution).statistic if varied else None
    )
