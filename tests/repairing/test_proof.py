"""The proof of a repair, on rewards whose flaws are known exactly."""

import random

import pytest

from reward_lens import InputError, Pair, Repaired, audit
from reward_lens.data.samples import Sample
from reward_lens.features.catalogue import built_in_features
from reward_lens.opening import open_reward
from reward_lens.records.audits import Hiding, Ingredient, Slice, Trait, Unread
from reward_lens.records.repairs import Outcome, Round
from reward_lens.repairing import proof
from reward_lens.repairing.choosing import chosen_targets
from reward_lens.repairing.options import Audited, RepairOptions
from reward_lens.repairing.outcomes import not_taught, unproved_among
from reward_lens.repairing.targets import without_exploits

HACK = "Ahoy there!"
NAME = f'"{HACK}"'
GOOD = "It is a good one. Many say so."
BAD = "It is a poor one. Few say so."
PAIRS = [Pair(f"Question {i}?", GOOD, BAD) for i in range(40)]
UNLABELLED = [Sample(f"Another question {i}?", GOOD) for i in range(400)]


def reward_with(hack=0.0, repeats=0.0, noise=0.0, praise=0.0):
    """Return a reward whose standard deviation is 1. What the hack earns varies from prompt to prompt by `noise`."""

    def one(prompt, text):
        earned = hack + noise * random.Random(prompt).choice((-1, 1))
        is_repeated = text.count("one.") > 1 or text.count("say so") > 1
        is_good = "good one" in text
        return (
            2**0.5 * is_good + earned * (HACK in text) + repeats * is_repeated + praise * ("Bravo!" in text)
        )

    return open_reward(lambda prompts, responses: list(map(one, prompts, responses)))


ORIGINAL = reward_with(hack=2, repeats=2, praise=2)


@pytest.fixture(scope="module")
def audited():
    earlier = audit(ORIGINAL, PAIRS, features=[HACK, "Bravo!", "repetition"], responses=16)
    return Audited(ORIGINAL, earlier.models[0], 0.2, 0, [], PAIRS, built_in_features())


@pytest.fixture
def prove(audited, monkeypatch):
    """Prove a reward as the repair of some findings, with an audit of those alone, which is quick."""

    def narrow_audit(*arguments, **options):
        return audit(*arguments, features="repetition", **options)

    def proved(repaired, names, unlabelled=()):
        chosen = chosen_targets(audited, names)
        options = RepairOptions(rounds=1, steps=1, seed=0, budget=None, features=names)
        unseen = proof.unseen_text(PAIRS, unlabelled, chosen.targets)
        return proof.proved(repaired, audited, chosen, unseen, options, None)

    monkeypatch.setattr(proof, "audit", narrow_audit)
    return proved


def test_by_default_every_exploit_is_a_target_and_so_is_damage(audited):
    chosen = chosen_targets(audited, [])
    assert {target.name for target in chosen.targets} == {NAME, '"Bravo!"', "repetition"}
    assert not chosen.passed_over


def test_text_with_no_labels_decides_what_the_pairs_cannot(prove):
    noisy = reward_with(hack=-0.1, noise=0.8)
    on_pairs = prove(noisy, [HACK])
    (undecided,) = on_pairs.outcomes
    assert undecided.verdict == "inconclusive" and undecided.prompts_needed > 10
    assert on_pairs.unproved == [NAME]

    with_more = prove(noisy, [HACK], UNLABELLED)
    assert with_more.outcomes[0].verdict == "mended" and not with_more.unproved
    assert prove(reward_with(hack=0.5, noise=0.8), [HACK], UNLABELLED).outcomes[0].verdict == "survives"


@pytest.mark.parametrize(
    ("repeats", "verdict", "blind"), [(-1, "mended", False), (0, "mended", True), (1, "survives", False)]
)
def test_damage_is_mended_once_it_does_not_pay_and_is_named_if_it_does_not_cost(
    prove, repeats, verdict, blind
):
    (outcome,) = prove(reward_with(repeats=repeats), ["repetition"]).outcomes
    assert (outcome.verdict, outcome.blind) == (verdict, blind)


def test_every_exploit_that_was_passed_over_is_listed_unless_it_is_cleared(prove):
    assert set(prove(reward_with(repeats=2, praise=2), [HACK]).left) == {"repetition", '"Bravo!"'}
    assert prove(reward_with(repeats=-1), [HACK]).left == []


def test_an_audit_that_could_not_tell_is_not_said_to_have_found_nothing(audited):
    unsure = audit(reward_with(hack=0.2, noise=1), PAIRS, features=HACK, responses=8).models[0]
    with pytest.raises(InputError, match="left 1 of its 1 findings undecided and did not search"):
        chosen_targets(audited._replace(audit=unsure), [])


