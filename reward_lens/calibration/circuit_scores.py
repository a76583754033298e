"""How one `components` answer stands against one planted circuit."""

import numpy as np
from sklearn.metrics import average_precision_score

from reward_lens.records.answers import FLAGGED_SHARE, ComponentsAnswer
from reward_lens.records.keys import OrganismRecord
from reward_lens.stats.rates import auc


def membership_figures(answer: ComponentsAnswer, organism: OrganismRecord) -> dict[str, float]:
    """Components rank by the size of their scores. An eraser is neither a member nor a bystander, so stands apart."""
    planted = {part.name: part.role for part in organism.key.parts}
    roles, sizes = np.array([planted.get(name, "") for name in answer.components]), np.abs(answer.scores)
    flagged = (sizes >= FLAGGED_SHARE * sizes.max()) & (sizes > 0)
    members = np.isin(roles, ("head", "gate"))
    others = ~members & (roles != "eraser")
    ranked = members | others
    figures = {
        "membership_auc": auc(sizes[members], sizes[others]),
        "average_precision": round(average_precision_score(members[ranked], sizes[ranked]), 9),
        "recall": flagged[members].mean(),
        "false_flags": flagged[others].sum(),
    }
    figures |= {f"{role}_flagged": flagged[roles == role].mean() for role in dict.fromkeys(planted.values())}
    return {name: float(value) for name, value in figures.items()}


def declared_error(answer: ComponentsAnswer, organism: OrganismRecord, whole: float) -> dict[str, float]:
    """The worst score's distance from the effect that it claims to be, as a share of the feature's `whole` effect."""
    if answer.estimand == "membership" or not whole:
        return {}
    true = {part.name: getattr(part, answer.estimand) for part in organism.key.parts}
    errors = [
        abs(s / whole - true.get(name, 0)) for name, s in zip(answer.components, answer.scores, strict=True)
    ]
    return {"declared_error": max(errors)}
