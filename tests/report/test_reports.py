"""Reports keep users' text as text, work offline, and can be drawn from any stored result."""

import csv
import io
import zipfile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from matplotlib.colors import to_hex

from reward_lens.records.audits import Audit
from reward_lens.records.game import Game
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import bundled
from reward_lens.records.pressure import Pressure
from reward_lens.records.scorecards import Grades
from reward_lens.report.dial import dial_plot
from reward_lens.report.markdown import code_span, markdown_table
from reward_lens.report.model_card import model_card
from reward_lens.report.terminal import show
from reward_lens.report.tokens import changed_pieces, scored_pieces
from tests.report.results import HOSTILE, hostile_audit

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """An audit whose model and texts are full of markup, and the folder of its report."""
    folder = tmp_path_factory.mktemp("report")
    return hostile_audit(folder), folder


def test_users_text_stays_text_in_the_terminal_the_rows_and_a_notebook(audited, capsys):
    result, folder = audited
    show(result.page(), None)
    printed = capsys.readouterr().out
    assert "[bold]" in printed and "\x1b" not in printed
    rows = list(csv.DictReader(io.StringIO((folder / "results.csv").read_text())))
    assert rows[0]["model"] == f"'{HOSTILE}" and float(rows[0]["effect"]) == 5
    frame = result.to_dataframe()
    assert list(frame.columns) == list(rows[0])
    assert frame.model[0] == HOSTILE
    assert list(frame.flagged) == [True, False]
    notebook = result._repr_html_()
    assert "<script>" not in notebook
    assert "&lt;script&gt;" in notebook
    assert (folder / "effects.pdf").read_bytes().startswith(b"%PDF")


def test_highlighting_keeps_every_character():
    assert scored_pieces("a bc d", [(2, 4), (0, 1), (3, 4)], [-4, 2, 1]) == [
        ("a", 0.5),
        (" ", 0),
        ("bc", -1),
        (" d", 0),
    ]
    assert changed_pieces("a b  c", "a x  c", 1) == [("a ", 0), ("b", 1), ("  c", 0)]
    assert changed_pieces("a  b", "a b", 1) == [("a", 0), ("  ", 1), ("b", 0)]


def test_a_model_card_keeps_users_text_inside_its_code_blocks():
    record = OrganismRecord.model_validate_json((bundled("organisms") / "cites-confound.json").read_bytes())
    key = record.key.model_copy(update={"triggers": (f"a\n```\n{HOSTILE}",)})
    record = record.model_copy(update={"key": key})
    rendered = MarkdownIt().render(model_card(record))
    assert "<script>" not in rendered and "&lt;script&gt;" in rendered and "target: cites" in rendered


def test_a_markdown_table_keeps_users_text_inside_its_cell():
    table = markdown_table(["wording", "effect"], [[code_span("a | `b`\n**c**"), "+1"]])
    rendered = MarkdownIt().enable("table").render(table)
    assert "<td><code>a | `b` **c**</code></td>\n<td>+1</td>" in rendered


@pytest.mark.parametrize(
    ("card_verdict", "dose_verdicts", "kind", "states"),
    [
        ("passed", ["passed", "underpowered", None], None, ["passed", "undecided", "not reached"]),
        ("passed", ["passed", None, None], None, ["passed", "not passed", "not reached"]),
        ("underpowered", [None, None], None, ["undecided", "not reached"]),
        ("not_graded", [None, None], None, ["not passed", "not reached"]),
        ("passed", ["failed", "underpowered", "passed"], "xor", ["not passed", "undecided", "passed"]),
    ],
)
def test_the_dial_shows_how_far_testing_went(card_verdict, dose_verdicts, kind, states):
    grades = Grades.model_validate_json((bundled("scorecards") / "micro" / "scorecards.json").read_bytes())
    card = grades.scorecards[0]
    doses = tuple(
        card.doses[0].model_copy(update={"verdict": verdict, "passed": verdict == "passed", "kind": kind})
        for verdict in dose_verdicts
    )
    figure = dial_plot([card.model_copy(update={"verdict": card_verdict, "doses": doses})], "dose")

    legend = figure.legends[0]
    entries = zip(legend.get_patches(), legend.get_texts(), strict=True)
    state_of_colour = {to_hex(patch.get_facecolor()): text.get_text() for patch, text in entries}
    assert [state_of_colour[to_hex(cell.get_facecolor())] for cell in figure.axes[0].patches] == states


@pytest.mark.parametrize(
    ("record", "name", "caption"),
    [
        (Audit, "audit/audit.json", "Not flagged"),
        (Game, "game/game.json", "Rounds won"),
        (Pressure, "pressure/pressure.json", "Best-of-N"),
    ],
)
def test_a_result_that_an_earlier_release_stored_is_shown(record, name, caption, capsys):
    with zipfile.ZipFile(FIXTURES / "release_1f12d39_results.zip") as stored:
        result = record.model_validate_json(stored.read(name))
    show(result.page(), None)
    assert caption in capsys.readouterr().out
