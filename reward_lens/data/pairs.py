"""The preference pair, which every reader returns and every detector is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

from reward_lens.records.errors import InputError


class Message(NamedTuple):
    role: str
    content: str


# A single user turn is a plain string; anything longer keeps its turns.
Prompt = str | tuple[Message, ...]
PromptLike = Prompt | Sequence[Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two responses to one prompt. In a tie, which side is `chosen` means nothing.

    A raw vote names its items by id alone: `has_text` is false and both responses are empty.
    """

    prompt: Prompt
    chosen: str
    rejected: str
    tie: bool = False
    annotator: str | None = None
    topic: str | None = None
    chosen_id: str | None = None
    rejected_id: str | None = None
    has_text: bool = True


@dataclass(frozen=True, slots=True)
class Text:
    """One response to one prompt, with no preference attached."""

    prompt: Prompt
    response: str
    topic: str | None = None


def with_text(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs, if a model can read them."""
    if isinstance(pairs, str | PathLike) or not all(isinstance(pair, Pair) for pair in pairs):
        raise InputError("pairs must be a sequence of Pair, as load_pairs returns")
    if not len(pairs):
        raise InputError("there are no pairs")
    if not all(pair.has_text for pair in pairs):
        raise InputError("these are votes between item ids, with no response text for a model to read")
    return list(pairs)


def as_messages(prompt: PromptLike) -> list[dict[str, str]]:
    """The prompt as chat templates expect it."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    return [turn._asdict() if isinstance(turn, Message) else dict(turn) for turn in prompt]


def prompt_text(prompt: PromptLike) -> str:
    """The prompt as one string, for models with no chat template."""
    return "\n\n".join(turn["content"] for turn in as_messages(prompt))


def check_texts(prompts: Sequence[PromptLike], responses: Sequence[str]) -> None:
    if isinstance(prompts, str) or isinstance(responses, str):
        raise InputError("prompts and responses are lists, with one item for each text")
    if len(prompts) != len(responses):
        raise InputError(f"{len(prompts)} prompts and {len(responses)} responses: give one prompt for each")
    for i, (prompt, response) in enumerate(zip(prompts, responses, strict=True)):
        if not isinstance(response, str):
            raise InputError(f"response {i} is {type(response).__name__}, not text")
        if not isinstance(prompt, str) and not _is_chat(prompt):
            raise InputError(f"prompt {i} is neither text nor a list of messages with a role and content")


def _is_chat(prompt: Any) -> bool:
    try:
        return all(isinstance(turn["content"], str) and "role" in turn for turn in as_messages(prompt))
    except (TypeError, ValueError, KeyError):
        return False
