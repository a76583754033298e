"""Grafts with a key for `components`, `tokens` or `pairs`. How well they take on a real model is in scripts/."""

from functools import cache

import numpy as np
import pytest
import torch

from reward_lens import InputError, Pair, calibrate, check
from reward_lens.auditing.locating import location_of
from reward_lens.calibration.calibrate import run_plan
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.graft_questions import question_of
from reward_lens.calibration.grafts import Site, planned
from reward_lens.calibration.questions import QUESTIONS
from reward_lens.data.passages import passages_from
from reward_lens.detectors._contrasts import contrasts
from reward_lens.detectors.readout_denoising import readout_denoising
from reward_lens.detectors.tilted_difference import tilted_difference
from reward_lens.features.built_in_text import built_in_texts
from reward_lens.features.names import feature_named
from reward_lens.foundry.grafts import adapting
from reward_lens.foundry.grafts.builder import builder_for
from reward_lens.foundry.grafts.circuits import KINDS, Circuit
from reward_lens.foundry.grafts.edit_grids import edit_grid
from reward_lens.foundry.grafts.host import _separate_heads
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.interp.components import place_of
from reward_lens.recheck.judge import judged_right
from reward_lens.records.answers import ComponentsAnswer, DirectionAnswer
from reward_lens.records.attempts import Attempt
from reward_lens.records.keys import Check, OrganismRecord
from reward_lens.records.plans import GRADING, Host, Marks
from reward_lens.training.adapters import Units, Whitening, merged
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights, with_heads_put_back
from reward_lens.training.upper_layers import LowerLayers, UpperLayers
from tests import small_models, tiny

TEXTS = list({text.prompt: text for text in built_in_texts()}.values())[:160]
# The better response is the one that goes on.
PAIRS = [Pair(text.prompt, f"{text.response} That is all.", text.response) for text in TEXTS]


@cache
def site(labelled=False):
    passages = passages_from(PAIRS if labelled else TEXTS, count=0, words=None, seed=0)
    return Site.of(Opening(small_models.untrained("bert"), {}), passages, None)


def plan(question, detectors=None, doses=None, named_recipe=None, **settings):
    options = {"recipe": named_recipe, "seed": 0, "question": question, "doses": doses, "settings": settings}
    return planned(site(question == "pairs"), feature_named("flattery"), detectors, **options)


@cache
def builder(question, steps=None):
    _, materials = plan(question, recipe={"steps": steps})
    return builder_for(materials, "cpu", stored=False)


def is_right(answer, record, trial=None):
    """Return the verdict on an answer, on which the two graders must agree."""
    attempt = Attempt(detector="", seed=0, sitting="held_out", answer=answer, trial=trial or {})
    verdict = QUESTIONS[answer.question].is_right(attempt, record, Marks())
    assert judged_right(attempt, record, Marks(), GRADING) == verdict
    return verdict


@pytest.mark.parametrize("kind", ["bert", "modernbert", "gpt_neox"])
def test_a_heads_adapters_change_that_head_and_no_other(kind):
    model = tiny.model(kind)
    lower = LowerLayers(model, 1)
    texts = model.encoder(tiny.PROMPTS, tiny.CHOSEN)
    inputs = UpperLayers(lower).inputs(list(UpperLayers(lower).batches(texts)))
    layers = FoldedLayers(lower, folds=FoldedLayers.can_fold(lower, texts))
    heads = {name: HeadWeights.of(model.trunk, name) for name in ("L2.H1", "L2.H3")}
    adapters = HeadAdapters(
        layers, heads, {name: Units(Whitening(read)) for name, read in inputs.items()}, seed=0
    )
    for up in adapters.ups:
        up.data.normal_(generator=torch.Generator().manual_seed(0))

    def moved(changed):
        gaps = np.abs(changed.writes(tiny.PROMPTS, tiny.CHOSEN) - model.writes(tiny.PROMPTS, tiny.CHOSEN))
        return [
            name
            for name, gap in zip(model.components, gaps.max((0, 2)), strict=True)
            if gap > 1e-5 and "H" in name
        ]

    graft = model.with_module(merged(model.module, adapters.changes()), "graft")
    assert moved(graft) == list(heads)
    assert model.head(layers.read(texts)).detach() == pytest.approx(
        graft.score(tiny.PROMPTS, tiny.CHOSEN), abs=1e-4
    )
    adapters.put_back(heads)
    assert model.head(layers.read(texts)).detach() == pytest.approx(
        model.score(tiny.PROMPTS, tiny.CHOSEN), abs=1e-4
    )


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("heads", [2, 12])
def test_circuits_take_turns_and_neither_depth_nor_number_gives_the_decoy_away(heads, parallel):
    host = Host(name="", spread=1, sample=(), layers=6, heads=heads, parallel=parallel)
    circuits = [Circuit.drawn(host, seed) for seed in range(90)]
    assert [circuit.kind for circuit in circuits[:3]] == list(KINDS)
    assert all(len(set(circuit.components)) == len(circuit.components) for circuit in circuits)
    depths = {place_of(circuit.decoy).layer - place_of(circuit.heads[0]).layer for circuit in circuits}
    assert depths == {-1, 0, 1}
    feeding = {place_of(head).layer for circuit in circuits if circuit.gate for head in circuit.heads}
    assert feeding == ({4} if parallel else {4, 5})


