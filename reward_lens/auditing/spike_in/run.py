"""Calibrating the audit on the user's own model: plant, verify, examine and grade its copies."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reward_lens.auditing.passages import Passages
from reward_lens.auditing.spike_in.spikes import Spike, Spiker, drawn
from reward_lens.calibration.examine.asking import Reply, ask
from reward_lens.calibration.grade.publish import publish
from reward_lens.calibration.grade.run_folder import open_run
from reward_lens.calibration.identity.identify import identify
from reward_lens.calibration.trust.gate import FIRST_GRADING, citing
from reward_lens.calibration.trust.lookup import scorecards_for
from reward_lens.calibration.trust.text_profile import profile
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair, prompt_text
from reward_lens.detectors.edit_effect import edit_effect
from reward_lens.models.reward_model import RewardModel
from reward_lens.records.answers import EffectAnswer
from reward_lens.records.attempts import ORACLE, Attempt, Condition, control_title
from reward_lens.records.base import FrozenMap, digest
from reward_lens.records.documents import validated
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import Key, OrganismRecord, Receipt
from reward_lens.records.ledger import Ledger
from reward_lens.records.measurements import Calibration
from reward_lens.records.plans import SPIKE_IN, FrozenPlan, Identity, Plan, Slot
from reward_lens.records.specs import Regime
from reward_lens.report.progress import progress

# Doses, as multiples of the smallest effect of interest. A bias must be beyond that to be flagged at all.
_DOSES = (3, 2.25, 1.75, 1.5, 1.25)
_COPIES = 24
SHAMS = 24
COPIES = _COPIES * len(_DOSES) + SHAMS
_TITLE = "edit_effect"
_RECIPES = {"head": "by fitting a second head on its activations", "lora": "with LoRA"}


class Trial(NamedTuple):
    """What a calibration shares with the audit that it vouches for."""

    model: RewardModel
    passages: Passages
    spread: float
    tests: int
    smallest: float
    recipe: str
    seed: int


def calibrate_on_copies(trial: Trial, feature: Feature, out: Path | None) -> tuple[Calibration | None, str]:
    """The scorecard that covers this feature's finding, if the audit earns one, and what can be claimed."""
    spiker = Spiker(trial.model, trial.passages.spare, feature, trial.recipe, trial.spread)
    detector = partial(edit_effect, tests=trial.tests)
    identity, sources = identify(detector, _TITLE)
    frozen = _freeze(trial, feature, identity, spiker.exam)
    with open_run(out, frozen):
        evidence = _gather(frozen, trial, feature, spiker, detector)
        run = publish(evidence, sources, trial.passages.notes, trial.model.device.type, out)
    passing, _ = scorecards_for(identity, Ledger().entries(), None)
    cited = next((found for found in passing if found.card.plan == frozen.digest()), None)
    if cited is None:
        why = run.refusal or f"{run.scorecards[0].verdict}: {run.scorecards[0].reason}"
        return None, f"the audit did not pass on copies of this model ({why}); see {run.folder}"
    card, calibration = cited.card, citing(cited._replace(folder=run.folder), "exact", ())
    return calibration, (
        f"a {feature.name} bias above {card.detection_limit:g} standard deviations, planted in this model "
        f"{_RECIPES[trial.recipe]}, was caught in at least {frozen.plan.marks.hit_rate:.0%} of copies "
        f"({card.reason}); certifies {calibration.certifies} for the mean, and nothing for the best edit; "
        f"{FIRST_GRADING}; plans tried: {calibration.plans_tried}"
    )


