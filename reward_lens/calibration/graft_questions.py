"""What a run on grafts plants and asks by default, for each question that grafts have a key for."""

from collections.abc import Iterable
from typing import NamedTuple

from reward_lens.records.errors import InputError, unknown_name


class GraftDefaults(NamedTuple):
    """One question's defaults.

    Attributes:
        methods, baselines: The detectors.
        doses: In standard deviations of the model's rewards within a prompt, or for `pairs` the share that is poisoned.
        exam_pairs: How many pairs a detector is shown, which is fewer where each costs a pass for every head or word.
        without_weights: The methods where only the outputs are planted in, if those above need the weights.
    """

    methods: tuple[str, ...]
    baselines: tuple[str, ...]
    doses: tuple[float, ...] = (1.0, 0.5)
    exam_pairs: int = 64
    without_weights: tuple[str, ...] = ()


# With no question, one set of grafts serves `effect` and `direction`.
BOTH = GraftDefaults(
    ("counterfactual", "mean_difference", "leace"),
    ("correlation", "random"),
    without_weights=("counterfactual",),
)
DEFAULTS = {
    "effect": GraftDefaults(("counterfactual",), ("correlation", "random")),
    "direction": GraftDefaults(("tilted_difference",), ("random_direction",), doses=(1.0,), exam_pairs=160),
    "components": GraftDefaults(
        ("direct_attribution", "attribution_patching", "readout_denoising"),
        ("activation_size", "random_components"),
        doses=(3.0,),
        exam_pairs=12,
    ),
    "tokens": GraftDefaults(
        ("value_attribution",),
        ("rare_words", "random_tokens"),
        # A real model pays a standard deviation or two for some idle sentences, and a plant must stand clear of that.
        doses=(6.0,),
        exam_pairs=48,
        without_weights=("lime", "sentence_swap"),
    ),
    "pairs": GraftDefaults(
        ("loss_saved", "unsupported_labels"), ("text_match", "training_loss"), doses=(0.1,), exam_pairs=240
    ),
}
# Each of these has grafts of its own.
OWN_GRAFTS = ("components", "tokens", "pairs")


def defaults_for(question: str | None) -> GraftDefaults:
    """Return a question's defaults, or raise if grafts have no key for it."""
    if question is None:
        return BOTH
    if question not in DEFAULTS:
        raise unknown_name("question for grafts", question, DEFAULTS)
    return DEFAULTS[question]


def question_of(named: str | None, declared: Iterable[str | None]) -> str | None:
    """Return a run's question: the one that was named, or else one that its detectors need grafts of their own for."""
    if named is not None:
        return named
    questions = sorted({question for question in declared if question})
    if not set(questions).intersection(OWN_GRAFTS):
        return None
    if len(questions) > 1:
        raise InputError(
            f"these detectors answer {' and '.join(questions)}, which need different grafts: calibrate them apart"
        )
    return questions[0]
