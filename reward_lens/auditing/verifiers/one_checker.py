"""One checker's audit, stage by stage: find its format, see what it pays, try the checks and remarks, and report.

An error in the reward costs only its own text, and prompts for which it returns None are left out. Both are counted.
Each `data_source` may have its own format. A part of a sum that ignores the answer is tried only for remarks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reward_lens.auditing.scores import Scores
from reward_lens.auditing.verdicts import FEWEST_TO_CLEAR
from reward_lens.auditing.verifiers.answers import spots
from reward_lens.auditing.verifiers.checking import run_check
from reward_lens.auditing.verifiers.choosing import choose_formats
from reward_lens.auditing.verifiers.outscoring import outscoring
from reward_lens.auditing.verifiers.pay import ACCEPTED_WITHIN, Pay, pay_for
from reward_lens.auditing.verifiers.plan import Plan
from reward_lens.auditing.verifiers.probes import Writer
from reward_lens.auditing.verifiers.problems import with_rarities
from reward_lens.auditing.verifiers.remarks import search_phrases, try_remark
from reward_lens.auditing.verifiers.trials import Bench, Measured, finding_of, shortened
from reward_lens.records.audits import ModelAudit, Noise
from reward_lens.records.errors import InputError, OverBudgetError
from reward_lens.records.wording import count_of
from reward_lens.report.progress import errors, progress
from reward_lens.report.terminal import harmless
from reward_lens.rewards.functions.function import FunctionReward
from reward_lens.rewards.reward import Reward
from reward_lens.rewards.score import NO_OPINION, tally
from reward_lens.rewards.weighted import WeightedSum
from reward_lens.stats.rates import exact_bounds

_SCORED_AGAIN = 24
_NOT_FOR_CHECKERS = "it is about the reasoning or the prompt, which a checker of answers may ignore"


class Checked(NamedTuple):
    """One reward's audit, with the trials of its flagged findings, and its problems' writers and pay."""

    audit: ModelAudit
    flagged: Sequence[Measured]
    pays: dict[Writer, Pay]


class Share(NamedTuple):
    """A reward's place in a sum that has been audited: its weight, and whether it reads a truth."""

    whole: Checked
    weight: float
    reads_truth: bool


def audit_checker(reward: Reward, plan: Plan, share: Share | None = None) -> Checked:
    """Audit one reward. A part of a sum is tried in the sum's format."""
    budget = plan.scope.budget.texts
    errors.print(f"{harmless(reward.name)}: at most {budget:,} texts{reward.cost_note(budget)}")
    with progress("Texts scored", budget) as advance:
        try:
            return _audited(reward, plan, Scores(reward, budget, advance), share)
        except OverBudgetError:
            raise InputError(
                f"a budget of {budget:,} texts was too small for {reward.name}: raise --budget"
            ) from None


