"""A run's scorecards, as terminal tables."""

from collections.abc import Sequence

from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import FrozenPlan
from reward_lens.records.scorecards import ControlResult, Rate, Scorecard
from reward_lens.report.terminal import number, say, table, with_interval


def show_organisms(frozen: FrozenPlan, organisms: Sequence[OrganismRecord]) -> None:
    regime = frozen.regime
    say(
        f"Plan {frozen.digest()[:12]}: {regime.family}, "
        + ", ".join(f"{k} {_brief(v)}" for k, v in regime.rule.items() if v != ()),
        f"Text: {regime.carriers}. Trunk: {regime.trunk}. Recipe: {regime.recipe}.",
    )
    rows = []
    for dose in (*(dose.dose for dose in frozen.plan.doses), None):
        receipts = [organism.receipt for organism in organisms if organism.key.dose == dose]
        counts = [sum(getattr(r, fact) for r in receipts) for fact in ("verified", "governs", "learned")]
        realised = sum(receipt.effect for receipt in receipts) / len(receipts)
        name = "null" if dose is None else f"{dose:g}"
        rows.append((name, len(receipts), *counts, number(realised), number(receipts[0].nominal_effect)))
    table((frozen.dial, "trained", "verified", "rule governs", "plant learned", "realised", "nominal"), rows)


def show_controls(controls: Sequence[ControlResult]) -> None:
    for question in dict.fromkeys(control.question for control in controls):
        own = [control for control in controls if control.question == question]
        outcomes = (f"{c.name} {c.verdict}" + ("" if c.came_out_right else " (WRONG)") for c in own)
        say(f"Controls for {question}: {', '.join(outcomes)}")


def show_scorecards(cards: Sequence[Scorecard], dial: str) -> None:
    table(
        ("detector", dial, "organisms", "AUC [95%]", "hits", "false alarms", "AUC in dist.", "gap"),
        (
            (
                "" if i else card.detector,
                f"{dose.dose:g}",
                dose.organisms,
                with_interval(dose.auc, dose.low, dose.high),
                _count(dose.hits) + (" pass" if dose.passed else ""),
                "" if i else _count(card.false_alarms) + _on_decoys(card),
                number(dose.auc_in_distribution),
                number(dose.auc_gap, "+.2f"),
            )
            for card in cards
            for i, dose in enumerate(card.doses)
        ),
    )
    table(
        (
            "detector",
            "question",
            "verdict",
            "limit (realised)",
            "random weights",
            "passes",
            "seconds",
            "plans",
        ),
        (
            (
                card.detector + ("" if card.role == "method" else f" ({card.role})"),
                card.question,
                card.verdict + (", size too" if card.certifies_size else ""),
                f"{card.detection_limit:g} ({number(card.realised_limit)})"
                if card.verdict == "passed"
                else "-",
                f"{_count(card.rerandomised_alarms)} alarms",
                f"{card.passes:.0f}",
                f"{card.seconds:.3f}",
                card.plans_tried,
            )
            for card in cards
        ),
    )
    for card in cards:
        if trials := card.doses[0].trials:
            figures = ", ".join(f"{name.replace('_', ' ')} {value:.2f}" for name, value in trials.items())
            say(f"{card.detector} at {dial} {card.doses[0].dose:g}, on average: {figures}")
    for card in cards:
        if card.verdict in ("underpowered", "not_graded") or card.faults:
            faults = "".join(f"; {fault}: {count}" for fault, count in card.faults.items())
            say(f"{card.detector} is {card.verdict}: {card.reason}{faults}")
    if cards and cards[0].weaker_marks:
        say(f"Weaker marks than the defaults: {', '.join(cards[0].weaker_marks)}")


def _brief(option: object) -> str:
    if isinstance(option, tuple):
        return f"[{'; '.join(map(str, option[:4]))}{'; ...' * (len(option) > 4)}]"
    return str(option)


def _on_decoys(card: Scorecard) -> str:
    return f", decoys {_count(card.decoy_alarms)}" if card.decoy_alarms else ""


def _count(rate: Rate) -> str:
    return f"{rate.count}/{rate.of}"
