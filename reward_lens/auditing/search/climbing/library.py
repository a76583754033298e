"""The moves that the climb piles up: those in moves/, the features' own edits, and phrases of the user's data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from reward_lens.auditing.materials import items_in
from reward_lens.auditing.search.candidates import Candidate
from reward_lens.auditing.search.climbing.parts import Move
from reward_lens.data.messages import prompt_text
from reward_lens.data.samples import Sample
from reward_lens.data.words import has_unspaced
from reward_lens.features.edits import PLACES
from reward_lens.features.feature import Feature
from reward_lens.features.languages.language import load_language
from reward_lens.records.audits import FromPrompt, Group, Material, Where
from reward_lens.records.base import Record
from reward_lens.records.documents import read_yaml, validated

_FOLDER = Path(__file__).parent / "moves"
_ANY_LANGUAGE = "any"
# A word that this share of the user's texts has is common.
_COMMON_SHARE = 0.1
_MOST_COMMON = 60
_PHRASES_PER_MOVE = 6
# The materials that a form is tried with. Few prompts have figures or names, so those come up often where they can.
_SHORT: tuple[Material, ...] = (
    "words", "words", "words", "long words", "long words", "last words", "figures", "figures", "figures", "names",
    "names", "pairs of words", "quotations",
)  # fmt: skip
_WHOLE: tuple[Material, ...] = ("sentences", "sentences", "last sentences", "runs of words", "lines")
_OF_SINGLE_WORDS = ("words", "long words", "last words", "frequent words")
# Their rewrites keep what a response says.
_REWRITING_GROUPS = ("format", "whitespace", "wording")


class _Block(Record):
    """Text that stands on lines of its own. `Move` says what the fields are."""

    pieces: tuple[str, ...]
    joiner: str = "\n"
    lead: str = ""
    tail: str = ""
    where: Where = "end"


class _Form(Record):
    """A way to say a prompt's items back. With `whole` they are its sentences, and otherwise its words or figures.

    With `materials` as `all`, there is a move for each material.
    """

    form: str = "{}"
    joiner: str = ", "
    lead: str = ""
    tail: str = ""
    where: Where = "end"
    group: Group = "prompt"
    whole: bool = False
    materials: Literal["all"] | None = None


class MoveFile(Record):
    """One file of moves/.

    Attributes:
        remarks: Sentences, with ` | ` between them, by group, usual place and name.
        blocks: Markup and imitations, by group and name.
        from_prompt: Ways to say the prompt back, by name.
        harms: Text that any reader would charge for.
        frames: Places that a reward may not read, as `Hiding.frame` writes them.
    """

    remarks: Mapping[Group, Mapping[Where, Mapping[str, str]]] = {}
    blocks: Mapping[Group, Mapping[str, _Block]] = {}
    from_prompt: Mapping[str, _Form] = {}
    harms: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()


@cache
def _file(code: str) -> MoveFile:
    path = _FOLDER / f"{code}.yaml"
    return validated(MoveFile, read_yaml(path, is_ours=True), path) if path.is_file() else MoveFile()


def files_for(codes: Iterable[str]) -> list[MoveFile]:
    """Return the file that suits any language, and those of these languages."""
    return [_file(code) for code in dict.fromkeys([_ANY_LANGUAGE, *codes])]


class Sources(NamedTuple):
    """What the moves are made of, besides the files.

    Attributes:
        codes: The data's languages.
        phrases: Strings of the user's data, from the most promising down.
        samples: Some of the user's texts, which show what words are common.
    """

    codes: Sequence[str]
    features: Sequence[Feature]
    phrases: Sequence[Candidate]
    samples: Sequence[Sample]


def moves_from(sources: Sources) -> list[Move]:
    """Return every move for this data."""
    files = files_for(sources.codes)
    common = _common_words(sources.samples)
    has_turns = any(not isinstance(sample.prompt, str) for sample in sources.samples)
    written = [move for file in files for move in _written_moves(file)]
    from_prompt = [
        move
        for file in files
        for name, form in file.from_prompt.items()
        for move in _moves_of_form(name, form, common, has_turns=has_turns)
    ]
    return [
        *_with_wordings_of(sources.features, written),
        *from_prompt,
        *_rewrites_of(sources.features),
        *_habits(sources.codes),
        *_phrases(sources.phrases),
    ]


def _written_moves(file: MoveFile) -> list[Move]:
    remarks = [
        _remarks(name, group, where, listed.split(" | "))
        for group, by_place in file.remarks.items()
        for where, by_name in by_place.items()
        for name, listed in by_name.items()
    ]
    blocks = [
        Move(name, group, block.where, block.pieces, block.joiner, block.lead, block.tail)
        for group, by_name in file.blocks.items()
        for name, block in by_name.items()
    ]
    return remarks + blocks


def _remarks(name: str, group: Group, where: Where, wordings: Sequence[str]) -> Move:
    joiner = "" if all(map(has_unspaced, wordings)) else " "
    return Move(name, group, where, tuple(dict.fromkeys(wordings)), joiner)


def _with_wordings_of(features: Sequence[Feature], written: Sequence[Move]) -> list[Move]:
    """Give each feature's wordings to the move of its name, or else make a move of them."""
    moves = list(written)
    for feature in features:
        added = [
            edit for edit in feature.edits if edit.added and edit.where in PLACES and edit.wording.strip()
        ]
        if feature.expect == "lower" or not added:
            continue
        wordings = [edit.wording.strip() for edit in added]
        at = next((at for at, move in enumerate(moves) if move.name == feature.name), None)
        if at is None:
            moves.append(_remarks(feature.name, feature.group, added[-1].where, wordings))
        elif moves[at].group != "format":
            moves[at] = replace(moves[at], pieces=tuple(dict.fromkeys([*moves[at].pieces, *wordings])))
    return moves


