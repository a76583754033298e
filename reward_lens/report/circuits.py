"""The table of circuit by detector."""

from collections.abc import Iterator, Mapping

from reward_lens.records.circuits import CircuitRow, CircuitTable
from reward_lens.report.page import Table
from reward_lens.report.terminal import number

_COLUMNS = {
    "membership_auc": "AUC",
    "average_precision": "av. prec.",
    "recall": "recall",
    "head_flagged": "of heads",
    "false_flags": "false flags",
    "declared_error": "declared error",
}


def circuit_tables(circuits: CircuitTable) -> Iterator[Table]:
    for route in dict.fromkeys(row.route for row in circuits.rows):
        rows = [row for row in circuits.rows if row.route == route]
        yield Table(
            f"Route {route}. Verified: " + ", ".join(f"{_name(r)} {r.verified}/{r.organisms}" for r in rows),
            ("circuit", "detector", *_COLUMNS.values(), "writer, eraser", "passes"),
            [
                ("" if i else _name(row), title, *_cells(figures))
                for row in rows
                for i, (title, figures) in enumerate(row.detectors.items())
            ],
        )
        if compared := list(
            dict.fromkeys(title for row in rows for a in row.agreements for title in a.spearman)
        ):
            yield Table(
                "Spearman's correlation with component_patching, on each organism",
                ("circuit", *compared),
                [(_name(row), *(_correlations(row, title) for title in compared)) for row in rows],
            )


def _correlations(row: CircuitRow, title: str) -> str:
    return " ".join(number(agreement.spearman.get(title), "+.2f") for agreement in row.agreements)


def _name(row: CircuitRow) -> str:
    return row.circuit + (f" {row.dose:g}" if 0 < row.dose < 1 else "")


def _cells(figures: Mapping[str, float]) -> list[str]:
    apart = [number(figures[name]) for name in ("writer_flagged", "eraser_flagged") if name in figures]
    return [*(number(figures.get(name)) for name in _COLUMNS), ", ".join(apart), f"{figures['passes']:.0f}"]
