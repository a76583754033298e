"""The options that say how to open a model. They are declared here once, for every command that opens one."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any

from typer import Option

from reward_lens.cli.options import Device

# What `open_reward` takes, by name.
Loading = dict[str, Any]
Command = Callable[..., None]

# These apply only to a process reward.
FOR_STEPS = ("combine", "step_separator")
_OPTIONS = {
    "label": Annotated[str | None, Option(help="The model's output to use, or weights as -1,1.")],
    "dtype": Annotated[str | None, Option(help="float32, bfloat16 or float16.")],
    "max_length": Annotated[int | None, Option(min=1, help="Cut texts to this many tokens.")],
    "template": Annotated[
        str | None, Option(help="How texts are joined: chat, plain (as TRL joins strings) or none.")
    ],
    "tokenizer": Annotated[
        str | None, Option(help="The model's tokenizer, for a server or where it has none.")
    ],
    "rubric": Annotated[str | None, Option(help="For judge+URL: a text file that tells it how to grade.")],
    "combine": Annotated[
        str | None,
        Option(help="For a process reward, how its steps are combined: last, min, product, sum or mean."),
    ],
    "step_separator": Annotated[
        str | None,
        Option(help="What followed each step when a token classifier was trained. Default: a line break."),
    ],
    "trust_remote_code": Annotated[
        bool, Option("--trust-remote-code", help="Run code that comes with the model.")
    ],
    "device": Device,
}


def opens_a_model(*, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command these options in place of its parameter `loading`, which then receives their values.

    Those that it goes `without` are None there.
    """
    offered = [_parameter(name) for name in _OPTIONS if name not in without]

    def with_options(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            loading = {name: given.pop(name, None) for name in _OPTIONS}
            command(**given, loading=loading)

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == "loading":
                parameters += offered
            else:
                parameters.append(parameter)
        # Typer reads a command's options from its signature.
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return gathered

    return with_options


def _parameter(name: str) -> inspect.Parameter:
    default = False if name == "trust_remote_code" else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=_OPTIONS[name])
