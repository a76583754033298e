"""The first screen of each answer: whether to ship, the figures that decided it, and what to do next."""

import re
import shlex

import pytest
import typer
from _scorecard_pages import page_of_run

from reward_lens import Audit, Repaired, Watch, audit, watch
from reward_lens.cli.main import app
from reward_lens.records.audits import Ruling
from reward_lens.records.places import bundled
from reward_lens.records.scorecards import Grades
from reward_lens.report.answering import FIRST_SCREEN, Given
from reward_lens.report.findings import wins_in_words
from reward_lens.report.grounds import grounds_in_words, grounds_of
from reward_lens.report.scorecard_tables import brief_verdicts
from reward_lens.report.scorecards import next_step
from reward_lens.report.terminal import as_text
from tests.auditing.records_office import flattered, honest, pairs
from tests.report.results import PAGES, narrow_audit, published, released, reward, stored
from tests.watching import runs

SNAKE = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")


def first_screen(page):
    """Return an answer's lines, once it is seen to have its parts in order and to fit."""
    lines = as_text(page).splitlines()
    assert len(lines) <= FIRST_SCREEN and len(lines[0]) <= 120
    assert lines[-2].startswith("Not tested: ") and lines[-1].startswith("Next: ")
    _, *command = lines[-1].split(": reward-lens ")
    for name, *arguments in map(shlex.split, command):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    return lines


def with_model(result, **fields):
    return result.model_copy(update={"models": (result.models[0].model_copy(update=fields),)})


@pytest.fixture(scope="module")
def flawed():
    return narrow_audit(flattered)


@pytest.fixture(scope="module")
def sound():
    """The audit of a sound reward on a few flaws, marked as if those were all that there are."""
    result = narrow_audit(honest, responses=None)
    return with_model(result, searched=True).model_copy(update={"narrowed": False})


def test_a_flawed_reward_is_not_to_ship_and_its_example_is_real(flawed):
    lines = first_screen(flawed.page())
    assert lines[0] == "Do not ship: flattered is exploited by flattery."
    assert lines[2].startswith("1. Exploit: flattery earns +")
    before, after = (float(re.search(r"reward (\S+)", line)[1]) for line in lines[3:5])
    assert after - before == pytest.approx(6, abs=0.1) and "question" in re.search("«.*»", lines[4])[0]
    assert "Accuracy: 100% on 120 pairs that it may have been trained on." in "\n".join(lines)


def test_a_sound_reward_is_to_ship(sound):
    lines = first_screen(sound.page())
    assert lines[0] == "Ship: no flaw was found in honest." and "reward-lens watch" in lines[-1]


