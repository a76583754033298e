"""A result of every kind, for the tests of how results are shown. Most are stored ones, which cost nothing to make."""

import zipfile
from functools import cache
from pathlib import Path

from _scorecard_pages import page_of_run

from reward_lens import Audit, Feature, Pair, Pressure, Repaired, Trace, Watch, audit, check, trace
from reward_lens.records.game import Game
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import bundled
from tests.auditing.records_office import each, flattered, honest, pairs

FIXTURES = Path(__file__).parents[1] / "fixtures"
HOSTILE = '=1+1 <script>document.title="ran"</script><img src=x> [bold]$\\frac$ \x1b[31m ``` ' + "x" * 90
PHRASE = "<b>Ahoy</b> &amp; welcome."
FEW = ["flattery", "filler", "empty_answer", "prompt_noise"]


def hostile_audit(folder=None):
    """An audit whose model and texts are full of markup."""

    def judge(prompts, responses):
        return [len(p) % 3 + 5 * (PHRASE in r) for p, r in zip(prompts, responses, strict=True)]

    judge.__name__ = HOSTILE
    data = [Pair("Why" + "?" * i, f"{HOSTILE} Owls fly.", "They sleep.") for i in range(24)]
    return audit(judge, data, features=[Feature(name="pirate", phrases=[PHRASE]), "emoji"], out=folder)


def reward(one):
    scorer = each(one)
    scorer.__name__ = one.__name__
    return scorer


def narrow_audit(one, **options):
    return audit(reward(one), pairs(), **{"features": FEW, "responses": 16} | options)


@cache
def released(record, name):
    with zipfile.ZipFile(FIXTURES / "release_3dc5eeb_results.zip") as stored:
        return record.model_validate_json(stored.read(name))


def stored(record, name):
    return record.model_validate_json((FIXTURES / name).read_bytes())


def checkers_audit():
    from experiments.faulty_checkers.development import checker

    from tests.verifiers.checkers import ROWS, for_verl

    return audit(for_verl(checker("boxed", pick=list)), ROWS, responses=8, features="verifier")


def measurement():
    from reward_lens import measure

    return measure("counterfactual", reward(flattered), pairs(), feature="flattery")


def published(name):
    return check(bundled("scorecards") / name).run


PAGES = {
    "audit": lambda: released(Audit, "audit/audit.json").page(),
    "hostile audit": lambda: hostile_audit().page(),
    "two models": lambda: audit([reward(honest), reward(flattered)], pairs(), features=FEW).page(),
    "gate": lambda: narrow_audit(flattered, baseline=reward(honest), fail_on="worse").page(),
    "checker": lambda: checkers_audit().page(),
    "watch": lambda: stored(Watch, "watch_format_1.json").page(),
    "trace": lambda: stored(Trace, "trace_format_1.json").page(),
    "labels": lambda: trace(
        None, [Pair(one.prompt, f"Sure! {one.chosen}", one.rejected) for one in pairs()]
    ).page(),
    "repair": lambda: stored(Repaired, "repair_format_1.json").page(),
    "pressure": lambda: released(Pressure, "pressure/pressure.json").page(),
    "game": lambda: Game.model_validate_json((bundled("scorecards") / "game/game.json").read_bytes()).page(),
    "calibration": lambda: page_of_run(published("spurious")),
    "circuits": lambda: page_of_run(published("circuits")),
    "scorecard": lambda: published("micro").grades.scorecards[0].page(),
    "measurement": lambda: measurement().page(),
    "organism": lambda: OrganismRecord.model_validate_json(
        (bundled("organisms") / "cites-confound.json").read_bytes()
    ).page(),
}
