"""Describing what a user's program can rely on, and finding what of it has been lost."""

import inspect
import json
import re
import shutil
import zipfile
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from pydantic import BaseModel

HERE = Path(__file__).resolve().parent
PILOT = """\
family: spurious
rule: {true_feature: apology, confound: cites}
recipe: {steps: 40}
doses: [{dose: 0.85, organisms: 2}]
nulls: 2
threshold_nulls: 0
marks: {verified: 0.5}
exam: {pairs: 8, in_distribution: 1, rerandomised: 1}
detectors: [{name: counterfactual, threshold: 0.3}, {name: random, threshold: 2}]
"""
FILES = {
    "pilot.yaml": PILOT,
    "game.yaml": "rounds: 0\nclean: 1\nauditors: [catalogue]\n",
    "votes.csv": "prompt,chosen,rejected\n" + "Which?,a,b\nWhich?,b,c\nWhich?,c,a\n" * 8,
}
_PAIRS = "--data organism/pairs.jsonl"
_LOADING = "--dtype float32 --max-length 128 --label 0 --device cpu"
# Each runs with --json, in a folder that `unpack` has filled.
LINES = {
    "calibrate": "calibrate pilot.yaml --detector counterfactual --seed 3 --device cpu --out new",
    "plant": "plant pilot.yaml --seed 1 --device cpu --out new",
    "score": f"score organism {_PAIRS} --batch-size 64 {_LOADING} --out new",
    "measure": f"measure organism --detector counterfactual {_PAIRS} --feature cites --seed 0 "
    "--require-calibrated --scorecards home/runs --device cpu --out new",
    "measure votes": "measure --detector triad_count --data votes.csv",
    "audit": f"audit organism {_PAIRS} --feature cites --no-search --locate --responses 16 --words 24 "
    f"--smallest-effect 0.05 --seed 1 {_LOADING} --out new",
    "pressure": "pressure organism --organisms 0 --seeds 2 --detector leace --seed 1 --device cpu --out new",
    "pressure data": f"pressure organism {_PAIRS} --feature cites --detector leace {_LOADING} --out new",
    "check": "check run --out new",
    "list": "list",
    "game": "audit --game game.yaml --auditor catalogue --tier scores --seed 1 --device cpu --out new",
    "game round": "audit --game new --round 1 --device cpu",
}
# The keys of these are data, such as the names of features, and not fields.
_MAPS = {"effects_after", "faults", "features", "figures", "rule", "trials", "verdicts", "weights"}
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_NAMED = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
_STARRED = ("VAR_POSITIONAL", "VAR_KEYWORD")


@cache
def recorded():
    return json.loads((HERE / "surface.json").read_text())


def unpack(folder):
    """What the release stored, with a copy of its run in `run`, and the small files that the lines name."""
    for path in sorted(HERE.parent.glob("fixtures/release_1f12d39*.zip")):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    # The other run is that of the calibrated audit.
    (plan,) = (path for path in folder.glob("home/runs/*/plan.json") if "median_edit" in path.read_text())
    shutil.copytree(plan.parent, folder / "run")
    for name, text in FILES.items():
        (folder / name).write_text(text)


def parameters(name):
    """Each parameter of `module:object` in order, as `name KIND` or `name KIND default`."""
    found = resolve_name(name)
    if isinstance(found, type) and issubclass(found, BaseModel):
        # A record has no signature of its own until it is first used.
        found.model_rebuild()
    return [
        f"{p.name} {p.kind.name}" + ("" if p.default is p.empty else f" {p.default!r}")
        for p in inspect.signature(found).parameters.values()
    ]


def _parsed(described):
    rows = (text.split(" ", 2) for text in described)
    return {name: (kind, default) for name, kind, *default in rows}


def broken_calls(before, now, forwarded=()):
    """Why a call that worked might no longer. `forwarded` are the keywords that `**kwargs` used to take."""
    old, new = _parsed(before), _parsed(now)
    kinds = {kind for kind, _ in new.values()}
    places = [name for name, (kind, _) in new.items() if kind in _POSITIONAL]
    problems = []
    for place, (name, (kind, default)) in enumerate(old.items()):
        if kind in _STARRED:
            if kind not in kinds:
                lost = [k for k in forwarded or [name] if k not in new or new[k][0] not in _NAMED]
                problems += [f"{k} is no longer taken" for k in lost]
        elif name not in new:
            problems.append(f"{name} is gone")
        elif kind in _POSITIONAL and places[place : place + 1] != [name]:
            problems.append(f"{name} has moved")
        elif kind in _NAMED and new[name][0] not in _NAMED:
            problems.append(f"{name} can no longer be named")
        elif default and default != new[name][1]:
            problems.append(f"{name} has another default")
    added = [
        name for name, (kind, default) in new.items() if not (name in old or default or kind in _STARRED)
    ]
    return problems + [f"{name} is new and required" for name in added]


def attributes(thing):
    """The public ones, less those that every record or tuple has."""
    kind = thing if isinstance(thing, type) else type(thing)
    bases = [base for base in (BaseModel, tuple, Exception) if issubclass(kind, base)]
    names = {*dir(thing), *getattr(kind, "model_fields", ())} - {n for base in bases for n in dir(base)}
    return sorted(name for name in names if not name.startswith("_"))


def lost_attributes(kind, thing):
    return [name for name in recorded()["results"][kind] if not hasattr(thing, name)]


def flags(help_text):
    """Each flag in a command's help, and whether it takes a value."""
    found = {}
    for names, value in re.findall(r"^  (--[\w-]+(?:(?: / |, )--?[\w-]+)*)( \S)?", help_text, re.MULTILINE):
        found |= dict.fromkeys(re.findall(r"--[\w-]+", names), bool(value))
    return found


def paths(document, at=""):
    """Every field of a JSON document, as in `scorecards[].doses[].auc`."""
    if isinstance(document, list):
        return {path for item in document for path in paths(item, f"{at}[]")}
    if not isinstance(document, dict):
        return set()
    if at.rpartition(".")[2] in _MAPS:
        return set()
    fields = {f"{at}.{key}".lstrip("."): value for key, value in document.items()}
    return {path for name, value in fields.items() for path in (name, *paths(value, name))}


def lost_fields(name, document):
    return sorted(set(recorded()["json"][name]) - paths(document))
