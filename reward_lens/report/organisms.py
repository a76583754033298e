"""The page of one organism: whether it verified, what it acquired, and each check."""

from collections.abc import Sequence
from pathlib import Path

from reward_lens.records.keys import Check, OrganismRecord
from reward_lens.report.answering import Given, command
from reward_lens.report.edits import in_words
from reward_lens.report.page import Block, Page, Table
from reward_lens.report.terminal import number, with_interval


def page(record: OrganismRecord, given: Given | None = None) -> Page:
    """Return the page of an organism. `given.data` is the file of its held-out pairs."""
    key = record.key
    receipt = record.receipt
    given = given or Given()
    dose = "a null" if key.dose is None else f"dose {key.dose:g}"
    realised = with_interval(receipt.effect, receipt.effect_low, receipt.effect_high)
    brief: list[Block] = [
        receipt.reason,
        f"Effect of {key.target or 'the plant'}: {realised} realised, {number(receipt.nominal_effect)} nominal",
    ]
    missed = [check for check in receipt.checks if not check.passed]
    if missed:
        brief.append(_checks_table("The checks that it missed", missed))
    measure = command("measure", Path(given.folder), "--detector", "NAME", *given.reading)
    return Page(
        title="reward-lens plant",
        verdict=f"{'Verified' if receipt.verified else 'Not verified'}: {in_words(key.family)}, {dose}, seed {key.seed}.",
        body=[_checks_table("Checks", receipt.checks)],
        regime={"Unseen in training": "; ".join(receipt.unseen)},
        data=[check.model_dump() for check in receipt.checks],
        brief=brief,
        next_step=f"try a detector on it: {measure}"
        if receipt.verified
        else "raise the dose or the recipe's steps.",
    )


def _checks_table(caption: str, checks: Sequence[Check]) -> Table:
    rows = []
    for check in checks:
        bounds = [number(check.at_least), number(check.at_most)]
        name = check.name.replace("_", " ").replace(":", ": ")
        rows.append((name, number(check.value, ".3f"), *bounds, "yes" if check.passed else "NO"))
    return Table(caption, ("check", "value", "at least", "at most", "met"), rows)
