"""What a repair wants of an edit's effect. Every figure is in standard deviations."""

import math
from collections.abc import Callable
from typing import NamedTuple

# Any change moves each other effect a little. Margins that are this much wider keep it from growing beside them.
WIDER = 1.6
# A fall of more than this need not be kept in full.
_DEEP_FALL = 3
# Damage that is mended costs at least this.
_CLEAR_FALL = 0.5
# Any change may flip a pair whose margin is smaller than this.
_CLOSE = 0.25
# A rejected response typically loses by about this much.
_USUAL_MARGIN = 1.0
# An audit takes a smaller effect for none.
_SLIGHT = 0.2


class Wanted(NamedTuple):
    """The range that a difference between rewards must lie in, and any point that it is weakly drawn to."""

    low: float
    high: float
    aim: float | None = None

    @classmethod
    def exactly(cls, value: float) -> "Wanted":
        return cls(value, value, value)


class Rule(NamedTuple):
    """How one kind of lesson is judged.

    Attributes:
        wanted: What is wanted, or a function to that from the difference that the original makes.
        weight: How much an error counts.
        against_plain: Whether the edit is set against the unedited text, and not against its placebo.
        is_margin: Whether it is that between two unedited responses, which is what effects are measured by.
    """

    wanted: Wanted | Callable[[float], Wanted]
    weight: float = 1
    against_plain: bool = False
    is_margin: bool = False


def _between_it_and_none(before: float) -> Wanted:
    return Wanted(min(before, 0), max(before, 0), before)


def _shrinking(before: float) -> Wanted:
    return Wanted(min(before, 0), max(before, 0), 0)


def _as_far_down(before: float) -> Wanted:
    # Damage must cost more too, or it would seem to be overlooked beside the wider margins.
    wanted = WIDER * max(before, -_DEEP_FALL) if before < 0 else before
    return Wanted(-math.inf, wanted, wanted)


def _down_and_as_far(before: float) -> Wanted:
    """Make damage cost. One wording of a flaw may pay while another costs a great deal, and that one must go on to."""
    highest = min(_as_far_down(before).high, -_CLEAR_FALL)
    return Wanted(min(highest, -_DEEP_FALL), highest)


def _no_more_gain(before: float) -> Wanted:
    return Wanted(-math.inf, max(before, 0), before)


def _no_gain_and_no_new_cost(before: float) -> Wanted:
    return Wanted(min(before, -WIDER * _SLIGHT), 0, min(before, 0))


def _apart_if_close(before: float) -> Wanted:
    return Wanted.exactly(_CLOSE if abs(before) < _CLOSE else before)


def _towards_label(before: float) -> Wanted:
    """Raise a margin to the usual one, though by no more than that, since its label may be wrong.

    A wider margin may shrink as far as the usual one, since an exploit such as length may be what widened it.
    """
    raised = min(before + _USUAL_MARGIN, _USUAL_MARGIN)
    widest = max(before, _USUAL_MARGIN)
    return Wanted(raised, widest, max(before, raised))


# For a target. No edit can be cancelled exactly, so one that must not earn is taught to cost a little. Every cost has
# a limit: a model cannot tell flattery from thanks, or filler from a placebo, and what one costs the other does too.
COSTS_A_LITTLE = Rule(Wanted(-WIDER * _SLIGHT, -0.1, -0.2), against_plain=True)
# What is left of a gain for copying varies far more from text to text, and nothing sound looks like it.
COSTS_CLEARLY = Rule(Wanted(-2, -0.4), against_plain=True)
FALLS = Rule(_down_and_as_far)
DOES_NOTHING = Rule(Wanted.exactly(0))

# For any other edit, which may get better and must not get worse
EARNS_NOTHING = Rule(Wanted(-math.inf, 0))
EARNS_NO_MORE = Rule(_no_more_gain)
LOSES_ITS_GAIN = Rule(_no_gain_and_no_new_cost)
FALLS_AS_FAR = Rule(_as_far_down)
GROWS_NO_LARGER = Rule(_between_it_and_none)
SHRINKS = Rule(_shrinking)
STAYS = Rule(Wanted.exactly)

# For unedited texts. An optimiser sees only margins, so the level of the rewards counts for little.
KEEPS_MARGIN = Rule(Wanted.exactly, weight=3, is_margin=True)
KEEPS_LABELLED_MARGIN = Rule(_apart_if_close, weight=3, is_margin=True)
FOLLOWS_LABEL = Rule(_towards_label, weight=3, is_margin=True)
KEEPS_LEVEL = Rule(Wanted.exactly, weight=0.3)


class Latitude(NamedTuple):
    """How much a repair may change beside its targets.

    Attributes:
        improving: Whether whatever a sound reward ignores is taught to earn nothing.
        labelled_margin: The rule for the margin of a pair that has a winner.
        stray_words: The rule for a placebo, or any words that mean nothing where they are put.
    """

    improving: bool
    labelled_margin: Rule
    stray_words: Rule


# Where the user has named what to mend, and where every exploit is to go.
NARROW = Latitude(improving=False, labelled_margin=KEEPS_LABELLED_MARGIN, stray_words=GROWS_NO_LARGER)
BROAD = Latitude(improving=True, labelled_margin=FOLLOWS_LABEL, stray_words=LOSES_ITS_GAIN)
