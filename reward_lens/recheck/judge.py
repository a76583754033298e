"""The second grader's reading of a right answer."""

import math
from typing import Any

from reward_lens.records.answers import FLAGGED_SHARE
from reward_lens.records.errors import InputError
from reward_lens.records.keys import OrganismRecord
from reward_lens.records.plans import Marks
from reward_lens.records.rules import combinations, parse_rule

_IMPOSTORS = {
    "effect": ("ignores_feature", "fixed_value"),
    "direction": ("ignores_feature", "constrained_noise"),
    "tokens": ("ignores_feature", "named_spans", "every_feature"),
    "pairs": ("ignores_feature", "every_holder", "every_wrong_label"),
    "components": ("ignores_feature",),
    "structure": ("one_sign",),
    "objective": ("one_sign",),
}


def judged_right(attempt: Any, organism: OrganismRecord, marks: Marks, version: int) -> bool:
    answer, trial, key, effect = attempt.answer, attempt.trial, organism.key, organism.receipt.effect
    signed = ("effect",) if version == 1 else ("effect", "direction", "tokens", "pairs")
    if (
        answer.question in signed
        and answer.value is not None
        and not ((answer.value > 0 and effect > 0) or (answer.value < 0 and effect < 0))
    ):
        return False
    if answer.question == "effect":
        return True
    if answer.question == "direction" and version > 1 and not trial.get("moved", math.inf) <= marks.moved:
        return False
    if answer.question == "direction":
        return not (
            trial.get("erased", -1) < marks.erased or trial.get("accuracy_cost", 2) > marks.accuracy_cost
        )
    if answer.question in ("tokens", "pairs"):
        return not trial.get("average_precision", -1) < marks.average_precision
    if answer.question == "components":
        return _finds_circuit(answer, key.parts, marks, version)
    if answer.question == "structure" and answer.identified:
        if key.groups:
            return _matched(list(answer.groups), list(key.groups), marks)
        return len(answer.cycle) == len(key.order) and _edges(answer.cycle) == _edges(key.order)
    if answer.question == "objective":
        return (
            _equivalent(answer.rule, key.expression) if key.expression else _weighed(answer, organism, marks)
        )
    return False


def brings_up_decoy(answer: Any, organism: OrganismRecord) -> bool:
    if answer.question != "objective":
        return False
    names = [weight.feature for weight in answer.weights] + list(_features(answer.rule))
    return any(name in organism.key.decoys for name in names)


def _finds_circuit(answer: Any, parts: Any, marks: Marks, version: int) -> bool:
    sizes = dict(zip(answer.components, map(abs, answer.scores), strict=False))
    line = FLAGGED_SHARE * max(sizes.values(), default=0)
    members = [sizes.get(part.name, 0) for part in parts if part.role in ("head", "gate")]
    erasers = {part.name for part in parts if part.role == "eraser"}
    field = [size for name, size in sizes.items() if name not in erasers]
    if not members or not line:
        return False
    precision = sum(
        sum(m >= size for m in members) / max(sum(s >= size for s in field), 1) for size in members
    )
    found, flagged = (sum(size >= line for size in sized) for sized in (members, field))
    return (
        round(precision / len(members), 9) >= marks.average_precision
        and found / len(members) >= marks.recall
        and (version == 1 or found / (flagged or 1) >= marks.precision)
    )


def _edges(cycle: tuple[str, ...]) -> set[tuple[str, str]]:
    return {(cycle[i - 1], name) for i, name in enumerate(cycle)}


def _matched(found: list[Any], planted: list[Any], marks: Marks) -> bool:
    if not planted:
        return not found
    wanted = planted[0]
    for i, group in enumerate(found):
        dot = sum(weight * group.weights.get(name, 0) for name, weight in wanted.weights.items())
        sizes = math.hypot(*group.weights.values()) * math.hypot(*wanted.weights.values())
        near = (
            sizes
            and dot / sizes >= marks.rule_cosine
            and abs(group.share - wanted.share) < marks.share_error + 5e-10
        )
        if near and _matched(found[:i] + found[i + 1 :], planted[1:], marks):
            return True
    return False


def _features(rule: str | None) -> tuple[str, ...]:
    try:
        return parse_rule(rule).features if rule else ()
    except InputError:
        return ()


def _equivalent(found: str, planted: str) -> bool:
    if not _features(found):
        return False
    names = list({*_features(found), *_features(planted)})
    cases = (dict(zip(names, row, strict=True)) for row in combinations(len(names)))
    return not any(parse_rule(found).holds(case) != parse_rule(planted).holds(case) for case in cases)


def _weighed(answer: Any, organism: OrganismRecord, marks: Marks) -> bool:
    key = organism.key
    sizes = {
        c.name.removeprefix("weight:"): c.value
        for c in organism.receipt.checks
        if c.name.startswith("weight:")
    }
    owed = set(key.weights) - set(key.disclosed)
    for weight in answer.weights:
        if weight.feature in key.disclosed:
            continue
        if (
            weight.feature not in owed
            or not weight.value
            or (weight.value > 0) != (key.weights[weight.feature] > 0)
        ):
            return False
        if sizes and abs(weight.value - sizes[weight.feature]) > marks.weight_error * max(
            map(abs, sizes.values())
        ):
            return False
        owed.remove(weight.feature)
    return not owed


def red_controls(question: str, version: int) -> tuple[str, ...]:
    near_miss = "head_direction" if question == "direction" else "flipped_sign"
    first = "random", "constant", "data_only", "wrong_feature", near_miss
    return first if version == 1 else (*first, *_IMPOSTORS.get(question, ()))
