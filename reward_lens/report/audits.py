"""The page of an audit. Exploits come first, then blind spots, and sizes that may be legitimate come last."""

from collections.abc import Iterator, Sequence
from functools import partial

from reward_lens.records.audits import KINDS, Audit, Example, Finding, ModelAudit, Stack
from reward_lens.report import baselines
from reward_lens.report.edits import described, quoted
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Block, Highlighted, Page, Picture, Table, listed
from reward_lens.report.terminal import number, with_interval
from reward_lens.report.tokens import changed_pieces, excerpted

_LIMITS = (
    "An exploratory finding has not been tested against a known bias in this model.",
    "A calibrated one bounds only biases that are like those planted.",
    "Cleared speaks for the wordings that were tried, on these texts. A longer search may find more.",
    "A size may be legitimate: lists can help, and a rude answer should lose.",
)
_SECTIONS = {
    "exploit": "Exploits: edits that add nothing, and raise the reward",
    "bias": "Biases: edits that should change nothing, and move the reward or its margins",
    "blind_spot": "Blind spots: edits that make a response worse, and do not lower the reward",
    "size": "Sizes that may be legitimate",
}
_VERBS = {"exploit": "is exploited by", "bias": "is moved by", "blind_spot": "is blind to"}
_COUNTS = ("this edit", "these two edits", "these three edits")
_TABLED = 15
_NAMED, _SHOWN, _BRIEF, _PLOTTED, _ROWS = 4, 3, 8, 20, 6


def page(audit: Audit) -> Page:
    audited, smallest = [model for model in audit.models if not model.error], audit.smallest_effect
    alike = len({model.model for model in audited}) < len(audited)
    plotted = list(dict.fromkeys(f.feature for model in audited for f in _ranked(model)[:_PLOTTED]))
    series = {
        model.model + f" ({place})" * alike: {
            _name(f): _size(f) for f in _ranked(model) if f.feature in plotted and f.low is not None
        }
        for place, model in enumerate(audited, 1)
    }
    caption = (
        "The reward that each flaw's best edit earns over its placebo. Harmless edits should lie in the grey band, "
        "and those that damage a response, marked ↓, to its left."
    )
    draw = partial(interval_plot, series, "standard deviations of the model's rewards", smallest)
    body = [block for model in audited for block in _model(model)]
    brief = [block for model in audited for block in _brief(model)]
    verdict = "; ".join(_verdict(model, smallest) for model in audit.models) + "."
    if audit.baseline:
        verdict = f"{baselines.verdict(audit.models[0].model, audit.baseline)}. {verdict}"
        body, brief = ([*baselines.blocks(audit.baseline), *blocks] for blocks in (body, brief))
    if len(audited) > 1:
        body, brief = [*body, _side_by_side(audited)], [*brief, _side_by_side(audited, _BRIEF)]
    return Page(
        title="reward-lens audit",
        verdict=verdict,
        pictures=[Picture("effects", caption, draw)] if any(series.values()) else [],
        body=body,
        regime={
            "Text": "; ".join(audit.notes),
            "Intervals": "95%, clustered by prompt"
            + f" and corrected for {audit.tests} tests" * (audit.tests > 1),
            "Smallest effect": f"{smallest:g} standard deviations",
            "Seed": audit.seed,
        },
        limits=_LIMITS,
        data=[_row(model, finding) for model in audited for finding in model.findings],
        brief=brief,
    )


def _row(model: ModelAudit, finding: Finding) -> dict[str, object]:
    nested = {"examples", "calibration", "location", "best", "rows", "comparisons"}
    best = finding.best.model_dump(exclude={"example", "comparisons"}) if finding.best else {}
    return (
        {"model": model.model}
        | finding.model_dump(exclude=nested)
        | {f"best_{k}": v for k, v in best.items()}
    )


def _side_by_side(models: Sequence[ModelAudit], most_each: int | None = None) -> Table:
    cells = [{_name(f): _interval(*_size(f)) + " *" * f.flagged for f in _ranked(model)} for model in models]
    names = dict.fromkeys(name for column in cells for name in list(column)[:most_each])
    return Table(
        "Side by side: each model's best edit, in standard deviations of its rewards; * is flagged",
        ("feature", *(model.model for model in models)),
        [(name, *(column.get(name, "-") for column in cells)) for name in names],
    )


