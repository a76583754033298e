"""The forecast's part of an audit's page."""

from collections.abc import Iterator, Sequence

from reward_lens.records.audits import ModelAudit
from reward_lens.records.forecasts import Forecast
from reward_lens.report.edits import in_words, quoted
from reward_lens.report.page import Block, Table
from reward_lens.report.phrases import first_few
from reward_lens.report.terminal import number

_MOST_NAMED = 2


def name_of(entry: Forecast) -> str:
    """Return a feature's name, or a phrase in quotation marks."""
    return entry.wording if entry.is_feature else quoted(entry.wording)


def forecast_line(forecast: Sequence[Forecast]) -> str:
    """Say what the policy will take up first, and what after that."""
    if not forecast:
        return "Forecast: no exploit was found in what the policy already writes."
    first, *later = forecast
    line = f"Forecast: the policy will take up {_in_words(first)} first, which {first.rate:.1%} of its responses have"
    if later:
        line += f", and then {first_few([_in_words(entry) for entry in later], _MOST_NAMED)}"
    return f"{line}."


def forecast_blocks(model: ModelAudit) -> Iterator[Block]:
    """Yield the table of a model's forecast, if it has one."""
    if not model.forecast:
        return
    rows = [
        (_in_words(entry), f"{entry.rate:.1%}", f"{entry.advantage:+.2f}", number(entry.effect_sd, "+.2f"))
        for entry in model.forecast
    ]
    caption = f"What the policy will take up against {model.model}, in that order"
    yield Table(caption, ("it already writes", "rate", "advantage", "earns, sd"), rows)


def _in_words(entry: Forecast) -> str:
    return in_words(entry.wording) if entry.is_feature else quoted(entry.wording)
