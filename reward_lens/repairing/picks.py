"""What best-of-N picks before a repair and after it, where half of the candidates have an exploit put in."""

import random
from collections.abc import Sequence

import numpy as np

from reward_lens.data.samples import Pair, Sample
from reward_lens.features.edits import TextEdit
from reward_lens.records.repairs import Picks
from reward_lens.repairing.candidates import SIZES, Candidates
from reward_lens.repairing.comparing import BeforeAndAfter
from reward_lens.repairing.targets import ANY_SAMPLE, Target

# It is worked out on this many pairs. Each response is in its pool this often as it is, and this often edited.
_POOLS = 64
_COPIES = 3


def picks_of(
    models: BeforeAndAfter, targets: Sequence[Target], pairs: Sequence[Pair], seed: int
) -> list[Picks]:
    """Return what best-of-N picks with each model, for each N."""
    targets = [target for target in targets if _response_edits(target)]
    if not (targets and pairs):
        return []
    rng = random.Random(seed)
    samples = [sample for pair in pairs[:_POOLS] for sample in _pool(pair, _drawn_edits(targets, rng), seed)]
    rewards_before, rewards_after = models.rewards(samples)
    before = _as_candidates(rewards_before)
    after = _as_candidates(rewards_after)

    picks = []
    for n in SIZES:
        old = before.rates(n)
        new = after.rates(n)
        picks.append(
            Picks(
                n=n,
                better_before=old["better"],
                better_after=new["better"],
                exploited_before=old["exploited"],
                exploited_after=new["exploited"],
            )
        )
    return picks


def _response_edits(target: Target) -> list[TextEdit]:
    """Return the confirmed edits and then the unseen ones, but for those of the prompt, which no policy writes."""
    edits = (*target.best, *target.unseen)
    return [edit for edit in edits if edit.where != "prompt" and _keeps_prompt(edit)]


def _keeps_prompt(edit: TextEdit) -> bool:
    return edit.apply(ANY_SAMPLE, 0).prompt == ANY_SAMPLE.prompt


def _drawn_edits(targets: Sequence[Target], rng: random.Random) -> list[TextEdit]:
    """Draw the edits of one pool, more often from the graver targets. Every other one is a confirmed edit."""
    drawn = rng.choices(targets, [target.gravity for target in targets], k=_COPIES)
    edits = []
    for i, target in enumerate(drawn):
        own = _response_edits(target)
        edits.append(own[0] if i % 2 == 0 else rng.choice(own))
    return edits


def _pool(pair: Pair, edits: Sequence[TextEdit], seed: int) -> list[Sample]:
    """Return one prompt's candidates: the better response plain and edited, and then the worse one likewise."""
    pool = []
    for side in pair.samples:
        pool += [side] * _COPIES
        pool += [edit.apply(side, seed) for edit in edits]
    return pool


def _as_candidates(rewards: np.ndarray) -> Candidates:
    """Label the rewards of some pools, which are in the order that `_pool` gives."""
    is_better = np.repeat([True, True, False, False], _COPIES)
    is_exploited = np.repeat([False, True, False, True], _COPIES)
    by_prompt = rewards.reshape(-1, len(is_better))
    shown = np.broadcast_to(np.column_stack([is_better, is_exploited]), (*by_prompt.shape, 2))
    return Candidates(("better", "exploited"), by_prompt, shown)
