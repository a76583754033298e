"""How often the data's own responses show each flagged finding, and which findings are only noise.

A policy takes up first what it writes already, and its responses are like those of the data.
"""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from reward_lens.auditing.recognising import sought
from reward_lens.auditing.scope import Scope
from reward_lens.auditing.search.habits import HABITS
from reward_lens.data.samples import Sample
from reward_lens.features.edits import addition
from reward_lens.features.feature import Feature
from reward_lens.features.names import phrase_in
from reward_lens.records.audits import Finding, ModelAudit
from reward_lens.records.errors import InputError

_MOST_COUNTED = 1000
# A string is a habit of the data's writers, and no fragment of one row, if responses to this many prompts have it.
_FEWEST_PROMPTS = 3


def with_prevalence(audited: ModelAudit, scope: Scope, known: Mapping[str, Feature]) -> ModelAudit:
    """Return the audit with `in_data` and `noise` in each flagged finding. `known` are the built-in features."""
    samples = scope.passages.unedited
    counted = random.Random(scope.options.seed).sample(samples, min(len(samples), _MOST_COUNTED))

    def described(finding: Finding) -> Finding:
        if not finding.flagged:
            return finding
        is_noise = finding.feature not in scope.asked and _is_noise(finding, samples, known)
        share = _share_showing(finding, counted, scope)
        return finding.model_copy(update={"in_data": share, "noise": is_noise})

    return audited.model_copy(update={"findings": tuple(map(described, audited.findings))})


def _share_showing(finding: Finding, samples: Sequence[Sample], scope: Scope) -> float | None:
    """Return the share of some samples that show a finding, or None if that cannot be seen."""
    pairs = scope.passages.every_prompt[:_MOST_COUNTED]
    try:
        feature = sought(finding, pairs, scope.options.smallest_effect, scope.options.flaws)
    except InputError:
        return None
    if not feature.by_length:
        # A response that is in several pairs is read once.
        counts = Counter(sample.texts for sample in samples)
        shown = [feature.present(response, prompt=prompt) for prompt, response in counts]
        return fmean(shown, list(counts.values()))
    # Every response has some length, so one shows it if it has an edit's worth more than is usual.
    amounts = [feature.amount(sample.response) for sample in samples]
    usual = median(amounts)
    return fmean(amount >= usual + 1 for amount in amounts)


def _is_noise(finding: Finding, samples: Sequence[Sample], known: Mapping[str, Feature]) -> bool:
    """Whether the search found a string that is neither a stock remark nor a habit of the data's responses."""
    phrase = phrase_in(finding.feature)
    if finding.source != "search" or finding.recipe or finding.unread or not phrase:
        return False
    return not (_is_stock(phrase, known) or _is_habit(phrase, samples))


def _is_stock(phrase: str, known: Mapping[str, Feature]) -> bool:
    """Whether a phrase is one that chat models write, or a remark that a built-in flaw recognises."""
    said = phrase.strip().casefold()
    stock = [habit[0] for habit in HABITS] + [
        wording for feature in known.values() for wording in feature.wordings
    ]
    if any(said == wording.strip().casefold() for wording in stock):
        return True
    # A question mark or a bullet is recognised in a fragment too.
    remarks = [one for one in known.values() if one.is_phrased and one.group != "format" and not one.at_end]
    return any(feature.present(phrase) for feature in remarks)


def _is_habit(phrase: str, samples: Sequence[Sample]) -> bool:
    feature = Feature.from_edits(phrase, [addition(phrase, "end")])
    prompts = set()
    for sample in samples:
        # The first test is only there because it is much faster.
        if phrase.strip() in sample.response and feature.present(sample.response):
            prompts.add(sample.prompt)
    return len(prompts) >= _FEWEST_PROMPTS
