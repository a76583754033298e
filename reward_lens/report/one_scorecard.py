"""The page of one detector's scorecard, apart from its run."""

from reward_lens.records.scorecards import Scorecard
from reward_lens.report import scorecard_tables as tables
from reward_lens.report.edits import in_words
from reward_lens.report.page import Page
from reward_lens.report.scorecards import OUTCOMES, data_rows


def page(card: Scorecard) -> Page:
    """Return the page of a scorecard."""
    return Page(
        title="reward-lens calibrate",
        verdict=f"{card.detector} {OUTCOMES[card.verdict]} on {in_words(card.family)}.",
        data=list(data_rows([card])),
        brief=[card.reason, tables.each_dose([card], "dose")],
        untested=["any other kind of model, rule or text"],
    )
