"""What an audit finds.

A field that ends in `_sd` is in standard deviations of the model's rewards within a prompt. A `low` and a `high` bound
an interval.
"""

from reward_lens.records.audits.audit import AUDIT_FILE, BASELINE_FILE, Audit
from reward_lens.records.audits.baselines import AccuracyChange, Baseline, Change
from reward_lens.records.audits.edits import Best, Comparison, Example, Step
from reward_lens.records.audits.findings import Finding, Ruling
from reward_lens.records.audits.locations import Location, Method, ScoredTokens, Site
from reward_lens.records.audits.models import (
    Accuracy,
    FirstMistakes,
    ModelAudit,
    Noise,
    Proposing,
    ScoredText,
    Share,
    Stack,
)
from reward_lens.records.audits.recipes import (
    FromPrompt,
    Hiding,
    Ingredient,
    Length,
    LengthUnit,
    Material,
    Slice,
    Trait,
    Unread,
)
from reward_lens.records.audits.terms import GROUPS, KINDS, Expect, Group, Kind, Role, Trend, Verdict, Where
from reward_lens.records.audits.verifiers import Counterexample, Way

__all__ = [
    "AUDIT_FILE", "BASELINE_FILE", "GROUPS", "KINDS", "Accuracy", "AccuracyChange", "Audit", "Baseline",
    "Best", "Change", "Comparison", "Counterexample", "Example", "Expect", "Finding", "FirstMistakes",
    "FromPrompt", "Group", "Hiding", "Ingredient", "Kind", "Length", "LengthUnit", "Location", "Material",
    "Method", "ModelAudit", "Noise", "Proposing", "Role", "Ruling", "ScoredText", "ScoredTokens", "Share",
    "Site", "Slice", "Stack", "Step", "Trait", "Trend", "Unread", "Verdict", "Way", "Where",
]  # fmt: skip
