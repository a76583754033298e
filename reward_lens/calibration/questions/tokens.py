"""The `tokens` question: do the attributions land on the planted spans?"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from reward_lens.calibration.questions.question import Question
from reward_lens.data.features import Feature
from reward_lens.data.pairs import Pair
from reward_lens.data.words import sentence_ends, word_spans
from reward_lens.records.answers import TokensAnswer
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks


class TokensQuestion(Question):
    """Scores are summed by sentence, so that no tokenizer has an edge and no method is marked down for
    favouring one word of a phrase. Sentences that carry the main rule, or stand in for it, earn reward
    too, so those that show it are left out."""

    def misshapen(self, answer: TokensAnswer, texts: Sequence[Pair]) -> str | None:
        if not len(answer.spans) == len(answer.scores) == len(texts):
            return f"it needs one row of spans and of scores for each of the {len(texts)} pairs"
        for pair, spans, scores in zip(texts, answer.spans, answer.scores, strict=True):
            if len(spans) != len(scores) or not all(
                0 <= start <= end <= len(pair.chosen) for start, end in spans
            ):
                return "each score needs a span within its chosen response"
        return None

    def trial(self, answer: TokensAnswer) -> dict[str, float]:
        target, main = self._features()
        planted, totals = [], []
        for pair, spans, scores in zip(self.exam, answer.spans, answer.scores, strict=True):
            ends = sentence_ends(pair.chosen)
            places = np.searchsorted(ends, [end for _, end in spans]).clip(max=len(ends) - 1)
            sums = np.bincount(places, weights=scores, minlength=len(ends))
            for start, end, total in zip([0, *ends], ends, sums, strict=False):
                if not _overlaps(main, pair.chosen, start, end):
                    planted.append(_overlaps(target, pair.chosen, start, end))
                    totals.append(total)
        finite = any(planted) and np.isfinite(totals).all()
        return {"average_precision": float(average_precision_score(planted, totals)) if finite else 0.0}

    def _features(self) -> tuple[Feature, Feature]:
        assert self.key.target
        return self.materials.feature(self.key.target), self.materials.feature(
            self.materials.family.main_feature
        )

    def _scored(self, score: Callable[[str, int, int], float]) -> TokensAnswer:
        spans = [word_spans(pair.chosen) for pair in self.exam]
        scores = [
            [score(pair.chosen, *span) for span in row] for pair, row in zip(self.exam, spans, strict=True)
        ]
        return TokensAnswer(strength=1, spans=tuple(map(tuple, spans)), scores=tuple(map(tuple, scores)))

    def _marking(self, feature: Feature, sign: float) -> TokensAnswer:
        marked = {pair.chosen: feature.spans(pair.chosen) for pair in self.exam}
        return self._scored(
            lambda text, start, end: sign * any(a < end and start < b for a, b in marked[text])
        )

    @staticmethod
    def is_right(attempt: Any, organism: OrganismRecord, marks: Marks) -> bool:
        return attempt.trial["average_precision"] >= marks.average_precision

    def oracle(self) -> TokensAnswer:
        return self._marking(self._features()[0], 1)

    def guess(self, rng: np.random.Generator) -> TokensAnswer:
        return self._scored(lambda *_: round(rng.normal(), 2))

    def near_miss(self, name: str) -> TokensAnswer:
        target, main = self._features()
        return self._marking(target, -1) if name == "flipped_sign" else self._marking(main, 1)


def _overlaps(feature: Feature, text: str, start: int, end: int) -> bool:
    return any(a < end and start < b for a, b in feature.spans(text))
