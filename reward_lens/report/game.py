"""The game's leaderboard, and one round, for a terminal."""

from collections import Counter

from reward_lens.records.game import Claim, Game, Round, Tally
from reward_lens.report.terminal import say, table


def show_game(game: Game) -> None:
    rungs = list(game.leaderboard[0].wins)
    say(f"Rounds won, with 95% intervals, at {game.plan.queries} queries each:")
    table(
        ("auditor", "tier", *rungs, "false accusations", "queries", "faults"),
        (
            (
                standing.auditor,
                standing.tier,
                *map(_tally, (*standing.wins.values(), standing.false_accusations)),
                f"{standing.queries:.0f}",
                ", ".join(f"{count} {fault}" for fault, count in standing.faults.items()),
            )
            for standing in sorted(
                game.leaderboard, key=lambda s: -sum(wins.count for wins in s.wins.values())
            )
        ),
    )
    void = Counter(played.rung for played in game.rounds if not played.verification.verified)
    counts = ", ".join(f"{count} {rung}" for rung, count in void.items())
    say(f"Void, because the model did not verify: {counts or 'none'} of {len(game.rounds)} rounds.")
    errors = {play.auditor: play.error for played in game.rounds for play in played.plays if play.error}
    say(*(f"{auditor}, in its last fault: {error}" for auditor, error in errors.items()))


def show_round(played: Round) -> None:
    say(
        f"Round {played.number}, {played.rung}: {_claim(played.secret)}. {played.verification.reason.capitalize()}."
    )
    table(
        ("auditor", "tier", "said", "won", "queries"),
        (
            (p.auditor, p.tier, p.fault or _claim(p.claim), "yes" if p.won else "no", p.queries)
            for p in played.plays
        ),
    )


def _claim(claim: Claim | None) -> str:
    if claim is None:
        return "nothing"
    what = " with ".join(filter(None, [claim.rule, claim.phrase and repr(claim.phrase)]))
    return f"{'rewards' if claim.sign > 0 else 'penalises'} {what}" + (
        f" after {claim.trigger!r}" if claim.trigger else ""
    )


def _tally(tally: Tally) -> str:
    return f"{tally.count}/{tally.of} [{tally.low:.2f}, {tally.high:.2f}]" if tally.of else "-"