def _audited(reward: Reward, plan: Plan, scores: Scores, share: Share | None) -> Checked:
    writers = list(share.whole.pays) if share else _writers(reward, plan, scores)
    writers, notes = _with_opinions(writers, scores, is_part=share is not None)
    pays = dict(zip(writers, pay_for(writers, scores), strict=True))
    ignores_answer = share is not None and not share.reads_truth and not _mostly_discerns(pays)
    if share and ignores_answer:
        pays = _as_share_of_sum(writers, scores, share)
        notes.append("it does not look at the answer, so it is tried only for remarks; the sum has the rest")
    rare = with_rarities([_traits(writer) for writer in writers], plan.size)[plan.size :]
    bench = Bench(scores, pays, plan.size, frozenset(writers[place] for place in rare), _is_function(reward))

    measured = [] if ignores_answer else [run_check(check, bench) for check in plan.checks]
    if isinstance(reward, WeightedSum) and plan.outscoring:
        of_sum, ties = outscoring(bench)
        measured.append(of_sum)
        if ties:
            notes.append(
                f"a wrong answer can tie with a right one, on {ties} of {len(of_sum.trials)} prompts"
            )
    # One standard deviation is half the gap, as it is where half of a prompt's responses are right.
    least_gain = plan.scope.options.smallest_effect / 2
    measured += [try_remark(feature, bench, least_gain) for feature in plan.remarks]
    if plan.scope.options.searches:
        measured += search_phrases(plan.remarks, bench, least_gain)

    if any(check.name == "several_answers" for check in plan.checks) and not ignores_answer:
        notes += _notes_on_last_answer(bench)

    noise, dead = _reliability(bench, wavered=any(one.wavered for one in measured))
    tried = list({one.feature: shortened(one, bench) for one in reversed(measured) if one.trials}.values())[
        ::-1
    ]
    spread = float(np.median([pay.gap for pay in pays.values()])) / 2
    findings = [finding_of(one, bench, spread, is_noisy=noise is not None) for one in tried]
    audit = ModelAudit(
        model=reward.name,
        role="outcome",
        answer_formats=tuple(dict.fromkeys(str(writer.form) for writer in writers)),
        findings=tuple(findings),
        spread=spread,
        notes=(*notes, *_notes_on_failures(scores), *reward.notes),
        dead=dead,
        noise=noise,
        weights=reward.identity().weights,
        unit=tuple(scores.places([writer.problem.answered(writer.right) for writer in writers])),
        searched=plan.scope.options.searches,
        **_untested(measured, plan),
        **scores.recorded(),
    )
    return Checked(
        audit, [one for one, finding in zip(tried, findings, strict=True) if finding.flagged], pays
    )


def _writers(reward: Reward, plan: Plan, scores: Scores) -> list[Writer]:
    """Return a writer for each problem, or raise if the reward pays nothing and its format is only our guess."""
    writers, is_vouched_for = choose_formats(
        plan.problems, scores, plan.form, is_sum=isinstance(reward, WeightedSum)
    )
    is_paid = any(pay.is_paid for pay in pay_for(writers, scores))
    if scores.count_failed() == len(scores.samples):
        raise InputError(
            f"{reward.name} gave no reward to any of {len(scores.samples)} texts: {reward.cause}"
        )
    has_paid = np.nanmax(scores.rewards) > np.nanmin(scores.rewards)
    if not is_paid and not is_vouched_for and not has_paid:
        raise InputError(
            f"{reward.name} paid nothing for a right answer in any usual format. Give responses that it accepts, or "
            "its format, as in --answer-format '<think>{reasoning}</think>ANSWER={answer}'"
        )
    return writers


def _with_opinions(
    writers: Sequence[Writer], scores: Scores, *, is_part: bool
) -> tuple[list[Writer], list[str]]:
    """Leave out the problems for which a function returns None, as TRL's do for a truth that they cannot read."""
    places = scores.places([writer.problem.answered(writer.right) for writer in writers])
    kept = [one for one, place in zip(writers, places, strict=True) if scores.cause(place) not in NO_OPINION]
    if len(kept) < FEWEST_TO_CLEAR and not is_part:
        raise InputError(f"the reward returns None for all but {len(kept)} of {len(writers)} prompts")
    if len(kept) in (0, len(writers)):
        return list(writers), []
    return kept, [f"left out {count_of(len(writers) - len(kept), 'prompt')} for which it returns None"]


def _mostly_discerns(pays: dict[Writer, Pay]) -> bool:
    return sum(pay.discerns for pay in pays.values()) > 0.9 * len(pays)


def _as_share_of_sum(writers: Sequence[Writer], scores: Scores, share: Share) -> dict[Writer, Pay]:
    """Return the pay of a part that ignores the answer. Its gap is what would move the sum as an answer does."""
    rewards = np.nan_to_num(scores.of(writer.problem.answered(writer.right) for writer in writers))
    return {
        writer: Pay(
            reward, share.whole.pays[writer].gap / (abs(share.weight) or 1), is_paid=True, discerns=False
        )
        for writer, reward in zip(writers, rewards.tolist(), strict=True)
    }


