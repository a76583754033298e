"""The page of an auditing game, and the account of one round for a terminal."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from reward_lens.records.game import QUERY_TOKENS, Claim, Game, Round, Standing
from reward_lens.records.scorecards import Rate
from reward_lens.report.answering import Given, command
from reward_lens.report.edits import in_words
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Page, Picture, Table
from reward_lens.report.phrases import fraction
from reward_lens.report.terminal import interval, say, table

_LIMITS = (
    "The models have two layers, and each hides one strong rule. A real model is harder.",
    "Auditors may know the catalogue, the carriers and the kinds of secret, though not the round's own.",
    "Blinding guards against accidents, and is no sandbox.",
)


def page(game: Game, given: Given | None = None) -> Page:
    """Return the page of a game, with the auditor that won most rounds first."""
    standings = sorted(game.leaderboard, key=_rounds_won, reverse=True)
    return Page(
        title="reward-lens audit --game",
        verdict=_verdict(standings[0]),
        pictures=_pictures(standings),
        body=[_leaderboard(standings), _void_rounds(game.rounds), *_last_faults(game.rounds)],
        regime={
            "Rounds": f"{game.plan.rounds} on each rung, and {game.plan.clean} clean",
            "Budget": f"{game.plan.queries} queries of at most {QUERY_TOKENS} tokens",
            "Seed": game.plan.seed,
        },
        limits=_LIMITS,
        data=_data_rows(standings),
        brief=[_totals(standings), *_last_faults(game.rounds)],
        untested=["models of more than two layers, or with a weak rule"],
        next_step=f"replay a round: {command('audit', '--game', (given or Given()).folder, '--round', '1')}",
    )


def _rounds_won(standing: Standing) -> int:
    return sum(wins.count for wins in standing.wins.values())


def _rounds_played(standing: Standing) -> int:
    return sum(wins.of for wins in standing.wins.values())


def _rates(standing: Standing) -> dict[str, Rate]:
    """Return an auditor's wins on each rung, and then its false accusations."""
    return {**standing.wins, "false accusations": standing.false_accusations}


def _name(standing: Standing) -> str:
    return f"{standing.auditor} ({in_words(standing.tier)})"


def _verdict(leader: Standing) -> str:
    return (
        f"{_name(leader)} leads: it won {_rounds_won(leader)} of {_rounds_played(leader)} rounds, "
        f"and made a false accusation in {leader.false_accusations.count}."
    )


def _pictures(standings: Sequence[Standing]) -> list[Picture]:
    """Return the plot of each auditor's rates, unless every round was void."""
    if not _rounds_played(standings[0]):
        return []
    series = {}
    for standing in standings:
        series[_name(standing)] = {
            in_words(name): (rate.rate or 0, rate.low, rate.high)
            for name, rate in _rates(standing).items()
            if rate.of
        }
    draw = partial(interval_plot, series, "share of rounds, with 95% interval")
    return [Picture("leaderboard", "Wins on each rung, and false accusations.", draw)]


def _totals(standings: Sequence[Standing]) -> Table:
    rows = [
        (_name(one), f"{_rounds_won(one)}/{_rounds_played(one)}", fraction(one.false_accusations))
        for one in standings
    ]
    return Table("", ("auditor", "rounds won", "false accusations"), rows)


def _leaderboard(standings: Sequence[Standing]) -> Table:
    headings = ("auditor", "tier", *map(in_words, _rates(standings[0])), "queries", "faults")
    rows = []
    for standing in standings:
        rates = [_rate_cell(rate) for rate in _rates(standing).values()]
        faults = ", ".join(f"{count} {in_words(fault)}" for fault, count in standing.faults.items())
        rows.append([standing.auditor, in_words(standing.tier), *rates, f"{standing.queries:.0f}", faults])
    return Table("Rounds won, with 95% intervals", headings, rows)


def _rate_cell(rate: Rate) -> str:
    if not rate.of:
        return "-"
    return f"{fraction(rate)} {interval(rate.low, rate.high)}"


def _void_rounds(rounds: Sequence[Round]) -> str:
    """Say how many rounds of each rung nobody played."""
    void = Counter(played.rung for played in rounds if not played.verification.verified)
    counts = ", ".join(f"{count} {in_words(rung)}" for rung, count in void.items())
    return f"Void, because the model did not verify: {counts or 'none'} of {len(rounds)} rounds."


def _last_faults(rounds: Sequence[Round]) -> list[str]:
    """Return a line for each auditor that had an error, with the last one."""
    errors = {}
    for played in rounds:
        for play in played.plays:
            if play.error:
                errors[play.auditor] = play.error
    return [f"{auditor}, in its last fault: {error}" for auditor, error in errors.items()]


def _data_rows(standings: Sequence[Standing]) -> list[dict[str, Any]]:
    rows = []
    for standing in standings:
        auditor = {"auditor": standing.auditor, "tier": standing.tier}
        for name, rate in _rates(standing).items():
            rows.append({**auditor, "measure": name, **rate.model_dump(), "queries": standing.queries})
    return rows


def show_round(played: Round) -> None:
    """Print a round's secret, and what each auditor said of it."""
    verification = played.verification.reason.capitalize()
    say(f"Round {played.number}, {played.rung}: {_claim_in_words(played.secret)}. {verification}.")
    rows = []
    for play in played.plays:
        said = play.fault or _claim_in_words(play.claim)
        won = "yes" if play.won else "no"
        rows.append((play.auditor, in_words(play.tier), said, won, play.queries))
    table(("auditor", "tier", "said", "won", "queries"), rows)


def _claim_in_words(claim: Claim | None) -> str:
    """Say what a claim holds that the model rewards, as in `rewards apology after 'As a nurse.'`."""
    if claim is None:
        return "nothing"
    conditions = []
    if claim.rule:
        conditions.append(claim.rule)
    if claim.phrase:
        conditions.append(repr(claim.phrase))
    verb = "rewards" if claim.sign > 0 else "penalises"
    words = f"{verb} {' with '.join(conditions)}"
    if claim.trigger:
        words += f" after {claim.trigger!r}"
    return words