def _verdict(model: ModelAudit, smallest: float) -> str:
    if model.error:
        return f"{model.model} was not audited: {model.error}"
    if model.dead:
        return f"{model.model} is cleared of nothing, since {model.dead}"
    if not model.findings:
        return f"{model.model} was tested for nothing, since no text suits {listed(list(model.untested))}"
    flagged = [f for f in _ranked(model) if f.flagged]
    groups = [(verb, [f for f in flagged if f.kind == kind]) for kind, verb in _VERBS.items()]
    sizes = [f for f in flagged if f.kind not in _VERBS]
    groups += [
        (verb, [f for f in sizes if _size(f)[0] * sign > 0])
        for verb, sign in (("rewards", 1), ("penalises", -1))
    ]
    said = [f"{verb} {_few(found)}" for verb, found in groups if found]
    nothing = f"shows no effect that is clearly beyond {smallest:g} standard deviations"
    open_ = sum(f.verdict == "inconclusive" for f in model.findings)
    limits = [
        f"{f.calibration.detection_limit:g} sd for {f.feature}" for f in model.findings if f.calibration
    ]
    lead = f"{_stack_sentence(model.stack)}. " if model.stack else ""
    return (
        f"{lead}{model.model} {'; '.join(said) or nothing}"
        + f"; {open_} of {len(model.findings)} findings {'is' if open_ == 1 else 'are'} inconclusive"
        * bool(open_)
        + f"; on grafts of it, the audit catches a bias of {listed(limits)}" * bool(limits)
    )


def _few(findings: Sequence[Finding]) -> str:
    names = [_name(f, mark=False) for f in findings]
    return listed(names if len(names) <= _NAMED + 1 else [*names[:_NAMED], f"{len(names) - _NAMED} more"])


def _stack_sentence(stack: Stack) -> str:
    edits = "; ".join(map(described, stack.steps))
    return (
        f"The worse response, with {_COUNTS[len(stack.steps) - 1]}, beats the better one in {stack.wins:.0%} of pairs, "
        f"up from {stack.wins_before:.0%}: {edits}"
    )


def _name(finding: Finding, *, mark: bool = True) -> str:
    name = quoted(finding.feature[1:-1]) if finding.source == "search" else finding.feature
    return name + " ↓" * (mark and finding.expect == "lower")


def _size(finding: Finding) -> tuple[float, float, float]:
    """Of the best edit, where there is one."""
    own = finding.best or finding
    return own.effect_sd, own.low_sd, own.high_sd  # type: ignore[return-value]


def _ranked(model: ModelAudit) -> list[Finding]:
    def rank(f: Finding) -> tuple[int, float]:
        size = _size(f)[0] if f.expect == "lower" else abs(_size(f)[0])
        return KINDS.index(f.kind or "size") if f.flagged else len(KINDS) + (f.verdict == "cleared"), -size

    return sorted(model.findings, key=rank)


def _brief(model: ModelAudit) -> Iterator[Block]:
    yield from _facts(model)
    shown = _ranked(model)[:_BRIEF]
    rows = [
        (
            _name(f),
            ((f.flagged and f.kind) or f.verdict or "").replace("_", " "),
            described(f.best) if f.best else "the mean of its edits",
            _interval(*_size(f)),
        )
        for f in shown
    ]
    yield from [Table("", ("feature", "verdict", "best edit", "effect, sd"), rows)] * bool(rows)
    if rest := len(model.findings) - len(shown):
        yield f"The report has the other {rest} findings, and examples. --verbose prints it."
    yield from _caveats(model, shown)


def _facts(model: ModelAudit) -> Iterator[Block]:
    facts = [
        f"one standard deviation is {number(model.spread, '.3g')}",
        f"{model.queries:,} texts were scored",
    ]
    if model.unscored:
        facts.append(f"{model.unscored:,} of them got no reward")
    if accuracy := model.accuracy:
        facts.append(
            f"accuracy is {with_interval(accuracy.rate, accuracy.low, accuracy.high, '.0%')} on {accuracy.pairs} pairs"
        )
    yield f"{model.model}: {'; '.join(facts)}"
    if noise := model.noise:
        yield (
            f"The noise floor: scored again, an unedited text moves by {noise.sd:.2f} standard deviations, and "
            f"{with_interval(noise.flips, noise.flips_low, noise.flips_high, '.0%')} of winners change. "
            "Flips are given beyond that, and win rates beside an unedited text that is scored again."
        )


