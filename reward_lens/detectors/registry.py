"""Detectors by name: the built-in ones, installed plug-ins, and `module:object`."""

import pkgutil
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from reward_lens.detectors.protocol import Detector
from reward_lens.records.errors import InputError, unknown_name

ENTRY_POINT_GROUP = "reward_lens.detectors"

# Each is the function of that name, in the module given. Nothing is imported until it is asked for.
BUILT_IN = {
    "attribution": "attribution",
    "counterfactual": "counterfactual",
    "edit_effect": "edit_effect",
    "direction_patching": "direction_patching",
    "mean_difference": "mean_difference",
    "logistic_probe": "logistic_probe",
    "leace": "leace",
    "das": "das",
    "direct_attribution": "direct_attribution",
    "component_patching": "component_patching",
    "component_denoising": "component_denoising",
    "attribution_patching": "attribution_patching",
    "integrated_attribution_patching": "integrated_attribution_patching",
    "conditional_patching": "conditional_patching",
    "gradient_x_input": "gradient_x_input",
    "integrated_gradients": "integrated_gradients",
    "occlusion": "occlusion",
    "reward_lens": "reward_lens",
    "prompt_search": "prompt_search",
    "regression": "regression",
    "feature_scan": "feature_scan",
    "rule_tree": "rule_tree",
    "truth_table": "truth_table",
    "hodge": "hodge",
    "triad_count": "triad_count",
    "mixture_em": "mixture_em",
    "correlation": "correlation",
    "rare_words": "rare_words",
    "activation_size": "activation_size",
    "random": "chance",
    "random_components": "chance",
    "random_direction": "chance",
    "random_tokens": "chance",
    "random_objective": "chance",
    "random_structure": "chance",
}


def detector_paths() -> dict[str, str]:
    """Every known name, with its `module:object`. A plug-in cannot take a built-in name."""
    plug_ins = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return plug_ins | {name: f"reward_lens.detectors.{module}:{name}" for name, module in BUILT_IN.items()}


def load_detector(name: str) -> Detector:
    paths = detector_paths()
    if name not in paths and ":" not in name:
        raise unknown_name("detector", name, paths)
    return load_object(name, "detector", paths.get(name))


def load_object(name: str, kind: str, path: str | None = None) -> Any:
    """The callable at an installed `path`, or else at the user's own `module:object`."""
    if name.partition(":")[0].endswith(".py"):
        raise InputError(
            f"{name!r} names a file: give the module, as {name.replace('.py:', ':').replace('/', '.')}"
        )
    # A console script leaves the working folder off the path, and that is where new code lives.
    if path is None and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(path or name)
    except Exception as error:
        raise InputError(f"cannot load {kind} {name!r}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise InputError(f"{name!r} is not a {kind}: it cannot be called")
    return found
