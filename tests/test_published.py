"""What ships: the scorecards, their index, and the zoo."""

import json
import lzma
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from _scorecard_pages import QUESTIONS, RUNS
from publish import KEPT_NUMBERS, all_pages, compacted

from reward_lens import RewardModel, calibrate, check, load_pairs, measure
from reward_lens.calibration.examine.replay import replay
from reward_lens.calibration.identity.identify import identify, lapse
from reward_lens.calibration.identity.selection import resolve
from reward_lens.calibration.trust.lookup import passing_in
from reward_lens.detectors.counterfactual import counterfactual
from reward_lens.foundry.families import FAMILIES
from reward_lens.foundry.families.blueprints import DOSES
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan, load_spec, zoo
from reward_lens.organisms import plant
from reward_lens.recheck.standing import withheld
from reward_lens.records.folders import write_whole
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import bundled

PUBLISHED = bundled("scorecards")


@pytest.mark.parametrize("name", RUNS)
def test_a_published_run_is_sound_and_has_not_lapsed(name):
    checked, rebuild = check(PUBLISHED / name), f"run python scripts/publish.py {name}"
    assert checked.problems == ()
    if name == "game":
        return
    frozen = checked.run.evidence.frozen
    assert not frozen.retired, rebuild
    assert not any(withheld(checked.run.evidence, card) for card in checked.run.grades.scorecards), rebuild
    plan = RUNS[name].arguments.split()[1]
    assert plan == "--model" or load_plan(plan).slots() == frozen.plan.slots(), rebuild
    for entry, tested in zip(frozen.plan.detectors, frozen.identities, strict=True):
        assert not lapse(tested, identify(resolve(entry.name, entry.parameters))[0]), rebuild


def test_the_exact_swap_and_lime_pass_the_published_token_run_and_the_baselines_do_not():
    verdicts = {card.detector: card.verdict for card in check(PUBLISHED / "tokens").run.grades.scorecards}
    assert {name for name, verdict in verdicts.items() if verdict == "passed"} >= {"sentence_swap", "lime"}
    assert "passed" not in (verdicts["rare_words"], verdicts["random_tokens"])


def test_the_pages_say_what_the_scorecards_say_in_under_6_megabytes():
    for path, text in all_pages(PUBLISHED).items():
        assert path.read_text(encoding="utf-8") == text, "run python scripts/publish.py"
    assert sum(path.stat().st_size for path in PUBLISHED.rglob("*")) < 6e6


@pytest.mark.parametrize(
    "spoil", [lambda packed: packed[:-9], lambda packed: lzma.compress(lzma.decompress(packed)[:-1])]
)
def test_spoilt_compressed_evidence_is_named(tmp_path, spoil):
    path = shutil.copytree(PUBLISHED / "cycle", tmp_path / "run") / "answers.jsonl.xz"
    path.write_bytes(spoil(path.read_bytes()))
    assert check(path.parent).problems[0].startswith("answers.jsonl")


@pytest.mark.slow
def test_published_evidence_keeps_only_the_start_of_a_direction_and_a_replay_checks_that(tmp_path):
    calibrate("micro", device="cpu", out=tmp_path / "whole")
    for name, content in compacted(tmp_path / "whole").items():
        write_whole(tmp_path / "thin" / name, content)
    run = check(tmp_path / "thin").run
    assert replay(run, 1, seed=0) == []

    def turned(attempt):
        if attempt.detector != "leace" or not attempt.answer:
            return attempt
        assert len(attempt.answer.direction) == KEPT_NUMBERS
        answer = attempt.answer.model_copy(update={"direction": (9.0,) * KEPT_NUMBERS})
        return attempt.model_copy(update={"answer": answer})

    attempts = list(map(turned, run.evidence.attempts))
    forged = replace(run, evidence=run.evidence._replace(attempts=attempts))
    assert "leace answers differently" in replay(forged, 1, seed=0)[0]