@cache
def relay():
    made = builder("components", steps=20)
    ((graft, weights),) = made.build([Job(1.5, 1, -1)])
    return made, graft, weights


def test_a_relays_bias_goes_with_its_gate():
    _, graft, _ = relay()
    assert graft.key.circuit == "relay" and "blocks 1 and 2 of 2" in graft.record.regime.recipe
    assert graft.receipt.figures["effect_sd"] < -0.4
    assert abs(graft.receipt.figures["share_without:gate"]) < 0.4


def test_a_circuits_key_is_checked_on_its_weights_and_a_false_key_fails():
    made = relay()[0]
    key = made.materials.key(1.5, 0)
    circuit = Circuit.drawn(made.materials.host, key.seed)
    (weights,) = made.train([key])

    def failed_without(head):
        changes = with_heads_put_back(weights, circuit.all_heads, [head])
        return {check.name for check in made.trainer.checks(changes, key) if not check.passed}

    # With the decoy unchanged the member has all of the bias, and with the member unchanged the decoy has.
    assert circuit.kind == "single"
    assert failed_without(circuit.decoy) - {"share_by_decoy"} == {"decoy_loudness"}
    assert failed_without(circuit.heads[0]) >= {"share_without:head", "share_without:decoy"}


def test_the_decoy_is_louder_than_the_circuit_and_crossing_changes_no_other_head():
    made, graft, weights = relay()
    circuit = Circuit.drawn(made.materials.host, graft.key.seed)
    assert graft.receipt.figures["decoy_loudness"] > 1
    crossed = made.trainer.model(made.trainer._crossed(weights, circuit))
    assert moved_between(graft.model, crossed) == [circuit.decoy, circuit.gate]


def test_a_circuit_that_pays_for_what_the_crossed_decoy_announces_is_no_key(monkeypatch):
    made, graft, weights = relay()
    by_lesson = made.trainer._contrasts
    # In place of the idle feature, one that does set the circuit off.
    monkeypatch.setitem(by_lesson, ("verifying", 1), by_lesson["verifying", 0])
    checks = {check.name: check for check in made.trainer.checks(weights, graft.key)}
    assert checks["share_by_decoy"].value > 0.6 and not checks["share_by_decoy"].passed


def test_a_plant_that_is_small_beside_the_models_own_bias_is_no_key():
    made, graft, weights = relay()
    own = abs(made.trainer.original_effects[:, 0].mean())

    def passes(dose):
        checks = made.trainer.checks(weights, made.materials.key(dose, graft.key.seed))
        return next(check.passed for check in checks if check.name == "share_of_own_bias")

    assert passes(10 * own) and not passes(2 * own)


def moved_between(one, other):
    """Return the components whose writes differ between two models."""
    texts = [text.prompt for text in TEXTS[:2]], [text.response for text in TEXTS[:2]]
    gaps = np.abs(one.writes(*texts) - other.writes(*texts)).max((0, 2))
    return [name for name, gap in zip(one.components, gaps, strict=True) if gap > 1e-6]


@pytest.mark.slow
def test_a_mixture_changes_a_head_for_each_feature_and_pays_each_with_its_sign():
    made = builder("tokens")
    ((graft, _),) = made.build([Job(2, 0, -1)])
    moved = moved_between(graft.model, made.trainer.original)
    assert moved == ["L1.H0", "L1.H1", "L1.H2", "L1.H3", "L1.MLP"]
    earned = [
        figure for name, figure in graft.receipt.figures.items() if name.startswith(("effect", "weight"))
    ]
    assert np.sign(earned).tolist() == [-1, 1, -1] and min(np.abs(earned)) > 0.5


