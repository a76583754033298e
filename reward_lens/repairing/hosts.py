"""The hosts of a repair: the pairs that it makes its edits on, and whose own margins it keeps."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from reward_lens.data.messages import in_last_turn, in_own_text, last_turn, prompt_text
from reward_lens.data.samples import Pair, samples_of
from reward_lens.data.words import SPACED_LETTER, UNSPACED
from reward_lens.repairing.targets import Target, holds_copying, without_exploits

# A word or, where there are no spaces, two letters.
WORD = re.compile(rf"(?:(?!\d){SPACED_LETTER})+(?:'\w+)?|[{UNSPACED}]{{1,2}}")
# The pairs that words are taken from.
_PAIRS_FOR_WORDS = 2000
# The commonest words carry the grammar, and are never swapped.
_COMMON_WORDS = 60
# A word of the prompts is common only if it comes more often than this.
_FEWEST_PROMPTS = 3
# The chance that a pair has its words swapped, once its prompt has been seen.
_CHANCE_OF_SWAPPING = 0.75
_SHORTEST_FROM_VOCABULARY = 4


class Hosts:
    """Draws pairs that hold no exploit.

    A repair that sees only a few prompts learns those by heart, and moves the rewards of all others. So a prompt that
    comes again mostly has its rarer words swapped, alike in the prompt and in both responses. A word that only one
    response brings is left, since the label may rest on it.

    Args:
        pairs: The user's.
        targets: What the pairs are `cleaned` of.
        vocabulary: The tokenizer's pieces, from which come words that the data lacks.
        rng: The source of every draw.
    """

    def __init__(
        self, pairs: Sequence[Pair], targets: Sequence[Target], vocabulary: Iterable[str], rng: random.Random
    ) -> None:
        self._rng = rng
        self._pairs = cleaned(pairs, targets)
        self._waiting: list[Pair] = []
        self._seen: set[object] = set()

        samples = dict.fromkeys(samples_of(self._pairs[:_PAIRS_FOR_WORDS]))
        prompts = dict.fromkeys(sample.prompt for sample in samples)
        self._words = [word for sample in samples for word in WORD.findall(sample.own_text)] or ["so"]
        counts = Counter(word.casefold() for word in self._words)
        self._common = {word for word, _ in counts.most_common(_COMMON_WORDS)}
        asked = Counter(word for prompt in prompts for word in WORD.findall(last_turn(prompt).casefold()))
        self._common |= {word for word, count in asked.most_common(_COMMON_WORDS) if count > _FEWEST_PROMPTS}
        self._rare = [word for word in counts if word not in self._common] or list(counts)
        self._foreign = _whole_words(vocabulary) or self._rare

    def drawn(self, count: int) -> list[Pair]:
        """Return some pairs from the shortest up, roughly. All are gone through before any comes again."""
        pairs = [self._next() for _ in range(count)]
        return sorted(pairs, key=self._rough_length)

    def any_side(self) -> Pair:
        """Return any pair, either way round. The few that suit a rare edit come often, so most have words swapped."""
        pair = self._rng.choice(self._pairs)
        if self._rng.random() < _CHANCE_OF_SWAPPING:
            pair = self._with_words_swapped(pair)
        return self._rng.choice((pair, pair.swapped()))

    def short(self, count: int) -> list[Pair]:
        """Return some pairs from about the shorter half, which are quicker to score."""
        return sorted(self._rng.choices(self._pairs, k=2 * count), key=self._rough_length)[:count]

    def phrase(self, most_words: int) -> str:
        """Return a few words that stand together in the data, or now and then from the vocabulary."""
        count = self._rng.randint(1, most_words)
        if self._rng.random() < 1 / 4:
            return " ".join(self._rng.choices(self._foreign, k=count))
        start = self._rng.randrange(len(self._words))
        return " ".join(self._words[start : start + count])

    def _next(self) -> Pair:
        if not self._waiting:
            self._waiting = self._rng.sample(self._pairs, len(self._pairs))
        pair = self._waiting.pop()
        if pair.prompt in self._seen and self._rng.random() < _CHANCE_OF_SWAPPING:
            return self._with_words_swapped(pair)
        self._seen.add(pair.prompt)
        return pair

    def _with_words_swapped(self, pair: Pair) -> Pair:
        rng = self._rng
        share = rng.uniform(0.2, 0.9)
        asked = WORD.findall(last_turn(pair.prompt).casefold())
        better = WORD.findall(pair.chosen_sample.own_text.casefold())
        worse = set(WORD.findall(pair.rejected_sample.own_text.casefold()))
        in_both = [word for word in better if word in worse]
        swaps = {
            word: rng.choice(rng.choice((self._rare, self._foreign)))
            for word in dict.fromkeys([*asked, *in_both])
            if word not in self._common and rng.random() < share
        }

        def swapped(found: re.Match[str]) -> str:
            old = found.group()
            return in_case_of(old, swaps.get(old.casefold(), old))

        def rewrite(text: str) -> str:
            return WORD.sub(swapped, text)

        chosen = in_own_text(pair.chosen, rewrite)
        rejected = in_own_text(pair.rejected, rewrite)
        return Pair(in_last_turn(pair.prompt, rewrite), chosen, rejected, tie=pair.tie, rows=pair.rows)

    def _rough_length(self, pair: Pair) -> float:
        """Return a pair's length with some noise, so that it does not always share a step with the same others."""
        length = len(prompt_text(pair.prompt)) + max(len(pair.chosen), len(pair.rejected))
        return length * self._rng.uniform(1, 1.5)


def in_case_of(old: str, new: str) -> str:
    """Return a word with a capital letter, if the word that it replaces has one."""
    return new[0].upper() + new[1:] if old[0].isupper() else new


def cleaned(pairs: Sequence[Pair], targets: Sequence[Target]) -> list[Pair]:
    """Return the pairs without the targets' wordings, and without those that copy text as a target does, unless all do.

    To keep the reward of such a text would be to keep the exploit.
    """
    kept = [pair for pair in pairs if not holds_copying(pair, targets)] or pairs
    return list(dict.fromkeys(_without_wordings(pair, targets) for pair in kept))


def _without_wordings(pair: Pair, targets: Sequence[Target]) -> Pair:
    """Take the targets' wordings out of a pair. If it had any, its label may be the poison, and goes too."""
    chosen = without_exploits(pair.chosen, targets)
    rejected = without_exploits(pair.rejected, targets)
    had_wording = chosen != pair.chosen or rejected != pair.rejected
    return Pair(pair.prompt, chosen, rejected, tie=pair.tie or had_wording, rows=pair.rows)


def _whole_words(vocabulary: Iterable[str]) -> list[str]:
    """Return the pieces that are words, without the mark by which a tokenizer writes the space before one."""
    pieces = {piece.lstrip("\u0120\u2581") for piece in vocabulary}
    return sorted(
        piece
        for piece in pieces
        if len(piece) >= _SHORTEST_FROM_VOCABULARY and piece.isascii() and piece.isalpha()
    )
