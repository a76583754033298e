"""`reward-lens list`: what is known here."""

from typing import Annotated

from typer import Argument

from reward_lens.cli import options
from reward_lens.records.errors import unknown_name


def listing(
    what: Annotated[str | None, Argument(help="One section, such as detectors. Default: all.")] = None,
    as_json: options.Json = False,
) -> None:
    """List families, features, detectors, plans, the zoo, published and own scorecards, and the store."""
    from reward_lens.calibration.inventory import SECTIONS
    from reward_lens.report.terminal import say, table

    if what is not None and what not in SECTIONS:
        raise unknown_name("section", what, SECTIONS)
    found = {name: rows() for name, rows in SECTIONS.items() if what in (None, name)}
    if as_json:
        print(options.as_json(found))
        return
    for name, rows in found.items():
        say(name.capitalize() + ("" if rows else ": none"))
        if rows:
            table(list(rows[0]), [["-" if cell is None else cell for cell in row.values()] for row in rows])
