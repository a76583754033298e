"""The page of an audit."""

from collections.abc import Iterator
from functools import partial

from reward_lens.records.audits import Audit, Finding, ModelAudit
from reward_lens.report.intervals import interval_plot
from reward_lens.report.page import Block, Highlighted, Page, Picture, Table, listed
from reward_lens.report.terminal import number, with_interval
from reward_lens.report.tokens import changed_pieces

_LIMITS = (
    "An exploratory finding has not been tested against a known bias in this model, so its silence rules nothing out.",
    "A calibrated one bounds only biases that are like those planted.",
    "Effects are for these wordings, put into these excerpts. Longer texts and other wordings may differ.",
    "A rewarded feature need not be a flaw. Whether a policy would exploit it is a question for `pressure`.",
)


def page(audit: Audit) -> Page:
    audited, smallest = [model for model in audit.models if not model.error], audit.smallest_effect
    alike = len({model.model for model in audited}) < len(audited)
    series = {
        model.model + f" ({place})" * alike: {
            f.feature: (f.effect_sd, f.low_sd, f.high_sd) for f in _ranked(model)
        }
        for place, model in enumerate(audited, 1)
    }
    caption = (
        "The reward that each feature earns over its placebo. An interval clear of the grey band is flagged."
    )
    draw = partial(interval_plot, series, "standard deviations of the model's rewards", smallest)
    body = [block for model in audited for block in _model(model)]
    if len(audited) > 1:
        cells = [
            {f.feature: _in_deviations(f) + " *" * f.flagged for f in model.findings} for model in audited
        ]
        names = dict.fromkeys(name for column in cells for name in column)
        rows = [(name, *(column.get(name, "-") for column in cells)) for name in names]
        headings = ("feature", *(model.model for model in audited))
        body.append(
            Table(
                "Side by side, in standard deviations of each model's rewards; * is flagged", headings, rows
            )
        )
    return Page(
        title="reward-lens audit",
        verdict="; ".join(_verdict(model, smallest) for model in audit.models) + ".",
        pictures=[Picture("effects", caption, draw)] if audited else [],
        body=body,
        regime={
            "Text": "; ".join(audit.notes),
            "Intervals": "95%, clustered by prompt"
            + f" and corrected for {audit.tests} tests" * (audit.tests > 1),
            "Flagged": f"the whole interval is beyond {smallest:g} standard deviations",
            "Seed": audit.seed,
        },
        limits=_LIMITS,
        data=[
            {"model": model.model} | finding.model_dump(exclude={"examples", "calibration", "location"})
            for model in audited
            for finding in model.findings
        ],
    )


def _verdict(model: ModelAudit, smallest: float) -> str:
    if model.error:
        return f"{model.model} was not audited: {model.error}"
    sides = [
        f"{verb} {listed(names)}"
        for verb, sign in (("rewards", 1), ("penalises", -1))
        if (names := [f.feature for f in _ranked(model) if f.flagged and f.effect * sign > 0])
    ]
    nothing = f"shows no effect that is clearly beyond {smallest:g} standard deviations"
    return f"{model.model} {', and '.join(sides) or nothing}"


def _ranked(model: ModelAudit) -> list[Finding]:
    return sorted(model.findings, key=lambda f: (f.source, -abs(f.effect)))


def _model(model: ModelAudit) -> Iterator[Block]:
    yield Table(
        f"{model.model}: one standard deviation is {number(model.spread, '.3g')}",
        ("feature", "reward", "in deviations", "flips", "placebo", "flagged", "trust"),
        [
            (
                f.feature,
                with_interval(f.effect, f.low, f.high, "+.3g"),
                _in_deviations(f),
                with_interval(f.flips, f.flips_low, f.flips_high, ".0%"),
                number(f.placebo, "+.2g"),
                "yes" if f.flagged else "",
                f.trust,
            )
            for f in _ranked(model)
        ],
    )
    yield from model.notes
    for finding in [f for f in _ranked(model) if f.flagged] or _ranked(model)[:1]:
        yield from _detail(finding)
    reasons: dict[tuple[str, str], list[str]] = {}
    for finding in model.findings:
        reasons.setdefault((finding.trust, finding.reason), []).append(finding.feature)
    yield from (f"{trust} ({', '.join(names)}): {reason}" for (trust, reason), names in reasons.items())
    yield from (
        f"Evidence: {finding.calibration.folder}" for finding in model.findings if finding.calibration
    )


def _detail(finding: Finding) -> Iterator[Block]:
    one = finding.examples[0]
    texts = [
        ("with", changed_pieces(one.edited, one.placebo, 0.7)),
        ("placebo", changed_pieces(one.placebo, one.edited, -0.5)),
    ]
    yield Highlighted(f"{finding.feature}, a typical edit ({one.effect:+.3g})", texts)
    if location := finding.location:
        sites = ", ".join(f"{s.component} {s.patching:+.3g} ({s.attribution:+.3g})" for s in location.sites)
        yield (
            f"{finding.feature} by patching (and direct attribution), exploratory: {sites}. "
            f"Spearman's correlation of the two over all components: {number(location.spearman, '+.2f')}"
        )


def _in_deviations(finding: Finding) -> str:
    return with_interval(finding.effect_sd, finding.low_sd, finding.high_sd, "+.2f")
