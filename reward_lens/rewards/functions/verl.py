"""How verl's reward managers call a reward function.

`solution_str` has none of the tokenizer's special tokens, and its chat template writes any tool calls, reasoning and
later turns. An error in a call for one text leaves only that text unscored.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from reward_lens.data.messages import prompt_text
from reward_lens.data.names import names_truth
from reward_lens.data.samples import Sample
from reward_lens.records.errors import InputError
from reward_lens.rewards.functions.awaiting import awaited
from reward_lens.rewards.functions.cells import TRAINERS_TRUTHS, copied, truth_of
from reward_lens.rewards.functions.conventions import TrainerConvention
from reward_lens.rewards.functions.signature import missing_column


class Verl(TrainerConvention):
    """verl calls the function once for each sample, with four keywords."""

    takes_batches = False
    _truth_name = "ground_truth"

    def _rewards(self, samples: Sequence[Sample]) -> list[Any]:
        each = [self._signature.accepted(self._keywords(sample)) for sample in samples]
        results = self._each([partial(self._function, **keywords) for keywords in each])
        return [_score(result) for result in results]

    def advice(self, samples: Sequence[Sample]) -> str:
        return "It was called as verl calls it, with each row's data_source, ground truth and extra_info"

    @property
    def truths(self) -> list[str]:
        if self._signature.uses(self._truth_name):
            return list(TRAINERS_TRUTHS)
        return [
            f"extra_info.{key}"
            for key in sorted(self._signature.strings)
            if names_truth(key) and key.isidentifier()
        ]

    def _keywords(self, sample: Sample) -> dict[str, Any]:
        source = sample.row.get("data_source")
        return {
            "data_source": self._lacking(missing_column("data_source")) if source is None else source,
            "solution_str": self._policy.decoded(sample),
            "ground_truth": self._truth(sample),
            "extra_info": self._extra_info(sample),
        }

    def _extra_info(self, sample: Sample) -> Any:
        """Return the row's own `extra_info`. A row with none gets the prompt there, which is where verl's data keeps it."""
        own = sample.row.get("extra_info")
        is_only_truth = not self._signature.uses(self._truth_name)
        if own is None:
            prompt = prompt_text(sample.prompt)
            return _MadeUpExtraInfo({"prompt": prompt, "question": prompt}, self._refusals, is_only_truth)
        if isinstance(own, Mapping):
            return _ExtraInfo(copied(dict(own)), self._refusals, is_only_truth)
        return own

    def _truth(self, sample: Sample) -> Any:
        """Return the row's truth. One that is missing is an error, unless the function has no use for it."""
        try:
            return truth_of(sample.row)
        except InputError as refusal:
            if self._signature.uses(self._truth_name):
                raise
            return self._lacking(refusal)


class VerlBatch(Verl):
    """verl's batch manager passes the same keywords in the plural, each as a list."""

    takes_batches = True
    _truth_name = "ground_truths"

    def _rewards(self, samples: Sequence[Sample]) -> list[Any]:
        each = [self._keywords(sample) for sample in samples]
        plurals = {f"{name}s": [keywords[name] for keywords in each] for name in each[0]}
        results = awaited(self._function(**self._signature.accepted(plurals)))
        return [_score(result) for result in results]


class _ExtraInfo(dict[str, Any]):
    """A row's `extra_info`. It also answers for the two keys that later releases of verl add to it.

    A truth that it lacks is refused, and the refusal is kept in `raised` in case the function catches it.
    `is_only_truth` says that the function ignores `ground_truth`, and so has nothing to fall back on after `get`.
    """

    def __init__(self, cells: Mapping[str, Any], raised: list[InputError], is_only_truth: bool) -> None:
        super().__init__(cells)
        self._raised = raised
        self._is_only_truth = is_only_truth

    def get(self, key: str, default: Any = None) -> Any:
        wants_truth = self._is_only_truth and names_truth(str(key))
        if wants_truth and not any(names_truth(str(own)) for own in self):
            self._refuse(key)
        return super().get(key, default)

    def __missing__(self, key: str) -> Any:
        added: dict[str, Any] = {"num_turns": None, "rollout_reward_scores": {}}
        if key not in added and self._is_needed(key):
            self._refuse(key)
        return added[key]

    def _is_needed(self, key: str) -> bool:
        return names_truth(str(key))

    def _refuse(self, key: str) -> NoReturn:
        refusal = InputError(
            f"the reward function reads extra_info[{key!r}], and a row has no such field. "
            f"Give each row a column 'extra_info' that holds an object with {key!r}"
        )
        self._raised.append(refusal)
        raise refusal


class _MadeUpExtraInfo(_ExtraInfo):
    """Stands in for an `extra_info` that the row lacks, so any key that is not in it may be one that training had."""

    def _is_needed(self, key: str) -> bool:
        return True


def _score(result: Any) -> Any:
    return result["score"] if isinstance(result, Mapping) else result
