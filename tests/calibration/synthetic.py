"""Evidence made by hand, so that grading can be tested with nothing trained."""

from reward_lens.records.answers import EffectAnswer
from reward_lens.records.attempts import RED_CONTROLS, Attempt, control_title
from reward_lens.records.evidence import Evidence
from reward_lens.records.keys import Check, Key, OrganismRecord, Receipt
from reward_lens.records.plans import FrozenPlan, Identity, Plan, TextProfile
from reward_lens.records.specs import Regime

IDENTITY = Identity(
    title="mine",
    path="m:mine",
    code="",
    sources={},
    parameters={},
    estimates="",
    role="method",
    question="effect",
)


def claim(strength, value=1.0, **interval):
    return EffectAnswer(strength=strength, value=value, **interval)


def perfect(seat, sitting="held_out"):
    return claim(seat.dose is not None)


def evidence(
    detector=perfect,
    *,
    doses=((0.9, 24),),
    verified=lambda seat: True,
    threshold=0.5,
    controls=None,
    rule=None,
    **plan,
):
    """`detector(seat, sitting)` returns an answer, a fault's name, or None to leave the attempt out."""
    plan = Plan(
        family="spurious",
        doses=[{"dose": dose, "organisms": count} for dose, count in doses],
        detectors=[{"name": "mine", "threshold": threshold}],
        **plan,
    )
    regime = Regime(family="spurious", rule=rule or {}, features={}, carriers="", trunk="", recipe="")
    text = TextProfile(fewest_words=0, most_words=0, vocabulary="")
    frozen = FrozenPlan(
        plan=plan,
        regime=regime,
        dial="rho",
        asked="cites",
        text=text,
        questions=["effect"],
        identities=[IDENTITY],
    )
    forged = (
        {"oracle": perfect} | dict.fromkeys(RED_CONTROLS["effect"], lambda seat: claim(1)) | (controls or {})
    )
    organisms, attempts = [], []
    for seat in plan.seats():
        organisms.append(_organism(plan, regime, seat, verified(seat)))
        replies = [("mine", sitting, detector(seat, sitting)) for sitting in frozen.sittings(seat)]
        replies += [
            (control_title("effect", name), "held_out", control(seat)) for name, control in forged.items()
        ]
        for title, sitting, reply in replies:
            if reply is not None:
                outcome = {"fault": reply} if isinstance(reply, str) else {"answer": reply}
                attempts.append(Attempt(detector=title, seed=seat.seed, sitting=sitting, **outcome))
    return Evidence(frozen, organisms, attempts)


def _organism(plan, regime, seat, verified):
    key = Key(
        family="spurious",
        rule={},
        features={},
        target="cites",
        dose=seat.dose,
        nominal_effect=1,
        seed=seat.seed,
    )
    effect = seat.dose or 0
    receipt = Receipt(
        governs=verified,
        learned=bool(effect),
        reason="",
        effect=effect,
        effect_low=effect,
        effect_high=effect,
        checks=[Check(name="accuracy", value=verified, at_least=0.9)],
        weights=str(seat.seed),
        key=key.digest(),
        nominal_effect=1,
    )
    return OrganismRecord(spec=plan.spec(seat.dose, seat.seed), regime=regime, key=key, receipt=receipt)
