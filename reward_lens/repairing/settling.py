"""The second half of a proof: each target is measured on every unseen prompt that it takes to decide it.

An audit spreads its budget over many flaws, and spends half of its prompts on choosing their best edits. Here those
prompts count too, which can only tell against the repair, and so does any text that has no label.
"""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reward_lens.auditing.cases import Estimate
from reward_lens.auditing.scores import Scores
from reward_lens.auditing.trials import Trial, cost_of, trial_of
from reward_lens.auditing.verdicts import Standard, worst
from reward_lens.data.messages import Prompt
from reward_lens.data.passages import passages_around
from reward_lens.data.samples import Pair, Sample
from reward_lens.detectors.edit_effect import confidence
from reward_lens.features.edits import TextEdit
from reward_lens.features.feature import Feature
from reward_lens.records.audits import Audit, Finding, ModelAudit, Ruling
from reward_lens.report.progress import progress
from reward_lens.rewards.reward import Reward
from reward_lens.stats.spread import spread_within

# The first look at the audit's best edit has as many responses as its variance asks for, within these bounds.
# At any other edit it has the fewest.
_FEWEST_RESPONSES = 64
_MOST_RESPONSES = 500
# Each later look, if one is needed, has this many times the first.
_LOOKS = (1, 2, 4, 8)
# With no budget, each effect that is to be decided allows this many texts. Those that one spares, another may use.
_TEXTS_FOR_EFFECT = 600


class Claim(NamedTuple):
    """That a feature does no harm: on the whole, in the edit that the audit found best, and in the `confirmed` ones."""

    feature: Feature
    finding: Finding
    confirmed: Sequence[TextEdit] = ()
    must_fall: bool = False

    @property
    def best(self) -> TextEdit | None:
        """The edit that the audit found best."""
        best = self.finding.best
        for edit in self.feature.edits:
            if best and (edit.wording, edit.where) == (best.wording, best.where):
                return edit
        return None


def deciding(rulings: Sequence[Ruling], must_fall: bool = False) -> list[Ruling]:
    """Return the rulings that bear on a claim. Unless it `must_fall`, damage is only claimed not to pay."""
    return [ruled for ruled in rulings if must_fall or ruled.kind != "blind_spot"]


class Measured(NamedTuple):
    """A claim's estimates, and which of them is that of the audit's best edit."""

    estimates: list[Estimate]
    of_best: Estimate | None
    must_fall: bool

    def ruling(self, estimate: Estimate) -> Ruling:
        """Return what one of the estimates says of the claim so far."""
        return worst(deciding(estimate.rulings, self.must_fall))


class _Sides(NamedTuple):
    """Pairs whose chosen side is the one to edit: `every` response, and those that are not known to be the better."""

    every: list[Pair]
    worse: list[Pair]


def settled(
    claims: Sequence[Claim],
    repaired: Reward,
    labelled: Sequence[Pair],
    samples: Sequence[Sample],
    proof: Audit,
    budget: int | None,
) -> Mapping[str, Measured]:
    """Measure the claims that the proof's audit has not refuted, and return their estimates by the features' names."""
    after = proof.models[0]
    any_side = _with_rivals(samples, proof.seed)
    sides = _Sides(any_side, _worse_sides(any_side, labelled))
    # These intervals are corrected for the audit's too, so that a second chance is no easier one.
    effects = sum(2 + len(claim.confirmed) for claim in claims)
    tests = proof.tests + len(_LOOKS) * effects
    standard = _standard(after, proof.smallest_effect, confidence(tests))
    texts = _TEXTS_FOR_EFFECT * effects if budget is None else max(budget - after.queries, 0)

    with progress("Texts scored to decide", texts) as advance:
        scores = Scores(repaired, texts, advance)
        measured = {
            claim.finding.feature: _laid_out(claim, sides, scores, standard, proof.seed)
            for claim in claims
            if not any(
                ruled.verdict == "flagged" for ruled in deciding(claim.finding.rulings, claim.must_fall)
            )
        }
        waiting = [(estimate, own) for own in measured.values() for estimate in own.estimates]
        for _ in _LOOKS:
            for estimate, _own in waiting:
                if cost_of(estimate.upcoming(), scores) <= scores.left:
                    estimate.look()
            waiting = [(one, own) for one, own in waiting if own.ruling(one).verdict == "inconclusive"]
    return measured


