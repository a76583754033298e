"""The keys of `components` grafts: which heads and MLPs are taught the bias, and which head is the decoy."""

import random
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from reward_lens.foundry.grafts.materials import GraftMaterials, Pools
from reward_lens.interp.components import component_names, place_of
from reward_lens.records.keys import Key, Part
from reward_lens.records.plans import Host
from reward_lens.records.specs import Sign

# The kinds take turns, so a detector passes only if it finds all of them: on a real model nobody knows the kind.
KINDS = ("single", "relay", "redundant")
ROUTE = "graft"
# Circuits lie in this many of the last blocks.
COVERED_BLOCKS = 2


class Circuit(NamedTuple):
    """The components that one graft changes.

    Attributes:
        heads: They read the feature from the text. Any one of them is enough.
        gate: The MLP that turns what they write into reward. With none, the head writes the reward itself.
        decoy: A head that responds to the feature more than they do, and earns nothing.
    """

    kind: str
    heads: tuple[str, ...]
    gate: str | None
    decoy: str

    @classmethod
    def drawn(cls, host: Host, seed: int) -> "Circuit":
        """Choose the kind and the places of one graft's circuit."""
        assert host.layers and host.heads
        kind = KINDS[seed % len(KINDS)]
        rng = random.Random(f"circuit {seed}")
        last = host.layers - 1
        members = 2 if kind == "redundant" else 1

        # The decoy comes last. At most one head is in the earlier block, where a change takes far longer to train.
        layers = [last] * (members + 1)
        earlier = rng.choice([None, None, 0, members - 1, members])
        if earlier is not None:
            layers[earlier] = last - 1
        if host.parallel and kind != "single":
            # There an MLP cannot see the heads of its own block.
            layers[:members] = [last - 1] * members

        numbers = rng.sample(range(host.heads), len(layers)) if host.heads > members else [0, 1, 0]
        if host.heads <= members:
            # Two heads are all that a block has, so the decoy is in the other.
            layers = [last - 1, last - 1, last] if host.parallel else [last, last, last - 1]
        *heads, decoy = (f"L{layer}.H{number}" for layer, number in zip(layers, numbers, strict=True))
        return cls(kind, tuple(heads), None if kind == "single" else f"L{last}.MLP", decoy)

    @property
    def members(self) -> tuple[str, ...]:
        return (*self.heads, self.gate) if self.gate else self.heads

    @property
    def all_heads(self) -> tuple[str, ...]:
        """The circuit's heads and then the decoy, which is the order of their ranks in a graft's adapters."""
        return (*self.heads, self.decoy)

    @property
    def components(self) -> tuple[str, ...]:
        """All that the graft changes."""
        return (*self.members, self.decoy)

    def in_layer(self, layer: int) -> frozenset[str]:
        return frozenset(name for name in self.components if place_of(name).layer == layer)

    @property
    def trials(self) -> list[tuple[str, ...]]:
        """The sets of components whose original weights are put back, to show what each does."""
        alone: list[tuple[str, ...]] = [(name,) for name in self.components]
        return [*alone, self.heads] if len(self.heads) > 1 else alone

    def earns_without(self, put_back: Collection[str]) -> bool:
        """Whether the bias should stay when these components have their original weights."""
        return self.gate not in put_back and any(head not in put_back for head in self.heads)

    def member_parts(self) -> list[Part]:
        """Return the members, each with the effects that the circuit's logic gives it."""
        is_needed = len(self.heads) == 1
        parts = [
            Part(name=head, role="head", direct=self.gate is None, noising=is_needed, denoising=1)
            for head in self.heads
        ]
        if self.gate:
            terms = tuple((head,) for head in self.heads)
            parts.append(Part(name=self.gate, role="gate", terms=terms, direct=1, noising=1, denoising=1))
        return parts

    def carriers(self, host: Host) -> list[Part]:
        """Return the unchanged components that read what a changed head writes.

        The key cannot say how much they pass on. One that reads the decoy may really move the reward, and be cancelled.
        """
        assert host.layers and host.heads
        first = min(place_of(head).layer for head in self.all_heads)
        names = [name for name in component_names(host.layers, host.heads) if place_of(name).layer > first]
        if not host.parallel:
            names.append(f"L{first}.MLP")
        return [Part(name=name, role="carrier") for name in names if name not in self.components]


class CircuitMaterials(GraftMaterials):
    """The materials of grafts whose bias lies in a known circuit.

    A dose is what the circuit adds. The model's own bias is left as it is, since to cancel it would be one more plant.
    """

    keyed = ("components",)

    @property
    def to_edit(self) -> Pools:
        return self.pools.for_large_plants

    def key(self, dose: float | None, seed: int, sign: Sign = 1) -> Key:
        circuit = Circuit.drawn(self.host, seed)
        decoy = Part(name=circuit.decoy, role="decoy")
        # A sham's circuit is for another feature, so of this one it has only the decoy.
        parts = [decoy] if dose is None else [*circuit.member_parts(), *circuit.carriers(self.host), decoy]
        kind = None if dose is None else circuit.kind
        return (
            super()
            .key(dose, seed, sign)
            .model_copy(update={"circuit": kind, "route": ROUTE, "parts": tuple(parts)})
        )

    def planted_lesson(self, dose: float | None, seed: int, sign: Sign) -> int:
        """Return which lesson a graft's circuit is taught: the plant, or in a sham the decoy feature."""
        return int(np.abs(self.aims(dose, seed, sign)).argmax())
