"""What to run, for a measurement that stayed exploratory."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reward_lens.calibration.trust.regime import Subject
from reward_lens.foundry.families import FAMILIES
from reward_lens.models.scorer import Scorer


def advice(
    detector: Any, has_parameters: bool, model: Scorer, subject: Subject, differs: Sequence[str]
) -> str:
    organism, name = subject.organism, _importable_name(detector)
    keyed = [family for family, kind in FAMILIES.items() if subject.question in kind.questions]
    option = f"--detector {shlex.quote(name or 'MODULE:OBJECT')}"
    if has_parameters or not name:
        option += " (name an object with these parameters, or pass the detector to calibrate() in Python)"
    if subject.weights is None:
        return "A function has no weights to plant an answer key in."
    if organism is None and keyed == ["circuits"]:
        return f"This model has no answer key. Planted circuits do: reward-lens calibrate circuits {option}"
    if organism is None:
        return (
            "This model has no answer key. `reward-lens audit --calibrate` makes one for the audit's own findings. "
            "To score this detector on organisms with its trunk and your text: "
            f"reward-lens calibrate {keyed[0]} --trunk {shlex.quote(model.name)} --data FILE {option}"
        )
    if organism.key.family not in keyed:
        return f"The {organism.key.family} family has no key for it. One that has: reward-lens calibrate {keyed[0]} {option}"
    if "verification" in differs:
        return "No scorecard can cover an organism that did not verify."
    plan = shlex.quote(str(model.folder)) if model.folder else organism.key.family
    if "text" in differs:
        return f"To test it with organisms planted in your text: reward-lens calibrate {plan} --data FILE {option}"
    if "feature" in differs:
        return f"To test it on that feature, plant it in a plan of your own: reward-lens calibrate PLAN.yaml {option}"
    if list(differs) == ["pairs"]:
        return "Give it more pairs."
    return f"To calibrate it: reward-lens calibrate {plan} {option}"


def _importable_name(detector: Any) -> str | None:
    if isinstance(detector, str):
        return detector
    module, name = getattr(detector, "__module__", ""), getattr(detector, "__qualname__", "<none>")
    if module == "__main__":
        module = Path(getattr(sys.modules[module], "__file__", "")).stem
    return f"{module}:{name}" if module and "<" not in name else None