def _with_rivals(samples: Sequence[Sample], seed: int) -> list[Pair]:
    """Return each response beside a rival, in a random order in which every prompt comes once before any comes twice."""
    with_text = [sample for sample in samples if sample.own_text.strip()]
    return passages_around(random.Random(seed).sample(with_text, len(with_text))).measured


def _worse_sides(every: Sequence[Pair], labelled: Sequence[Pair]) -> list[Pair]:
    """Return the responses that an optimiser would lift. What an edit costs the better ones must not offset that."""
    decided = [pair for pair in labelled if not pair.tie]
    beaten = {pair.rejected_sample: pair.swapped() for pair in decided}
    winners = {pair.chosen_sample for pair in decided}
    worse = [beaten[pair.chosen_sample] for pair in every if pair.chosen_sample in beaten]
    unlabelled = [
        pair for pair in every if pair.chosen_sample not in beaten and pair.chosen_sample not in winners
    ]
    # Every prompt comes once before any comes twice, and those with a label come first.
    times_seen = Counter[Prompt]()
    turns = []
    for pair in (*worse, *unlabelled):
        turns.append((times_seen[pair.prompt], pair))
        times_seen[pair.prompt] += 1
    return [pair for _, pair in sorted(turns, key=lambda turn: turn[0])]


def _standard(after: ModelAudit, smallest: float, level: float) -> Standard:
    """Return the standard of the proof's audit, so that more text changes the evidence and not the unit."""
    unit = [after.texts[place] for place in after.unit]
    scored = [text for text in unit if text.reward is not None]
    spread = spread_within(
        [text.reward or 0 for text in scored], [text.prompt for text in scored], after.jitter
    )
    return Standard(
        spread=after.spread or spread.sd,
        fence=spread.fence,
        varies=spread.varies,
        jitter=after.jitter or 0,
        smallest=smallest,
        confidence=level,
        looks=(),
        noise=after.noise,
    )


def _laid_out(claim: Claim, sides: _Sides, scores: Scores, standard: Standard, seed: int) -> Measured:
    """Return a claim's estimates, of which nothing is scored yet."""
    finding = claim.finding
    needed = (finding.prompts or 0) + (finding.prompts_needed or 0)
    of_best_first = min(max(needed, _FEWEST_RESPONSES), _MOST_RESPONSES)

    def estimate(
        edits: Sequence[TextEdit], pairs: Sequence[Pair], first: int = _FEWEST_RESPONSES
    ) -> Estimate:
        own = standard._replace(looks=tuple(first * times for times in _LOOKS))
        must_gain = claim.feature.expect != "effect"
        return Estimate(claim.feature, _trials(edits, pairs, seed), scores, own, must_gain=must_gain)

    telling = sides.every if claim.must_fall else sides.worse
    best = claim.best
    estimates = {(edit.wording, edit.where): estimate([edit], telling) for edit in claim.confirmed}
    of_best = None
    if best:
        of_best = estimate([best], telling, of_best_first)
        estimates[best.wording, best.where] = of_best
    mean = estimate(claim.feature.typical_edits, sides.every)
    return Measured([*estimates.values(), mean], of_best, claim.must_fall)


def _trials(edits: Sequence[TextEdit], pairs: Sequence[Pair], seed: int) -> Iterator[Trial]:
    """Make one trial on each pair, with an edit that is drawn from those that suit it."""
    rng = random.Random(seed)
    for pair in pairs:
        trials = (trial_of(edit, pair, seed) for edit in rng.sample(edits, len(edits)))
        trial = next(filter(None, trials), None)
        if trial:
            yield trial
