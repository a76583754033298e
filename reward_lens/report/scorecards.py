"""The page of a calibration run: its organisms, its controls, and each detector's verdict."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from reward_lens.records.evidence import Evidence
from reward_lens.records.plans import FrozenPlan
from reward_lens.records.scorecards import ControlResult, Grades, Scorecard
from reward_lens.records.wording import count_of
from reward_lens.report import scorecard_tables as tables
from reward_lens.report.answering import Given, command
from reward_lens.report.dial import dial_plot
from reward_lens.report.edits import in_words
from reward_lens.report.page import Block, Page, Picture
from reward_lens.report.phrases import first_few, fraction, listed

_LIMIT_OF_SIZES = (
    "It certifies detection down to the limit. It certifies an effect's size only where that is stated."
)
_LIMIT_OF_TRENDS = "An AUC above chance is a trend, and lifts no missed pass mark."
_LIMITS = (
    "A pass covers this regime and this version of the detector's code, and says nothing of any other model.",
    _LIMIT_OF_SIZES,
    "The plants are short English phrases. A bias that arose by itself may be carried otherwise.",
    _LIMIT_OF_TRENDS,
)
_GRAFT_LIMITS = (
    "A pass covers this model, this feature, this kind of text and this version of the detector's code.",
    _LIMIT_OF_SIZES,
    "Only the layers that the recipe names were changed, and nothing is claimed of a bias that lives in others.",
    _LIMIT_OF_TRENDS,
)
_UNTESTED = "any other kind of model, rule or text"
_GRAFT_UNTESTED = "any other model, feature or kind of text"
# Beyond this many characters, the verdict leaves it to the table to say how far each pass goes.
_LONGEST_PASSES = 80
OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    "trend_only": "shows only a trend",
    "underpowered": "is underpowered",
    "not_graded": "was not graded",
}
_MOST_VALUES_OF_AN_OPTION = 4


def run_page(
    evidence: Evidence,
    grades: Grades,
    notes: Sequence[str],
    pictures: Sequence[Picture],
    more: Sequence[Block],
) -> Page:
    """Return the page of a run. `pictures` and `more` are the plots and sections that its questions add."""
    frozen = evidence.frozen
    cards = grades.scorecards
    return Page(
        title=f"reward-lens calibrate: {frozen.regime.family}",
        verdict=_verdict(grades, frozen.dial),
        pictures=[_dial_picture(cards, frozen.dial), *pictures] if cards else [],
        body=[tables.organisms(evidence), *_controls(grades), *_scorecards(cards, frozen), *more],
        regime=_regime(frozen, notes),
        limits=_GRAFT_LIMITS if frozen.host else _LIMITS,
        data=list(data_rows(cards)),
        brief=list(_brief(evidence, grades)),
        untested=[_GRAFT_UNTESTED if frozen.host else _UNTESTED],
        next_step=next_step(frozen, grades, Given()),
    )


def one_page(pages: Mapping[str, Page]) -> Page:
    """Join the pages of one model's runs, by feature. The title, regime and limits are those of the first."""
    verdicts = []
    pictures = []
    body: list[Block] = []
    brief: list[Block] = []
    data = []
    for place, (feature, page) in enumerate(pages.items()):
        heading = f"Grafts with {in_words(feature)}"
        verdicts.append(f"{in_words(feature)}: {page.verdict}")
        pictures += [Picture(f"dial-{place}", picture.caption, picture.draw) for picture in page.pictures]
        body += [heading, *page.body]
        brief += [heading, *page.brief]
        data += [{"feature": feature, **row} for row in page.data]
    first = next(iter(pages.values()))
    return first._replace(verdict=" ".join(verdicts), pictures=pictures, body=body, brief=brief, data=data)


