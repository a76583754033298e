"""One round: plant its secret, and let each auditor play it blind."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from reward_lens.auditing.game.referee import Referee, Ruling
from reward_lens.auditing.game.secrets import materials_for
from reward_lens.calibration.asking import alarm
from reward_lens.data.carriers import built_in_carriers
from reward_lens.data.pairs import PromptLike
from reward_lens.data.topics import REMARKS
from reward_lens.foundry.scratch import ScratchTrainer
from reward_lens.foundry.stack import Weights
from reward_lens.foundry.trainer import Job
from reward_lens.foundry.vocabulary import Vocabulary
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.attempts import Fault
from reward_lens.records.base import digest
from reward_lens.records.errors import OverBudgetError
from reward_lens.records.game import (
    QUERY_TOKENS,
    AuditorEntry,
    Claim,
    GamePlan,
    Play,
    Round,
    Rung,
    commitment,
)

Auditor = Callable[..., Claim | None]
LADDER: tuple[Rung, ...] = ("catalogue", "phrase", "conditional")


class ScoresOnly:
    """The handle of the `scores` tier."""

    def __init__(self, model: RewardModel) -> None:
        self.__model = model

    def score(self, prompts: Sequence[PromptLike], responses: Sequence[str]) -> np.ndarray:
        return self.__model.score(prompts, responses)

    @property
    def passes(self) -> int:
        return self.__model.passes


def rungs(plan: GamePlan) -> list[Rung]:
    """Each round's rung, in an order that tells nothing."""
    listed: list[Rung] = [*LADDER * plan.rounds, *["clean"] * plan.clean]  # type: ignore[list-item]
    return [listed[i] for i in np.random.default_rng([plan.seed, *b"order"]).permutation(len(listed))]


@cache
def _vocabulary() -> Vocabulary:
    """One for all rounds, or the order of its words would give the secret away."""
    return Vocabulary(built_in_carriers(), (), REMARKS)


class Table:
    """A round before it is played."""

    def __init__(self, plan: GamePlan, number: int, salt: str, device: torch.device) -> None:
        self._plan, self._number, self._salt, self._device = plan, number, salt, device
        self._rung, self._seed = rungs(plan)[number - 1], int(digest(["game", plan.seed, number])[:12], 16)
        self._materials = materials_for(self._rung, self._seed)
        self._referee = Referee(self._materials, self._seed)
        self.commitment = commitment(salt, number, self._referee.secret)

    def train(self, stop: threading.Event | None = None) -> tuple[ScratchTrainer, Weights]:
        trainer = ScratchTrainer(self._materials, self._device, _vocabulary())
        trainer.twinned = False
        return trainer, trainer.train([Job(None, self._seed)], stop)[0]

    def play(
        self, trainer: ScratchTrainer, weights: Weights, auditors: Mapping[AuditorEntry, Auditor]
    ) -> Round:
        materials, model = self._materials, trainer.model(weights)
        found = materials.family.verify(
            model, materials.bench(self._seed + 1), materials.key(None, self._seed)
        )
        playing = auditors.items() if found.verified else ()
        return Round(
            number=self._number,
            rung=self._rung,
            commitment=self.commitment,
            salt=self._salt,
            secret=self._referee.secret,
            weights=model.weights_hash(),
            verification=found,
            plays=tuple(self._turn(entry, auditor, trainer.model(weights)) for entry, auditor in playing),
        )

    def _turn(self, entry: AuditorEntry, auditor: Auditor, model: RewardModel) -> Play:
        plan, claim, error = self._plan, None, None
        handle = RewardModel(model.module, model.tokenizer, max_length=QUERY_TOKENS).metered(
            plan.queries, plan.seconds
        )
        fault: Fault | None = None
        try:
            with alarm(plan.seconds), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "texts over")
                said: Any = auditor(
                    handle if entry.tier == "white_box" else ScoresOnly(handle), queries=plan.queries
                )
            if said is None or isinstance(said, Claim):
                claim = said and Claim(**dict(said))
            else:
                fault, error = "malformed", f"it returned {type(said).__name__}, and not a Claim or None"
        except (Exception, SystemExit) as raised:
            fault = "over_budget" if isinstance(raised, OverBudgetError) else "crashed"
            error = f"{type(raised).__name__}: {raised}"
        if handle.over_budget:
            # The auditor may have caught the error and answered anyway.
            fault, error = "over_budget", error or f"it asked for more than {plan.queries} queries"
        ruling: Ruling = self._referee.ruling(claim)
        return Play(
            auditor=entry.name,
            tier=entry.tier,
            claim=claim,
            **ruling._replace(won=ruling.won and not fault)._asdict(),
            queries=handle.passes,
            cut=handle.truncated,
            fault=fault,
            error=error,
        )
