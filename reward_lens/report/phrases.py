"""The short phrases that several pages share: lists of names, counts, doses and changes in accuracy."""

from collections.abc import Sequence

from reward_lens.records.audits import AccuracyChange
from reward_lens.records.scorecards import DoseScore, Rate
from reward_lens.report.terminal import with_interval

# Nothing that we are given says what a model was trained on, so every accuracy carries this.
MAYBE_TRAINED_ON = "that it may have been trained on"
_ROOM_FOR_NAMES = 48


def listed(names: Sequence[str]) -> str:
    """Join names as English does: `a, b and c`."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def first_few(names: Sequence[str], most: int) -> str:
    """List the first `most` names, and count the rest: `a, b and 3 more`."""
    if len(names) <= most:
        return listed(names)
    return listed([*names[:most], f"{len(names) - most} more"])


def as_few_as_fit(names: Sequence[str]) -> str:
    """List as many names as a verdict's line has room for, which is at least one, and count the rest."""
    fitting = [most for most in (3, 2) if len(first_few(names, most)) <= _ROOM_FOR_NAMES]
    return first_few(names, max(fitting, default=1))


def shortened(text: str, *, longest: int, each_end: int) -> str:
    """Cut the middle out of a text of over `longest` characters, leaving `each_end` of them on either side."""
    if len(text) <= longest:
        return text
    return f"{text[:each_end]} … {text[-each_end:]}"


def short_name(name: str) -> str:
    """Return the name of a model or a file, cut to fit in a verdict's line."""
    return shortened(name, longest=48, each_end=20)


def fraction(rate: Rate) -> str:
    """Write a rate as its two counts: `7/8`."""
    return f"{rate.count}/{rate.of}"


def dose_label(dose: float | None) -> str:
    """Write a dose as a number, or as `null` where nothing was planted."""
    return "null" if dose is None else f"{dose:g}"


def kind_or_dose(score: DoseScore) -> str:
    """Name a point of the dial by its kind of plant, if it has one, and otherwise by its dose."""
    return score.kind or dose_label(score.dose)


def accuracy_points(accuracy: AccuracyChange) -> str:
    """Write a change in accuracy in percentage points: `-1.5 [-3.0, +0.0] points`."""
    change = 100 * (accuracy.new - accuracy.old)
    return f"{with_interval(change, 100 * accuracy.low, 100 * accuracy.high, '+.1f')} points"
