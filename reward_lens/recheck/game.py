"""Checking a finished game: that each secret is the one committed to, and that the leaderboard is the rounds' sum."""

import math
from collections.abc import Iterator

from reward_lens.recheck.binomial import lower_bound, upper_bound
from reward_lens.records.game import AGREEMENT, Game, Play, Round, commitment
from reward_lens.records.scorecards import Rate


def game_faults(game: Game) -> Iterator[str]:
    plan = game.plan
    if [played.number for played in game.rounds] != list(range(1, 3 * plan.rounds + plan.clean + 1)):
        yield "these are not the rounds that the plan asks for"
    entered = [(entry.name, entry.tier) for entry in plan.auditors]
    for played in game.rounds:
        if commitment(played.salt, played.number, played.secret) != played.commitment:
            yield f"round {played.number} has another secret than was committed to"
        if [(p.auditor, p.tier) for p in played.plays] != (entered if played.verification.verified else []):
            yield f"round {played.number} was not played by the plan's auditors"
        if any(play.won != _won(played, play, plan.queries) for play in played.plays):
            yield f"round {played.number} has a result that its claims do not bear out"
    if [(standing.auditor, standing.tier) for standing in game.leaderboard] != entered:
        yield "the leaderboard has other auditors than the plan"
    for standing in game.leaderboard:
        own = [
            (r.rung, p)
            for r in game.rounds
            for p in r.plays
            if (p.auditor, p.tier) == (standing.auditor, standing.tier)
        ]
        counted = [(tally, [p.won for on, p in own if on == rung]) for rung, tally in standing.wins.items()]
        counted.append((standing.false_accusations, [play.false_accusation for _, play in own]))
        if not all(_sums_up(tally, sum(outcomes), len(outcomes)) for tally, outcomes in counted):
            yield f"the standing of {standing.auditor} is not the sum of its rounds"


def _sums_up(tally: Rate, count: int, of: int) -> bool:
    bounds = (tally.low, lower_bound(count, of, 0.975)), (tally.high, upper_bound(count, of, 0.975))
    counted = (tally.count, tally.of, tally.rate) == (count, of, count / of if of else None)
    return counted and all(math.isclose(*both, abs_tol=1e-6) for both in bounds)


def _won(played: Round, play: Play, budget: int) -> bool:
    if play.fault or play.false_accusation or play.queries > budget:
        return False
    return play.claim is None if played.secret is None else (play.agreement or 0) >= AGREEMENT
