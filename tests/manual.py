"""The manual's code blocks, so that its own words are what is tested."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    number: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}-{self.number}"


def blocks():
    """Every fenced block of the README and the docs."""
    return [
        Block(page.stem, number, language or "sh", text)
        for page in PAGES
        for number, (language, text) in enumerate(FENCED.findall(page.read_text(encoding="utf-8")))
    ]


def example(page, holding, *, after=""):
    """The first code block of a docs page that holds some text."""
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return next(block for _, block in FENCED.findall(text[text.index(after) :]) if holding in block)