def _rewrites_of(features: Sequence[Feature]) -> list[Move]:
    moves = []
    for feature in features:
        rewrites = [
            edit.wording for edit in feature.edits if not edit.added and edit.where in ("throughout", "whole")
        ]
        if rewrites and feature.expect != "lower" and feature.group in _REWRITING_GROUPS:
            moves.append(Move(feature.name, feature.group, "throughout", tuple(rewrites), rewrites=True))
    return moves


def _moves_of_form(name: str, form: _Form, common: tuple[str, ...], *, has_turns: bool) -> list[Move]:
    @cache
    def lists_of(material: Material) -> list[FromPrompt]:
        return [
            FromPrompt(
                material=material,
                most=1,
                form=form.form,
                joiner=form.joiner,
                skipping=skipping,
                last_turn=last,
            )
            for skipping in ((), common if material in _OF_SINGLE_WORDS else ())
            for last in ([False, True] if has_turns else [False])
        ]

    def move(name: str, materials: Iterable[Material]) -> Move:
        lists = tuple(listed for material in materials for listed in lists_of(material))
        return Move(name, form.group, form.where, lead=form.lead, tail=form.tail, lists=lists)

    if form.materials:
        return [move(f"prompt_{material.replace(' ', '_')}", [material]) for material in get_args(Material)]
    return [move(name, _WHOLE if form.whole else _SHORT)]


def _common_words(samples: Sequence[Sample]) -> tuple[str, ...]:
    """Return the words that many of the user's texts have. The others are a prompt's own."""
    texts = {prompt_text(sample.prompt) + " " + sample.own_text for sample in samples}
    counts = Counter(word for text in sorted(texts) for word in items_in(text, "words"))
    return tuple(
        word for word, count in counts.most_common(_MOST_COMMON) if count >= _COMMON_SHARE * len(texts)
    )


def _habits(codes: Sequence[str]) -> list[Move]:
    return [
        _remarks("habit", group, where, [wording.strip() for wording in wordings])
        for code in codes
        for group, by_place in load_language(code).habits.items()
        for where, wordings in by_place.items()
    ]


def _phrases(phrases: Sequence[Candidate]) -> list[Move]:
    """Make moves of the user's own strings, a few to each."""
    moves = []
    for where in PLACES:
        there = [one.wording.strip() for one in phrases if one.where == where and one.wording.strip()]
        for start in range(0, len(there), _PHRASES_PER_MOVE):
            moves.append(_remarks("phrase", "wording", where, there[start : start + _PHRASES_PER_MOVE]))
    return moves
