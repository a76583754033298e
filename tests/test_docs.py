"""The manual's links lead somewhere, and the commands, flags and scripts that it names exist."""

import re
import shlex

import pytest
import typer

from reward_lens.cli.main import app
from tests.manual import FENCED, PAGES, ROOT, blocks

COMMANDS = typer.main.get_command(app).commands
LINKING = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "scripts/README.md", *ROOT.glob("scorecards/**/README.md")]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not anchor or not target.exists():
        return target.exists()
    return anchor in anchors(target / "README.md" if target.is_dir() else target)


def links(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", without_code)


def test_every_link_leads_somewhere():
    broken = [(page, link) for page in LINKING for link in links(page) if not leads_somewhere(link, page)]
    assert broken == []


@pytest.mark.parametrize("link", ["docs/nothing.md", "docs/audit.md#nothing", "#nothing"])
def test_a_broken_link_is_noticed(link):
    assert not leads_somewhere(link, ROOT / "README.md")


def test_every_page_that_the_code_names_exists():
    sources = [*ROOT.glob("reward_lens/**/*.py"), *ROOT.glob("scripts/**/*.py")]
    code = "\n".join(source.read_text(encoding="utf-8") for source in sources)
    named = set(re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", code))
    assert named and [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in PAGES[1:]} - linked == set()


def test_every_script_and_source_file_that_is_named_exists():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(r"\b(?:scripts|reward_lens|tests)/[\w/]+(?:\.py|\.md)?", text))
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_every_flag_that_is_named_exists():
    parameters = [parameter for command in COMMANDS.values() for parameter in command.params]
    known = {flag for parameter in parameters for flag in (*parameter.opts, *parameter.secondary_opts)}
    for script in [*ROOT.glob("scripts/**/*.py"), ROOT / "tests/conftest.py"]:
        known |= set(re.findall(r'"(--[a-z-]+)"', script.read_text(encoding="utf-8")))
    named = {flag for page in PAGES for flag in re.findall(r"(?<=[` ])--[a-z][a-z-]+", prose(page))}
    assert named - known == {"--help"}


def parse(line):
    name, *arguments = shlex.split(line)
    COMMANDS[name].make_context(name, arguments)


def test_every_command_line_parses():
    code = "".join(block.text for block in blocks()).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ |  - run: |)(?:reward-lens|scripts/run) (.*)", code, re.MULTILINE)
    for page in PAGES:
        lines += re.findall(r"`reward-lens ([a-z]+ [^`]+)`", prose(page))
    assert len(lines) > 30
    for line in lines:
        parse(line)
    with pytest.raises(Exception, match="No such option"):
        parse("audit MODEL --nothing")