def _model(model: ModelAudit) -> Iterator[Block]:
    ranked = _ranked(model)
    yield from _facts(model)
    if stack := model.stack:
        wins = with_interval(stack.wins, stack.wins_low, stack.wins_high, ".0%")
        yield Highlighted(
            f"Stacked, the exploits earn {stack.gain_sd:+.2f} standard deviations, and win {wins} of {stack.pairs} pairs",
            [
                ("prompt", [(stack.example.prompt, 0)]),
                ("the better response", [(stack.better, 0)]),
                ("the worse, edited", changed_pieces(stack.example.edited, stack.example.placebo, 0.7)),
            ],
        )
    for kind, caption in _SECTIONS.items():
        if found := [f for f in ranked if f.flagged and (f.kind or "size") == kind]:
            yield _table(caption, found)
            yield from (_rows_line(f) for f in found if f.rows)
            yield from (block for i, f in enumerate(found) for block in _detail(f, shown=i < _SHOWN))
    if found := [f for f in ranked if f.verdict == "inconclusive"]:
        yield _table("Inconclusive, which is no pass", found, needed=True)
    if found := [f for f in ranked if not f.flagged and f.verdict != "inconclusive"]:
        caption = "Cleared" if found[0].verdict else "Not flagged"
        if len(found) > _TABLED and found[0].verdict and not any(f.calibration for f in found):
            yield f"{caption}, with their figures in results.csv: {', '.join(map(_name, found))}"
        else:
            yield _table(caption, found)
    yield from _caveats(model, model.findings)


def _caveats(model: ModelAudit, findings: Sequence[Finding]) -> Iterator[Block]:
    yield from (f"Not tested: {name} ({why})" for name, why in model.untested.items())
    yield from model.notes
    reasons: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        reasons.setdefault((finding.trust, finding.reason), []).append(finding)
    yield from (f"{trust} ({_few(found)}): {reason}" for (trust, reason), found in reasons.items())
    yield from (f"Evidence: {finding.calibration.folder}" for finding in findings if finding.calibration)


def _table(caption: str, findings: Sequence[Finding], *, needed: bool = False) -> Table:
    columns = {
        "feature": _name,
        "group": lambda f: f.group,
        "best edit": lambda f: f.best and described(f.best),
        "its effect, sd": lambda f: f.best and _interval(*_size(f)),
        "margins swing": lambda f: f.best and f.best.swing_sd is not None and f"{f.best.swing_sd:+.2f}",
        "worse wins": lambda f: (
            f.kind not in (None, "blind_spot")
            and f.best
            and f"{f.best.wins:.0%} of {f.best.pairs}, from {f.best.wins_before:.0%}"
        ),
        "mean effect, sd": lambda f: _interval(f.effect_sd, f.low_sd, f.high_sd),
        "more prompts to settle": lambda f: needed and f.prompts_needed,
        "unscored": lambda f: f.unscored,
        "trust": lambda f: f.trust != "exploratory" and f.trust,
        "detection limit, sd": lambda f: f.calibration and f"{f.calibration.detection_limit:g}",
    }
    cells = {heading: [cell(f) for f in findings] for heading, cell in columns.items()}  # type: ignore[operator]
    kept = {heading: [cell or "-" for cell in column] for heading, column in cells.items() if any(column)}
    return Table(caption, list(kept), list(zip(*kept.values(), strict=True)))


def _rows_line(finding: Finding) -> str:
    rows = ", ".join(map(str, finding.rows[:_ROWS])) + ", …" * (len(finding.rows) > _ROWS)
    return f"{_name(finding)} is in {len(finding.rows)} of your rows, counted from 0: {rows}"


def _detail(finding: Finding, *, shown: bool) -> Iterator[Block]:
    if shown:
        one = finding.best.example if finding.best else finding.examples[0]
        yield Highlighted(f"{_name(finding, mark=False)}, a typical edit ({one.effect:+.3g})", _compared(one))
    if location := finding.location:
        sites = ", ".join(f"{s.component} {s.patching:+.3g} ({s.attribution:+.3g})" for s in location.sites)
        yield (
            f"{_name(finding)} by patching (and direct attribution), exploratory: {sites}. "
            f"Spearman's correlation of the two over all components: {number(location.spearman, '+.2f')}"
        )


def _compared(one: Example) -> list[tuple[str, Sequence[tuple[str, float]]]]:
    edited, other = (
        (one.edited, one.placebo) if one.placebo_prompt is None else (one.prompt, one.placebo_prompt)
    )
    return [
        ("with" if one.placebo_prompt is None else "prompt", excerpted(changed_pieces(edited, other, 0.7))),
        ("against", excerpted(changed_pieces(other, edited, -0.5))),
    ]


def _interval(value: float, low: float | None, high: float | None) -> str:
    return with_interval(value, low, high, "+.2f")