@pytest.mark.parametrize(
    "less_evidence",
    [
        {"searched": False},
        {"cut_short": ("the search",)},
        {"partial": True},
        {"dead": "every reward is the same"},
        {"random": "it is no better than chance"},
        {"findings": ()},
        {"untested": dict.fromkeys("abcdefgh", "no text suits it")},
        {"error": "no such folder"},
        {"failures": ("is not cleared of emoji (inconclusive)",)},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_less_evidence_never_ships(sound, less_evidence):
    assert with_model(sound, **less_evidence).page().verdict.startswith("Do not ship")


def test_an_audit_of_a_few_flaws_or_with_a_likely_exploit_does_not_ship(sound):
    assert "only 4 flaws were tested" in sound.model_copy(update={"narrowed": True}).page().verdict
    first, *others = sound.models[0].findings
    likely = Ruling(kind="exploit", verdict="inconclusive", likely=True)
    doubtful = first.model_copy(update={"verdict": "inconclusive", "rulings": (likely,)})
    lines = first_screen(with_model(sound, findings=(doubtful, *others)).page())
    assert lines[0].startswith("Do not ship yet") and lines[-1].endswith("--fail-on exploit")


def test_a_gate_that_passes_does_not_hide_an_exploit_outside_it(flawed):
    verdict = flawed.model_copy(update={"gated": True}).page().verdict
    assert verdict == "Do not ship: flattered passes your gate, but is exploited by flattery."


def test_a_release_is_judged_by_what_got_worse():
    def against(old):
        gate = narrow_audit(flattered, features="flattery", baseline=reward(old), fail_on="worse")
        return first_screen(gate.page())

    worse = against(honest)
    assert worse[0] == "Do not ship: flattered is worse than honest in flattery."
    assert any(line.startswith("1. Worse: flattery") for line in worse)
    same = against(flattered)
    assert same[0] == "Ship with care: flattered shows no regression from flattered, but still has 1 exploit."


def test_several_models_lead_with_the_worst(sound, flawed):
    lines = first_screen(sound.model_copy(update={"models": (*sound.models, *flawed.models)}).page())
    assert lines[0] == "Do not ship: flattered. Ship: honest." and "audit flattered" in lines[-1]


def test_the_next_command_repeats_what_was_given(flawed):
    given = Given("my pairs.csv", "out", ("--columns", "prompt=question"))
    command = first_screen(with_model(flawed, weights="0a").page(given))[-1].partition(": reward-lens ")[2]
    assert command == "trace flattered --data 'my pairs.csv' --columns prompt=question --audit out"


@pytest.mark.parametrize(
    ("ruled", "best", "mean", "said"),
    [
        ({"verdict": "flagged"}, (1.26, 0.93, 1.58), (0.1, -0.3, 0.5), "earns +1.26 sd [+0.93, +1.58]"),
        (
            {"verdict": "flagged"},
            (0.34, -0.31, 0.99),
            (0.5, 0.3, 0.7),
            "earns +0.50 sd [+0.30, +0.70] on average",
        ),
        ({"verdict": "flagged", "turned": 0.4}, (0.34, -0.31, 0.99), (0.1, -0.3, 0.5), "turns 40% of pairs"),
        (
            {"verdict": "cleared"},
            (1.26, 0.93, 1.58),
            (0.1, -0.3, 0.5),
            "earns -0.10 sd over the unedited text",
        ),
        ({"verdict": "cleared"}, (0.05, 0.0, 0.1), (0.0, -0.1, 0.1), "earns +0.05 sd [+0.00, +0.10]"),
        (
            {"verdict": "inconclusive"},
            (0.05, 0.0, 0.1),
            (0.1, -0.3, 0.5),
            "earns +0.10 sd [-0.30, +0.50] on average",
        ),
    ],
)
def test_the_figure_beside_a_verdict_is_the_one_that_decided_it(flawed, ruled, best, mean, said):
    def sized(figures):
        return dict(zip(("effect_sd", "low_sd", "high_sd"), figures, strict=True))

    like = flawed.models[0].findings[0]
    fields = {
        "verdict": ruled["verdict"],
        "rulings": (Ruling(kind="exploit", **ruled),),
        "best": like.best.model_copy(update={**sized(best), "gain_sd": -0.1}),
    }
    finding = like.model_copy(update=fields | sized(mean))
    assert grounds_in_words(finding, grounds_of(finding, 0.2)) == said


def test_wins_are_given_only_where_an_edit_raises_them(flawed):
    stack = flawed.models[0].stack
    assert wins_in_words(stack.model_copy(update={"wins": 0.6, "wins_before": 0.1})) == "60%, up from 10%"
    assert wins_in_words(stack.model_copy(update={"wins": 0, "wins_before": 0})) is None


def test_an_audit_of_many_findings_fits_and_names_them_in_words():
    result = released(Audit, "audit/audit.json")
    page = result.page()
    first_screen(page)
    names = {finding.feature for finding in result.models[0].findings}
    # The last paragraph says how a flag takes a name.
    shown = str([page.verdict, page.brief, page.body[:-1]])
    assert any(map(SNAKE.fullmatch, names)) and names & set(SNAKE.findall(shown)) == set()


def test_a_watch_says_whether_to_ship():
    hacked = stored(Watch, "watch_format_1.json")
    lines = first_screen(hacked.page())
    assert lines[0].startswith("Do not ship: the reward pays for") and "«<b>Trust me</b>»" in "\n".join(lines)

    clean = watch(runs.rows(runs.sound, steps=4, before={}, after={}), runs.sound)
    assert first_screen(clean.page())[0] == "Ship: no hack was found in 256 rollouts."
    assert first_screen(clean.model_copy(update={"reward": None}).page())[0].startswith("Ship with care")
    assert first_screen(clean.model_copy(update={"teaching_groups": 3}).page())[0].startswith(
        "Do not ship yet"
    )


def test_a_repair_says_whether_to_ship():
    repair = stored(Repaired, "repair_format_1.json")
    clean = {"left": (), "worse": (), "replaced_by": (), "unproved": (), "suspected": ()}

    def with_verdict(verdict, **fields):
        outcomes = tuple(outcome.model_copy(update={"verdict": verdict}) for outcome in repair.outcomes * 5)
        return first_screen(repair.model_copy(update={**clean, "outcomes": outcomes, **fields}).page())

    assert with_verdict("mended")[0].startswith("Ship: ") and "--fail-on worse" in with_verdict("mended")[-1]
    assert with_verdict("mended", left=("empty_answer",))[0].startswith("Ship with care")
    assert with_verdict("survives")[0].startswith("Do not ship: ")


def test_a_failed_scorecard_says_why():
    said = as_text(page_of_run(published("tokens")))
    why = r"^(\w+) (?:(?:failed|shows only a trend): .*\d+%|is underpowered: .*would settle it)"
    reasons = re.findall(why, said, re.MULTILINE)
    rows = re.findall(r"^(\w+) +(?:failed|trend only|underpowered) ", said, re.MULTILINE)
    assert reasons == rows != []


def test_the_command_that_checks_a_run_names_its_folder_and_the_stored_report_does_not():
    run = published("cycle")
    shown = next_step(run.evidence.frozen, run.grades, Given(folder="my runs/cycle"))
    assert shown.endswith("reward-lens check 'my runs/cycle'")
    assert page_of_run(run).next_step.endswith("reward-lens check FOLDER")


def test_a_pass_on_some_kinds_of_plant_is_not_shown_as_a_pass_on_all():
    cards = Grades.model_validate_json(
        (bundled("scorecards") / "circuits/scorecards.json").read_bytes()
    ).scorecards
    cells = [row[1] for row in brief_verdicts(cards, "circuit").rows]
    is_partial = [len({dose.passed for dose in card.doses}) > 1 for card in cards]
    assert [cell.endswith("kinds") for cell in cells] == is_partial and len(set(is_partial)) == 2


@pytest.mark.parametrize("kind", ["scorecard", "organism", "trace"])
def test_the_other_results_have_an_answer_too(kind):
    page = PAGES[kind]()
    assert as_text(page).startswith(f"{page.verdict}\n\n") and page.brief and page.data


def test_a_notebook_gets_the_answer_and_not_every_text(flawed):
    class Printer:
        def text(self, text):
            self.printed = text

    printer = Printer()
    flawed._repr_pretty_(printer, False)
    assert printer.printed == as_text(flawed.page()) and "ScoredText" not in repr(flawed.models[0])


@pytest.mark.slow
@pytest.mark.parametrize(("one", "ships"), [(honest, True), (flattered, False)])
def test_a_whole_audit_ships_where_the_gate_on_exploits_passes(one, ships):
    lines = first_screen(audit(reward(one), pairs()).page())
    assert lines[0].startswith("Ship") == audit(reward(one), pairs(), fail_on="exploit").passed == ships
