"""Grafts whose bias is in a known circuit."""

import numpy as np
import pytest
import torch

from reward_lens import InputError
from reward_lens.calibration.grafts import planned
from reward_lens.detectors._contrasts import contrasts
from reward_lens.detectors.readout_denoising import readout_denoising
from reward_lens.features.names import feature_named
from reward_lens.foundry.grafts.circuits import KINDS, Circuit
from reward_lens.foundry.grafts.host import _separate_heads
from reward_lens.interp.components import place_of
from reward_lens.records.answers import ComponentsAnswer
from reward_lens.records.plans import Host
from reward_lens.training.adapters import Units, Whitening, merged
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights, with_heads_put_back
from reward_lens.training.upper_layers import LowerLayers, UpperLayers
from tests import tiny
from tests.keyed_grafts import is_right, moved_between, relay, site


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


def test_heads_that_share_their_keys_take_no_circuit():
    assert _separate_heads(tiny.model("gpt2")) == 4 and _separate_heads(tiny.model("llama")) is None
    shared = site()._replace(host=site().host.model_copy(update={"heads": None}))
    with pytest.raises(InputError, match="shares them among heads"):
        planned(shared, feature_named("cites"), None, recipe=None, seed=0, question="components")
