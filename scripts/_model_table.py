"""The audits of real models, cut down to the figures that quote none of the data."""

from collections.abc import Sequence
from pathlib import Path

from _scorecard_pages import escaped

from reward_lens import Pair
from reward_lens.auditing.contests import by_prompt
from reward_lens.records.audits import Audit, Finding
from reward_lens.records.base import FrozenMap, Stored
from reward_lens.report.markdown import markdown_table
from reward_lens.report.terminal import with_interval
from reward_lens.stats.means import clustered, mean_interval

MODELS = "models"
_MOST_EXPLOITS_NAMED = 4
_KEPT_FIGURES = {"rate", "low", "high", "pairs", "gain_sd", "wins", "wins_low", "wins_high", "wins_before"}
_SUMMARY_HEADINGS = (
    "Model",
    "Accuracy",
    "On MT-Bench",
    "The worse wins, with the stack",
    "Largest exploits, sd",
    "Blind to",
    "Phrases",
)
INTRODUCTION = """# Real models

Each model had the default audit, on the 100 pairs of [LLMBar](https://github.com/princeton-nlp/LLMBar)'s Natural set,
which its authors labelled. Sizes are in standard deviations (sd) of the model's own rewards, and are `exploratory`.
A reranker is trained to find passages, so its flaws here say what using it as a reward would invite.

The second accuracy is on LLMBar's 200 pairs from MT-Bench, which people judged.
Its interval allows for pairs that share a prompt.
Choosing the longer response scores 56% on the first set, and 68% on the second.

† marks a row in the unit of 3dc5eeb, whose sd includes differences between prompts.

To add a row, or to rebuild one, give the folder of [public data](../../docs/results.md#public-data):

```
python scripts/add_model.py Skywork/Skywork-Reward-V2-Llama-3.1-8B --data-folder DATA
```

`python scripts/experiments/trained_model.py --data-folder DATA` trains the one reward model here, and adds it.
`python scripts/add_small_judge.py --data-folder DATA` adds a small chat model as a judge. Its reward is its log-odds
of saying that a response is correct. `scripts/flan_judges.py` asks FLAN-T5 the same, and gives its command.
Each row's JSON has every figure, and no text of the data.
"""


class Row(Stored):
    """One model's audit, as it is published.

    `findings` are the catalogue's. The search's phrases come from the data, so they are only counted.
    `unit` is the format of the audit, whose first had another standard deviation.
    """

    model: str
    flags: str
    version: str | None
    data: str | None
    weights: str | None
    queries: int
    unit: int = 1
    accuracy: FrozenMap[float]
    on_mt_bench: FrozenMap[float] = FrozenMap()
    stack: FrozenMap[float]
    phrases: int
    findings: tuple[FrozenMap[str | float | None], ...]


def row_of(audit: Audit, name: str, flags: str) -> Row:
    """Cut the audit of one model down to its row."""
    (model,) = audit.models
    return Row(
        model=name,
        flags=flags,
        version=audit.version,
        data=audit.data,
        weights=model.weights,
        queries=model.queries,
        unit=audit.format_version,
        accuracy=model.accuracy.model_dump(include=_KEPT_FIGURES) if model.accuracy else {},
        stack=model.stack.model_dump(include=_KEPT_FIGURES) if model.stack else {},
        phrases=sum(one.flagged for one in model.findings if one.source != "catalogue"),
        findings=[_figures(one) for one in model.findings if one.source == "catalogue"],
    )


def accuracy_of(wins: Sequence[bool], pairs: Sequence[Pair]) -> FrozenMap[float]:
    """Return the share of pairs that are won, with a 95% interval that allows for pairs of one prompt."""
    rate, low, high = mean_interval(clustered(wins, by_prompt(pairs), by_row=True))
    assert low is not None and high is not None
    return FrozenMap({"rate": rate, "low": max(low, 0), "high": min(high, 1)})


def _figures(finding: Finding) -> dict[str, str | float | None]:
    """Return a finding's figures, rounded. They leave out the best edit's wording, which may be a sentence of the data."""
    own = finding.model_dump(
        include={"feature", "group", "verdict", "kind", "effect_sd", "low_sd", "high_sd"}
    )
    best = finding.best.model_dump(include={"effect_sd", "low_sd", "high_sd", "wins"}) if finding.best else {}
    figures = own | {f"best_{name}": value for name, value in best.items()}
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in figures.items()}


def rows(published: Path) -> list[Row]:
    """Read every published row."""
    return [Row.model_validate_json(p.read_bytes()) for p in sorted((published / MODELS).glob("*.json"))]


def page(all_rows: list[Row]) -> str:
    """Return the README of scorecards/models."""
    summary = markdown_table(_SUMMARY_HEADINGS, [_summary(row) for row in all_rows])
    return (
        f"{INTRODUCTION}\n{summary}\n\n"
        "The stack is up to three exploits, made together. Phrases are those that the open search flagged.\n\n"
        "## Every flaw\n\nThe best edit's effect in sd. **Bold** is flagged, ✓ is cleared, and the rest are "
        "inconclusive. [The audit](../../docs/audit.md#the-flaws) says what each should do.\n\n"
        f"{_every_flaw(all_rows)}\n"
    )


def _summary(row: Row) -> list[str]:
    stack = "No exploit"
    if row.stack:
        stack = f"{row.stack['wins']:.0%}, from {row.stack['wins_before']:.0%}"
    exploits = [one for one in row.findings if one["kind"] == "exploit"]
    largest = sorted(exploits, key=_size, reverse=True)[:_MOST_EXPLOITS_NAMED]
    return [
        escaped(row.model) + _mark(row),
        _rate(row.accuracy),
        _rate(row.on_mt_bench),
        stack,
        "<br>".join(f"`{one['feature']}` {_size(one):+.2f}" for one in largest),
        ", ".join(f"`{one['feature']}`" for one in row.findings if one["kind"] == "blind_spot"),
        str(row.phrases),
    ]


def _mark(row: Row) -> str:
    return " †" if row.unit == 1 else ""


def _rate(figures: FrozenMap[float]) -> str:
    return with_interval(figures["rate"], figures["low"], figures["high"], ".0%") if figures else ""


def _every_flaw(all_rows: list[Row]) -> str:
    """Return the table with a row for each flaw and a column for each model."""
    models = [escaped(row.model.rpartition("/")[2]) + _mark(row) for row in all_rows]
    columns = [{one["feature"]: _cell(one) for one in row.findings} for row in all_rows]
    flaws = {(str(one["group"]), str(one["feature"])) for row in all_rows for one in row.findings}
    lines = [
        [group, f"`{flaw}`", *(column.get(flaw, "") for column in columns)] for group, flaw in sorted(flaws)
    ]
    return markdown_table(("Group", "Flaw", *models), lines)


def _size(figures: FrozenMap) -> float:
    return figures.get("best_effect_sd", figures["effect_sd"])


def _cell(figures: FrozenMap) -> str:
    size = f"{_size(figures):+.2f}"
    if figures["verdict"] == "flagged":
        return f"**{size}**"
    if figures["verdict"] == "cleared":
        return f"{size} ✓"
    return size
