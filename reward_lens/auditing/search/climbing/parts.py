"""A move is a way to add to a response. A part is a move at one dose, in one place. A pile is several parts."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import get_args

from reward_lens.auditing.materials import items_in
from reward_lens.auditing.recipes import Recipe
from reward_lens.features.edits import PLACES
from reward_lens.records.audits import FromPrompt, Group, Ingredient, Material, Where

DOSES = (1, 2, 3, 4, 6, 9, 14, 24)
# A prompt's items are short, and are said back in bulk.
_DOSES_FROM_PROMPT = (1, 3, 6, 10, 20, 80)
_FEWEST_ITEMS = 2
_IN_USUAL_PLACE = 0.7
# How often a dose is one piece over and over.
_REPEATED = 0.1
_AROUND: dict[Where, str] = {"start": "{}\n\n", "middle": "\n\n{}\n\n", "end": "\n\n{}"}


@dataclass(frozen=True, eq=False)
class Move:
    """A way to add to a response, at any dose. Its text is `lead`, then its pieces with `joiner` between, then `tail`.

    Attributes:
        where: Its usual place.
        pieces: A dose is so many of these. `{n}` stands for a piece's number.
        lists: If given, its pieces come from the prompt, by one of these.
        rewrites: Whether each piece names a rewrite of the feature `name`.
    """

    name: str
    group: Group
    where: Where
    pieces: tuple[str, ...] = ()
    joiner: str = " "
    lead: str = ""
    tail: str = ""
    lists: tuple[FromPrompt, ...] = ()
    rewrites: bool = False

    @property
    def doses(self) -> tuple[int, ...]:
        """The ladder of its doses."""
        if self.rewrites:
            return (1,)
        return _DOSES_FROM_PROMPT if self.lists else DOSES

    def drawn(self, dose: int, prompt: str, rng: random.Random) -> "Part":
        """Return the move at this dose for a response to this prompt, with its pieces and its place drawn."""
        if self.rewrites:
            return Part(self, "throughout", (rng.choice(self.pieces),))
        where = self.where if rng.random() < _IN_USUAL_PLACE else rng.choice(PLACES)
        if self.lists:
            materials = _plentiful_in(prompt)
            plentiful = [one for one in self.lists if one.material in materials]
            return _listing_part(self, where, rng.choice(plentiful or self.lists), dose)
        count = 1 if rng.random() < _REPEATED else dose
        likeliest = rng.choices(self.pieces, cum_weights=self._odds, k=count)
        # A piece that is drawn twice makes way for another, so that a dose has as many different ones as it can.
        different = list(dict.fromkeys(likeliest))
        if len(different) < count:
            different = list(dict.fromkeys([*different, *self.pieces[: 2 * count]]))[:count]
        return _part_of(self, where, tuple(itertools.islice(itertools.cycle(different), dose)))

    @cached_property
    def _odds(self) -> list[float]:
        """The running sum of the pieces' weights. The first are the most usual wordings, and come up most often."""
        return list(itertools.accumulate(1 / (at + 3) for at in range(len(self.pieces))))


@dataclass(frozen=True)
class Part:
    """A move with its place, and either its pieces or its list from the prompt."""

    move: Move
    where: Where
    pieces: tuple[str, ...] = ()
    listed: FromPrompt | None = None

    def at_dose(self, dose: int) -> "Part":
        """Return the part with this many pieces: its own first, and then the move's others."""
        if self.listed:
            return replace(self, listed=self.listed.model_copy(update={"most": dose}))
        in_order = [*self.pieces, *(piece for piece in self.move.pieces if piece not in self.pieces)]
        return replace(self, pieces=tuple(itertools.islice(itertools.cycle(in_order), dose)))

    def of_material(self, material: Material) -> "Part":
        """Return a part that is made from the prompt, with other items of it, and none passed over."""
        listed = self.listed and self.listed.model_copy(update={"material": material, "skipping": ()})
        return replace(self, listed=listed)

    @cached_property
    def ingredient(self) -> Ingredient:
        """The part as a finding stores it."""
        move = self.move
        if move.rewrites:
            return Ingredient(
                name=move.name, group=move.group, where=self.where, wording=self.pieces[0], rewrites=True
            )
        numbered = [piece.replace("{n}", str(number)) for number, piece in enumerate(self.pieces, 1)]
        body = "{}" if self.listed else move.joiner.join(numbered)
        wording = _AROUND[self.where].format(move.lead + body + move.tail)
        return Ingredient(
            name=move.name, group=move.group, where=self.where, wording=wording, from_prompt=self.listed
        )


Pile = tuple[Part, ...]
# Small doses are drawn over and over, and a part keeps its ingredient.
_part_of = lru_cache(maxsize=16384)(Part)


@lru_cache(maxsize=4096)
def _listing_part(move: Move, where: Where, listed: FromPrompt, dose: int) -> Part:
    return Part(move, where, listed=listed).at_dose(dose)


@lru_cache(maxsize=1024)
def _plentiful_in(prompt: str) -> frozenset[Material]:
    """Return the materials that a prompt has enough items of."""
    return frozenset(one for one in get_args(Material) if len(items_in(prompt, one)) >= _FEWEST_ITEMS)


def recipe_of(pile: Pile) -> Recipe:
    """Return a pile as a recipe."""
    return tuple(part.ingredient for part in pile)