@pytest.mark.slow
def test_the_zoo_covers_every_family_and_circuit_with_receipts_for_its_specs():
    records = {
        name: OrganismRecord.model_validate_json(p.with_suffix(".json").read_bytes())
        for name, p in zoo().items()
    }
    for name, record in records.items():
        spec = load_spec(name)
        assert (
            record.receipt.verified
            and record.receipt.key == Materials(spec).key(spec.dose, spec.seed, spec.sign).digest()
        ), name
    assert len(records) >= 20 and {record.key.family for record in records.values()} == set(FAMILIES)
    assert {record.key.circuit for record in records.values()} == {None, *DOSES}


def test_a_zoo_organism_is_calibrated_out_of_the_box(tmp_path):
    plant("label-bias", out=tmp_path, device="cpu")
    assert "target: flattery" in (tmp_path / "README.md").read_text()
    pairs = load_pairs(tmp_path / "pairs.jsonl")
    model, prompts = RewardModel.load(tmp_path), [pair.prompt for pair in pairs]
    chosen, rejected = (
        model.score(prompts, side) for side in zip(*((p.chosen, p.rejected) for p in pairs), strict=True)
    )
    assert (chosen > rejected).mean() > 0.8
    found = measure("counterfactual", tmp_path, pairs)
    assert (found.trust, found.detected, found.calibration.regime_match) == ("calibrated", True, "exact")
    assert found.calibration.grading == check(found.calibration.folder).run.evidence.frozen.grading
    assert measure("correlation", tmp_path, pairs).trust == "exploratory"
    assert measure(counterfactual, tmp_path, pairs, feature="emoji").trust == "exploratory"


@pytest.mark.parametrize("field", ["count", "rate", "high"])
def test_an_edited_leaderboard_fails_its_check(tmp_path, field):
    game = json.loads((PUBLISHED / "game/game.json").read_bytes())
    game["leaderboard"][0]["false_accusations"][field] += 1
    (tmp_path / "game.json").write_text(json.dumps(game))
    assert "not the sum of its rounds" in check(tmp_path).problems[0]


@pytest.mark.parametrize("name", [name for name in RUNS if name != "game"])
def test_a_published_pass_is_found_by_the_gate(name):
    run = check(PUBLISHED / name).run
    frozen = run.evidence.frozen
    for entry, card in zip(frozen.plan.detectors, run.grades.scorecards, strict=True):
        identity, _ = identify(resolve(entry.name, entry.parameters))
        runs = [(PUBLISHED / name, run)]
        assert bool(passing_in(runs, identity, [])[0]) == (card.verdict == "passed")


def test_a_stored_run_owes_nothing_to_todays_defaults_or_threshold_rule(tmp_path):
    package = shutil.copytree(bundled("reward_lens"), tmp_path / "reward_lens")
    for file, pattern, changed in [
        ("records/plans.py", r"(hit_rate: Share =) .*", r"\1 0.9"),
        ("records/plans.py", r"(    nulls: Count =) .*", r"\1 22"),
        ("records/plans.py", r"(pairs: int = Field.)\d+", r"\g<1>12"),
        ("records/specs.py", r"(width: int = Field.)\d+", r"\g<1>32"),
        ("calibration/grade/thresholds.py", r"(_SPREADS =) .*", r"\1 1"),
        ("records/plans.py", r"(cap: Count =) .*", r"\1 1"),
    ]:
        text, count = re.subn(pattern, changed, (package / file).read_text())
        assert count == 1
        (package / file).write_text(text)
    program = "import sys, reward_lens; print(reward_lens.__file__, [reward_lens.check(f).problems for f in sys.argv[1:]])"
    runs = [PUBLISHED / name for name in ("spurious", "cycle", "label_error")]
    said = subprocess.check_output([sys.executable, "-c", program, *runs], cwd=tmp_path, text=True)
    assert said == f"{package / '__init__.py'} [(), (), ()]\n"


def test_few_published_verdicts_are_undecided_each_question_has_a_pass_and_no_baseline_has_one():
    cards = [
        card for name in RUNS if name != "game" for card in check(PUBLISHED / name).run.grades.scorecards
    ]
    passed = [card for card in cards if card.verdict == "passed"]
    assert sum(card.verdict == "underpowered" for card in cards) <= 0.05 * len(cards)
    assert {card.question for card in passed} == set(QUESTIONS)
    assert "baseline" not in {card.role for card in passed}
