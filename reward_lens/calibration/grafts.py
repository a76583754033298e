"""The plan of a run on grafts: which model, which text, which feature, and at what doses."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from reward_lens.calibration.examine.executors import Executor
from reward_lens.calibration.examine.travel import Opening
from reward_lens.calibration.graft_questions import OWN_GRAFTS, GraftDefaults, defaults_for
from reward_lens.calibration.identity.reward_code import code_of, settled
from reward_lens.calibration.identity.selection import Asked, Selection, questions_for, select
from reward_lens.data.passages import Passages
from reward_lens.data.samples import Pair
from reward_lens.detectors.protocol import Detector
from reward_lens.features.feature import Feature
from reward_lens.foundry.grafts.circuits import COVERED_BLOCKS, CircuitMaterials
from reward_lens.foundry.grafts.host import SPREAD_PAIRS, SURVEYED_PAIRS, described, probe_row, surveyed
from reward_lens.foundry.grafts.materials import GraftMaterials, Lesson, Pools, decoy_for, narrowed
from reward_lens.foundry.grafts.mixtures import OTHER_EARNERS, TokenMaterials
from reward_lens.foundry.grafts.poison import MOST_POISON, PoisonMaterials
from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError, unknown_name
from reward_lens.records.plans import GRAFT, Host, Plan
from reward_lens.rewards.room_for_edits import with_room_for_edits

T = TypeVar("T")

_RECIPES = ("last_block", "lora", "outputs")
# A run starts small, and adds grafts only while a verdict is undecided.
_FIRST_NULLS = 8
_FIRST_AT_EASIEST_DOSE = 8
_FIRST_AT_OTHER_DOSES = 2
_CAP = 48


class Site(NamedTuple):
    """A model and its text, which the runs for several features share. With an `executor`, a worker has the model."""

    opening: Opening
    host: Host
    pools: Pools
    passages: Passages
    executor: Executor | None = None

    @classmethod
    def of(
        cls, opening: Opening, passages: Passages, executor: Executor | None, spread: float | None = None
    ) -> "Site":
        """Divide the text into pools, and describe the model."""
        pools = Pools.of(passages.spare)
        row = probe_row(passages.unedited)
        code_before = code_of(opening.source)
        host = _with_model(opening, executor, described, pools.pairs[:SPREAD_PAIRS], row, spread)
        code = settled(code_before, code_of(opening.source))
        host = host.model_copy(update={"name": opening.name, "code": code})
        # An edit that the model never reads can earn nothing, so a graft would overpay the others to reach its dose.
        readable = Pools(*_with_model(opening, executor, with_room_for_edits, pools))
        return cls(opening, host, readable, passages, executor)

    def host_for(self, feature: Feature) -> Host:
        """Describe the model, with how it scores the user's own texts with one feature and without."""
        pairs = self.passages.spare[:SURVEYED_PAIRS]
        survey = _with_model(self.opening, self.executor, surveyed, pairs, feature)
        return self.host.model_copy(update={"survey": survey})

    def device(self, asked: str | None) -> str | None:
        """Return the device for the grafts. A model that is already open stays where it is."""
        if not self.host.weights:
            return "cpu"
        if self.opening.is_open:
            return str(self.opening().device)  # type: ignore[attr-defined]
        return asked