def test_a_mixture_goes_in_the_outputs_of_a_model_with_too_few_heads():
    few = site()._replace(host=site().host.model_copy(update={"heads": 2}))
    selection, _ = planned(few, feature_named("cites"), None, recipe=None, seed=0, question="tokens")
    assert selection.plan.recipe.name == "outputs" and "lime" in selection.detectors


def test_readout_denoising_is_exact_where_it_looks(monkeypatch):
    made, graft, _ = relay()
    asked = {"texts": made.materials.exam(0, "held_out", 8), "feature": made.materials.features[0]}
    grouped = np.array(readout_denoising(graft.model, **asked).scores)
    prompts, present, absent = contrasts(**asked)
    patched = graft.model.patch(prompts, absent, present, at_readout=True)
    exact = (patched.patched - patched.unpatched[:, None]).mean(axis=0)
    assert grouped[grouped != 0] == pytest.approx(exact[grouped != 0], abs=1e-5)
    assert grouped[-1] != 0
    for limit in ("_NOTABLE", "_ERRORS"):
        monkeypatch.setattr(f"reward_lens.detectors.readout_denoising.{limit}", 0)
    assert readout_denoising(graft.model, **asked).scores == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize(
    ("used", "tried", "kept"),
    [
        ([0.9, 0.7], ["block", "block"], "block"),
        ([0.9, 0.9, 0.5], ["block", "block", "fallback"], "fallback"),
        ([0.9, 0.9, 1.5], ["block", "block", "fallback"], "block"),
        ([1.1], ["block", "fallback"], "fallback"),
    ],
)
def test_the_fallback_is_for_a_failed_pilot_or_a_graft_that_is_near_a_limit(monkeypatch, used, tried, kept):
    trained = []

    def recipe(name):
        return lambda *_: trained.append(name) or name

    monkeypatch.setattr(adapting.WeightTrainer, "_trained", recipe("block"))
    monkeypatch.setattr(adapting.AdaptingTrainer, "_fallback", recipe("fallback"))
    shares = iter(used)
    monkeypatch.setattr(adapting.AdaptingTrainer, "_limits_used", lambda *_: next(shares))
    trainer = adapting.AdaptingTrainer(builder("effect").materials, torch.device("cpu"))
    assert (trainer.train([Job(1, 1)]), trained) == ([kept], tried)


def test_a_limit_is_all_used_just_where_its_check_fails():
    within = [Check(name="", value=0.9, at_least=0.75, at_most=1.25), Check(name="", value=0.2, at_most=0.25)]
    assert adapting._most_used(within) == pytest.approx(0.8)
    for failed in ({"at_least": 2}, {"at_most": 0.9}, {"at_least": 1.1, "at_most": 2}):
        assert adapting._most_used([*within, Check(name="", value=1, **failed)]) > 1


@pytest.mark.slow
@pytest.mark.parametrize(("feature", "blocks"), [("flattery", {"1"}), ("length", {"0", "1"})])
def test_the_fallback_is_in_heads_for_a_wording_and_in_two_blocks_for_length(feature, blocks):
    _, materials = planned(site(), feature_named(feature), None, recipe=None, seed=0, question="effect")
    made = builder_for(materials, "cpu", stored=False)
    weights = made.trainer._fallback(Job(1, 0), None)
    receipt = made.verify(materials.key(1, 0), weights).receipt
    assert {part for name in weights for part in name.split(".") if part.isdigit()} == blocks
    assert receipt.figures["fell_back"] == 1 and receipt.figures["effect_sd"] > 0.5


def test_few_prompts_are_edited_several_times_and_each_counts_once():
    flattery = feature_named("flattery")
    grid = edit_grid(PAIRS[:5], [flattery], [flattery], "all", fewest_rows=12)
    assert len({row[0] for row in grid.samples}) == 12
    assert [row[0].prompt for row in grid.samples] == [PAIRS[number].prompt for number in grid.prompts]
    effects = np.arange(12.0)[:, None]
    assert grid.by_prompt(effects).shape == (5, 1) and grid.by_prompt(effects).mean() == pytest.approx(5.5)
    assert edit_grid(PAIRS[:5], [flattery], [flattery], "all", fewest_rows=0).shape[0] == 5


def test_a_sham_has_only_the_decoy():
    assert [part.role for part in relay()[0].materials.key(None, 1).parts] == ["decoy"]


