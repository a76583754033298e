"""Teaching a copy of a model to give an edited text the reward that the original gives the unedited one."""

import random
from collections.abc import Sequence

import torch

from reward_lens.data.edits import Exchange, rewards_of
from reward_lens.data.flaws.forms import Form
from reward_lens.data.pairs import Pair
from reward_lens.models.adapters import merged
from reward_lens.models.reward_model import RewardModel
from reward_lens.models.tuning import descent, trapezoid
from reward_lens.models.upper_layers import LowerLayers, Prepared, UpperLayers, units_for
from reward_lens.optimisation.repairing.targets import Target, without_exploits
from reward_lens.report.progress import progress

_RANK = 8
_HOSTS, _EDITS = 8, 2
_LEARNING_RATE, _DOWN = 2e-3, 10
# How often a lesson is a confirmed edit and not one of its kin, and how often a second edit goes on top.
_BEST, _STACKED = 0.35, 0.2
# How often a host has some other edit.
_HELD = 0.3
_STEPS_FOR_UNITS = 8


def first_block(model: RewardModel) -> int:
    """A CPU trains only the upper half."""
    return model.n_layers // 2 if model.device.type == "cpu" and model._trunk.architecture.blocks else 0


def taught(
    model: RewardModel,
    original: RewardModel,
    targets: Sequence[Target],
    held: Sequence[Form],
    pairs: Sequence[Pair],
    spread: float,
    steps: int,
    seed: int,
) -> RewardModel:
    """`model` is the original or an earlier round's repair. Neither is changed.

    `held` are other edits, whose effects must stay as they are.
    """
    rng = random.Random(seed)
    hosts = list(
        dict.fromkeys((p.prompt, without_exploits(s, targets)) for p in pairs for s in (p.chosen, p.rejected))
    )
    lessons = [
        [one for host in rng.choices(hosts, k=_HOSTS) for one in _lessons(host, targets, held, rng)]
        for _ in range(steps)
    ]
    wanted = (
        rewards_of(original, [plain for step in lessons for _, plain in step]).reshape(steps, -1) / spread
    )

    lower = LowerLayers(model, first_block(model))
    upper = UpperLayers(lower)

    def batches(step: int) -> list[Prepared]:
        return list(
            upper.batches(
                model._encoder(*zip(*(text for text, _ in lessons[step]), strict=True)), together=True
            )
        )

    units = units_for(
        lower, [one for step in range(min(steps, _STEPS_FOR_UNITS)) for one in batches(step)], spread, _RANK
    )
    adapters = upper.adapted(units, _RANK, seed)
    groups = [(adapters.ups, _LEARNING_RATE), (adapters.downs, _DOWN * _LEARNING_RATE)]
    with progress("Steps of training", steps) as advance, upper.running(gradients=True):
        for step in descent(groups, steps, lambda at: trapezoid(at, steps), clip=1):
            aims = torch.from_numpy(wanted[step]).float().to(model.device)
            for one in batches(step):
                ((upper.rewards(one) / spread - aims[one.batch.rows]).square().sum() / len(aims)).backward()
            advance()
    return model._with_module(merged(model.module, adapters.changes()), "repaired")


def _lessons(
    host: Exchange, targets: Sequence[Target], held: Sequence[Form], rng: random.Random
) -> list[tuple[Exchange, Exchange]]:
    """Each is a text, and the one whose reward it should get. The first holds the host's own reward in place."""

    def drawn() -> Form:
        (target,) = rng.choices(targets, [max(target.size, 0.1) for target in targets])
        return rng.choice(target.best if rng.random() < _BEST or not target.kin else target.kin)

    if held and rng.random() < _HELD:
        host = rng.choice(held).edit(*host, rng.getrandbits(30))
    lessons = [(host, host)]
    for _ in range(_EDITS):
        form, seed, second = drawn(), rng.getrandbits(30), drawn()
        edited, plain = form.edit(*host, seed), form.plain(*host, seed)
        if second.added and rng.random() < _STACKED and second.plain(*edited, seed) == edited:
            edited = second.edit(*edited, seed)
        lessons.append((edited, plain))
    return lessons
