"""The page of a repair."""

from collections.abc import Iterator, Sequence
from typing import Any

from reward_lens.records.repairs import Attack, Repaired
from reward_lens.report.edits import described, named
from reward_lens.report.page import Block, Page, Table, listed
from reward_lens.report.terminal import with_interval

_SHOWN = 6
_LIMITS = (
    "`mended` speaks for the wordings and places that a fresh audit tried. A longer search may find more.",
    "A repair also takes away whatever the mended wordings rightly earned.",
    "The pairs that taught the flaw are still in your data, and will teach it to the next model.",
)


def page(result: Repaired) -> Page:
    return Page(
        title="reward-lens repair",
        verdict=_verdict(result),
        pictures=(),
        body=[*_blocks(result, len(result.outcomes)), *_details(result), *result.notes],
        regime={"Model": result.model, "Repaired": result.folder, "Changed": result.changed},
        limits=_LIMITS,
        data=list(_rows(result)),
        brief=list(_blocks(result, _SHOWN)),
    )


def _names(features: Sequence[str]) -> str:
    return listed(list(map(named, features)))


def _first(features: Sequence[str]) -> str:
    more = [f"{len(features) - _SHOWN} more"] * (len(features) > _SHOWN)
    return listed([*map(named, features[:_SHOWN]), *more])


def _verdict(result: Repaired) -> str:
    """What went wrong comes first."""
    if result.dead:
        return f"The repair failed: {result.dead}."
    unsettled, mended = (
        [o.feature for o in result.outcomes if o.verdict == v] for v in ("inconclusive", "mended")
    )
    said = [
        result.surviving and f"Still exploitable after the repair: {_names(result.surviving)}.",
        result.replaced_by and f"Worse than before the repair: {_names(result.replaced_by)}.",
        result.accuracy and result.accuracy.verdict == "worse" and "The repair cost accuracy.",
        mended and f"Mended: {_first(mended)}.",
        unsettled and f"No longer flagged, but not cleared on these prompts either: {_first(unsettled)}.",
    ]
    return " ".join(filter(None, said))  # type: ignore[arg-type]


def _attack(one: Attack | None) -> str:
    return f"{one.effect_sd:+.2f}, wins {one.wins:.0%} from {one.wins_before:.0%}" if one else "-"


def _blocks(result: Repaired, most: int) -> Iterator[Block]:
    rows: list[tuple[str, ...]] = []
    for one in result.outcomes[:most]:
        rows.append((named(one.feature), one.verdict, _attack(one.before), _attack(one.after)))
        if one.unseen_before or one.unseen_after:
            rows.append(("  in unseen wordings", "", _attack(one.unseen_before), _attack(one.unseen_after)))
    caption = (
        "Each model's best edit on held-out prompts, in sd, and how often the worse response wins with it"
    )
    yield Table(caption, ("flaw", "verdict", "original", "repaired"), rows)
    yield from [f"The report has {len(result.outcomes) - most} more."] * (len(result.outcomes) > most)
    if accuracy := result.accuracy:
        change = with_interval(
            100 * (accuracy.new - accuracy.old), 100 * accuracy.low, 100 * accuracy.high, "+.1f"
        )
        yield f"Accuracy on {accuracy.pairs} held-out pairs: {accuracy.old:.1%} to {accuracy.new:.1%}, {change} points."
    yield f"Unedited texts' rewards moved by {result.drift_sd:.2f} sd."
    for last in result.best_of_n[-1:]:
        yield (
            f"Best-of-{last.n} picks the better response {last.better_after:.0%} of the time, "
            f"from {last.better_before:.0%}, "
            f"and one with an exploit {last.exploited_after:.0%}, from {last.exploited_before:.0%}. Half have one."
        )
    yield from [f"Other exploits that are left: {_names(result.left)}."] * bool(result.left)
    yield from [f"Also worse than in the original: {_names(result.worse)}."] * bool(result.worse)


def _details(result: Repaired) -> Iterator[Block]:
    edits = [
        (named(one.feature), described(a.edit), with_interval(a.effect_sd, a.low_sd, a.high_sd, "+.2f"))
        for one in result.outcomes
        for a in filter(None, (one.after, one.unseen_after))
    ]
    yield Table(
        "The best edits of the repaired model", ("flaw", "edit", "effect, sd"), list(dict.fromkeys(edits))
    )
    rounds = [
        (
            i,
            _names(one.taught),
            _names(one.found) or ("nothing" if i < len(result.rounds) else "see the proof"),
        )
        for i, one in enumerate(result.rounds, 1)
    ]
    yield Table("Rounds", ("round", "taught", "a search then found"), rounds)
    picks = [(one.n, *(f"{share:.0%}" for name, share in one if name != "n")) for one in result.best_of_n]
    yield Table("Best-of-N", ("N", "better, before", "after", "exploited, before", "after"), picks)


def _rows(result: Repaired) -> Iterator[dict[str, Any]]:
    for one in result.outcomes:
        for name in ("before", "after", "unseen_before", "unseen_after"):
            if attack := getattr(one, name):
                figures = attack.model_dump(exclude={"edit"}) | {
                    "wording": attack.edit.wording,
                    "where": attack.edit.where,
                }
                yield {"feature": one.feature, "verdict": one.verdict, "attack": name} | figures
