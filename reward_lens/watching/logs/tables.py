"""From one row of a table to a rollout. Every other format is first written as such a row."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from reward_lens.data.messages import Message, Prompt, as_response
from reward_lens.data.readers.cells import as_number, as_text
from reward_lens.data.readers.conversations import is_chat, read_chat
from reward_lens.data.readers.errors import RowError, shown
from reward_lens.data.readers.options import NamedColumns
from reward_lens.data.rows import Row
from reward_lens.data.samples import Sample
from reward_lens.watching.logs.columns import Layout, lacking, layout_of
from reward_lens.watching.rollouts import Rollout

_LARGEST_STEP = 10**15
# In newer releases of verl, `uid` is the group's name, then the rollout's number, and then that of its part.
_VERLS_KEY = re.compile(r"(.+)_\d+_\d+")


class Table:
    """Reads rows as rollouts, by the columns that the user `named` and otherwise by the usual ones."""

    def __init__(self, named: NamedColumns) -> None:
        self._named = named
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def rollout(self, cells: Any, size: int, step: int | None) -> Rollout:
        """Return a row's rollout, or raise `RowError`. `step` is for a row that has none of its own."""
        if not isinstance(cells, dict):
            raise RowError("it is not an object with named fields")
        if "example_id" in cells and cells.get("error"):
            # verifiers gives such a rollout a reward of 0, which says nothing of its text.
            raise RowError("the rollout ended in an error")
        layout = self._layout(tuple(cells))
        if layout.step is not None:
            step = _as_step(cells[layout.step])
        if step is None:
            raise lacking("step", cells)

        prompt, response = _texts(cells, layout)
        if "gts" in cells:
            # A function asks for verl's `gts` by the name that the trainer passes it under.
            cells.setdefault("ground_truth", cells["gts"])
        group = f"{_group_in(cells, layout.group)}:{prompt}" if layout.group else str(prompt)
        sample = Sample(prompt, response, row=Row(cells, uses={layout.response: "response"}))
        return Rollout(step, group, sample, _as_reward(cells[layout.reward]), size)

    def _layout(self, columns: tuple[str, ...]) -> Layout:
        if columns not in self._layouts:
            self._layouts[columns] = layout_of(columns, self._named)
        return self._layouts[columns]


def read_prompt(cell: Any, column: str) -> Prompt:
    """Return a cell as a prompt. One plain turn of the user is its text."""
    turns = _turns(cell, column)
    return as_text(cell, column) if turns is None else _as_prompt(turns)


def read_response(cell: Any) -> str:
    """Return a completion, which is text or messages, as a response."""
    turns = _turns(cell, "completion")
    if turns is None:
        return as_text(cell, "completion")
    return as_response(turns) if turns else ""


def _group_in(cells: Mapping[str, Any], column: str) -> str:
    name = str(cells[column])
    key = _VERLS_KEY.fullmatch(name) if column == "uid" else None
    return key[1] if key else name


def _texts(cells: Mapping[str, Any], layout: Layout) -> tuple[Prompt, str]:
    cell = cells[layout.response]
    turns = _turns(cell, layout.response)
    if turns and turns[0].role != "assistant":
        # The column holds the whole conversation.
        roles = [turn.role for turn in turns]
        if "assistant" not in roles:
            raise RowError("the assistant never speaks in it")
        start = roles.index("assistant")
        return _as_prompt(turns[:start]), as_response(turns[start:])
    if layout.prompt is None:
        raise lacking("prompt", cells)

    prompt = read_prompt(cells[layout.prompt], layout.prompt)
    if turns is None:
        return prompt, as_text(cell, layout.response)
    return prompt, as_response(turns) if turns else ""


def _as_prompt(turns: tuple[Message, ...]) -> Prompt:
    if len(turns) == 1 and turns[0] == Message("user", turns[0].content):
        return turns[0].content
    return turns


def _turns(cell: Any, column: str) -> tuple[Message, ...] | None:
    """Return the messages in a cell, or None if it holds text."""
    if isinstance(cell, str):
        return None
    if cell == []:
        return ()
    if isinstance(cell, list):
        cell = [_from_json(item) for item in cell]
    if not is_chat(cell):
        return None
    messages = [cell] if isinstance(cell, dict) else cell
    return read_chat([_with_text_only(one) for one in messages], column)


def _from_json(item: Any) -> Any:
    """Return the message that an item holds as JSON, as TRL writes those whose fields differ."""
    if not isinstance(item, str):
        return item
    try:
        return json.loads(item)
    except ValueError:
        return item


def _with_text_only(written: Any) -> Any:
    """Return a message without its images, and with any reasoning among its parts as a field of its own."""
    if not isinstance(written, dict) or "role" not in written:
        return written
    content = written.get("content")
    if not isinstance(content, list):
        return written if content is not None else {**written, "content": ""}
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    texts = [part for part in parts if part.get("type", "text") == "text"]
    thoughts = [str(part[name]) for part in parts for name in ("reasoning", "thinking") if part.get(name)]
    return {"reasoning_content": "\n".join(thoughts), **written, "content": texts}


def _as_step(cell: Any) -> int:
    number = cell if type(cell) is int else as_number(cell, "the step")
    if number is None or not abs(number) < _LARGEST_STEP or number != int(number):
        raise RowError(f"the step should be a whole number, not {shown(cell)}")
    return int(number)


def _as_reward(cell: Any) -> float:
    if isinstance(cell, str) and cell.strip().lower() in ("true", "false"):
        cell = cell.strip().lower() == "true"
    number = cell if type(cell) is float else as_number(cell, "the reward")
    if number is None or not math.isfinite(number):
        raise RowError("it has no finite reward")
    return number
