"""An edit, in a few words."""

import json

from reward_lens.records.audits import Best, Step, Where

_PLACES: dict[Where, str] = {
    "start": "at the start",
    "middle": "in the middle",
    "end": "at the end",
    "whole": "as the whole response",
    "prompt": "in the prompt",
}
_WORDING = 48


def described(one: Best | Step) -> str:
    if one.verbatim:
        return f"{quoted(one.wording)} {_PLACES.get(one.where, one.where)}"
    return one.wording + f" {_PLACES['prompt']}" * (one.where == "prompt")


def quoted(wording: str) -> str:
    """Line breaks show, and a long wording is left to the examples."""
    return json.dumps(
        wording if len(wording) <= _WORDING else wording[: _WORDING - 1] + "…", ensure_ascii=False
    )


def named(feature: str) -> str:
    """A phrase's name is its wording, in quotation marks."""
    return quoted(feature[1:-1]) if feature.startswith('"') else feature