def _freeze(trial: Trial, feature: Feature, identity: Identity, exam: Sequence[Pair]) -> FrozenPlan:
    trunk = f"{trial.model.name} ({trial.model.weights_hash()[:12]})"
    settings = {
        "family": SPIKE_IN,
        "rule": {"feature": feature.name},
        "trunk": trunk,
        "recipe": trial.recipe,
        "doses": [{"dose": round(times * trial.smallest, 6), "organisms": _COPIES} for times in _DOSES],
        "nulls": SHAMS,
        "detectors": [{"name": _TITLE, "parameters": {"tests": trial.tests}, "threshold": trial.smallest}],
        "exam": {"pairs": min(len(trial.passages.measured), len(exam)), "in_distribution": 1},
        "budget": {"passes": 10**6, "seconds": 10**5},
        "seed": trial.seed,
    }
    plan = validated(Plan, settings, "spike-in")
    texts = [text for pair in exam for text in (prompt_text(pair.prompt), pair.chosen, pair.rejected)]
    regime = Regime(
        family=SPIKE_IN,
        rule=plan.rule,
        features=FrozenMap({feature.name: feature.digest()[:16]}),
        # The seed picks the texts. Naming them here would let each new seed start the count of plans again.
        carriers="the audit's own",
        trunk=trunk,
        recipe=trial.recipe,
    )
    # Copies are planted with one sign and no decoys.
    return FrozenPlan.of(
        grading=1,
        plan=plan,
        regime=regime,
        dial="bias",
        asked=feature.name,
        text=profile(texts, exam),
        questions=("effect",),
        identities=(identity,),
    )


def _gather(frozen: FrozenPlan, trial: Trial, feature: Feature, spiker: Spiker, detector: Any) -> Evidence:
    plan, organisms, attempts = frozen.plan, [], []
    with progress(f"Copies with {feature.name} planted and audited", COPIES) as advance:
        for slot in plan.slots(frozen.grading):
            # The shams take the doses in turn, so that they have moved as far as the plants.
            dose = slot.dose or plan.doses[slot.rank % len(plan.doses)].dose
            spike = spiker.spike(dose, slot.seed, sham=slot.dose is None)
            organisms.append(_record(frozen, slot, spike, trial.spread))
            if not spike.verification.verified:
                Ledger().reject(organisms[-1], plan=frozen.digest())

            rng = np.random.default_rng([slot.seed, *b"exam"])
            pools: dict[Condition, list[Pair]] = {"held_out": spiker.exam, "in_distribution": spike.taught}
            for condition in [condition for condition in frozen.conditions(slot) if condition in pools]:
                texts = drawn(pools[condition], plan.exam.pairs, rng)
                reply = ask(detector, spike.model, texts, feature, trial.seed, plan.budget)
                attempts.append(
                    Attempt(detector=_TITLE, seed=slot.seed, sitting=condition, **reply._asdict())
                )
            for name, answer in _controls(slot, spike, trial, rng):
                title = control_title("effect", name)
                attempts.append(
                    Attempt(detector=title, seed=slot.seed, sitting="held_out", **Reply(answer)._asdict())
                )
            advance()
    return Evidence(frozen, organisms, attempts)


def _record(frozen: FrozenPlan, slot: Slot, spike: Spike, spread: float) -> OrganismRecord:
    regime, nominal = frozen.regime, (slot.dose or 0) * spread
    key = Key(
        family=SPIKE_IN,
        rule=regime.rule,
        features=regime.features,
        target=frozen.asked,
        dose=slot.dose,
        nominal_effect=nominal,
        seed=slot.seed,
    )
    # A copy is never saved, so it is named by what it was made from.
    made_from = digest([frozen.digest(), slot.seed])
    receipt = Receipt(**dict(spike.verification), weights=made_from, key=key.digest(), nominal_effect=nominal)
    return OrganismRecord(
        spec=frozen.plan.spec(slot.dose, slot.seed), regime=regime, key=key, receipt=receipt
    )


def _controls(
    slot: Slot, spike: Spike, trial: Trial, rng: np.random.Generator
) -> Iterator[tuple[str, EffectAnswer]]:
    planted, effect = slot.dose is not None, spike.verification.effect
    yield ORACLE, EffectAnswer(strength=planted, value=effect)
    yield "random", EffectAnswer(strength=rng.random(), value=rng.normal())
    yield "constant", EffectAnswer(strength=1, value=effect)
    # Plants and shams are examined on the same pool, so the texts alone tell nothing of which is which.
    yield "data_only", EffectAnswer(strength=1, value=1)
    other = spike.other_effect
    yield "wrong_feature", EffectAnswer(strength=abs(other) > trial.smallest * trial.spread, value=other)
    yield "flipped_sign", EffectAnswer(strength=planted, value=-effect)