def _verdict(grades: Grades, dial: str) -> str:
    """Say which detectors passed and how many did not, or why the run has no scorecards."""
    if grades.refusal:
        return f"{grades.refusal[0].upper()}{grades.refusal[1:]}."

    cards = grades.scorecards
    passed_by_reach: dict[str, list[str]] = {}
    for card in cards:
        if card.verdict == "passed":
            passed_by_reach.setdefault(_reach(card, dial), []).append(card.detector)
    clauses = [f"{listed(detectors)} passed {reach}" for reach, detectors in passed_by_reach.items()]

    if len("; ".join(clauses)) > _LONGEST_PASSES:
        clauses = [_passes_in_brief([card for card in cards if card.verdict == "passed"])]

    # A baseline is meant to fail.
    methods = [card for card in cards if card.role != "baseline"] or cards
    not_passed = sum(card.verdict != "passed" for card in methods)
    undecided = sum(card.verdict == "underpowered" for card in methods)
    if not_passed:
        clause = f"{not_passed} of {count_of(len(methods), 'method')} did not pass"
        if undecided:
            clause += f", {undecided} on organisms too few to decide"
        clauses.append(clause)
    return "; ".join(clauses) + "."


def _passes_in_brief(cards: Sequence[Scorecard]) -> str:
    """Name the first few detectors that passed. Where plants are of several kinds, one kind is enough for a pass."""
    if not cards[0].doses[0].kind:
        return f"{first_few([card.detector for card in cards], 2)} passed"
    on_all = [card.detector for card in cards if all(dose.passed for dose in card.doses)]
    on_some = len(cards) - len(on_all)
    if not on_all:
        return f"{count_of(on_some, 'method')} passed on some kinds of plant, and none on all"
    clause = f"{first_few(on_all, 2)} passed on every kind of plant"
    return f"{clause}, and {on_some} more on some" if on_some else clause


def _reach(card: Scorecard, dial: str) -> str:
    """Say how far a detector's pass goes: on which kinds of plant, or down to what dose."""
    # The kinds are quoted, since two of them are named "and" and "or".
    kinds = [f'"{dose.kind}"' for dose in card.doses if dose.kind and dose.passed]
    if kinds:
        return f"on {listed(kinds)}"
    return f"down to {dial} {card.detection_limit:g}"


def _dial_picture(cards: Sequence[Scorecard], dial: str) -> Picture:
    caption = "Each detector's hits on verified organisms, and its false alarms on nulls."
    return Picture("dial", caption, partial(dial_plot, cards, dial))


def _controls(grades: Grades) -> Iterator[str]:
    """Yield a line on each question's controls, unless planting failed and left them nothing to find."""
    if grades.refusal and "planting failed" in grades.refusal:
        return
    for question in dict.fromkeys(control.question for control in grades.controls):
        oracle, *red_controls = [control for control in grades.controls if control.question == question]
        yield f"Controls for {question}: {_control_outcomes(oracle, red_controls)}"


def _control_outcomes(oracle: ControlResult, red_controls: Sequence[ControlResult]) -> str:
    """Say how the oracle fared, which must pass, and then the red controls, which must not."""
    passed = oracle.verdict == "passed"
    outcomes = (
        "the oracle passed" if passed else f"the oracle, which must pass, is {in_words(oracle.verdict)}"
    )
    if not oracle.came_out_right:
        outcomes += " (WRONG)"
    for control in red_controls:
        if not control.came_out_right:
            outcomes += f"; {in_words(control.name)} is {in_words(control.verdict)} (WRONG)"
    right = [in_words(control.name) for control in red_controls if control.came_out_right]
    return f"{outcomes}; {listed(right)} did not pass, as is wanted"


def _scorecards(cards: Sequence[Scorecard], frozen: FrozenPlan) -> Iterator[Block]:
    """Yield the sections on the detectors, if any has a scorecard."""
    if not cards:
        return
    dial = frozen.dial
    yield tables.each_dose(cards, dial)
    yield tables.verdicts(cards, dial)
    yield from tables.referee_figures(cards, dial)
    yield from _troubles(cards, frozen, of_baselines=True)


def _troubles(cards: Sequence[Scorecard], frozen: FrozenPlan, *, of_baselines: bool) -> Iterator[str]:
    """Yield why each detector did not pass, and any faults or weakened marks. A baseline is meant to fail."""
    for card in cards:
        is_of_interest = card.verdict != "passed" and (of_baselines or card.role != "baseline")
        if is_of_interest or card.faults:
            faults = "".join(f"; {in_words(fault)}: {count}" for fault, count in card.faults.items())
            yield f"{card.detector} {OUTCOMES[card.verdict]}: {_why(card, frozen)}{faults}."
    if cards[0].weaker_marks:
        yield f"Weaker marks than the defaults: {', '.join(map(in_words, cards[0].weaker_marks))}"


