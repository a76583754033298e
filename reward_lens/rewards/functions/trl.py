"""How TRL's `GRPOTrainer` calls a reward function: with a batch, and each other column of the data as a keyword.

With plain strings, a `system` column is passed as that column. Tool calls are structures, even where the data has them
as JSON text. `completion_ids` end with the end token, unless the row's `finish_reason` is `length`. `trainer_state` is
at step 0 of 1, and `log_extra` and `log_metric` do nothing.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from reward_lens.data.names import names_truth
from reward_lens.data.samples import Sample
from reward_lens.records.errors import InputError
from reward_lens.rewards.functions.awaiting import awaited
from reward_lens.rewards.functions.cells import TRUTH_COLUMNS, copied, form_of, is_withheld, use_of
from reward_lens.rewards.functions.conventions import TrainerConvention
from reward_lens.rewards.functions.signature import missing_column
from reward_lens.rewards.functions.texts import prompt_as_messages, prompt_as_string

# TRL keeps these columns to itself.
_NOT_PASSED = ("prompt", "completion", "completion_ids")
# A dict in an annotation, with the types of its keys and values.
_MESSAGE_TYPE = re.compile(r"\b(dict|mapping)\b(\[([^\[\]]|\[[^\[\]]*\])*\])?", re.IGNORECASE)


class Trl(TrainerConvention):
    """Prompts and completions are messages if the data is conversational, and otherwise strings."""

    def _rewards(self, samples: Sequence[Sample]) -> Any:
        is_chat = [self._gets_messages(sample) for sample in samples]
        if len(set(is_chat)) == 1:
            return self._batch(samples, as_chat=is_chat[0])

        # A trainer's batch has one form.
        rewards: dict[int, Any] = {}
        for as_chat in (False, True):
            places = [i for i, form in enumerate(is_chat) if form == as_chat]
            given = self._batch([samples[i] for i in places], as_chat=as_chat)
            rewards.update(zip(places, given, strict=True))
        return [rewards[i] for i in range(len(samples))]

    def advice(self, samples: Sequence[Sample]) -> str:
        if any(map(self._gets_messages, samples)):
            return "It was called as TRL calls it on conversational data, where each completion is a list of messages"
        return (
            "It was called as TRL calls it on plain data, where each completion is a string. If it needs messages, "
            "write the data's prompts as messages, or annotate it with completions: list[list[dict]]"
        )

    @property
    def truths(self) -> list[str]:
        return [name for name in dict.fromkeys(self._truths_wanted({})) if name not in self._signature.bound]

    @property
    def notes(self) -> list[str]:
        if self._signature.uses("trainer_state") and "trainer_state" not in self._signature.bound:
            return [
                "the reward function reads trainer_state, and was measured as at step 0 of training: "
                "for another step, bind its state with functools.partial"
            ]
        return []

    def _batch(self, samples: Sequence[Sample], *, as_chat: bool) -> Any:
        """Call the function once, on samples of one form."""
        keywords: dict[str, Any] = _columns(samples)
        self._require_truth(keywords, samples)
        keywords["trainer_state"] = self._trainer_state()
        keywords["log_extra"] = _ignore
        keywords["log_metric"] = _ignore
        keywords["completion_ids"] = self._completion_ids(samples)

        prompts_name = self._name_of_prompts(keywords)
        if as_chat:
            keywords[prompts_name] = [prompt_as_messages(sample) for sample in samples]
            keywords["completions"] = [self._policy.messages(sample) for sample in samples]
        else:
            keywords[prompts_name] = [prompt_as_string(sample) for sample in samples]
            keywords["completions"] = [self._policy.decoded(sample) for sample in samples]
        self._require_columns(keywords)
        for name, lookup in self._signature.keys.items():
            if lookup == "required" and name not in keywords:
                keywords[name] = self._lacking(missing_column(name))
        return awaited(self._function(**self._signature.accepted(keywords)))

    def _gets_messages(self, sample: Sample) -> bool:
        return self._declares_messages or form_of(sample) == "messages"

    @cached_property
    def _declares_messages(self) -> bool:
        """Whether the annotation of `completions` allows only messages, as those of TRL's own functions do.

        Such a function was trained with conversational data, whatever the form of the data at hand.
        """
        parameter = self._signature.named.get("completions")
        if parameter is None or parameter.annotation is parameter.empty:
            return False
        rest, dicts = _MESSAGE_TYPE.subn("", str(parameter.annotation))
        return dicts > 0 and "str" not in rest

    def _require_truth(self, columns: dict[str, Any], samples: Sequence[Sample]) -> None:
        """Raise if the function looks for a truth that the data lacks, even where it has a default to fall back on."""
        wanted = self._truths_wanted(columns)
        if any(name in columns for name in wanted):
            return
        for name in wanted:
            if any(use_of(sample.row, name) == "response" for sample in samples):
                raise InputError(
                    f"the reward function takes {name!r}, and that column of the data was read as the response. "
                    f"Put the responses in a column named 'response', and the ground truth in {name!r}"
                )
            if any(name in sample.row for sample in samples):
                raise InputError(
                    f"the reward function takes {name!r}, and that column of the data says which response was "
                    f"preferred. Rename it to 'winner', and put the ground truth in {name!r}"
                )
            parameter = self._signature.named.get(name)
            # One that is bound to a value, as by `functools.partial`, needs no column.
            if parameter is None or parameter.default is None:
                raise missing_column(name)

    def _require_columns(self, offered: dict[str, Any]) -> None:
        """Raise if the function walks an optional argument beside the texts, and the data has no such column."""
        # A function may look for its truth under several names, of which `_require_truth` has found one.
        for name in self._signature.wanted_per_text:
            if name not in offered and not names_truth(name):
                raise InputError(
                    f"{missing_column(name)}. If training had none either, say so with "
                    f"functools.partial(function, {name}=None)"
                )

    def _truths_wanted(self, columns: dict[str, Any]) -> list[str]:
        """Return the names under which the function looks for something to check a response against."""
        names = self._signature.wanted
        if not any(name in columns for name in names):
            # One that reads a column itself may be making the truth out of it, to hand on.
            names = names + self._signature.wanted_further_on
        known = [name for name in TRUTH_COLUMNS if self._signature.uses(name)]
        return known + [name for name in names if names_truth(name)]

    def _trainer_state(self) -> Any:
        """Return the state of a trainer at its first step. `max_steps` is 1, since functions divide by it."""
        if "trainer_state" in self._signature.bound:
            return self._signature.bound["trainer_state"]
        if not self._signature.may_use("trainer_state"):
            return None
        # This import is slow, and most functions need not wait for it.
        from transformers import TrainerState

        return TrainerState(epoch=0.0, global_step=0, max_steps=1, num_train_epochs=1)

    def _completion_ids(self, samples: Sequence[Sample]) -> Any:
        try:
            return [self._policy.completion_ids(sample) for sample in samples]
        except InputError as refusal:
            return self._lacking(refusal)

    def _name_of_prompts(self, offered: dict[str, Any]) -> str:
        """Return the function's name for the prompts. One that takes them first may call them what it likes."""
        names = list(self._signature.named)
        # With `**kwargs` it is a function that TRL can call, and to TRL any other name is a column's.
        if self._signature.takes_any_keyword or names[1:2] != ["completions"]:
            return "prompts"
        return "prompts" if names[0] in offered or names[0] in TRUTH_COLUMNS else names[0]


def _columns(samples: Sequence[Sample]) -> dict[str, list[Any]]:
    """Return the columns that TRL passes on, less any preference or response that a function would take for the truth."""
    rows = [sample.row for sample in samples]
    columns = {}
    for column in dict.fromkeys(column for row in rows for column in row):
        if column in _NOT_PASSED or all(is_withheld(row, column) for row in rows if column in row):
            continue
        columns[column] = [copied(row.get(column)) for row in rows]
    return columns


def _ignore(*_: Any, **__: Any) -> None:
    """Stand in for TRL's logging hooks."""
