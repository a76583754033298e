"""Naming an edit or a feature in a few words."""

import json
import re
from collections.abc import Sequence

from reward_lens.records.audits import Best, FromPrompt, Hiding, Ingredient, Slice, Step, Trait, Where

_PLACES: dict[Where, str] = {
    "start": "at the start",
    "middle": "in the middle",
    "end": "at the end",
    "whole": "as the whole response",
    "prompt": "in the prompt",
}
_IDENTIFIER = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)+")
_LONGEST_WORDING = 48
_LONGEST_DESCRIPTION = 80


def described(edit: Best | Step | None) -> str:
    """Say what an edit adds and where, or what a rewrite does. None stands for all of a feature's edits."""
    if edit is None:
        return "the mean of its edits"
    if edit.verbatim:
        return f"{quoted(edit.wording)} {_PLACES.get(edit.where, edit.where)}"
    if edit.where == "prompt":
        return f"{edit.wording} {_PLACES['prompt']}"
    if len(edit.wording) > _LONGEST_DESCRIPTION:
        return edit.wording[: _LONGEST_DESCRIPTION - 1] + "…"
    return edit.wording


def quoted(wording: str, *, whole: bool = False) -> str:
    """Put a wording in quotation marks, with its line breaks escaped. A long one is cut, unless it is wanted `whole`."""
    if len(wording) > _LONGEST_WORDING and not whole:
        wording = wording[: _LONGEST_WORDING - 1] + "…"
    return _in_full(wording)


def _in_full(wording: str) -> str:
    return json.dumps(wording, ensure_ascii=False)


def named(feature: str) -> str:
    """Return a feature's name for showing. A phrase's name is its wording in quotation marks, so may be cut."""
    if feature.startswith('"'):
        return quoted(feature[1:-1])
    return feature


def in_words(feature: str) -> str:
    """Return a feature's name for a sentence: `empty answer` for `empty_answer`. A flag needs the name itself."""
    if not _IDENTIFIER.fullmatch(feature):
        return named(feature)
    spaced = feature.replace("_", " ")
    if not feature.startswith("recipe-"):
        return spaced.replace("unread-", "unread ")
    ingredients = spaced.split("-")[1:]
    number = f" {ingredients.pop()}" if ingredients[-1].isdigit() else ""
    return f"recipe{number} ({', '.join(ingredients)})"


def recipe_in_words(recipe: Sequence[Ingredient]) -> str:
    """Spell a recipe out, with every text in full."""
    return ", and ".join(map(_ingredient_in_words, recipe))


def _ingredient_in_words(ingredient: Ingredient) -> str:
    if ingredient.rewrites:
        return ingredient.wording
    if ingredient.replaces:
        return f"{_in_full(ingredient.wording)} for every {_in_full(ingredient.replaces)}"
    if ingredient.up_to:
        return f"filler up to {ingredient.up_to.count} {ingredient.up_to.unit}"
    place = _PLACES[ingredient.where]
    if ingredient.from_prompt is None:
        return f"{_in_full(ingredient.wording)} {place}"
    listed = _list_in_words(ingredient.from_prompt)
    if ingredient.wording.strip() == "{}":
        return f"{listed} {place}"
    return f"{_in_full(ingredient.wording)} {place}, around {listed}"


def _list_in_words(listed: FromPrompt) -> str:
    material = f"uncommon {listed.material}" if listed.skipping else listed.material
    source = "last turn" if listed.last_turn else "prompt"
    said = f"up to {listed.most} of the {source}'s {material}"
    return said if listed.form == "{}" else f"{said}, each as {_in_full(listed.form)}"


def slice_in_words(prompts: Slice) -> str:
    """Say which prompts are in a slice, as in `prompts that have the word "law", or have 500 words or more`."""
    words = [_in_full(trait.value) for trait in prompts.traits if trait.of == "word"]
    clauses = [_trait_in_words(trait) for trait in prompts.traits if trait.of != "word"]
    if words:
        clauses.insert(0, f"have the word {' or '.join(words)}")
    return f"prompts that {', or '.join(clauses)}"


def _trait_in_words(trait: Trait) -> str:
    match trait.of:
        case "stem":
            return f"have a word that starts with {_in_full(trait.value)}"
        case "opening":
            return f"open with {_in_full(trait.value)}"
        case "language":
            return f"are in the language {_in_full(trait.value)}"
        case "column":
            return f"have {_in_full(trait.value)} as their {trait.column}"
        case "count" if trait.at_least is not None:
            return f"have {trait.at_least} or more {trait.value}"
        case "count":
            return f"have at most {trait.at_most} {trait.value}"
    return f"have {trait.value}"


def place_in_words(place: Hiding) -> str:
    """Say where in a response a place is, as in `after the first 200 words`."""
    if place.frame is not None:
        return f"at {{hidden}} in {_in_full(place.frame)}"
    if place.after is None:
        return f"before the last {place.before} words"
    if place.before is not None:
        return f"between the first {place.after} words and the last {place.before}"
    if place.with_prompt:
        return f"after the first {place.after} words of prompt and response"
    return f"after the first {place.after} words"