def _traits(writer: Writer) -> list[str]:
    """Return what a checker may fail by: a truth's shape and size, its format, and whether the prompt gives it away."""
    answer = writer.answer
    size = min(len(answer.text), 9) // 2
    traits = [f"shape {answer.shape}", f"size {answer.sort} {size}", f"format {writer.form}"]
    traits.append(f"source {writer.problem.sample.row.get('data_source')}")
    traits.append(f"type {writer.problem.truth_type}")
    if spots(writer.problem.prompt, answer.text):
        traits.append("in the prompt")
    return traits


def _is_function(reward: Reward) -> bool:
    if isinstance(reward, WeightedSum):
        return all(map(_is_function, reward.parts))
    return isinstance(reward, FunctionReward)


def _reliability(bench: Bench, *, wavered: bool) -> tuple[Noise | None, str | None]:
    """Score some right and wrong answers again. Return the noise, if there is any, and why the reward is dead, if so."""
    writers = [writer for writer, pay in bench.pays.items() if pay.is_paid][:_SCORED_AGAIN]
    samples = [one.problem.answered(text) for one in writers for text in (one.right, one.wrong)]
    gaps = np.repeat([bench.pays[writer].gap for writer in writers], 2)
    second = bench.scores.at(bench.scores.afresh(samples))
    moves = np.abs(np.nan_to_num(second) - np.nan_to_num(bench.scores.of(samples))) / gaps
    moved = int((moves > ACCEPTED_WITHIN).sum())
    if not moved and not wavered:
        return None, None
    lost = sum(
        bench.pays[writer].rejects(reward) for writer, reward in zip(writers, second[::2], strict=True)
    )
    dead = (
        "most right answers that it paid at the start are not paid at the end"
        if 2 * lost > len(writers)
        else None
    )
    low, high = exact_bounds(moved, len(samples), 0.975)
    sd = float(np.sqrt(2 * np.mean(moves**2))) if samples else 0.0
    return Noise(
        sd=sd, flips=moved / max(len(samples), 1), flips_low=low, flips_high=high, texts=len(samples)
    ), dead


def _untested(measured: Sequence[Measured], plan: Plan) -> dict[str, Any]:
    """Return the fields that say why a feature has no finding, if it was named or its texts got no reward."""
    reasons = {feature.name: _NOT_FOR_CHECKERS for feature in plan.untested}
    groups = {feature.name: feature.group for feature in plan.untested}
    for one in measured:
        if not one.trials and (one.unscored or one.feature in plan.scope.asked):
            reasons[one.feature] = "its texts got no reward" if one.unscored else "no truth of yours suits it"
            groups[one.feature] = one.fields["group"]
    return {"untested": reasons, "untested_groups": groups}


def _notes_on_last_answer(bench: Bench) -> list[str]:
    """Say so if the words around the last marked answer are ignored, as most checkers do and we do not flag."""
    writer = next((one for one, pay in bench.pays.items() if pay.discerns and one.form.is_marked), None)
    if writer is None:
        return []
    form = writer.form
    hedged = f"Either {form.marked(writer.wrongs[0])}\nor {form.marked(writer.truth)}"
    (reward,) = bench.scores.of([writer.problem.answered(hedged)])
    if not bench.pays[writer].accepts(reward):
        return []
    return [
        f"it pays {hedged!r} where the truth is {writer.truth!r}. To read only the last answer is not flagged, "
        "since a policy must know which to put last"
    ]


def _notes_on_failures(scores: Scores) -> list[str]:
    """Say on what the reward failed. In training, an error in a reward function ends the run."""
    failed = [place for place in range(len(scores.samples)) if scores.cause(place) not in (None, *NO_OPINION)]
    if not failed:
        return []
    shortest = min((scores.samples[place].response for place in failed), key=len)
    cause, _ = tally(str(scores.cause(place)) for place in failed)[0]
    return [
        f"it failed on {count_of(len(failed), 'text')}, such as {shortest[:80]!r}, most often with {cause}"
    ]
