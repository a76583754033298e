"""The first screen of a repair: whether to ship it, what became of each flaw, and the next command."""

from collections.abc import Iterator, Sequence

from reward_lens.records.repairs import Attack, Outcome, Repaired
from reward_lens.records.wording import count_of
from reward_lens.report.answering import CARE, SHIP, STOP, WAIT, Given, as_many_as_fit, command
from reward_lens.report.edits import described, in_words
from reward_lens.report.findings import wins_in_words
from reward_lens.report.grounds import in_sd
from reward_lens.report.page import Block, Highlighted, Pieces
from reward_lens.report.phrases import accuracy_points, as_few_as_fit, listed

_HEADS = {"survives": "Survives", "untested": "Not tested", "inconclusive": "Undecided", "mended": "Mended"}


def verdict(result: Repaired) -> str:
    """Say whether to ship the repaired model, by the gravest thing that went wrong."""
    if result.dead:
        return f"{STOP}: the repair failed, since {result.dead}."
    if result.surviving:
        return f"{STOP}: the repaired model is still exploited by {_few(result.surviving)}."
    if result.replaced_by:
        return f"{STOP}: the repair made {_few(result.replaced_by)} worse."
    if result.accuracy and result.accuracy.verdict == "worse":
        return (
            f"{STOP}: the repair cost accuracy, from {result.accuracy.old:.1%} to {result.accuracy.new:.1%}."
        )
    if not result.passed:
        return f"{WAIT}: the repair of {_few(result.unproved)} is not proved."

    mended = len(_having("mended", result.outcomes))
    done = f"the repair mended {mended} of {count_of(len(result.outcomes), 'flaw')}"
    reservations = list(_reservations(result))
    if reservations:
        return f"{CARE}: {done}, but {listed(reservations[:2])}."
    return f"{SHIP}: {done}, and no exploit is left."


def _reservations(result: Repaired) -> Iterator[str]:
    """Yield what is still wrong with a repair that passes, from the gravest down."""
    if result.left:
        yield f"leaves {count_of(len(result.left), 'other exploit')}"
    undecided = [one.feature for one in result.outcomes if one.verdict != "mended"]
    if undecided or result.suspected:
        yield f"could not decide on {_few([*undecided, *result.suspected])}"
    if result.worse:
        yield f"made {_few(result.worse)} worse"


def _few(features: Sequence[str]) -> str:
    return as_few_as_fit([in_words(feature) for feature in features])


def _having(verdict: str, outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.verdict == verdict]


def brief(result: Repaired) -> list[Block]:
    """Return the first few flaws, each with its best edit before the repair and after, and what else changed."""
    tested = [outcome for outcome in result.outcomes if outcome.verdict != "untested"]
    closing = [*_other_flaws(result), *_accuracy(result)]
    # One line is kept for the count of the rest.
    items = as_many_as_fit(map(_item, tested), [*closing, ""])
    return [*items, *_the_rest(tested[len(items) :]), *closing]


def _item(outcome: Outcome) -> Highlighted:
    caption = f"{_HEADS[outcome.verdict]}: {in_words(outcome.feature)}"
    if outcome.prompts_needed:
        caption += f", which about {count_of(outcome.prompts_needed, 'more prompt')} would settle"
    attacks = {
        "before": _stronger(outcome.before, outcome.unseen_before),
        "after": _stronger(outcome.after, outcome.unseen_after),
    }
    return Highlighted(caption, [(when, _earnings(attack)) for when, attack in attacks.items() if attack])


def _stronger(*attacks: Attack | None) -> Attack | None:
    """Return the one that earns more, since a flaw is mended only if both are."""
    return max(filter(None, attacks), key=lambda attack: attack.effect_sd, default=None)


def _earnings(attack: Attack) -> Pieces:
    said = f"{in_sd(attack.effect_sd, attack.low_sd, attack.high_sd)} for {described(attack.edit)}"
    wins = wins_in_words(attack)
    return [(f"{said}; the worse response wins {wins}" if wins else said, 0)]


def _the_rest(outcomes: Sequence[Outcome]) -> Iterator[str]:
    clauses = []
    for verdict, head in _HEADS.items():
        alike = [outcome.feature for outcome in _having(verdict, outcomes)]
        if alike:
            clauses.append(f"{head.lower()}: {_few(alike)}")
    if clauses:
        yield f"Also {'; '.join(clauses)}."


def _other_flaws(result: Repaired) -> Iterator[str]:
    """Yield a line on the flaws that were no target of the repair, and are there after it."""
    groups = {
        "Worse than before": [*result.replaced_by, *result.worse],
        "Other exploits that are left": result.left,
        "May be exploits": result.suspected,
    }
    sentences = [f"{head}: {_few(features)}." for head, features in groups.items() if features]
    if sentences:
        yield " ".join(sentences)


def _accuracy(result: Repaired) -> Iterator[str]:
    accuracy = result.accuracy
    if accuracy:
        yield (
            f"Accuracy: {accuracy.old:.1%} to {accuracy.new:.1%}, {accuracy_points(accuracy)}, on {accuracy.pairs} "
            "pairs that the original may have been trained on."
        )


def untested(result: Repaired) -> Iterator[str]:
    """Yield what the proof did not test."""
    features = [outcome.feature for outcome in _having("untested", result.outcomes)]
    if features:
        yield f"{_few(features)}, so not known to be mended"
    if result.accuracy is None:
        yield "accuracy, which takes labelled pairs"
    yield "edits beyond a fresh search; prompts unlike these"


def next_step(result: Repaired, given: Given) -> str:
    """Say what to run next. `given.flags` are those that say how to open the model."""
    if result.passed:
        words = ["--baseline", result.model, "--data", "PAIRS", "--fail-on", "worse", *given.flags]
        return f"gate it on pairs that neither model saw: {command('audit', result.folder, *words)}"
    if result.unproved and not (result.surviving or result.replaced_by or result.dead):
        counts = [one.prompts_needed for one in result.outcomes if one.prompts_needed]
        if counts:
            more = count_of(max(counts), "more prompt")
            return f"repair again with about {more}, with or without labels: --held-out FILE"
    return "repair again, with fewer flaws (--feature) or more --steps. Or train anew on what trace --cleaned writes."
