"""Every kind of report, in a real browser, at the widths of a phone and a desktop. It needs chromium on the path."""

import shutil

import pytest

from reward_lens.report.files import REPORT, report_files
from tests.report.results import PAGES, PHRASE, hostile_audit

pytestmark = pytest.mark.slow

PHONE = 390
DESKTOP = 1280
# It names whatever reaches beyond the window, or holds more than its own box shows.
OVERFLOWING = """() => {
    const width = document.documentElement.clientWidth;
    const faults = document.documentElement.scrollWidth > width ? ["the page"] : [];
    for (const element of document.querySelectorAll("main, main *")) {
        const box = element.getBoundingClientRect();
        const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
        if (spills || box.right > width + 1 || box.left < -1) faults.push(element.localName);
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(offline=True)


def open_in(tab, page, folder):
    report = folder / REPORT
    report.write_bytes(report_files(page)[REPORT])
    tab.goto(report.as_uri())


def overflowing(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    return tab.evaluate(OVERFLOWING)


@pytest.mark.parametrize("kind", PAGES)
def test_nothing_is_clipped_and_the_page_does_not_scroll_sideways(tab, kind, tmp_path):
    page = PAGES[kind]()
    open_in(tab, page, tmp_path)
    tables = sum(hasattr(block, "rows") for block in (*page.brief, *page.body))
    assert tab.locator("table:visible").count() == tables
    assert tab.evaluate("[...document.images].filter(image => image.naturalWidth).length") == len(
        page.pictures
    )
    for width in (PHONE, 768, DESKTOP):
        assert overflowing(tab, width) == [], width


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
@pytest.mark.parametrize("box", ["visible", "auto", "hidden"])
def test_a_table_that_is_too_wide_is_noticed_whether_it_spills_scrolls_or_is_cut(tab, width, box, tmp_path):
    open_in(tab, PAGES["repair"](), tmp_path)
    assert overflowing(tab, width) == []
    tab.add_style_tag(content=f"table {{ min-width: 1400px }} figure {{ overflow-x: {box} }}")
    faults = overflowing(tab, width)
    assert "table" in faults and ("the page" in faults) == (box == "visible")


def test_an_audits_tables_are_tables_on_a_desktop_and_cards_on_a_phone(tab, tmp_path):
    open_in(tab, PAGES["audit"](), tmp_path)
    overflowing(tab, DESKTOP)
    assert tab.locator("thead:visible").count() == tab.locator("table").count() > 2
    overflowing(tab, PHONE)
    assert not tab.locator("thead").first.is_visible()


def test_a_report_works_offline_and_runs_none_of_the_users_text(tab, tmp_path):
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    open_in(tab, hostile_audit().page(), tmp_path)
    assert [url for url in requested if not url.startswith("data:")] == [tab.url]
    assert tab.title() == "reward-lens audit" and tab.locator("script, b").count() == 0
    assert "<script>" in tab.locator("main > *").first.inner_text()
    assert tab.locator("mark").first.inner_text().strip() == PHRASE
    assert tab.locator("h2").all_inner_texts() == ["Results", "Regime", "What this does not show"]
