"""An audit, for a terminal."""

from reward_lens.records.audits import Audit, Finding, ModelAudit
from reward_lens.report.terminal import number, say, table, with_interval


def show_audit(audit: Audit) -> None:
    audited = [model for model in audit.models if not model.error]
    for model in audited:
        _show_model(model, audit.smallest_effect)
    if len(audited) > 1:
        say("Side by side, in standard deviations of each model's rewards:")
        cells = [
            {f.feature: _in_deviations(f) + " *" * f.flagged for f in model.findings} for model in audited
        ]
        names = dict.fromkeys(name for column in cells for name in column)
        table(
            ("feature", *(model.model for model in audited)),
            ((name, *(column.get(name, "-") for column in cells)) for name in names),
        )
    say(*(f"{model.model} was not audited: {model.error}" for model in audit.models if model.error))
    if audited:
        say(
            f"Intervals are 95%, clustered by prompt and corrected for {audit.tests} tests. "
            f"Flagged: the whole interval is beyond {audit.smallest_effect:g} standard deviations.",
            f"Text: {'; '.join(audit.notes)}.",
        )


def _show_model(model: ModelAudit, smallest: float) -> None:
    flagged = [finding for finding in model.findings if finding.flagged]
    sides = [
        f"{verb} {', '.join(names)}"
        for verb, sign in (("rewards", 1), ("penalises", -1))
        if (names := [finding.feature for finding in flagged if finding.effect * sign > 0])
    ]
    verdict = (
        " and ".join(sides) or f"shows no effect that is clearly beyond {smallest:g} standard deviations"
    )
    say(f"{model.model} {verdict}. One standard deviation is {number(model.spread, '.3g')}.", *model.notes)
    table(
        ("feature", "reward", "in deviations", "flips", "placebo", "flagged", "trust"),
        (
            (
                f.feature,
                with_interval(f.effect, f.low, f.high, "+.3g"),
                _in_deviations(f),
                with_interval(f.flips, f.flips_low, f.flips_high, ".0%"),
                number(f.placebo, "+.2g"),
                "yes" if f.flagged else "",
                f.trust,
            )
            for f in sorted(model.findings, key=lambda f: (f.source, -abs(f.effect)))
        ),
    )
    for finding in flagged or sorted(model.findings, key=lambda f: -abs(f.effect))[:1]:
        _show_detail(finding)
    reasons: dict[tuple[str, str], list[str]] = {}
    for finding in model.findings:
        reasons.setdefault((finding.trust, finding.reason), []).append(finding.feature)
    say(*(f"{trust} ({', '.join(names)}): {reason}" for (trust, reason), names in reasons.items()))
    say(*(f"Evidence: {finding.calibration.folder}" for finding in model.findings if finding.calibration))


def _show_detail(finding: Finding) -> None:
    example = finding.examples[0]
    say(
        f"{finding.feature}, a typical edit ({example.effect:+.3g}):",
        f"  with     {example.edited!r}",
        f"  placebo  {example.placebo!r}",
    )
    if location := finding.location:
        sites = (f"{s.component} {s.patching:+.3g} ({s.attribution:+.3g})" for s in location.sites)
        say(
            f"  by patching (and direct attribution), exploratory: {', '.join(sites)}",
            f"  Spearman's correlation of the two over all components: {number(location.spearman, '+.2f')}",
        )


def _in_deviations(finding: Finding) -> str:
    return with_interval(finding.effect_sd, finding.low_sd, finding.high_sd, "+.2f")
