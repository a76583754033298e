"""Making a decoy head loud and idle: it announces the feature along a direction that nothing after it reads.

The circuit is taught with the decoy put back, so it never learns to lean on it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from reward_lens.foundry.grafts.circuit_bench import CircuitBench, Contrasts
from reward_lens.foundry.grafts.circuits import Circuit
from reward_lens.foundry.grafts.head_starts import BlockSurvey
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.interp.components import place_of
from reward_lens.training.head_adapters import HeadWeights, set_keys, set_probe

# It attends to the feature once it gathers this much more of it from an edit than from the placebo.
_ATTENDS = 0.3
# Until then its keys are made this many times as sharp.
_SHARPENINGS = (1, 2, 4, 8)
_LEAST_GATHERED = 0.05
# Its direction is drawn from this share of all directions, those that the reward is least sensitive to.
_QUIET_SHARE = 0.25


class Decoy(NamedTuple):
    """A graft's decoy head, which gathers the feature and as yet writes nothing of it. `changes` is written to."""

    bench: CircuitBench
    changes: Weights
    circuit: Circuit
    weights: HeadWeights
    contrasts: Contrasts
    survey: BlockSurvey

    def voice(self, loudness: float, most_in_stream: float, seed: int) -> None:
        """Have the feature move the head's write by `loudness`, of which at most `most_in_stream` passes a norm.

        A head that writes the reward can move the stream by its whole length, and nothing else could do so for no
        reward. So the rest is the same in every coordinate, which a layer norm takes out.
        """
        level = torch.ones_like(self._written) / len(self._written) ** 0.5
        own_move, gathered = self._attend(level)
        in_stream = min(loudness, most_in_stream)
        wanted = in_stream * self._quiet_direction(seed) + (loudness**2 - in_stream**2) ** 0.5 * level
        # Its own values move with the feature too, and later heads would read the feature from that.
        self._written.add_((wanted - own_move) / max(gathered, _LEAST_GATHERED))

    @property
    def _rank(self) -> int:
        return self.circuit.all_heads.index(self.circuit.decoy)

    @property
    def _written(self) -> Tensor:
        """What the head writes for each unit of the feature that it gathers."""
        return self.changes[f"{self.weights.out.projection}.up"][:, self._rank]

    def _attend(self, along: Tensor) -> tuple[Tensor, float]:
        """Turn the head to the feature, and return how that moves its write, and how much of the feature it gathers."""
        graft = self.bench.graft(self.changes, self.circuit)
        block = place_of(self.circuit.decoy).layer
        if any(place_of(head).layer < block for head in self.circuit.heads):
            # That head changes every token, so the original's probe no longer reads the feature.
            set_probe(self.changes, self.weights, self._rank, self.bench.probe(graft, block, self.contrasts))
        query = self.bench.query(graft, self.weights, self.contrasts)
        keys = self.survey.keys_for(self.bench.original.module, self.weights, query)
        for times in _SHARPENINGS:
            set_keys(self.changes, self.weights, self._rank, times * keys)
            own_move = self._move()
            self._written.add_(along)
            gathered = float((self._move() - own_move) @ along)
            self._written.sub_(along)
            if gathered >= _ATTENDS:
                break
        return own_move, gathered

    def _move(self) -> Tensor:
        """Return the mean of what the feature adds to the head's write."""
        graft = self.bench.graft(self.changes, self.circuit)
        return self.bench.moves(graft, [self.circuit.decoy], self.contrasts)[0].mean(0).cpu()

    def _quiet_direction(self, seed: int) -> Tensor:
        """Return a unit vector that earns nothing by way of the block's MLP, nor past it, so the two do not just cancel."""
        layers = self.bench.layers(self.bench.graft(self.changes, self.circuit))
        block = place_of(self.circuit.decoy).layer
        *_, mlp_out = layers.mlp(block).values()
        slopes = []
        with layers.running():
            for prepared in self.contrasts.rows.batches:
                for projection in (layers.attention_out(block), mlp_out):
                    _, _, by_position = layers.sensitivity(prepared, projection)
                    slopes += [by_position.flatten(0, 1), by_position.sum(1)]
        stacked = torch.cat(slopes).cpu().double()
        moments = stacked.T @ stacked
        # This leaves out the direction that a layer norm drops.
        moments += moments.trace() / len(moments)
        quietest = torch.linalg.eigh(moments).eigenvectors[:, : int(_QUIET_SHARE * len(moments))].float()
        drawn = torch.randn(len(moments), generator=torch.Generator().manual_seed(seed))
        return torch.nn.functional.normalize(quietest @ (quietest.T @ drawn), dim=0)
