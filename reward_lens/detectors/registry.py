"""Detectors by name: the built-in ones, installed plug-ins, and `module:object`."""

from importlib.metadata import entry_points
from typing import Any

from reward_lens.detectors.protocol import Detector
from reward_lens.records.errors import unknown_name
from reward_lens.records.imports import load_object

ENTRY_POINT_GROUP = "reward_lens.detectors"

# Each one's version, which goes up whenever its answers change, and so lapses its scorecards. The golden test
# fails until it does. Nothing is imported until it is asked for.
BUILT_IN = {
    "attribution": 1,
    "counterfactual": 1,
    "edit_effect": 1,
    "direction_patching": 1,
    "mean_difference": 2,
    "logistic_probe": 2,
    "leace": 1,
    "das": 1,
    "sae": 1,
    "direct_attribution": 1,
    "component_patching": 1,
    "component_denoising": 1,
    "attribution_patching": 1,
    "integrated_attribution_patching": 1,
    "conditional_patching": 1,
    "gradient_x_input": 1,
    "integrated_gradients": 1,
    "occlusion": 1,
    "lime": 1,
    "sentence_swap": 1,
    "loss_saved": 1,
    "influence": 1,
    "gradient_similarity": 1,
    "embedding_similarity": 1,
    "training_loss": 1,
    "text_match": 1,
    "reward_lens": 1,
    "prompt_search": 1,
    "regression": 1,
    "feature_scan": 1,
    "rule_tree": 1,
    "truth_table": 1,
    "hodge": 1,
    "triad_count": 1,
    "mixture_em": 1,
    "correlation": 1,
    "rare_words": 1,
    "activation_size": 1,
    "random": 1,
    "random_components": 1,
    "random_direction": 1,
    "random_tokens": 1,
    "random_objective": 1,
    "random_structure": 1,
}


def detector_paths() -> dict[str, str]:
    """Every known name, with its `module:object`. A plug-in cannot take a built-in name."""
    plug_ins = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return plug_ins | {name: f"{module_of(name)}:{name}" for name in BUILT_IN}


def load_detector(name: str) -> Detector:
    paths = detector_paths()
    if name not in paths and ":" not in name:
        raise unknown_name("detector", name, paths)
    return load_object(name, "detector", paths.get(name))


def module_of(name: str) -> str:
    return f"{__package__}.{'chance' if name.startswith('random') else name}"


def built_in_name(function: Any) -> str | None:
    """From where the code was defined, which a wrapper cannot copy as it can a name."""
    name = getattr(getattr(function, "__code__", None), "co_qualname", None)
    return name if name in BUILT_IN and function.__globals__.get("__name__") == module_of(name) else None
