import re
from pathlib import Path


def example(page, holding, *, after=""):
    """The first code block of a docs page that holds some text, so that the manual's own words are tested."""
    text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w*\n(.*?)```", text[text.index(after) :], re.DOTALL)
    return next(block for block in blocks if holding in block)
