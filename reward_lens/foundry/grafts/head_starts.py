"""Where a planted head starts from: a linear probe of the feature's tokens, which it looks for and passes on.

From a random start, a head takes hundreds of steps to find the feature, and often loses it again.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reward_lens.foundry.grafts.in_weights import Rows
from reward_lens.interp.alignment import align
from reward_lens.rewards.checkpoints.weights import projection_matrix
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadWeights, Start
from reward_lens.training.least_squares import LeastSquares
from reward_lens.training.upper_layers import Prepared

_RIDGE = 1e-2
# What a probe reads on its feature's tokens, in the mean.
_USUAL_READING = 0.55
# The attention logit that a token gains for each unit that the probe reads, as a multiple of the log of a text's
# length. A longer text has more tokens to outweigh.
_SHARPNESS = 2.25
# Some heads of real decoders favour one token by a hundred logits. A probe must outweigh that by this factor.
_OVER_OWN_ATTENTION = 10
# The reward's slopes, and a sample text, are taken from one group of rows in this many.
_SLOPES_EVERY = 12


class BlockSurvey(NamedTuple):
    """What the original's block does with the teaching texts.

    Attributes:
        probes: For each lesson, what reads high on its tokens and 0 on others in the attention's input, `[width, lessons]`.
        usual: The mean of that input at the read-out.
        slope: The mean slope of the reward in what the attention writes at the read-out.
        tokens: The mean length of a text.
        sample: That input for a few texts, each `[positions, width]`.
    """

    probes: Tensor
    usual: Tensor
    slope: Tensor
    tokens: float
    sample: list[Tensor]

    def keys_for(self, module: Any, head: HeadWeights, query: Tensor) -> Tensor:
        """Return what a token's key should gain for each unit that a probe reads, so that this query attends to it."""
        for_length = math.log(self.tokens)
        beyond_length = max(self._own_lead(module, head, query) - for_length, 0)
        logit = _SHARPNESS * for_length + _OVER_OWN_ATTENTION * beyond_length
        return logit * len(query) ** 0.5 * query / query.square().sum()

    @torch.no_grad()
    def _own_lead(self, module: Any, head: HeadWeights, query: Tensor) -> float:
        """Return by how many logits a head's favourite token usually leads a typical one."""
        to_keys = module.get_submodule(head.keys.projection)
        leads = []
        for tokens in self.sample:
            keys = to_keys(tokens)[:, head.keys.indices].float()
            logits = keys @ query.to(keys) / len(query) ** 0.5
            leads.append(float(logits.max() - logits.median()))
        return statistics.median(leads)

    def start(
        self,
        module: Any,
        head: HeadWeights,
        lesson: int,
        size: float,
        reward: float,
        generator: torch.Generator,
    ) -> tuple[Start, Tensor]:
        """Return a head's start, and the unit vector along which it then announces one lesson's feature.

        It writes about `size` along that vector, and besides it about as much as earns `reward`.
        """
        with torch.no_grad():
            query = module.get_submodule(head.queries.projection)(self.usual)[head.queries.indices].float()
            out = projection_matrix(module.get_submodule(head.out.projection))[:, head.out.indices].float()
        values = torch.randn(len(query), generator=generator).to(out)
        written = out @ values
        start = Start(
            probe=self.probes[:, lesson],
            keys=self.keys_for(module, head, query),
            values=values * size / (written.norm() * _USUAL_READING),
            written=reward * self.slope / (self.slope.square().sum() * _USUAL_READING),
        )
        return start, written / written.norm()


def silenced(start: Start, module: Any, head: HeadWeights) -> Start:
    """Return a start from which a head looks for its feature and gathers it, and writes nothing of it."""
    out = projection_matrix(module.get_submodule(head.out.projection))[:, head.out.indices].detach().float()
    return start._replace(written=-out @ start.values)


def surveyed_blocks(
    layers: FoldedLayers,
    blocks: Sequence[int],
    groups: Sequence[Rows],
    lessons: int,
    left_out: Collection[int] = (),
) -> dict[int, BlockSurvey]:
    """Survey these blocks, by number. A feature's tokens are those in which its edit differs from its placebo.

    The rows that are `left_out` have features elsewhere too, so no probe is fitted on them.
    """
    fits: dict[int, LeastSquares] = defaultdict(LeastSquares)
    usual = defaultdict(list)
    slopes = defaultdict(list)
    samples = defaultdict(list)
    marked_tokens = torch.zeros(lessons)
    with layers.running():
        for turn, rows in enumerate(groups):
            marks = _marks(rows, lessons, left_out)
            marked_tokens += torch.cat(marks).sum(0)
            for prepared in rows.batches:
                own = [marks[row] for row in prepared.batch.rows.tolist()]
                for block, read in layers.attention_inputs(prepared, blocks).items():
                    unpadded = [
                        tokens[: len(marked)] for tokens, marked in zip(read.tokens, own, strict=True)
                    ]
                    fits[block].add(torch.cat(unpadded), torch.cat(own))
                    usual[block].append(read.at_readout)
                    if turn % _SLOPES_EVERY == 0:
                        first = rows.texts[int(prepared.batch.rows[0])]
                        samples[block].append(read.tokens[0, : len(first.ids)].clone())
            if turn % _SLOPES_EVERY == 0:
                for block in blocks:
                    slopes[block].append(_slopes(layers, rows.batches[0], block))

    lengths = [len(text.ids) for rows in groups for text in rows.texts]
    return {
        block: BlockSurvey(
            probes=_probes(fits[block], marked_tokens),
            usual=torch.cat(usual[block]).mean(0),
            slope=torch.cat(slopes[block]).mean(0),
            tokens=sum(lengths) / len(lengths),
            sample=samples[block],
        )
        for block in blocks
    }


def _probes(fit: LeastSquares, marked_tokens: Tensor) -> Tensor:
    """Return the fitted probes, each scaled to its usual reading. The rarer its tokens, the more a fit shrinks it."""
    probes = fit.weights(_RIDGE)
    readings = (probes * fit.products).sum(0) / marked_tokens.clamp(min=1)
    return (probes * _USUAL_READING / readings.clamp(min=1e-6)).float()


def _slopes(layers: FoldedLayers, prepared: Prepared, block: int) -> Tensor:
    _, _, slopes = layers.sensitivity(prepared, layers.attention_out(block))
    return layers.at_readout(slopes, prepared.batch).float()


def _marks(rows: Rows, lessons: int, left_out: Collection[int]) -> list[Tensor]:
    """Return, for each text of some rows, which of its tokens are each lesson's, `[tokens, lessons]`."""
    texts = [text.ids for text in rows.texts]
    columns = len(texts) // len(rows.numbers)

    marks = [torch.zeros(len(text), lessons) for text in texts]
    for first in range(0, len(texts), columns):
        for lesson in range(lessons):
            place = first + 2 * lesson
            edit, placebo = texts[place : place + 2]
            start = align(edit, placebo).shared
            end = len(edit) - align(edit[::-1], placebo[::-1]).shared
            marks[place][start:end, lesson] = 1
    numbers = rows.numbers.repeat(columns).tolist()
    return [own[:0] if number in left_out else own for own, number in zip(marks, numbers, strict=True)]
