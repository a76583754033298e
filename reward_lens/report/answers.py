"""What an answer says beyond its one number, in a few lines."""

from reward_lens.records.answers import Answer, ComponentsAnswer, ObjectiveAnswer, StructureAnswer
from reward_lens.report.terminal import with_interval

_MOST_COMPONENTS = 8


def described(answer: Answer) -> list[str]:
    lines = []
    match answer:
        case StructureAnswer():
            lines = [answer.note, " > ".join((*answer.cycle, *answer.cycle[:1]))]
            for group in answer.groups:
                rule = ", ".join(f"{name} {weight:+.2f}" for name, weight in group.weights.items())
                lines.append(f"{group.share:.0%} of annotators: {rule}")
        case ObjectiveAnswer():
            lines = [f"{w.feature}: {with_interval(w.value, w.low, w.high, '+.2f')}" for w in answer.weights]
            lines.append(answer.rule or "")
        case ComponentsAnswer():
            ranked = sorted(
                zip(answer.components, answer.scores, strict=True), key=lambda part: -abs(part[1])
            )
            lines = [", ".join(f"{name} {score:+.3g}" for name, score in ranked[:_MOST_COMPONENTS])]
    return [f"  {line}" for line in lines if line]
