"""Every text that an audit scores, with its reward. None is paid for twice, and the budget is kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from reward_lens.data.edits import Exchange, rewards_of
from reward_lens.data.pairs import Prompt, prompt_text
from reward_lens.models.scorer import Scorer
from reward_lens.records.audits import ScoredText

# Enough to fill a GPU's batches, and few enough that progress shows on a CPU.
_AT_ONCE = 256


class Spent(Exception):
    """A step would go over its share of the budget. Nothing has been scored for it."""


class Scores:
    def __init__(self, model: Scorer, budget: int, advance: Callable[[int], None] = lambda _: None) -> None:
        self.model, self._ceiling, self._advance = model, budget, advance
        self.texts: list[Exchange] = []
        self.rewards: list[float] = []
        self.cut: set[int] = set()
        self.spent = 0
        self._places: dict[Exchange, int] = {}

    @property
    def left(self) -> int:
        return self._ceiling - self.spent

    @contextmanager
    def allowing(self, texts: float) -> Iterator[None]:
        """A step that may score this many. It ends quietly where it would score more."""
        ceiling, self._ceiling = self._ceiling, min(self._ceiling, self.spent + int(texts))
        try:
            with suppress(Spent):
                yield
        finally:
            self._ceiling = ceiling

    def unscored(self, texts: Iterable[Exchange]) -> list[Exchange]:
        return [text for text in dict.fromkeys(texts) if text not in self._places]

    def places(self, texts: Sequence[Exchange]) -> list[int]:
        """Where each text stands in `texts` and `rewards`."""
        # Texts of like length go together, which spares padding.
        new = sorted(self.unscored(texts), key=lambda text: len(prompt_text(text[0])) + len(text[1]))
        if len(new) > self.left:
            raise Spent
        for start in range(0, len(new), _AT_ONCE):
            self._places.update(zip(batch := new[start : start + _AT_ONCE], self.afresh(batch), strict=True))
        return [self._places[text] for text in texts]

    def afresh(self, texts: Sequence[Exchange]) -> list[int]:
        """One call to the model, with these texts in this order, whether or not they are known."""
        self.charge(len(texts))
        places = range(len(self.texts), len(self.texts) + len(texts))
        self.rewards += rewards_of(self.model, texts).tolist()
        self.texts += texts
        self.cut.update(place for place in places if self.model._was_cut(*self.texts[place]))
        return list(places)

    def charge(self, texts: int) -> None:
        if texts > self.left:
            raise Spent
        self.spent += texts
        self._advance(texts)

    def of(self, texts: Iterable[Exchange]) -> np.ndarray:
        return np.array([self.rewards[place] for place in self.places(list(texts))])

    def score(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> np.ndarray:
        return self.of(zip(prompts, responses, strict=True))

    def recorded(self) -> dict[str, tuple[object, ...]]:
        """The fields of a `ModelAudit` that hold them."""
        prompts: dict[Prompt, int] = {}
        texts = tuple(
            ScoredText(prompt=prompts.setdefault(prompt, len(prompts)), response=response, reward=reward)
            for (prompt, response), reward in zip(self.texts, self.rewards, strict=True)
        )
        return {"prompts": tuple(prompts), "texts": texts}
