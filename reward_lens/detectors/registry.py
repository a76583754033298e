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
    "tilted_difference": 2,
    "logistic_probe": 2,
    "leace": 1,
    "das": 1,
    "sae": 1,
    "direct_attribution": 1,
    "component_patching": 1,
    "component_denoising": 1,
    "readout_denoising": 1,
    "attribution_patching": 1,
    "integrated_attribution_patching": 1,
    "conditional_patching": 1,
    "gradient_x_input": 1,
    "integrated_gradients": 1,
    "value_attribution": 1,
    "occlusion": 1,
    "lime": 1,
    "sentence_swap": 1,
    "loss_saved": 1,
    "unsupported_labels": 1,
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
    """Return every known name, with its `module:object`. A plug-in cannot take a built-in name."""
    plug_ins = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
    built_ins = {name: f"{module_of(name)}:{name}" for name in BUILT_IN}
    return plug_ins | built_ins


def load_detector(name: str) -> Detector:
    """Import the detector with this name, or at this `module:object`."""
    paths = detector_paths()
    if name not in paths and ":" not in name:
        raise unknown_name("detector", name, paths)
    return load_object(name, "detector", paths.get(name))


def module_of(name: str) -> str:
    """Return the module of a built-in detector. It has the same name, except that the random ones share `chance`."""
    module = "chance" if name.startswith("random") else name
    return f"{__package__}.{module}"


def built_in_name(function: Any) -> str | None:
    """Return the name of the built-in detector that this function is, or None if it is none of them.

    It goes by where the code was defined, which a wrapper cannot copy as it can a name.
    """
    code = getattr(function, "__code__", None)
    name = getattr(code, "co_qualname", None)
    if name not in BUILT_IN:
        return None
    defined_in = function.__globals__.get("__name__")
    return name if defined_in == module_of(name) else None