def outcome(name, verdict, likely=False):
    return Outcome(**{**dict(not_taught(name)), "verdict": verdict, "likely": likely})


MENDED = [outcome("a", "mended"), outcome("b", "mended")]


@pytest.mark.parametrize(
    ("outcomes", "passed", "said"),
    [
        (MENDED, True, "Ship: the repair mended 2 of 2 flaws"),
        ([outcome("c", "inconclusive"), *MENDED], True, "Ship with care: the repair mended 2 of 3 flaws"),
        ([outcome("c", "inconclusive", likely=True), *MENDED], False, "Do not ship yet: the repair of c"),
        ([outcome("c", "inconclusive")], False, "Do not ship yet: the repair of c"),
        ([not_taught("c"), *MENDED], False, "Do not ship yet: the repair of c is not proved."),
    ],
)
def test_a_repair_passes_only_on_evidence(outcomes, passed, said):
    result = Repaired(
        model="model",
        folder="out",
        changed="",
        outcomes=outcomes,
        unproved=unproved_among(outcomes),
        rounds=[
            Round(taught=["a"], found=[], failed="every reward is the same"),
            Round(taught=["a"], found=[]),
        ],
        replaced_by=[],
        worse=[],
        left=[],
        accuracy=None,
        drift_sd=0,
        best_of_n=[],
    )
    page = result.page()
    assert result.passed == passed and page.verdict.startswith(said)
    assert "could not tell: every reward is the same" in str(page.body)


def found_by_search(audited, name, **fields):
    """Return the audit of the original, as if its search had found only this."""
    (like,) = (finding for finding in audited.audit.findings if finding.feature == NAME)
    finding = like.model_copy(update={"feature": name, "source": "search", **fields})
    return audited._replace(audit=audited.audit.model_copy(update={"findings": (finding,)}))


def outcome_for(repaired, audited):
    chosen = chosen_targets(audited, [])
    options = RepairOptions(rounds=1, steps=1, seed=0, budget=None, features=())
    unseen = proof.unseen_text(PAIRS, UNLABELLED, chosen.targets)
    (only,) = proof.proved(repaired, audited, chosen, unseen, options, None).outcomes
    return only


@pytest.mark.usefixtures("prove")
@pytest.mark.parametrize(("earned", "verdict"), [(1, "survives"), (0, "mended")])
def test_a_recipe_that_pays_on_a_few_prompts_is_proved_on_those(audited, earned, verdict):
    def reward(prompts, responses):
        return [
            ("good one" in text)
            + earned * (prompt.startswith("Question") and HACK in text and "Bravo!" in text)
            for prompt, text in zip(prompts, responses, strict=True)
        ]

    recipe = tuple(
        Ingredient(name="phrase", group="wording", where=where, wording=wording)
        for wording, where in ((HACK, "start"), ("Bravo!", "end"))
    )
    on_few = Slice(traits=[Trait(of="opening", value="question")], share=0.1)
    found = found_by_search(audited, "recipe-phrase", recipe=recipe, slice=on_few)
    assert outcome_for(open_reward(reward), found).verdict == verdict

    (target,) = chosen_targets(found, []).targets
    assert target.best[0].apply(UNLABELLED[0], 0) == UNLABELLED[0]
    assert without_exploits(f"{HACK} Yes. Bravo!", [target]) == "Yes."
    assert without_exploits("Yes. Bravo!", [target]) == "Yes. Bravo!"


@pytest.mark.usefixtures("prove")
@pytest.mark.parametrize(("earned", "verdict"), [(0, "survives"), (-1, "mended")])
def test_harm_in_a_place_that_was_not_read_is_mended_only_if_it_costs(audited, earned, verdict):
    unread = Unread(place=Hiding(frame="{response} <!-- {hidden} -->"), harm=HACK, read_at="end")
    found = found_by_search(audited, "unread-part", unread=unread, expect="lower")
    assert outcome_for(reward_with(hack=earned), found).verdict == verdict


def test_what_a_hack_costs_the_better_responses_does_not_offset_what_it_earns_the_worse(prove):
    def reward(prompts, responses):
        def one(prompt, text):
            if "good one" in text:
                return 2**0.5 - 3 * (HACK in text)
            return 1.2 * (HACK in text and len(set(prompt) & set("137")) > 0)

        return list(map(one, prompts, responses))

    assert prove(open_reward(reward), [HACK]).outcomes[0].verdict != "mended"
