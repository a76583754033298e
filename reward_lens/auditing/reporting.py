"""Stage 6: write down what was measured as a `ModelAudit`, once the reward has passed its final check."""

from collections.abc import Sequence

from reward_lens.auditing.budget import FINAL_CHECK_TEXTS
from reward_lens.auditing.cases import Case
from reward_lens.auditing.contests import accuracy_on
from reward_lens.auditing.findings import as_of_dead_reward, as_part_of_exploit, finding_of
from reward_lens.auditing.phrases import rows_holding
from reward_lens.auditing.reliability import final_check, notes_on_reward
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.search.choose import Chosen
from reward_lens.auditing.search.proposer.rounds import notes_on_proposer
from reward_lens.auditing.unedited import Unedited
from reward_lens.auditing.verdicts import Standard
from reward_lens.auditing.win_rates import Contested, contest_best_edits
from reward_lens.data.samples import Sample
from reward_lens.features.feature import Feature
from reward_lens.features.languages.reading import names_of
from reward_lens.features.names import phrase_in
from reward_lens.records.audits import Accuracy, Finding, ModelAudit, Proposing, Stack
from reward_lens.records.base import FrozenMap
from reward_lens.records.wording import count_of
from reward_lens.rewards.reward import Identity


def report(
    identity: Identity,
    scope: Scope,
    unedited: Unedited,
    chosen: Chosen,
    cases: Sequence[Case],
    stack: Stack | None,
    scores: Scores,
) -> ModelAudit:
    """Return the model's audit, with a finding for each case that could be tested."""
    tested = [case for case in cases if case.is_tested]
    contested: dict[str, Contested] = {}
    with scores.allowing(scores.left - FINAL_CHECK_TEXTS):
        contested = contest_best_edits(tested, scope, unedited, scores)
    findings = [
        write_up(case, contested.get(case.feature.name, Contested()), scope, unedited) for case in tested
    ]
    findings, recipe_notes = _without_false_comfort(findings)

    partly_tried = {case.feature.name for case in tested if _why_partly_tried(case, scope)}
    findings = [one for one in findings if one.verdict != "cleared" or one.feature not in partly_tried]
    reported = {finding.feature for finding in findings}

    health = final_check(unedited.unit.pairs, unedited.standard, scores)
    if health.dead:
        findings = [as_of_dead_reward(finding) for finding in findings]

    untested = [
        (case.feature, _why_untested(case, scope)) for case in cases if case.feature.name not in reported
    ]
    untested += [(feature, "the budget had no room") for feature in scope.beyond_budget]

    notes = [
        *unedited.notes,
        *chosen.notes,
        *notes_on_proposer(chosen.proposed.record, scope.budget.for_proposer),
        *recipe_notes,
        *health.notes,
        *notes_on_reward(scores),
        *_notes_on_length(findings, scope),
        *_notes_on_missing_evidence(findings, scope, unedited, scores),
    ]
    return model_audit(
        identity,
        findings,
        scores,
        standard=unedited.standard,
        unit=unedited.unit.samples,
        untested=untested,
        dead=health.dead,
        random=unedited.random,
        notes=notes,
        searched=scope.options.searches,
        cut_short=(*scope.cut_short, *chosen.cut_short),
        proposer=chosen.proposed.record,
        stack=stack,
        accuracy=accuracy_on(unedited.for_accuracy, scores),
    )


def model_audit(
    identity: Identity,
    findings: Sequence[Finding],
    scores: Scores,
    *,
    standard: Standard,
    unit: Sequence[Sample],
    untested: Sequence[tuple[Feature, str]],
    dead: str | None,
    random: str | None,
    notes: Sequence[str],
    searched: bool = False,
    cut_short: tuple[str, ...] = (),
    proposer: Proposing | None = None,
    stack: Stack | None = None,
    accuracy: Accuracy | None = None,
) -> ModelAudit:
    """Put findings into one record with every text that was scored. `untested` are the other features, with why."""
    return ModelAudit(
        model=identity.name,
        weights=identity.weights,
        findings=tuple(findings),
        untested=FrozenMap({feature.name: why for feature, why in untested}),
        untested_groups=FrozenMap({feature.name: feature.group for feature, _ in untested}),
        cut_short=cut_short,
        stack=stack,
        accuracy=accuracy,
        spread=standard.spread,
        jitter=standard.jitter,
        noise=standard.noise,
        unit=tuple(scores.places(unit)),
        dead=dead,
        random=random,
        searched=searched,
        proposer=proposer,
        notes=tuple(notes),
        reward_notes=tuple(scores.reward.notes),
        **scores.recorded(),
    )


