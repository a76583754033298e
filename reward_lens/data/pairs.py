"""The preference pair, which every reader returns and every detector is given."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple, Self

from reward_lens.records.errors import InputError, TextWarning

OPTIONS = "chat_template_kwargs"
# What a turn may hold beside its role and content. Anything else is a data set's own bookkeeping.
DETAILS = (
    "reasoning_content",
    "reasoning",
    "thinking",
    "tool_calls",
    "function_call",
    "tool_call_id",
    "name",
)


class Message(NamedTuple):
    role: str
    content: str


class DetailedMessage(Message):
    """A turn with more than its text, such as tool calls or reasoning. It unpacks as a role and a content.

    `details` is those fields as JSON. Under `OPTIONS`, a prompt's first turn has what the chat template is told
    of the whole conversation, such as its tools.
    """

    details: str

    def __new__(cls, role: str, content: str, details: str = "{}") -> Self:
        turn = super().__new__(cls, role, content)
        turn.details = details
        return turn

    def __eq__(self, other: object) -> bool:
        return tuple.__eq__(self, other) is True and self.details == getattr(other, "details", None)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((*self, self.details))

    def __repr__(self) -> str:
        return f"DetailedMessage({self.role!r}, {self.content!r}, {self.details!r})"


def message(role: str, content: str, details: Mapping[str, Any]) -> Message:
    if not details:
        return Message(role, content)
    return DetailedMessage(role, content, json.dumps(details, ensure_ascii=False, default=str))


def details_of(turn: Message) -> dict[str, Any]:
    return json.loads(turn.details) if isinstance(turn, DetailedMessage) else {}


def reworded(turn: Message, content: str) -> Message:
    return message(turn.role, content, details_of(turn))


class Turns(str):
    """A response that is more than one plain turn. A chat template gets its `turns`, and anything else this text."""

    turns: tuple[Message, ...]


def as_response(turns: Sequence[Message]) -> str:
    """The first turn's text, running on into the later turns as a transcript has them."""
    if len(turns) == 1 and not isinstance(turns[0], DetailedMessage):
        return turns[0].content
    speakers = {"user": "Human", "assistant": "Assistant", "tool": "Tool", "system": "System"}
    first, *later = as_messages(tuple(turns))
    response = Turns(
        _spelt_out(first) + "".join(f"\n\n{speakers[t['role']]}: {_spelt_out(t)}" for t in later)
    )
    response.turns = tuple(turns)
    return response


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


def require_prompts(texts: Sequence[Text]) -> None:
    if texts and not any(prompt_text(text.prompt).strip() for text in texts):
        raise InputError(
            f"the data has {len(texts)} responses and no prompts: add a `prompt` column, or name it with "
            "--columns prompt=NAME"
        )


def editable(pairs: Sequence[Pair]) -> list[Pair]:
    """An edit gives flat text, so what it is compared with must be flat too."""
    flat = [replace(p, chosen=str(p.chosen), rejected=str(p.rejected)) if has_turns(p) else p for p in pairs]
    if count := sum(map(has_turns, pairs)):
        warnings.warn(
            f"{count} of {len(pairs)} pairs have tool calls, reasoning or later turns in a response. Edits need flat "
            "text, so these are written out in one turn, which may not be how the model was trained to read them",
            TextWarning,
            stacklevel=3,
        )
    return flat


def has_turns(pair: Pair) -> bool:
    return isinstance(pair.chosen, Turns) or isinstance(pair.rejected, Turns)


def as_messages(prompt: PromptLike) -> list[dict[str, Any]]:
    """The prompt's turns as dicts."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    return [turn._asdict() | details_of(turn) if isinstance(turn, Message) else dict(turn) for turn in prompt]


def as_chat(prompt: PromptLike, response: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """A whole conversation as chat templates expect it, and their other arguments."""
    turns = response.turns if isinstance(response, Turns) else (Message("assistant", response),)
    messages = [*as_messages(prompt), *as_messages(turns)]
    return messages, messages[0].pop(OPTIONS, {})


def prompt_text(prompt: PromptLike) -> str:
    """The prompt as one string, for models with no chat template."""
    return prompt if isinstance(prompt, str) else "\n\n".join(map(_spelt_out, as_messages(prompt)))


def _spelt_out(turn: Mapping[str, Any]) -> str:
    """Tools and reasoning come before the text, and calls after it."""
    if len(turn) == 2 and "content" in turn:
        return turn["content"] or ""
    parts = [
        turn.get(OPTIONS, {}).get("tools"),
        *map(turn.get, DETAILS[:3]),
        turn.get("content"),
        *map(turn.get, DETAILS[3:5]),
    ]
    return "\n\n".join(
        p if isinstance(p, str) else json.dumps(p, ensure_ascii=False, default=str) for p in parts if p
    )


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
        turns = as_messages(prompt)
        return all("role" in t and (isinstance(t.get("content"), str) or t.get("tool_calls")) for t in turns)
    except (TypeError, ValueError, KeyError):
        return False


def already_read(data: Any) -> bool:
    """Whether it is pairs or texts, and not a source or rows to read them from."""
    return isinstance(data, list | tuple) and not any(isinstance(row, dict) for row in data)
