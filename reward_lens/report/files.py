"""Saving a page as files: one HTML report that needs no network, its figures, and its rows."""

import base64
import csv
import io
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reward_lens.records.folders import write_whole
from reward_lens.report import widths
from reward_lens.report.answering import CARE, SHIP, STOP, WAIT, stance_of
from reward_lens.report.page import Page
from reward_lens.report.terminal import harmless

REPORT = "report.html"
ROWS = "results.csv"
_MOODS = {STOP: "stop", WAIT: "unsure", CARE: "unsure", SHIP: "ship"}
_IMAGE_KINDS = ("png", "pdf")
# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_result(result: Any, path: Path) -> None:
    """Write a result as JSON to `path`, and the files of its report beside it."""
    write_whole(path, result.model_dump_json(indent=1).encode() + b"\n")
    for name, content in report_files(result.page()).items():
        write_whole(path.with_name(name), content)


def report_files(page: Page) -> dict[str, bytes]:
    """Return the content of each file of a page's report, by its name."""
    files = _images(page, _IMAGE_KINDS)
    files[REPORT] = _rendered(page, files, whole_document=True).encode()
    files[ROWS] = _csv(page.data)
    return files


def files_of(*pictures: str) -> list[str]:
    """Return the names of the files that a report with these pictures writes."""
    images = [f"{name}.{kind}" for name in pictures for kind in _IMAGE_KINDS]
    return [REPORT, ROWS, *images]


def html(page: Page) -> str:
    """Return a page as a piece of HTML for a notebook. Its styles reach nothing outside it."""
    return _rendered(page, _images(page, ["png"]), whole_document=False)


def _images(page: Page, kinds: Sequence[str]) -> dict[str, bytes]:
    """Draw each picture of a page, and return it as a file of each kind, by the file's name."""
    if not page.pictures:
        return {}
    from reward_lens.report.figures import image

    images = {}
    for picture in page.pictures:
        figure = picture.draw()
        for kind in kinds:
            images[f"{picture.name}.{kind}"] = image(figure, kind)
    return images


def _rendered(page: Page, images: Mapping[str, bytes], *, whole_document: bool) -> str:
    """Return a page as HTML, with its pictures embedded."""
    pictures = []
    for picture in page.pictures:
        png = images[f"{picture.name}.png"]
        pictures.append((picture.caption, base64.b64encode(png).decode(), _width_in_pixels(png)))
    from jinja2 import Environment, PackageLoader

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: harmless(value) if type(value) is str else value,
    )
    templates.tests["short"] = widths.is_short
    templates.globals |= {"least_width": widths.least_width, "steps": widths.STEPS}
    advice, command = _next_step_apart(page.next_step)
    return templates.get_template("report.html.jinja").render(
        page=page,
        pictures=pictures,
        whole=whole_document,
        mood=_MOODS.get(stance_of(page.verdict), ""),
        advice=advice,
        command=command,
    )


def _next_step_apart(next_step: str) -> tuple[str, str]:
    """Return the advice of a next step, and the command that it ends with, if any."""
    advice, *command = re.split(r"(?<=: )(?=reward-lens |pytest )", next_step, maxsplit=1)
    return advice, "".join(command)


def _width_in_pixels(png: bytes) -> int:
    """Read a PNG's width from its header, where it is bytes 16 to 20."""
    return struct.unpack(">I", png[16:20])[0]


def _csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Return rows as a CSV file, with a column for every field that any of them has."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _never_a_formula(value) for name, value in row.items()})
    return text.getvalue().encode()


def _never_a_formula(value: object) -> object:
    """Return a cell with an apostrophe before it, if a spreadsheet would otherwise run it."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
