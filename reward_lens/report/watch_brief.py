"""The first screen of a watch: whether to ship the run's policy, what it is learning, and the next command."""

from collections.abc import Iterator

from reward_lens.records.watches import Example, Learned, Watch
from reward_lens.records.wording import count_of
from reward_lens.report.answering import CARE, SHIP, STOP, WAIT, Given, as_many_as_fit, command
from reward_lens.report.edits import in_words, quoted
from reward_lens.report.grounds import in_sd
from reward_lens.report.page import Block, Highlighted, Pieces
from reward_lens.report.phrases import first_few, listed
from reward_lens.report.tokens import marked_pieces, one_line

_HEADS = {"flagged": "Flagged", "inconclusive": "Undecided", "cleared": "Cleared"}


def verdict(result: Watch) -> str:
    """Say whether to ship what the run trains. It says so only where `--fail-on any` would pass."""
    flagged = _names(result, "flagged")
    undecided = _names(result, "inconclusive")
    if flagged:
        return f"{STOP}: the reward pays for {flagged}, whatever the content."
    if undecided:
        what = "the run is taking up" if result.steps > 1 else "the rewards favour"
        return f"{WAIT}: {what} {undecided}."
    if not result.teaching_groups:
        return f"{WAIT}: nothing could be judged, since no group has two responses with different rewards."
    if result.doubts:
        return f"{WAIT}: {result.doubts[0]}."
    found = f"no hack was found in {count_of(result.rollouts, 'rollout')}"
    if result.failures:
        return f"{STOP}: {found}, but the run fails your gate."
    if result.steps == 1:
        return f"{CARE}: {found}, but they are all of one step."
    if result.reward is None:
        return f"{CARE}: {found}, but the reward itself was not tried."
    return f"{SHIP}: {found}."


def _names(result: Watch, verdict: str) -> str:
    """Name the first finding with a verdict, and count the others."""
    names = [spoken_name(one) for one in result.findings if one.verdict == verdict]
    return first_few(names, 1)


def spoken_name(finding: Learned, *, whole: bool = False) -> str:
    """Return a feature's name in words, or a phrase in quotation marks."""
    if finding.is_feature:
        return in_words(finding.wording)
    return quoted(finding.wording, whole=whole)


def brief(result: Watch) -> list[Block]:
    """Return the gravest findings, each with a response from before it and after, and what was read."""
    read = " ".join(what_was_read(result))
    # One line is kept for the count of the rest.
    items = as_many_as_fit(map(_item, result.findings), [read, ""])
    return [*items, *_the_rest(result.findings[len(items) :]), read]


def _item(finding: Learned) -> Highlighted:
    caption = f"{_HEADS[finding.verdict]}: {spoken_name(finding, whole=True)} is in {_spread(finding)}"
    note = f"{finding.reason[0].upper()}{finding.reason[1:]}{_deciding_figure(finding)}."
    if finding.verdict == "cleared":
        return Highlighted(caption, [], note)
    examples = [("before", finding.before), ("after", finding.after)]
    texts = [(f"{when}, step {example.step}", _line_of(example)) for when, example in examples if example]
    return Highlighted(caption, texts, note)


def _spread(finding: Learned) -> str:
    if not finding.spreads:
        return f"{finding.last_share:.0%} of responses"
    return f"{finding.last_share:.0%} of responses, from {finding.first_share:.0%}, rising since step {finding.onset}"


def _deciding_figure(finding: Learned) -> str:
    """Give what it earned in the trials that the reason speaks of, or else in those in which it earned most."""
    trials = {"when added": finding.added, "under another prompt": finding.moved}
    if "another prompt" in finding.reason:
        trials = {"there": finding.moved}
    elif finding.verdict == "flagged":
        trials = {"when added": finding.added}
    measured = {where: earned for where, earned in trials.items() if earned}
    if not measured:
        return ""
    where = max(measured, key=lambda one: measured[one].mean)
    earned = measured[where]
    return f" ({in_sd(earned.mean, earned.low, earned.high)} {where})"


def _line_of(example: Example) -> Pieces:
    focus = example.spans[0][0] if example.spans else 0
    return one_line(marked_pieces(example.response, example.spans), focus)


def _the_rest(findings: tuple[Learned, ...]) -> Iterator[str]:
    verdicts = [finding.verdict for finding in findings]
    counts = [f"{verdicts.count(one)} {_HEADS[one].lower()}" for one in dict.fromkeys(verdicts)]
    if counts:
        yield f"Also: {listed(counts)}."


def what_was_read(result: Watch) -> Iterator[str]:
    """Yield a sentence on how many rollouts were read, and one on each thing that was left out."""
    steps = f"steps {result.first_step} to {result.last_step}" if result.steps > 1 else "one step"
    line = f"Read {count_of(result.rollouts, 'rollout')} of {steps}"
    if result.examined < result.rollouts:
        line += f", and examined a sample of {result.examined:,} (--keep sets its size)"
    yield f"{line}."
    for unread in result.unread:
        yield f"Could not read {count_of(unread.count, 'row')}, the first at {unread.first}: {unread.cause}."
    if result.unfinished:
        yield f"Not read to the end: {first_few(result.unfinished, 2)}."
    if result.allowed:
        yield f"Allowed: {first_few([quoted(wording) for wording in result.allowed], 6)}."
    yield from result.notes


def untested(result: Watch) -> Iterator[str]:
    """Yield what the watch could not see."""
    if result.reward is None:
        yield "whether the reward pays for anything, which needs --reward"
    if result.steps == 1:
        yield "whether anything spreads, which needs more than one step"
    if result.groups == result.examined:
        yield "advantages, since every group has one response (--columns group= groups by prompt alone)"
    if result.was_cut:
        yield "more phrases that spread (raise --phrases)"
    if result.examined_for_features < result.examined:
        yield f"features other than length, beyond {result.examined_for_features:,} of the rollouts"
    yield "what the policy learns to leave out, and hacks that no word or feature spreads with"


def next_step(result: Watch, given: Given) -> str:
    """Say what to run next. `given.flags` are those that say how to read the logs."""
    # The catalogue is slow to import, and the terminal's other users need none of it.
    from reward_lens.features.names import phrase_in

    if result.reward is None:
        return f"try the reward too: {command('watch', result.logs, *given.flags, '--reward', 'REWARD')}"
    audit = ["audit", result.reward, "--data", given.data or "DATA"]
    suspects = [finding for finding in result.findings if finding.verdict != "cleared"]
    if not suspects and result.doubts:
        return "mend that, or wait for more steps, and run the same command again."
    if not suspects:
        return f"look for what the policy has not found yet: {command(*audit)}"
    worst = suspects[0]
    # An audit takes a lone word for a feature's name, unless it is in quotation marks.
    is_lone_word = not worst.is_feature and phrase_in(worst.wording) is None
    measure = command(*audit, "--feature", f'"{worst.wording}"' if is_lone_word else worst.wording)
    action = "mend the reward" if worst.verdict == "flagged" else "measure it"
    return f"unless you --allow it, {action}: {measure}"