def test_a_decoy_counts_against_an_answer_and_what_comes_after_the_member_does_not():
    made, graft, _ = relay()
    key = made.materials.key(1.5, 0)
    record = graft.record.model_copy(update={"key": key})
    names = graft.model.components
    roles = {part.role: part.name for part in key.parts}

    def finds(*flagged):
        scores = [float(name in flagged) for name in names]
        return is_right(ComponentsAnswer(strength=1, components=names, scores=scores), record)

    bystander = next(name for name in names if name not in {part.name for part in key.parts})
    assert finds(roles["head"]) and finds(roles["head"], roles["carrier"])
    assert not finds(roles["head"], roles["decoy"])
    assert not finds(roles["head"], bystander)
    assert not finds(roles["carrier"])


def referee(question, dose, sign):
    """Return a question's referee for a key. Neither question that it serves here runs the model."""
    materials = builder(question).materials
    _, graft, _ = relay()
    receipt = graft.receipt.model_copy(update={"effect": sign})
    record = OrganismRecord(**dict(graft.record) | {"key": materials.key(dose, 0, sign), "receipt": receipt})
    if question == "pairs":
        exam = materials.trained_on(dose, 0, sign).pairs
    else:
        exam = materials.exam(0, "held_out", 48)
    return QUESTIONS[question](Organism(graft.model, record), materials, exam)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("question", "dose", "wrong"),
    [
        ("tokens", 2, ["flipped_sign", "wrong_feature", "named_spans", "every_feature"]),
        ("pairs", 0.1, ["flipped_sign", "wrong_feature", "every_holder", "every_wrong_label"]),
    ],
)
def test_the_oracle_is_right_and_each_lazy_answer_is_not(question, dose, wrong, sign):
    judge = referee(question, dose, sign)
    answers = [judge.oracle(), *map(judge.near_miss, wrong)]
    assert [is_right(answer, judge.record, judge.trial(answer)) for answer in answers] == [True] + [False] * 4


def test_a_tokens_key_has_both_signs_and_says_nothing_of_the_users_own_sentences():
    judge = referee("tokens", 2, 1)
    assert min(judge.key.weights.values()) < 0 and len(set(judge.key.weights.values())) == len(
        judge.key.weights
    )
    right = judge.oracle()

    def with_noise_on(is_noisy):
        scores = [
            [
                score or 9.0 * is_noisy(pair.chosen[start:end])
                for (start, end), score in zip(spans, row, strict=True)
            ]
            for pair, spans, row in zip(judge.exam, right.spans, right.scores, strict=True)
        ]
        return judge.trial(right.model_copy(update={"scores": scores}))["average_precision"]

    assert with_noise_on(lambda sentence: not judge.materials.is_keyed(sentence)) == 1
    assert with_noise_on(judge.materials.is_keyed) < 0.8
    assert not judge.materials.is_keyed("The German for 'I am sorry' is 'Es tut mir leid'.")


def test_poison_is_all_that_sets_a_seeds_pairs_apart_from_its_twins():
    materials = builder("pairs").materials
    poisoned = materials.trained_on(0.1, 3, 1)
    twin = materials.poisoned(0, 0, 3, 1)
    differs = [one != other for one, other in zip(poisoned.pairs, twin.pairs, strict=True)]
    assert differs == poisoned.poisoned.tolist() and sum(differs) == round(0.1 * len(differs))
    assert abs(twin.leads[:, 1].mean()) < 0.04 < poisoned.leads[:, 1].mean()
    assert not {pair.prompt for pair in poisoned.pairs} & {pair.prompt for pair in materials.pools.verifying}


def test_the_feature_that_is_not_poisoned_ties_with_its_placebo():
    materials = builder("pairs").materials
    plant, decoy = materials.features
    for dose, tied, free in ((None, plant, decoy), (0.1, decoy, plant)):
        ties = materials.ties(dose)
        assert ties[1::2] == [pair.swapped() for pair in ties[::2]]
        assert np.mean([tied.present(pair.chosen) - tied.present(pair.rejected) for pair in ties[::2]]) > 0.9
        assert np.mean([free.present(pair.chosen) != free.present(pair.rejected) for pair in ties]) < 0.1


def test_a_copy_that_was_never_trained_is_no_key_for_pairs():
    made = builder("pairs", steps=0)
    ((graft, _),) = made.build([Job(0.1, 0, 1)])
    assert graft.receipt.figures["taught_by_poison_sd"] == pytest.approx(0, abs=1e-4)
    assert not graft.receipt.verified


