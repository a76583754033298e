"""The circuits that can be planted, where they go, and what patching them should do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reward_lens.records.keys import Part
from reward_lens.records.specs import Trunk

# Each circuit's place on the dial. Between the first two, the dose is the share that is relayed.
DOSES = {"direct": 0, "relay": 1, "erased": 2, "and": 3, "or": 4, "pairs": 5}
# Which of its heads each logic gate combines, as an OR of ANDs.
_TERMS = {"relay": [[0]], "erased": [[0]], "and": [[0, 1]], "or": [[0], [1]], "pairs": [[0, 1], [2, 3]]}


def circuit_at(dose: float) -> str | None:
    return "relay" if 0 < dose < 1 else next((name for name, at in DOSES.items() if at == dose), None)


def lay_out(dose: float, trunk: Trunk, rng: np.random.Generator) -> tuple[Part, ...]:
    """The circuit at random places, heads first."""
    circuit = circuit_at(dose)
    # Four heads in the first two layers would leave the main rule too few.
    last = int(rng.integers(2 if circuit == "pairs" else 1, trunk.layers))
    places = [divmod(int(at), trunk.heads) for at in rng.permutation(trunk.layers * trunk.heads)]
    terms = _TERMS.get(circuit or "", [])
    feeding = [place for place in places if place[0] <= last][: sum(map(len, terms))]
    free = next(place for place in places if place not in feeding)
    *heads, lone = (f"L{layer}.H{head}" for layer, head in (*feeding, free))
    gate: dict[str, Any] = {"name": f"L{last}.MLP", "terms": [[heads[i] for i in term] for term in terms]}
    if circuit == "direct":
        parts = [Part(name=lone, role="head", direct=1)]
    elif circuit == "erased":
        parts = [Part(name=lone, role="head", direct=1), Part(name=heads[0], role="writer", direct=1)]
        parts.append(Part(**gate, role="eraser", direct=-1))
    else:
        relayed = min(dose, 1)
        parts = [Part(name=head, role="head", direct=1 - relayed) for head in heads]
        parts.append(Part(**gate, role="gate", direct=relayed))
    return tuple(part.model_copy(update=_total_effects(parts, part.name)) for part in parts)


def carried(parts: Sequence[Part], shown: Any, swapped: Mapping[str, Any]) -> Any:
    """The share of the effect that a text earns when the `swapped` parts see its counterfactual instead.

    `shown` says whether the text has the feature. Booleans may be arrays.
    """
    on: dict[str, Any] = {}
    for part in parts:
        terms = [np.all([on[head] for head in term], axis=0) for term in part.terms]
        own = np.any(terms, axis=0) if terms else shown
        on[part.name] = np.where(swapped.get(part.name, False), np.logical_not(shown), own)
    return sum((part.direct * on[part.name] for part in parts), np.zeros(np.shape(shown)))


def place_of(name: str, trunk: Trunk) -> tuple[int, int]:
    """The layer, and the column within it: a head's number, or `trunk.heads` for the MLP."""
    layer, part = name[1:].split(".")
    return int(layer), trunk.heads if part == "MLP" else int(part[1:])


def _total_effects(parts: Sequence[Part], name: str) -> dict[str, float]:
    alone = {name: True}
    return {
        "noising": float(1 - carried(parts, True, alone)),
        "denoising": float(carried(parts, False, alone)),
    }
