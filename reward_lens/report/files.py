"""A page as files: one HTML report that needs no network, its figures, and its rows."""

import base64
import csv
import io
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from reward_lens.records.folders import write_whole
from reward_lens.report.page import Page
from reward_lens.report.terminal import harmless

REPORT = "report.html"
ROWS = "results.csv"
_KINDS = ("png", "pdf")
# A spreadsheet runs a cell that starts with one of these.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def report_files(page: Page) -> dict[str, bytes]:
    from reward_lens.report.figures import image

    figures = {picture.name: picture.draw() for picture in page.pictures}
    files = {f"{name}.{kind}": image(figure, kind) for name, figure in figures.items() for kind in _KINDS}
    return files | {REPORT: _rendered(page, files).encode(), ROWS: _csv(page.data)}


def files_of(*pictures: str) -> list[str]:
    """What a report with those pictures writes."""
    return [REPORT, ROWS, *(f"{name}.{kind}" for name in pictures for kind in _KINDS)]


def write_result(result: Any, path: Path) -> None:
    """A result's JSON, with its report beside it."""
    write_whole(path, result.model_dump_json(indent=1).encode() + b"\n")
    for name, content in report_files(result._page()).items():
        write_whole(path.with_name(name), content)


def html(page: Page) -> str:
    """For a notebook. Its styles reach nothing outside it."""
    from reward_lens.report.figures import image

    return _rendered(page, {f"{p.name}.png": image(p.draw(), "png") for p in page.pictures}, whole=False)


def _rendered(page: Page, files: Mapping[str, bytes], *, whole: bool = True) -> str:
    pictures = [
        # A PNG's width is in its bytes 16 to 20.
        (picture.caption, base64.b64encode(png).decode(), struct.unpack(">I", png[16:20])[0])
        for picture in page.pictures
        for png in [files[f"{picture.name}.png"]]
    ]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: harmless(value) if type(value) is str else value,
    )
    return templates.get_template("report.html.jinja").render(page=page, pictures=pictures, whole=whole)


def _csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA) else v for k, v in row.items()}
        )
    return text.getvalue().encode()
