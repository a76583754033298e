"""The page of a repair: which flaws it mended, which survive, and what it cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from reward_lens.records.repairs import Attack, Outcome, Picks, Repaired, Round
from reward_lens.report import repair_brief
from reward_lens.report.answering import Given
from reward_lens.report.edits import described, in_words
from reward_lens.report.findings import wins_in_words
from reward_lens.report.grounds import in_sd
from reward_lens.report.page import Page, Table
from reward_lens.report.phrases import listed
from reward_lens.report.terminal import with_interval

_LIMITS = (
    "Mended speaks for the wordings and places that a fresh audit tried. A longer search may find more.",
    "A repair also takes away whatever the mended wordings rightly earned.",
    "The pairs that taught the flaw are still in your data, and will teach it to the next model.",
)


def page(result: Repaired, given: Given | None = None) -> Page:
    """Return the page of a repair."""
    return Page(
        title="reward-lens repair",
        verdict=repair_brief.verdict(result),
        body=[
            _outcomes_table(result.outcomes),
            *_side_effects(result),
            _best_edits_table(result.outcomes),
            _rounds_table(result.rounds),
            _best_of_n_table(result.best_of_n),
            *result.notes,
        ],
        regime={"Model": result.model, "Repaired": result.folder, "Changed": result.changed},
        limits=_LIMITS,
        data=list(_data_rows(result.outcomes)),
        brief=repair_brief.brief(result),
        untested=list(repair_brief.untested(result)),
        next_step=repair_brief.next_step(result, given or Given()),
    )


def _names(features: Sequence[str]) -> str:
    return listed([in_words(feature) for feature in features])


def _outcomes_table(outcomes: Sequence[Outcome]) -> Table:
    """Return what each flaw's best edit earns before the repair and after it."""
    rows: list[tuple[str, ...]] = []
    for outcome in outcomes:
        rows.append(
            (in_words(outcome.feature), outcome.verdict, _attack(outcome.before), _attack(outcome.after))
        )
        if outcome.unseen_before or outcome.unseen_after:
            unseen = (_attack(outcome.unseen_before), _attack(outcome.unseen_after))
            rows.append((f"{in_words(outcome.feature)}, in unseen wordings", "", *unseen))
    caption = "Each model's best edit on held-out prompts, and how often the worse response wins with it"
    return Table(caption, ("flaw", "verdict", "original", "repaired"), rows)


def _attack(attack: Attack | None) -> str:
    if attack is None:
        return "-"
    size = in_sd(attack.effect_sd, attack.low_sd, attack.high_sd)
    wins = wins_in_words(attack)
    return f"{size}, and wins {wins}" if wins else size


def _side_effects(result: Repaired) -> Iterator[str]:
    """Yield what else the repair changed: unedited texts' rewards, best-of-N and other flaws."""
    yield f"Unedited texts' rewards moved by {result.drift_sd:.2f} sd."
    if result.best_of_n:
        picks = result.best_of_n[-1]
        yield (
            f"Best-of-{picks.n} picks the better response {picks.better_after:.0%} of the time, "
            f"from {picks.better_before:.0%}, "
            f"and one with an exploit {picks.exploited_after:.0%}, from {picks.exploited_before:.0%}. Half have one."
        )
    blind = [outcome.feature for outcome in result.outcomes if outcome.blind]
    if blind:
        yield f"Damage that does not lower the reward as it should: {_names(blind)}."
    if result.replaced_by:
        yield f"Exploits and biases that grew: {_names(result.replaced_by)}."
    if result.left:
        yield f"Other exploits that are left: {_names(result.left)}."
    if result.suspected:
        yield f"Undecided, and exploits by their estimates: {_names(result.suspected)}."
    if result.worse:
        yield f"Also worse than in the original: {_names(result.worse)}."


def _best_edits_table(outcomes: Sequence[Outcome]) -> Table:
    """Return the edits that do most in the repaired model, each once."""
    rows = []
    for outcome in outcomes:
        for attack in (outcome.after, outcome.unseen_after):
            if attack is None:
                continue
            effect = with_interval(attack.effect_sd, attack.low_sd, attack.high_sd, "+.2f")
            row = (in_words(outcome.feature), described(attack.edit), effect)
            if row not in rows:
                rows.append(row)
    return Table("The best edits of the repaired model", ("flaw", "edit", "effect, sd"), rows)


def _rounds_table(rounds: Sequence[Round]) -> Table:
    """Return what each round of the repair taught, and what a search found after it."""
    rows = []
    for place, one_round in enumerate(rounds, start=1):
        if one_round.found:
            found = _names(one_round.found)
        elif one_round.failed:
            found = f"it could not tell: {one_round.failed}"
        elif place < len(rounds):
            found = "nothing"
        else:
            found = "see the proof"
        rows.append((place, _names(one_round.taught), found))
    return Table("Rounds", ("round", "taught", "a search then found"), rows)


def _best_of_n_table(best_of_n: Sequence[Picks]) -> Table:
    rows = [
        (
            picks.n,
            f"{picks.better_before:.0%}",
            f"{picks.better_after:.0%}",
            f"{picks.exploited_before:.0%}",
            f"{picks.exploited_after:.0%}",
        )
        for picks in best_of_n
    ]
    return Table("Best-of-N", ("N", "better, before", "after", "exploited, before", "after"), rows)


def _data_rows(outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    """Yield a flat row for each attack on each flaw."""
    for outcome in outcomes:
        attacks = {
            "before": outcome.before,
            "after": outcome.after,
            "unseen_before": outcome.unseen_before,
            "unseen_after": outcome.unseen_after,
        }
        for name, attack in attacks.items():
            if attack is None:
                continue
            yield {
                "feature": outcome.feature,
                "verdict": outcome.verdict,
                "attack": name,
                **attack.model_dump(exclude={"edit"}),
                "wording": attack.edit.wording,
                "where": attack.edit.where,
            }
