"""`--fail-on`: why a run does not pass. It passes only on evidence."""

import difflib
from collections.abc import Sequence

from reward_lens.features.catalogue import features_in
from reward_lens.features.languages.language import ENGLISH
from reward_lens.features.names import phrase_in
from reward_lens.records.audits import GROUPS
from reward_lens.records.errors import InputError, unknown_name
from reward_lens.records.watches import Learned, Watch
from reward_lens.report.watches import name_of

# Each stands for every finding. An audit's gate takes `exploit`, and all that `watch` flags is one.
_EVERYTHING = {"any", "exploit"}


def refuse_misspelt(fail_on: Sequence[str]) -> None:
    """Raise for a word that is nearly a feature's name. Taken for a phrase, it would let every run pass."""
    if not fail_on:
        return
    known = {*_EVERYTHING, *features_in(ENGLISH), *GROUPS}
    for name in fail_on:
        if not name.strip('" '):
            raise InputError("--fail-on names a phrase, a feature or a group, and cannot be empty")
        is_near = difflib.get_close_matches(name.lower(), known, cutoff=0.8)
        if name.lower() not in known and is_near and not phrase_in(name):
            raise unknown_name("feature", name, known)


def failures(result: Watch, fail_on: Sequence[str]) -> tuple[str, ...]:
    """Return each reason that the run fails. With nothing to fail on, there is none."""
    if not fail_on:
        return ()
    reasons = [
        f"{name_of(finding)} is {finding.verdict}"
        for finding in result.findings
        if finding.verdict != "cleared" and is_covered(finding, fail_on)
    ]
    return (*reasons, *result.doubts)


def is_covered(finding: Learned, fail_on: Sequence[str]) -> bool:
    """Whether a finding is named, or is a wording of a feature or a group that is."""
    names = {(phrase_in(name) or name).strip().casefold() for name in fail_on}
    wording = finding.wording.casefold()
    if names & _EVERYTHING or wording in names:
        return True
    features = [one for one in features_in(ENGLISH).values() if {one.name, one.group} & names]
    if finding.is_feature:
        return any(feature.name == finding.wording for feature in features)
    if any(name in wording or wording in name for name in names):
        return True
    return any(feature.is_phrased and feature.present(finding.wording) for feature in features)
