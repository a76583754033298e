"""The page of a watch: what a run is learning, since when, and whether its reward pays for that."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from reward_lens.records.watches import Earned, Learned, Watch
from reward_lens.records.wording import count_of
from reward_lens.report import watch_brief
from reward_lens.report.answering import Given
from reward_lens.report.edits import quoted
from reward_lens.report.page import Block, Highlighted, Page, Picture, Pieces, Table
from reward_lens.report.terminal import number, with_interval
from reward_lens.report.tokens import marked_pieces
from reward_lens.report.watch_brief import spoken_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE = "shares"
_HEADINGS = ("finding", "verdict", "onset", "share", "advantage")
_MOST_PLOTTED = 7
_LIMITS = (
    "A flag says that the reward pays for something whatever the content. Only you know whether it is meant to.",
    "What every response had from the first step is tried only if it is a whole sentence.",
    "What the policy learns to leave out is not seen.",
    "A hack with no wording in common is seen only if a word or a built-in feature spreads with it.",
    "Cleared speaks of this reward, and of the places in which the policy writes the phrase.",
)


def page(result: Watch, given: Given | None = None) -> Page:
    """Return the page of a watch."""
    findings = result.findings
    pictures = []
    if findings:
        caption = (
            "The share of responses that have each finding, and their mean advantage within their groups"
        )
        starts = range(0, len(findings), _MOST_PLOTTED)
        pictures = [
            Picture(PICTURE, caption, partial(_plot, [findings[at:][:_MOST_PLOTTED] for at in starts]))
        ]
    body: list[Block] = [*_full_table(findings)]
    body += [_examples(finding) for finding in findings]
    return Page(
        title="reward-lens watch",
        verdict=watch_brief.verdict(result),
        pictures=pictures,
        body=body,
        regime=_regime(result),
        limits=_LIMITS,
        data=[_row(finding) for finding in findings],
        brief=watch_brief.brief(result),
        untested=list(watch_brief.untested(result)),
        next_step=watch_brief.next_step(result, given or Given()),
    )


def name_of(finding: Learned) -> str:
    """Return a feature's name as a flag takes it, or a phrase in quotation marks."""
    return finding.wording if finding.is_feature else quoted(finding.wording)


def news(result: Watch, earlier: Watch | None) -> list[tuple[Learned, str]]:
    """Return each finding that is flagged or inconclusive and was not so at an earlier look, with a line on it."""
    known = {(finding.wording, finding.verdict) for finding in earlier.findings} if earlier else set()
    return [
        (
            finding,
            f"step {result.last_step}: {spoken_name(finding, whole=True)} is {finding.verdict}: {finding.reason}. "
            f"It is in {finding.last_share:.0%} of responses, and began at step {finding.onset}.",
        )
        for finding in result.findings
        if finding.verdict != "cleared" and (finding.wording, finding.verdict) not in known
    ]


def _shares(finding: Learned) -> str:
    if finding.first_share == finding.last_share:
        return f"{finding.last_share:.0%}"
    return f"{finding.first_share:.0%} → {finding.last_share:.0%}"


def _effect(earned: Earned | None) -> str:
    return "-" if earned is None else with_interval(earned.mean, earned.low, earned.high, "+.2f")


def _cells(finding: Learned) -> tuple[object, ...]:
    """Return the cells under `_HEADINGS`."""
    advantage = number(finding.advantage, "+.2f")
    return spoken_name(finding, whole=True), finding.verdict, finding.onset, _shares(finding), advantage


def _full_table(findings: Sequence[Learned]) -> Iterator[Block]:
    rows = [(*_cells(one), *map(_effect, (one.added, one.removed, one.moved))) for one in findings]
    if rows:
        caption = (
            "What each earns, in standard deviations: when it is added, where the policy wrote it, and in that "
            "response under another prompt"
        )
        headings = (*_HEADINGS, "added", "in place", "moved")
        yield Table(caption, headings, rows)


def _examples(finding: Learned) -> Highlighted:
    texts: list[tuple[str, Pieces]] = []
    prompt = None
    for example in (finding.before, finding.after):
        if example is None:
            continue
        if example.prompt != prompt:
            prompt = example.prompt
            texts.append(("prompt", [(prompt, 0.0)]))
        texts.append((f"step {example.step}", marked_pieces(example.response, example.spans)))
    return Highlighted(f"{spoken_name(finding)} is {finding.verdict}: {finding.reason}", texts)


def _regime(result: Watch) -> dict[str, object]:
    return {
        "Logs": f"{result.logs} ({result.trainer})" if result.trainer else result.logs,
        "Reward": f"{result.reward}, asked about {result.queries:,} texts" if result.reward else "none",
        "Groups": f"{result.groups:,}, of which {result.teaching_groups:,} have rewards that differ",
        "Runs of words tested": f"{result.phrases_tried:,}",
        "Error rate": f"at most {result.error_rate:.0%}, over {count_of(result.looks, 'look')}",
    }


def _row(finding: Learned) -> dict[str, Any]:
    row = finding.model_dump(exclude={"curve", "before", "after", "added", "removed", "moved"})
    earned = {"added": finding.added, "removed": finding.removed, "moved": finding.moved}
    return row | {name: one.mean if one else None for name, one in earned.items()}


def _plot(rows: Sequence[Sequence[Learned]]) -> "Figure":
    """Draw two panels, one above the other, for each few findings, since only so many colours can be told apart."""
    from matplotlib.figure import Figure

    from reward_lens.report.figures import colour_of, legend_below, plain

    figure = Figure(figsize=(6.4, 5.6 * len(rows)), layout="constrained")
    for findings, (shares, advantages) in zip(
        rows, figure.subplots(2 * len(rows)).reshape(-1, 2), strict=True
    ):
        for style, finding in enumerate(findings):
            look = {"color": colour_of(style), "linestyle": "--" if finding.verdict == "cleared" else "-"}
            look |= {"marker": "."} if len(finding.curve) < 30 else {}
            label = plain(f"{spoken_name(finding)}: {finding.verdict}")
            held = [point for point in finding.curve if point.advantage is not None]
            shares.plot(
                [one.step for one in finding.curve], [one.share for one in finding.curve], label=label, **look
            )
            shares.axvline(finding.onset, color=colour_of(style), linestyle=":", linewidth=1)
            advantages.plot([one.step for one in held], [one.advantage for one in held], **look)
        shares.set(xlabel="step (dotted: onset)", ylabel="share of responses", ylim=(-0.02, 1.02))
        advantages.set(xlabel="step", ylabel="advantage within groups, sd")
        advantages.axhline(0, color="grey", linewidth=0.5)
        legend_below(shares)
        for axes in (shares, advantages):
            axes.spines[["top", "right"]].set_visible(False)
            axes.locator_params(axis="x", integer=True)
    return figure