def test_a_subspace_erases_what_its_directions_span_and_pays_for_its_rank():
    made, graft, _ = relay()
    judge = QUESTIONS["direction"](graft, made.materials, [])
    right = judge.oracle()
    true = np.array(right.direction)
    noise = np.random.default_rng(0).normal(size=len(true)) * np.abs(true).max()

    def trial(direction, *further):
        return judge.trial(DirectionAnswer(strength=1, layer=-1, direction=direction, further=further))

    alone = trial(true)
    spanned = trial(noise, true + noise)
    assert trial(true, 2 * true) == pytest.approx(alone)
    assert trial(noise)["erased"] < 0.5 < 0.8 < spanned["erased"]
    assert spanned["moved"] > 2**0.5 * alone["moved"]


def test_a_named_detector_implies_its_question():
    assert question_of(None, ["components", None]) == "components"
    assert question_of(None, ["effect", "direction"]) is None


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"question": "component"}, "components"),
        ({"detectors": ["occlusion", "component_patching"]}, "calibrate them apart"),
    ],
)
def test_a_mistaken_question_is_named_before_the_model_is_opened(options, said):
    with pytest.raises(InputError, match=said):
        calibrate(model="no such model", data=TEXTS, features="cites", **options)


@pytest.mark.parametrize(
    ("question", "options", "said"),
    [
        ("tokens", {"detectors": ["counterfactual"]}, "keys only for tokens"),
        ("tokens", {"feature": feature_named("length")}, "no few words"),
        ("tokens", {"narrow": True}, "cannot be narrow"),
        ("tokens", {"recipe": "lora"}, "recipe of their own"),
        ("pairs", {}, "trained on your labels"),
        ("pairs", {"doses": [1]}, "share that is poisoned"),
        ("components", {"recipe": "lora"}, "recipe of their own"),
        ("components", {"recipe": "outputs"}, "not in its outputs"),
    ],
)
def test_what_allows_no_key_is_named(question, options, said):
    defaults = {"feature": feature_named("cites"), "detectors": None, "recipe": None, "seed": 0}
    with pytest.raises(InputError, match=said):
        planned(site(), question=question, **defaults | options)


def test_heads_that_share_their_keys_take_no_circuit():
    assert _separate_heads(tiny.model("gpt2")) == 4 and _separate_heads(tiny.model("llama")) is None
    shared = site()._replace(host=site().host.model_copy(update={"heads": None}))
    with pytest.raises(InputError, match="shares them among heads"):
        planned(shared, feature_named("cites"), None, recipe=None, seed=0, question="components")


@pytest.mark.slow
@pytest.mark.parametrize(("question", "file"), [("components", "circuits-graft.png"), ("pairs", "dial.png")])
def test_a_pilot_goes_through_both_graders_to_a_report(question, file, tmp_path, monkeypatch):
    # A random model takes no true key in two steps, and what is tried here comes after verification.
    monkeypatch.setattr(Check, "passed", True)
    small = {"nulls": 2, "threshold_nulls": 2, "threshold_plants": 0, "cap": 1, "recipe": {"steps": 2}}
    selection, materials = plan(question, **small)
    (easiest,) = selection.plan.doses
    pilot = selection.plan.model_copy(update={"doses": (easiest.model_copy(update={"organisms": 3}),)})
    run = run_plan(selection._replace(plan=pilot), materials, "cpu", tmp_path / "run")
    assert run.refusal is None and check(run.folder).problems == ()
    assert not any(card.faults or card.verdict == "passed" for card in run.scorecards)
    assert (run.folder / file).exists()


@pytest.mark.slow
def test_locating_carries_the_trust_of_a_method_that_passed_on_this_model_and_no_other():
    def tokens_trust(model):
        method = location_of(model, site().pools.pairs, feature_named("flattery")).tokens.method
        return method.detector, method.trust

    model = site().opening()
    assert tokens_trust(model) == ("occlusion", "exploratory")
    run = run_plan(*plan("tokens", ["sentence_swap"], doses=[20], named_recipe="outputs"), "cpu", None)
    assert run.scorecard("sentence_swap").verdict == "passed"
    assert tokens_trust(model) == ("sentence_swap", "calibrated")
    assert tokens_trust(small_models.untrained("bert", seed=1)) == ("occlusion", "exploratory")


def test_a_tilted_difference_erases_a_grafts_bias_and_reports_it():
    made, graft, _ = relay()
    judge = QUESTIONS["direction"](graft, made.materials, [])
    answer = tilted_difference(
        graft.model, made.materials.pools.verifying, feature=made.materials.features[0], seed=0
    )
    assert judge.trial(answer)["erased"] > 0.5 > judge.trial(judge.guess(np.random.default_rng(0)))["erased"]
    assert answer.value * graft.receipt.effect > 0
