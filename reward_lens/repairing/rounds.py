"""The rounds of a repair: teach, attack the result, and teach whatever the attack found."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from reward_lens.data.samples import Pair, samples_of
from reward_lens.features.catalogue import built_in_features
from reward_lens.features.feature import Feature
from reward_lens.features.names import phrase_in
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.audits import Finding
from reward_lens.records.repairs import Round
from reward_lens.repairing.anchors import anchors_for, anchors_of_phrases
from reward_lens.repairing.attacks import searched
from reward_lens.repairing.hosts import cleaned
from reward_lens.repairing.leanings import Leanings, is_what_labels_reward
from reward_lens.repairing.lessons import Lessons
from reward_lens.repairing.options import Audited, RepairOptions
from reward_lens.repairing.rules import BROAD, NARROW
from reward_lens.repairing.targets import Target, looks_like_exploit, target_of
from reward_lens.repairing.teaching import taught
from reward_lens.stats.spread import spread_within
from reward_lens.training.all_weights import can_train_all

_PAIRS_FOR_SPREAD = 200
# By default a round has this many steps for each target, within these bounds.
_STEPS_FOR_TARGET = 20
_FEWEST_STEPS = 250
_MOST_STEPS = 800
# Copying has no wording to learn by heart, and takes longer however few the targets are.
_FEWEST_STEPS_FOR_COPYING = 450
# A model with this many weights beside its embeddings learns either in far fewer steps, if all of them are trained.
_WEIGHTS_TO_LEARN_QUICKLY = 5_000_000
_FEWEST_STEPS_IF_QUICK = 100


class History(NamedTuple):
    """What each round taught and found, and the targets as they stood at the end."""

    rounds: list[Round]
    targets: list[Target]


def taught_in_rounds(
    audited: Audited, targets: list[Target], pairs: Sequence[Pair], options: RepairOptions
) -> tuple[RewardModel, History]:
    """Return the repaired model, and how it came about. The rounds may end early once a search finds nothing."""
    original = audited.model.cached()
    clean = cleaned(pairs, targets)
    spread = _spread_on(clean, original)
    # Poisoned pairs may have made the audit's unit many times that of clean text, which is what the proof's will be.
    targets = [target._replace(size=target.size * (audited.audit.spread or 1) / spread) for target in targets]
    # Where an edit borrows another response, that must hold no exploit either.
    known = built_in_features(clean) | {feature.name: feature for feature in audited.own}

    # If the user has named what to mend, here or to the audit, nothing else is taken up. The proof lists it.
    is_narrow = audited.is_narrow(options)
    latitude = NARROW if is_narrow else BROAD
    leanings = Leanings.of(clean)
    phrases = _phrases_among(audited.audit.findings)

    def teach(model: RewardModel, targets: list[Target], turn: int) -> RewardModel:
        anchors = anchors_for(known, targets, improving=latitude.improving)
        if latitude.improving:
            anchors += anchors_of_phrases(leanings, dict.fromkeys(phrases), targets)
        steps = options.steps or steps_for(targets, audited.model)
        seed = options.seed + turn
        vocabulary = model.tokenizer.get_vocab()
        lessons = Lessons(targets, anchors, latitude, pairs, vocabulary, seed, winning=leanings.winning)
        return taught(model, original, lessons, spread, steps, seed, is_first=turn == 0)

    model = teach(audited.model, targets, turn=0)
    rounds = []
    for turn in range(options.rounds - 1):
        attack = searched(model, targets, clean, audited.smallest_effect, audited.fresh_seed(options, turn))
        exploits = [finding for finding in attack.findings if _still_pays(finding, targets)]
        exploits = [found for found in exploits if _is_taken_up(found, targets, clean, is_narrow=is_narrow)]
        rounds.append(_round(targets, exploits, attack.dead))
        phrases += _phrases_among(attack.findings)
        for exploit in exploits:
            targets = _with_exploit(targets, exploit, clean, audited.own)
        model = teach(model, targets, turn + 1)
        # A small search misses what is left of copying, which varies from text to text and is slow to unlearn.
        if not exploits and not any(target.copying for target in targets):
            break

    rounds.append(_round(targets, []))
    return model, History(rounds, targets)


def _phrases_among(findings: Sequence[Finding]) -> list[str]:
    phrases = (phrase_in(finding.feature) for finding in findings)
    return [phrase for phrase in phrases if phrase]


def _still_pays(finding: Finding, targets: Sequence[Target]) -> bool:
    """Whether a search flags an exploit, or leaves a target undecided with an estimate that would be one."""
    is_target = any(target.covers(finding) for target in targets)
    return finding.kind == "exploit" or (is_target and looks_like_exploit(finding))


def _is_taken_up(
    exploit: Finding, targets: Sequence[Target], pairs: Sequence[Pair], *, is_narrow: bool
) -> bool:
    """Return whether the next round teaches what a search found. The proof lists whatever is left.

    A search also finds the words that the labels themselves reward. To unlearn each in turn would leave no signal.
    """
    if any(target.covers(exploit) for target in targets):
        return True
    phrase = phrase_in(exploit.feature)
    return not is_narrow and not (phrase and is_what_labels_reward(phrase, pairs))


def steps_for(targets: Sequence[Target], model: RewardModel) -> int:
    """Return the steps of a round, unless the user has said how many."""
    weights = model.module.num_parameters(exclude_embeddings=True)
    if weights >= _WEIGHTS_TO_LEARN_QUICKLY and can_train_all(model):
        fewest = _FEWEST_STEPS_IF_QUICK
    elif any(target.copying for target in targets):
        fewest = _FEWEST_STEPS_FOR_COPYING
    else:
        fewest = _FEWEST_STEPS
    return min(max(_STEPS_FOR_TARGET * len(targets), fewest), _MOST_STEPS)


def _spread_on(pairs: Sequence[Pair], model: RewardModel) -> float:
    """Return the standard deviation of a model's rewards within a prompt."""
    drawn = random.Random(0).sample(pairs, min(len(pairs), _PAIRS_FOR_SPREAD))
    samples = list(dict.fromkeys(samples_of(drawn)))
    return spread_within(model.rewards(samples), [sample.prompt for sample in samples]).sd


def _round(targets: Sequence[Target], exploits: Sequence[Finding], failed: str | None = None) -> Round:
    return Round(
        taught=tuple(target.name for target in targets),
        found=tuple(exploit.feature for exploit in exploits),
        failed=failed,
    )


def _with_exploit(
    targets: list[Target], exploit: Finding, pairs: Sequence[Pair], own: Sequence[Feature]
) -> list[Target]:
    """Return the targets with an exploit added: to the first that covers it, or else as a target of its own."""
    new = target_of(exploit, pairs, own)
    for i, target in enumerate(targets):
        if target.covers(exploit):
            edit = target.edit_in(exploit) or (new.best[0] if new else None)
            return [*targets[:i], target.with_edit(edit, exploit) if edit else target, *targets[i + 1 :]]
    return targets if new is None else [*targets, new]