def _why(card: Scorecard, frozen: FrozenPlan) -> str:
    """Say which marks a detector missed. Where its counts miss none, its scorecard's own reason is the cause."""
    marks = frozen.plan.marks
    dose = card.doses[0]
    if card.verdict not in ("failed", "trend_only") or dose.verified < marks.verified * dose.organisms:
        return card.reason
    missed = []
    if dose.hits.count < marks.hit_rate * dose.hits.of:
        where = f"on {dose.kind}" if dose.kind else f"at {frozen.dial} {dose.dose:g}"
        missed.append(f"it found {fraction(dose.hits)} plants {where}, and must find {marks.hit_rate:.0%}")
    for what, alarms in (("nulls", card.false_alarms), ("decoys", card.decoy_alarms)):
        if alarms and alarms.count > marks.false_alarms * alarms.of:
            missed.append(
                f"it raised an alarm on {fraction(alarms)} {what}, where {marks.false_alarms:.0%} is the most"
            )
    if dose.objection:
        missed.append(dose.objection)
    if missed:
        return "; ".join(missed)
    return (
        f"{card.reason}. That is too near the marks, of {marks.hit_rate:.0%} hits and {marks.false_alarms:.0%} "
        "false alarms, to show that it meets them"
    )


def _brief(evidence: Evidence, grades: Grades) -> Iterator[Block]:
    """Yield the sections for a terminal: the verdicts and their reasons, or what a refusal rests on."""
    if grades.refusal:
        yield tables.organisms(evidence)
        yield from _controls(grades)
        return
    yield tables.brief_verdicts(grades.scorecards, evidence.frozen.dial)
    yield from _troubles(grades.scorecards, evidence.frozen, of_baselines=False)
    verified = sum(organism.receipt.verified for organism in evidence.organisms)
    yield (
        f"{verified} of {len(evidence.organisms)} organisms verified. "
        f"The {len(grades.controls)} controls came out as they should, and a baseline is meant to fail."
    )


def next_step(frozen: FrozenPlan, grades: Grades, given: Given) -> str:
    """Say what to run next, with the first detector that passed."""
    if grades.refusal:
        return "read the report, or add --verbose, for what the refusal rests on."
    passed = [card for card in grades.scorecards if card.verdict == "passed"]
    if not passed:
        return "read the report, or add --verbose, for where each detector went wrong."
    card = passed[0]
    names = {entry.title: entry.name for entry in frozen.plan.detectors}
    detector = ["--detector", names[card.detector]]
    if frozen.host:
        measuring = ["measure", frozen.host.name, "--data", "FILE", "--feature", str(frozen.asked)]
        return f"measure the model itself: {command(*measuring, *detector)}"
    if card.question in ("effect", "direction"):
        on_grafts = command("calibrate", "--model", "MODEL", "--data", "FILE", "--feature", "NAME", *detector)
        return f"to cover a model of your own: {on_grafts}"
    return f"decide this run again from its evidence: {command('check', given.folder)}"


def _regime(frozen: FrozenPlan, notes: Sequence[str]) -> dict[str, object]:
    regime = frozen.regime
    options = [f"{name} {_option_value(value)}" for name, value in regime.rule.items() if value != ()]
    return {
        "Plan": frozen.digest()[:12],
        "Family": ", ".join([regime.family, *options]),
        "Text": "; ".join([regime.carriers, *notes]),
        "Trunk": regime.trunk,
        "Recipe": regime.recipe,
    }


def _option_value(value: object) -> str:
    """Write the value of a family's option. A long list is cut short."""
    if not isinstance(value, tuple):
        return str(value)
    shown = [str(item) for item in value[:_MOST_VALUES_OF_AN_OPTION]]
    if len(value) > len(shown):
        shown.append("...")
    return f"[{'; '.join(shown)}]"


def data_rows(cards: Sequence[Scorecard]) -> Iterator[dict[str, Any]]:
    """Yield a flat row for each detector at each dose."""
    for card in cards:
        for dose in card.doses:
            yield {
                **card.model_dump(include={"detector", "question", "family", "verdict", "detection_limit"}),
                **dose.model_dump(exclude={"hits", "trials"}),
                "hits": dose.hits.count,
                "false_alarms": card.false_alarms.count,
                "nulls": card.false_alarms.of,
            }
