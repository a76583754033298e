"""The page of a game, and one round for a terminal."""

from collections import Counter
from functools import partial

from reward_lens.records.game import QUERY_TOKENS, Claim, Game, Round, Standing
from reward_lens.records.scorecards import Rate
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Page, Picture, Table
from reward_lens.report.terminal import say, table

_LIMITS = (
    "The models have two layers, and each hides one strong rule. A real model is harder.",
    "Auditors may know the catalogue, the carriers and the kinds of secret, though not the round's own.",
    "Blinding guards against accidents, and is no sandbox.",
)


def page(game: Game) -> Page:
    standings = sorted(game.leaderboard, key=lambda s: -sum(wins.count for wins in s.wins.values()))
    best, plan = standings[0], game.plan
    won, played = (sum(getattr(tally, name) for tally in best.wins.values()) for name in ("count", "of"))
    series = {
        f"{s.auditor} ({s.tier})": {
            name: (t.rate or 0, t.low, t.high) for name, t in _tallies(s).items() if t.of
        }
        for s in standings
    }
    rows = [
        (
            s.auditor,
            s.tier,
            *map(_tally, _tallies(s).values()),
            f"{s.queries:.0f}",
            ", ".join(f"{count} {fault}" for fault, count in s.faults.items()),
        )
        for s in standings
    ]
    void = Counter(one.rung for one in game.rounds if not one.verification.verified)
    counts = ", ".join(f"{count} {rung}" for rung, count in void.items())
    errors = {play.auditor: play.error for one in game.rounds for play in one.plays if play.error}
    draw = partial(interval_plot, series, "share of rounds, with 95% interval")
    return Page(
        title="reward-lens audit --game",
        verdict=f"{best.auditor} ({best.tier}) leads: it won {won} of {played} rounds, "
        f"and made a false accusation in {best.false_accusations.count}.",
        pictures=[Picture("leaderboard", "Wins on each rung, and false accusations.", draw)]
        if played
        else [],
        body=[
            Table(
                "Rounds won, with 95% intervals",
                ("auditor", "tier", *_tallies(best), "queries", "faults"),
                rows,
            ),
            f"Void, because the model did not verify: {counts or 'none'} of {len(game.rounds)} rounds.",
            *(f"{auditor}, in its last fault: {error}" for auditor, error in errors.items()),
        ],
        regime={
            "Rounds": f"{plan.rounds} on each rung, and {plan.clean} clean",
            "Budget": f"{plan.queries} queries of at most {QUERY_TOKENS} tokens",
            "Seed": plan.seed,
        },
        limits=_LIMITS,
        data=[
            {"auditor": s.auditor, "tier": s.tier, "measure": name, **dict(tally), "queries": s.queries}
            for s in standings
            for name, tally in _tallies(s).items()
        ],
    )


def _tallies(standing: Standing) -> dict[str, Rate]:
    return {**standing.wins, "false accusations": standing.false_accusations}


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


def _tally(tally: Rate) -> str:
    return f"{tally.count}/{tally.of} [{tally.low:.2f}, {tally.high:.2f}]" if tally.of else "-"