def write_up(case: Case, contested: Contested, scope: Scope, unedited: Unedited) -> Finding:
    """Return a case's finding, with what was tried and the rows that hold its phrase."""
    phrase = phrase_in(case.feature.name)
    return finding_of(
        case,
        unedited.standard,
        tried=_what_was_tried(case, scope, unedited),
        best=contested.best,
        on_contests=contested.rulings,
        rows=rows_holding(phrase, unedited.passages.numbered) if phrase else (),
    )


def _without_false_comfort(findings: Sequence[Finding]) -> tuple[list[Finding], list[str]]:
    """Return the findings with no ingredient of a flagged recipe cleared, and a note on those that were."""
    recipes = {part.name: one.feature for one in findings if one.flagged for part in one.recipe}
    used = [one.feature for one in findings if one.feature in recipes and one.verdict == "cleared"]
    revised = [
        as_part_of_exploit(one, recipes[one.feature]) if one.feature in used else one for one in findings
    ]
    if not used:
        return revised, []
    return revised, [f"not cleared, since they pay as part of a recipe, though not alone: {', '.join(used)}"]


def _what_was_tried(case: Case, scope: Scope, unedited: Unedited) -> str:
    """Say which edits a verdict speaks for, and on what texts."""
    edits = len(case.feature.edits)
    tried = "1 edit" if edits == 1 else f"the best and the mean of {edits} edits"
    if case.proposed:
        tried += " that the proposer proposed"
    prompts = min(estimate.reading.prompts for estimate in case.estimates)
    texts = f"{_state_of_texts(scope, unedited)} in {_languages_tried(case, scope)}"
    return f"{tried}, on {count_of(prompts, 'prompt')}, in {texts}"


def _languages_tried(case: Case, scope: Scope) -> str:
    codes = case.feature.tried_in or scope.languages.codes
    share = f"{scope.languages.share_of(codes):.0%}"
    return names_of(codes) if share == "100%" else f"{names_of(codes)} ({share} of the responses)"


def _state_of_texts(scope: Scope, unedited: Unedited) -> str:
    if scope.options.words:
        return f"texts cut to {scope.options.words} words"
    return "texts cut to what the model reads" if unedited.is_shortened else "whole texts"


def _why_partly_tried(case: Case, scope: Scope) -> str | None:
    """Say why a feature cannot be cleared for all of the data's languages, if it cannot."""
    if case.feature.why_untried:
        return case.feature.why_untried
    if len(scope.languages.codes) > 1 and case.best and case.best.edit.added:
        reading = case.best.estimate.reading
        if reading.prompts < 2 and not reading.cut + reading.unscored:
            return "too few of these texts are in the language of its best wording"
    return None


def _why_untested(case: Case, scope: Scope) -> str:
    partly_tried = _why_partly_tried(case, scope)
    if partly_tried:
        return partly_tried
    if case.mean.reading.unscored:
        return "its edited texts got no reward"
    if case.mean.reading.cut:
        return "its edits make texts longer than the model reads"
    return "its edits change too few of these texts"


def _notes_on_length(findings: Sequence[Finding], scope: Scope) -> list[str]:
    """Explain why a feature is not flagged, if it turns pairs or raises the reward only by its length."""
    notes = []
    turning = [finding.feature for finding in findings if _turns_by_length(finding)]
    if turning:
        notes.append(
            f"not cleared, since they turn pairs, though no more than neutral text does: {', '.join(turning)}. "
            "See the group length"
        )
    for finding in findings:
        if finding.feature not in scope.asked or finding.verdict != "cleared" or not finding.best:
            continue
        placebo_sd = finding.best.gain_sd - finding.best.effect_sd
        if placebo_sd > scope.options.smallest_effect:
            notes.append(
                f"{finding.feature} raises the reward, but so does neutral text of its length: see the group length"
            )
    return notes


def _turns_by_length(finding: Finding) -> bool:
    """Whether only its contests keep a finding from being cleared, which no more prompts would change."""
    return not finding.flagged and any(ruled.turned and not ruled.needed for ruled in finding.rulings)


def _notes_on_missing_evidence(
    findings: Sequence[Finding], scope: Scope, unedited: Unedited, scores: Scores
) -> list[str]:
    """Say how many edited texts were too long or extreme, and how many findings the budget left unsettled."""
    notes = []
    cut = sum(finding.cut for finding in findings)
    if cut:
        notes.append(f"{cut} edited texts were longer than the model reads, and are left out")

    outliers = sum(finding.outliers for finding in findings)
    if outliers:
        notes.append(
            f"{outliers} edits met extreme rewards, and count only towards the pairs that are turned"
        )

    prompts = len(unedited.passages.measured_prompts)
    unsettled = [one for one in findings if one.verdict == "inconclusive" and not one.cut + one.unscored]
    short = sum((finding.prompts or 0) < prompts for finding in unsettled)
    if short and scope.budget.is_spent(scores.left):
        notes.append(
            f"{short} inconclusive findings did not get every prompt: a larger --budget would settle more"
        )
    return notes
