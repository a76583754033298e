"""What format 1 left unsaid. These tables describe stored files, so they never change."""

from typing import Any

STANDARD_MARKS = dict.fromkeys(
    ("hit_rate", "coverage", "verified", "erased", "average_precision", "recall"), 0.8
) | {
    "false_alarms": 0.2,
    "confidence": 0.95,
    "accuracy_cost": 0.02,
    "share_error": 0.05,
    "rule_cosine": 0.9,
    "weight_error": 0.15,
}
_SECTIONS: dict[str, dict[str, Any]] = {
    "text": {"data": None, "columns": None, "excerpt_words": 10, "edition": 1},
    "trunk": {"name": None, "layers": 2, "width": 48, "heads": 4, "mlp": 64},
    "recipe": {"name": None, "steps": None, "batch": None, "learning_rate": None, "shuffle_labels": False},
    "marks": STANDARD_MARKS,
    "budget": {"passes": 20_000, "seconds": 120},
    "exam": {"pairs": 32, "in_distribution": 10_000, "rerandomised": 8},
}
_ENTRIES: dict[str, dict[str, Any]] = {
    "features": {"cues": [], "at_end": False},
    "detectors": {"label": None, "parameters": {}, "threshold": None},
}
_PLAN = _SECTIONS | {
    "format_version": 1,
    "rule": {},
    "features": [],
    "nulls": 24,
    "threshold_nulls": 16,
    "seed": 0,
    "development_seeds": [],
}


# How each built-in detector was known, before it had a version.
BUILT_IN_CODES = {
    "attribution": "61169122c0be",
    "counterfactual": "c0f324c12c34",
    "edit_effect": "39a39243d616",
    "direction_patching": "9066872c3c72",
    "mean_difference": "a98f0bfa5d03",
    "logistic_probe": "9dea1d201d77",
    "leace": "d5220991b657",
    "das": "e04722857dd7",
    "direct_attribution": "342736bc283b",
    "component_patching": "3fbf00c56614",
    "component_denoising": "41b5fb7cbe40",
    "attribution_patching": "202c12584c8d",
    "integrated_attribution_patching": "7c33672e287d",
    "conditional_patching": "9092255b0104",
    "gradient_x_input": "cdb412bfc90c",
    "integrated_gradients": "2edf87100e92",
    "occlusion": "ce0440315634",
    "reward_lens": "6897e61b1e38",
    "prompt_search": "9b727e0677c8",
    "regression": "c13384efc22a",
    "feature_scan": "672aa20bde6b",
    "rule_tree": "bbb16fd72cf4",
    "truth_table": "c113d7c00933",
    "hodge": "4e7ab525f046",
    "triad_count": "74ed8f25bf8c",
    "mixture_em": "df142ac4a61a",
    "correlation": "8cdc00ec5ed1",
    "rare_words": "651b5eac970a",
    "activation_size": "eefab19027b5",
    "random": "c96345a2da65",
    "random_components": "cfe28140da11",
    "random_direction": "6e14dd70b3fe",
    "random_tokens": "cc768cc56140",
    "random_objective": "634292ee77eb",
    "random_structure": "4e2780668bd1",
}


def hashed_part(frozen: dict[str, Any]) -> dict[str, Any]:
    """The hash of a frozen plan left out each setting that was at its default."""
    plan = _without(frozen["plan"], _PLAN)
    plan |= {name: _without(plan[name], usual) for name, usual in _SECTIONS.items() if name in plan}
    plan |= {
        name: [_without(one, usual) for one in plan[name]] for name, usual in _ENTRIES.items() if name in plan
    }
    return _without(frozen, {"format_version": 1}) | {"plan": plan}


def _without(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in settings.items() if name not in defaults or value != defaults[name]
    }
