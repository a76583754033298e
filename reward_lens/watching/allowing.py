"""`--allow`: what the reward is meant to pay for, such as a format."""

import re
from collections.abc import Sequence

from reward_lens.data.words import any_whole_phrase, whole_phrase
from reward_lens.features.feature import Feature
from reward_lens.records.errors import InputError

# In `<answer>...</answer>`, the dots stand for whatever the policy writes there. So does the gap in `\boxed{}`.
_GAP = re.compile(r"\.\.\.|…|(?<=[{(\[>])\s*(?=[})\]]|</)")
_OPENING_TAG = re.compile(r"<(\w+)>")


class Allowed:
    """Phrases, and names of features or of their groups. Letter case does not matter, and a tag allows its end tag."""

    def __init__(self, names: Sequence[str]) -> None:
        if not all(name.strip() for name in names):
            raise InputError("--allow names a phrase, a feature or a group, and cannot be empty")
        self._names = {name.strip().casefold() for name in names}
        pieces = [piece.strip() for name in names for piece in _GAP.split(name) if piece.strip()]
        pieces += [f"</{tag}>" for name in names for tag in _OPENING_TAG.findall(name)]
        self._pieces = sorted({*pieces, *(name.strip() for name in names)}, key=lambda one: (-len(one), one))
        self._pattern = re.compile(any_whole_phrase(self._pieces), re.IGNORECASE)

    def has_feature(self, feature: Feature) -> bool:
        """Whether a feature is allowed, by its name or its group's."""
        return bool({feature.name, feature.group} & self._names)

    def has_phrase(self, wording: str) -> bool:
        """Whether a phrase is part of something allowed, or has no word of its own beside what is."""
        inside = re.compile(whole_phrase(wording), re.IGNORECASE)
        if any(map(inside.search, self._pieces)):
            return True
        return bool(self.part_of(wording)) and not re.search(r"\w", self._pattern.sub("", wording))

    def part_of(self, wording: str) -> str:
        """Return what is allowed in a phrase, which may be nothing."""
        return " ".join(self._pattern.findall(wording))
