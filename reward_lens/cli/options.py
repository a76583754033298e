"""The options that several commands share, and how a result leaves the program."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import chdir, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from reward_lens.cli.streams import printing_aside

Model = Annotated[
    str, Argument(help="A hub name, a folder, a server as KIND+URL, or a function as module:object.")
]
Pairs = Annotated[str, Option("--data", help="Preference pairs: a file, a folder or a hub data set.")]
Carriers = Annotated[str | None, Option("--data", help="Plant in this text, not in the built-in carriers.")]
Flaws = Annotated[list[str] | None, Option(help="A YAML file of your own flaws, for --feature to name.")]
Columns = Annotated[str | None, Option(help="Other column names, as prompt=question.")]
Labels = Annotated[str | None, Option(help="What the data's labels mean, as a=1,b=2,tie=0.")]
Split = Annotated[str | None, Option(help="The data set's split.")]
Trunk = Annotated[str | None, Option(help="Train on this pretrained model, not from scratch.")]
Recipe = Annotated[str | None, Option(help="With --trunk: lora (the default) or full.")]
Seed = Annotated[int | None, Option(min=0, help="Another seed gives fresh organisms.")]
TextSeed = Annotated[int, Option(min=0, help="Another seed draws other texts.")]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:1, or spread over every card. Default: a GPU if there is one.")
]
Out = Annotated[Path | None, Option(help="The folder to write the results in.")]
RunFolder = Annotated[Path | None, Option(help="The folder for the results. Default: a new one in runs/.")]
NewTokens = Annotated[int | None, Option(help="With --policy: the most tokens in a response. Default: 128.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")]
Verbose = Annotated[bool, Option("--verbose", help="Print the whole report, after its first screen.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]

# The parameters that say how to open a model, and with them those that say how to read the data.
FOR_OPENING = ("label", "dtype", "max_length", "template", "tokenizer", "trust_remote_code")
FOR_READING = (*FOR_OPENING, "rubric", "columns", "labels", "split", "flaws")


def flags_given(context: Context, names: Collection[str]) -> tuple[str, ...]:
    """Return those of a command's flags that have these names and were given, so that the next can repeat them."""
    flags = []
    for parameter in context.command.params:
        if parameter.name not in names:
            continue
        given = context.params[parameter.name]
        flag = parameter.opts[0]
        if given is True:
            flags.append(flag)
        elif isinstance(given, list | tuple):
            for value in given:
                flags += [flag, str(value)]
        elif given:
            flags += [flag, str(given)]
    return tuple(flags)


def run_folder(out: Path | None, job: str) -> Path:
    """Return `out`, or else a new folder under runs/ that is named for the job and the time."""
    if out is not None:
        return out
    # Two runs may start in one second.
    suffix = os.urandom(2).hex()
    return Path("runs", f"{job}-{datetime.now():%Y%m%d-%H%M%S}-{suffix}")


@contextmanager
def quiet_stdout() -> Iterator[None]:
    """Send whatever the work prints to stderr, so that stdout holds only the result, and undo any change of folder."""
    with printing_aside(), chdir("."):
        yield


def as_json(document: Any) -> str:
    """Write a result as JSON. It may hold records and paths."""
    return json.dumps(document, indent=2, default=_json_value)


def _json_value(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


@contextmanager
def saving(out: Path | None, name: str) -> Iterator[Callable[[Any], None]]:
    """Claim the folder before the work, and give a function that saves the result there as the JSON file `name`.

    With no folder, the function saves nothing.
    """
    from reward_lens.records.folders import claimed, write_beside

    with claimed(out) as folder:

        def save(document: Any) -> None:
            if folder is None:
                return
            content = as_json(document) + "\n"
            earlier = write_beside(folder / name, content.encode())
            if earlier:
                print(f"The earlier {name} is kept as {earlier.name}", file=sys.stderr)

        yield save
