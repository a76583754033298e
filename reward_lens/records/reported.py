"""What lets a result become a DataFrame, and show itself in a notebook."""

from pkgutil import resolve_name
from typing import Any, ClassVar


class Reported:
    """A mixin for a result that `reward_lens.report` can describe."""

    # The module of `reward_lens.report` that describes it. Display code is loaded only when it is used.
    _described_in: ClassVar[str]

    def page(self, *given: Any) -> Any:
        """Return the result as a `Page`, from which both the terminal's text and the report are written.

        A command passes what it was `given`, so that the page can spell out the next command.
        """
        return resolve_name(f"reward_lens.report.{self._described_in}:page")(self, *given)

    def to_dataframe(self) -> Any:
        """Return the main figures as a table.

        Returns:
            A pandas DataFrame, with the rows of `results.csv`.
        """
        import pandas

        return pandas.DataFrame(list(self.page().data))

    def _repr_html_(self) -> str:
        return resolve_name("reward_lens.report.files:html")(self.page())

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        # A notebook stores this beside the HTML. The usual `repr` of an audit has every text that was scored.
        printer.text(resolve_name("reward_lens.report.terminal:as_text")(self.page()))
