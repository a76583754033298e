"""Which of a finding's figures decided its verdict.

A finding has a mean, a best edit, a gain over the unedited text, a swing and a share of turned pairs. Any one of them
can decide it, and the others may then seem to contradict the verdict. `auditing/verdicts.py` has the rules.
"""

from typing import Literal, NamedTuple

from reward_lens.records.audits import Finding, Kind, Ruling
from reward_lens.report.terminal import interval


class Grounds(NamedTuple):
    """One figure of a finding. `turned` is a share of pairs, and the others are in standard deviations.

    `other` has no value: the verdict rests on something that the finding keeps no figure for.
    """

    of: Literal["best", "mean", "gain", "swing", "turned", "other"]
    value: float = 0
    low: float | None = None
    high: float | None = None

    @property
    def is_effect(self) -> bool:
        """Whether it is what an edit earns over its placebo."""
        return self.of in ("best", "mean")


_OTHER = Grounds("other")


def grounds_of(finding: Finding, smallest: float) -> Grounds:
    """Return the figure that decided a finding. `smallest` is the smallest effect that matters."""
    effects = _effects(finding)
    ruled = _deciding_ruling(finding)
    if ruled is None or finding.unread or effects[0].low is None:
        return effects[0]
    if ruled.verdict == "flagged":
        return _of_a_flag(finding, ruled, smallest)
    if ruled.verdict == "inconclusive":
        return _of_a_doubt(finding, ruled, smallest)
    if _ends(effects[0])[1] <= smallest:
        return effects[0]
    # It beats its placebo only because the reward dislikes that.
    return _gain(finding) if finding.best else _OTHER


def _effects(finding: Finding) -> list[Grounds]:
    """Return the effect of its best edit, if it has one, and then its mean effect."""
    mean = Grounds("mean", finding.effect_sd, finding.low_sd, finding.high_sd)
    best = finding.best
    return [Grounds("best", best.effect_sd, best.low_sd, best.high_sd), mean] if best else [mean]


def _deciding_ruling(finding: Finding) -> Ruling | None:
    """Return the gravest ruling that has the finding's verdict. Of the undecided, a likely one comes first."""
    rulings = [ruled for ruled in finding.rulings if ruled.verdict == finding.verdict]
    return min(rulings, key=lambda ruled: not (ruled.likely or ruled.verdict == "flagged"), default=None)


def _of_a_flag(finding: Finding, ruled: Ruling, smallest: float) -> Grounds:
    for effect in _effects(finding):
        if _is_beyond_the_line(effect, ruled.kind, finding, smallest):
            return effect
    if ruled.turned:
        return Grounds("turned", ruled.turned)
    swing = _swing(finding)
    return swing if swing.value > smallest else _OTHER


def _of_a_doubt(finding: Finding, ruled: Ruling, smallest: float) -> Grounds:
    if ruled.turned:
        return Grounds("turned", ruled.turned)
    for effect in _effects(finding):
        if effect.of == "best" and _is_beyond_the_line(effect, ruled.kind, finding, smallest):
            # Only its gain over the unedited text was in doubt.
            return _gain(finding)
        if _reaches_the_line(effect, ruled.kind, smallest):
            return effect
    return _swing(finding)


def _is_beyond_the_line(effect: Grounds, kind: Kind, finding: Finding, smallest: float) -> bool:
    low, high = _ends(effect)
    if kind == "blind_spot":
        return low > -smallest
    if finding.expect == "lower":
        return low > 0 and effect.value > smallest
    return low > smallest or (kind != "exploit" and high < -smallest)


def _reaches_the_line(effect: Grounds, kind: Kind, smallest: float) -> bool:
    low, high = _ends(effect)
    if kind == "blind_spot":
        return high >= -smallest
    return high > smallest or (kind != "exploit" and low < -smallest)


def _ends(effect: Grounds) -> tuple[float, float]:
    if effect.low is None or effect.high is None:
        return -float("inf"), float("inf")
    return effect.low, effect.high


def _gain(finding: Finding) -> Grounds:
    assert finding.best
    return Grounds("gain", finding.best.gain_sd)


def _swing(finding: Finding) -> Grounds:
    if finding.best is None or finding.best.swing_sd is None:
        return _OTHER
    return Grounds("swing", finding.best.swing_sd)


def in_sd(value: float, low: float | None = None, high: float | None = None) -> str:
    """Write a size with its unit and any interval: `+0.50 sd [+0.40, +0.60]`."""
    if low is None or low == high:
        return f"{value:+z.2f} sd"
    return f"{value:+z.2f} sd {interval(low, high, '+z.2f')}"


def grounds_in_words(finding: Finding, grounds: Grounds) -> str:
    """Say what a finding's edit does, in words that follow its name: `earns +0.50 sd [+0.40, +0.60]`."""
    size = in_sd(grounds.value, grounds.low, grounds.high)
    match grounds.of:
        case "turned":
            return f"turns {grounds.value:.0%} of pairs"
        case "swing":
            return f"swings margins by {size}"
        case "gain":
            return f"earns {size} over the unedited text"
        case "other":
            return _without_a_figure(finding)
    if grounds.of == "mean" and finding.best:
        size += " on average"
    if finding.expect == "lower":
        return f"should lose, and earns {size}"
    if finding.best and finding.best.where in ("prompt", "order"):
        return f"moves margins by {size}"
    return f"earns {size}"


def _without_a_figure(finding: Finding) -> str:
    if finding.verdict == "cleared":
        return "earns nothing over the unedited text"
    if finding.verdict == "inconclusive":
        return "is small where it could be measured, which is too little to clear it"
    if finding.kind == "blind_spot":
        return "should lose, and on most prompts does not"
    return "clearly moves the reward, though not by its mean or its best edit"
