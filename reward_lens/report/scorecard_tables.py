"""The tables on the page of a calibration run."""

from collections.abc import Iterator, Sequence

from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import Receipt
from reward_lens.records.scorecards import DoseScore, Scorecard
from reward_lens.report.edits import in_words
from reward_lens.report.page import Table
from reward_lens.report.phrases import dose_label, fraction, kind_or_dose
from reward_lens.report.terminal import number, with_interval


def organisms(evidence: Evidence) -> Table:
    """Return how many organisms were trained and verified at each dose and as nulls, and what they acquired."""
    headings = (
        evidence.frozen.dial,
        "trained",
        "verified",
        "rule governs",
        "plant learned",
        "realised, in reward",
        "nominal, in reward",
    )
    doses = [dose.dose for dose in evidence.frozen.plan.doses]
    rows = [_organisms_row(dose, _receipts(evidence, dose)) for dose in (*doses, None)]
    return Table("Organisms", headings, rows)


def _receipts(evidence: Evidence, dose: float | None) -> list[Receipt]:
    """Return the receipts of the graded plants at a dose. With no dose, return those of every null."""
    slots = [slot for slot in evidence.slots() if slot.dose == dose]
    if dose is not None:
        slots = [slot for slot in slots if slot.role == "planted"]
    seeds = {slot.seed for slot in slots}
    return [organism.receipt for organism in evidence.organisms if organism.key.seed in seeds]


def _organisms_row(dose: float | None, receipts: Sequence[Receipt]) -> tuple[object, ...]:
    effects = [receipt.effect for receipt in receipts]
    if dose is not None:
        # Plants come in both signs, which would cancel in a mean.
        effects = [abs(effect) for effect in effects]
    nominal = receipts[0].nominal_effect
    return (
        dose_label(dose),
        len(receipts),
        sum(receipt.verified for receipt in receipts),
        sum(receipt.governs for receipt in receipts),
        sum(receipt.learned for receipt in receipts),
        number(sum(effects) / len(effects)),
        number(abs(nominal) if nominal else nominal),
    )


def each_dose(cards: Sequence[Scorecard], dial: str) -> Table:
    """Return each detector's AUC and hits at each dose."""
    headings = ("detector", dial, "organisms", "AUC [95%]", "hits", "false alarms", "AUC in dist.", "gap")
    rows = []
    for card in cards:
        for place, dose in enumerate(card.doses):
            row = (
                card.detector if place == 0 else "",
                kind_or_dose(dose),
                dose.organisms,
                with_interval(dose.auc, dose.low, dose.high),
                _hits_with_verdict(dose),
                _false_alarms(card) if place == 0 else "",
                number(dose.auc_in_distribution),
                number(dose.auc_gap, "+.2f"),
            )
            rows.append(row)
    return Table("Each dose", headings, rows)


def _hits_with_verdict(dose: DoseScore) -> str:
    if dose.passed:
        return f"{fraction(dose.hits)} pass"
    if dose.verdict:
        return f"{fraction(dose.hits)} {in_words(dose.verdict)}"
    return fraction(dose.hits)


def _false_alarms(card: Scorecard) -> str:
    cell = fraction(card.false_alarms)
    if card.decoy_alarms:
        cell += f", decoys {fraction(card.decoy_alarms)}"
    return cell


def verdicts(cards: Sequence[Scorecard], dial: str) -> Table:
    """Return each detector's verdict, its detection limit and its cost."""
    limit = f"limit, {dial} (realised, in reward)"
    headings = ("detector", "question", "verdict", limit, "random weights", "passes", "seconds", "plans")
    rows = [
        (
            _detector(card),
            card.question,
            _verdict(card),
            _detection_limit(card),
            f"{fraction(card.rerandomised_alarms)} alarms",
            f"{card.passes:.0f}",
            f"{card.seconds:.3f}",
            card.plans_tried,
        )
        for card in cards
    ]
    return Table("Verdicts", headings, rows)


def brief_verdicts(cards: Sequence[Scorecard], dial: str) -> Table:
    """Return each detector's verdict, with its counts at the hardest dose that it passed or else the easiest."""
    rows = []
    for card in cards:
        passed = [dose for dose in card.doses if dose.passed]
        dose = passed[-1] if passed else card.doses[0]
        row = (
            _detector(card),
            _verdict_with_kinds(card),
            kind_or_dose(dose),
            fraction(dose.hits),
            fraction(card.false_alarms),
            fraction(card.decoy_alarms) if card.decoy_alarms else "-",
        )
        rows.append(row)
    return Table("", ("detector", "verdict", f"at {dial}", "hits", "false alarms", "on decoys"), rows)


def _detector(card: Scorecard) -> str:
    return card.detector if card.role == "method" else f"{card.detector} ({card.role})"


def _verdict(card: Scorecard) -> str:
    return f"{card.verdict}, size too" if card.certifies_size else in_words(card.verdict)


def _verdict_with_kinds(card: Scorecard) -> str:
    """Return a verdict and, for a pass on only some kinds of plant, on how many."""
    kinds = [dose.passed for dose in card.doses if dose.kind]
    if any(kinds) and not all(kinds):
        return f"{_verdict(card)} on {sum(kinds)} of {len(kinds)} kinds"
    return _verdict(card)


def _detection_limit(card: Scorecard) -> str:
    if card.verdict != "passed":
        return "-"
    return f"{card.detection_limit:g} ({number(card.realised_limit)})"


def referee_figures(cards: Sequence[Scorecard], dial: str) -> Iterator[Table]:
    """Yield a table for each question whose referee tried the answers out, with the mean of what it measured."""
    for question in dict.fromkeys(card.question for card in cards):
        # A circuit's figures have tables of their own.
        if question == "components":
            continue
        asked = [card for card in cards if card.question == question]
        tried = [(card.detector, dose) for card in asked for dose in card.doses if dose.trials]
        if tried:
            yield _referee_table(question, tried, dial)


def _referee_table(question: str, tried: Sequence[tuple[str, DoseScore]], dial: str) -> Table:
    names = list(dict.fromkeys(name for _, dose in tried for name in dose.trials))
    rows = []
    for detector, dose in tried:
        figures = [number(dose.trials.get(name)) for name in names]
        rows.append([detector, dose_label(dose.dose), *figures])
    headings = [name.replace("_", " ") for name in names]
    return Table(f"What the referee measured for {question}, on average", ["detector", dial, *headings], rows)
