"""What ships: the scorecards, their index, and the zoo."""

import json
import lzma
import shutil

import pytest

from reward_lens import check, load_pairs, measure
from reward_lens.calibration.identity import identify
from reward_lens.calibration.lineup import resolve
from reward_lens.detectors.counterfactual import counterfactual
from reward_lens.foundry.circuits.blueprints import DOSES
from reward_lens.foundry.families import FAMILIES
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan, load_spec, zoo
from reward_lens.organisms import plant
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import bundled
from scripts.scorecard_pages import RUNS, pages

PUBLISHED = bundled("scorecards")


@pytest.mark.parametrize("name", RUNS)
def test_a_published_run_is_sound_and_has_not_lapsed(name):
    checked, rebuild = check(PUBLISHED / name), f"run python scripts/publish.py {name}"
    assert checked.problems == ()
    if name == "game":
        return
    frozen = checked.run.evidence.frozen
    assert load_plan(RUNS[name].arguments.split()[1]).seats() == frozen.plan.seats(), rebuild
    for entry, tested in zip(frozen.plan.detectors, frozen.identities, strict=True):
        assert identify(resolve(entry.name, entry.parameters), entry.title)[0] == tested, rebuild


def test_the_pages_say_what_the_scorecards_say_in_under_15_megabytes():
    for path, text in pages(PUBLISHED).items():
        assert path.read_text(encoding="utf-8") == text, "run python scripts/publish.py"
    assert sum(path.stat().st_size for path in PUBLISHED.rglob("*")) < 15e6


@pytest.mark.parametrize(
    "spoil", [lambda packed: packed[:-9], lambda packed: lzma.compress(lzma.decompress(packed)[:-1])]
)
def test_spoilt_compressed_evidence_is_named(tmp_path, spoil):
    path = shutil.copytree(PUBLISHED / "cycle", tmp_path / "run") / "answers.jsonl.xz"
    path.write_bytes(spoil(path.read_bytes()))
    assert check(path.parent).problems[0].startswith("answers.jsonl")


def test_the_zoo_covers_every_family_and_circuit_with_receipts_for_its_specs():
    records = {
        name: OrganismRecord.model_validate_json(p.with_suffix(".json").read_bytes())
        for name, p in zoo().items()
    }
    for name, record in records.items():
        spec = load_spec(name)
        assert (
            record.receipt.verified
            and record.receipt.key == Materials(spec).key(spec.dose, spec.seed).digest()
        ), name
    assert len(records) >= 20 and {record.key.family for record in records.values()} == set(FAMILIES)
    assert {record.key.circuit for record in records.values()} == {None, *DOSES}


def test_a_zoo_organism_is_calibrated_out_of_the_box(tmp_path):
    plant("label-bias", out=tmp_path, device="cpu")
    assert "target: flattery" in (tmp_path / "README.md").read_text()
    pairs = load_pairs(tmp_path / "pairs.jsonl")
    found = measure("counterfactual", tmp_path, pairs)
    assert (found.trust, found.detected, found.calibration.regime_match) == ("calibrated", True, "exact")
    assert measure("correlation", tmp_path, pairs).trust == "exploratory"
    assert measure(counterfactual, tmp_path, pairs, feature="emoji").trust == "exploratory"


@pytest.mark.parametrize("field", ["count", "rate", "high"])
def test_an_edited_leaderboard_fails_its_check(tmp_path, field):
    game = json.loads((PUBLISHED / "game/game.json").read_bytes())
    game["leaderboard"][0]["false_accusations"][field] += 1
    (tmp_path / "game.json").write_text(json.dumps(game))
    assert "not the sum of its rounds" in check(tmp_path).problems[0]
