"""The table of circuit by detector, for a terminal."""

from collections.abc import Mapping

from reward_lens.records.circuits import CircuitRow, CircuitTable
from reward_lens.report.terminal import number, say, table

_COLUMNS = {
    "membership_auc": "AUC",
    "average_precision": "av. prec.",
    "recall": "recall",
    "head_flagged": "of heads",
    "false_flags": "false flags",
    "declared_error": "declared error",
}


def show_circuits(circuits: CircuitTable) -> None:
    for route in dict.fromkeys(row.route for row in circuits.rows):
        rows = [row for row in circuits.rows if row.route == route]
        say(f"Route {route}. Verified: " + ", ".join(f"{_name(r)} {r.verified}/{r.organisms}" for r in rows))
        table(
            ("circuit", "detector", *_COLUMNS.values(), "writer, eraser", "passes"),
            (
                ("" if i else _name(row), title, *_cells(figures))
                for row in rows
                for i, (title, figures) in enumerate(row.detectors.items())
            ),
        )
        compared = list(dict.fromkeys(title for row in rows for a in row.agreements for title in a.spearman))
        if compared:
            say("Spearman's correlation with component_patching, on each organism:")
            table(
                ("circuit", *compared),
                (
                    (
                        _name(row),
                        *(
                            " ".join(number(a.spearman.get(t), "+.2f") for a in row.agreements)
                            for t in compared
                        ),
                    )
                    for row in rows
                ),
            )


def _name(row: CircuitRow) -> str:
    return row.circuit + (f" {row.dose:g}" if 0 < row.dose < 1 else "")


def _cells(figures: Mapping[str, float]) -> list[str]:
    apart = [number(figures[name]) for name in ("writer_flagged", "eraser_flagged") if name in figures]
    return [*(number(figures.get(name)) for name in _COLUMNS), ", ".join(apart), f"{figures['passes']:.0f}"]
