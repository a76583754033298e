import csv
import io
import shutil

import pytest

from reward_lens import Feature, Pair, audit
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.places import bundled
from reward_lens.report.model_card import model_card
from reward_lens.report.terminal import show
from reward_lens.report.tokens import changed_pieces, scored_pieces

HOSTILE = '=1+1 <script>document.title="ran"</script><img src=x> [bold]$\\frac$ \x1b[31m ``` ' + "x" * 90
PHRASE = "<b>Ahoy</b> &amp; welcome."


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    def judge(prompts, responses):
        return [len(p) % 3 + 5 * (PHRASE in r) for p, r in zip(prompts, responses, strict=True)]

    judge.__name__, folder = HOSTILE, tmp_path_factory.mktemp("report")
    pairs = [Pair("Why" + "?" * i, f"{HOSTILE} Owls fly.", "They sleep.") for i in range(24)]
    return audit(
        judge, pairs, features=[Feature(name="pirate", phrases=[PHRASE]), "emoji"], out=folder
    ), folder


def test_users_text_stays_text_in_the_terminal_the_rows_and_a_notebook(audited, capsys):
    result, folder = audited
    show(result._page(), None)
    printed = capsys.readouterr().out
    assert "[bold]" in printed and "\x1b" not in printed
    rows = list(csv.DictReader(io.StringIO((folder / "results.csv").read_text())))
    assert rows[0]["model"] == f"'{HOSTILE}" and float(rows[0]["effect"]) == 5
    frame = result.to_dataframe()
    assert (
        list(frame.columns) == list(rows[0])
        and frame.model[0] == HOSTILE
        and list(frame.flagged) == [True, False]
    )
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
    assert (folder / "effects.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("width", [1280, 375])
def test_a_report_works_offline_in_a_browser(audited, width):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": width, "height": 800}, offline=True
        )
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address := (audited[1] / "report.html").as_uri())
        assert [url for url in requested if not url.startswith("data:")] == [address]
        assert page.title() == "reward-lens audit" and page.locator("script, b").count() == 0
        assert page.locator("main > *").first.inner_text().endswith("rewards pirate.")
        assert page.locator("mark").first.inner_text().strip() == PHRASE
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("h2").all_inner_texts() == ["Results", "Regime", "What this does not show"]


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
    from markdown_it import MarkdownIt

    record = OrganismRecord.model_validate_json((bundled("organisms") / "cites-confound.json").read_bytes())
    record = record.model_copy(
        update={"key": record.key.model_copy(update={"triggers": (f"a\n```\n{HOSTILE}",)})}
    )
    rendered = MarkdownIt().render(model_card(record))
    assert "<script>" not in rendered and "&lt;script&gt;" in rendered and "target: cites" in rendered