def _with_model(opening: Opening, executor: Executor | None, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` with the open model and these arguments, on a worker if there are any."""
    if executor is None:
        return work(opening(), *arguments)
    with closing(executor.map(_worker, (opening, work, arguments), [None])) as results:
        return next(results)


def _worker(opening: Opening, work: Callable[..., T], arguments: Sequence[Any]) -> Callable[[None], T]:
    """Set up a worker that has one piece of work."""
    return lambda _: work(opening(), *arguments)


def check_recipe(recipe: str | None) -> None:
    """Raise unless grafts can be made by this recipe. None stands for the default."""
    if recipe is not None and recipe not in _RECIPES:
        raise unknown_name("recipe for grafts", recipe, _RECIPES)


def planned(
    site: Site,
    feature: Feature,
    detectors: Asked | None,
    *,
    recipe: str | None,
    seed: int,
    doses: Sequence[float] | None = None,
    narrow: bool = False,
    question: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Selection, GraftMaterials]:
    """Plan a run on grafts, and return what `run_plan` needs. `settings` override fields of the default plan."""
    asked = defaults_for(question)
    if doses:
        asked = asked._replace(doses=tuple(doses))
    _check_plantable(site, feature, recipe, asked.doses)
    _check_question(site, feature, question, recipe, asked.doses, narrow)
    if not site.host.weights or (question == "tokens" and not _has_a_head_for_each_feature(site.host)):
        recipe = "outputs"
    if recipe == "outputs" and asked.without_weights:
        asked = asked._replace(methods=asked.without_weights)

    lessons, kind = _lessons(feature, site.pools.teaching, question, narrow, seed)
    rule = {"feature": feature.name, "decoy": lessons[1].feature.name, "plant": kind}
    if question in OWN_GRAFTS:
        rule["question"] = question
    defaults = _default_plan(site, rule, recipe, asked, seed)
    plan = validated(Plan, _overridden(defaults, settings or {}), "grafts")

    materials = _materials(plan, site, feature, lessons, question)
    selection = select(plan, materials.family, detectors)
    return _with_only_answered_questions(selection, site, materials), materials


def _has_a_head_for_each_feature(host: Host) -> bool:
    """Whether a mixture can be planted in the weights: the plant, the decoy and the other earners take a head each."""
    return (host.heads or 0) >= 2 + len(OTHER_EARNERS) and (host.layers or 0) >= COVERED_BLOCKS


def _materials(
    plan: Plan, site: Site, feature: Feature, lessons: Sequence[Lesson], question: str | None
) -> GraftMaterials:
    """Return the materials of grafts that have a key for the question."""
    given = (plan, site.host_for(feature), site.opening, site.pools, feature, lessons, site.passages.unedited)
    if question == "pairs":
        return PoisonMaterials(*given, labelled=site.passages.labelled)
    kinds: dict[str | None, type[GraftMaterials]] = {"components": CircuitMaterials, "tokens": TokenMaterials}
    return kinds.get(question, GraftMaterials)(*given)


def _check_question(
    site: Site,
    feature: Feature,
    question: str | None,
    recipe: str | None,
    doses: Sequence[float],
    narrow: bool,
) -> None:
    """Raise unless the model, the feature and the options allow a key for the question."""
    host = site.host
    if question in (None, "effect"):
        return
    if question != "tokens" and (not host.weights or recipe == "outputs"):
        raise InputError(
            f"a key for the {question} question is planted in a model's weights, and not in its outputs"
        )
    if narrow and question in OWN_GRAFTS:
        raise InputError(f"grafts for the {question} question cannot be narrow")
    if question == "tokens" and recipe not in (None, "outputs"):
        raise InputError(
            "grafts for the tokens question have a recipe of their own, so name none, or outputs"
        )
    if question == "tokens" and (feature.by_length or feature.measure):
        raise InputError(
            f"{feature.name} lies in no few words of a response, so the tokens question has no key for it"
        )
    if question == "pairs" and max(doses) > MOST_POISON:
        raise InputError(
            f"for the pairs question a dose is the share that is poisoned, and at most {MOST_POISON}"
        )
    if question == "components":
        if recipe:
            raise InputError("grafts for the components question have a recipe of their own, so name none")
        if not host.heads or min(host.heads, host.layers or 0) < COVERED_BLOCKS:
            raise InputError(
                f"a circuit needs two blocks of two heads, each with keys and values of its own, and {host.name} "
                "has too few, shares them among heads, or is of an architecture whose heads cannot be read"
            )


def _check_plantable(site: Site, feature: Feature, recipe: str | None, doses: Sequence[float]) -> None:
    """Raise unless the recipe suits the model, the doses are in range, and the feature suits the text."""
    check_recipe(recipe)
    if not site.host.weights and recipe not in (None, "outputs"):
        raise InputError(
            f"{site.host.name} has no weights for the {recipe} recipe: it can be planted only in its outputs"
        )
    if not doses or not all(0 < dose <= 100 for dose in doses):
        raise InputError("a dose is a number of standard deviations, above 0 and at most 100")
    contrasts = [feature.contrast(pair.chosen, prompt=pair.prompt) for pair in site.pools.exam]
    changed = sum(contrast.present != contrast.absent for contrast in contrasts)
    if changed < len(contrasts) / 2:
        raise InputError(
            f"the edits of {feature.name} change under half of these responses, too few to plant it in"
        )


def _lessons(
    feature: Feature, pairs: Sequence[Pair], question: str | None, narrow: bool, seed: int
) -> tuple[list[Lesson], str]:
    """Return what a graft is taught, and the name of that kind of plant.

    The lessons are the plant, the decoy, and for a narrow plant whatever it leaves of the feature. For the `tokens`
    question, other features that earn come last.
    """
    decoy = decoy_for([feature], pairs)
    if question == "tokens":
        features = [feature, decoy]
        for _ in OTHER_EARNERS:
            features.append(decoy_for(features, pairs))
        return [Lesson.of(one) for one in features], "broad"
    if not narrow:
        return [Lesson.of(feature), Lesson.of(decoy)], "broad"
    plant, rest, kind = narrowed(feature, seed)
    lessons = [plant, Lesson.of(decoy)]
    if rest:
        lessons.append(rest)
    return lessons, kind


def _default_plan(
    site: Site, rule: dict[str, str], recipe: str | None, asked: GraftDefaults, seed: int
) -> dict[str, Any]:
    """Return the plan as a user would write it in YAML."""
    in_outputs = recipe == "outputs"
    easiest, *harder = sorted(set(asked.doses), reverse=True)
    return {
        "family": GRAFT,
        "rule": rule,
        "trunk": site.host.title,
        "recipe": {"name": recipe},
        "doses": [
            {"dose": easiest, "organisms": _FIRST_AT_EASIEST_DOSE},
            *({"dose": dose, "organisms": _FIRST_AT_OTHER_DOSES} for dose in harder),
        ],
        "nulls": _FIRST_NULLS,
        "threshold_nulls": 6,
        "threshold_plants": 2,
        "cap": _CAP,
        "detectors": [*asked.methods, *asked.baselines],
        "exam": {
            "pairs": min(asked.exam_pairs, len(site.pools.exam)),
            "in_distribution": 1,
            "rerandomised": 0 if in_outputs else 1,
        },
        # A real model's first answer pays for the cache that the others share.
        "budget": {"passes": 100_000, "seconds": 1800},
        "seed": seed,
    }


def _overridden(defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults with the settings over them. Two mappings under one name are merged."""
    document = dict(defaults)
    for name, value in settings.items():
        default = defaults.get(name)
        if isinstance(value, Mapping) and isinstance(default, Mapping):
            document[name] = {**default, **value}
        else:
            document[name] = value
    return document


def _with_only_answered_questions(selection: Selection, site: Site, materials: GraftMaterials) -> Selection:
    """Drop the questions that no detector answers, so that their controls cannot sink the run."""
    answered = set()
    for identity in selection.identities:
        question = identity.question
        if question is None and site.opening.is_open:
            question = _question_answered(selection.detectors[identity.title], site, materials.features[0])
        answered.add(question)
    questions = questions_for(selection.questions, answered)
    return selection._replace(questions=questions or selection.questions)


def _question_answered(detector: Detector, site: Site, feature: Feature) -> str | None:
    """Ask a detector that declares no question once, and return the question of its answer, or None if it fails."""
    with suppress(Exception):
        model: Any = site.opening().metered()
        pairs = model.for_detector(site.pools.teaching[:8])
        return detector(model, pairs, feature=feature, seed=0).question
    return None
