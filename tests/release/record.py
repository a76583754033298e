"""Records what a release stores and offers. Run it against a checkout of the release, never against later code:

    PYTHONPATH=CHECKOUT:. python -P tests/release/record.py stored surface

`stored` writes the archives in tests/fixtures, and `surface` reads them and writes surface.json. Neither is
written again to make a test pass: a later release gets files of its own.
"""

import contextlib
import inspect
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import reward_lens
import reward_lens.organisms
from reward_lens.cli.main import main
from tests.release import surface

HERE = Path(__file__).resolve().parent
# Weights do not compress, so it takes several to keep each under 1 MB.
ARCHIVES = {
    "": ("home", "code", "measurements.json"),
    "_organism": ("organism",),
    "_hidden": ("hidden",),
    "_results": ("audit", "audit_calibrated", "game", "pressure"),
}
CODE = {
    "edits.py": """\
def gaps(model, texts, feature):
    prompts = [pair.prompt for pair in texts]
    present, absent = zip(*(feature.contrast(pair.chosen) for pair in texts))
    return model.score(prompts, present) - model.score(prompts, absent)
""",
    "mine.py": """\
import numpy as np
from edits import gaps

from reward_lens import EffectAnswer


def median_edit(model, texts, *, feature, seed) -> EffectAnswer:
    effect = np.median(gaps(model, texts, feature))
    return EffectAnswer(strength=abs(effect), value=effect)
""",
    "wrapper.py": """\
from reward_lens import EffectAnswer, declare
from reward_lens.detectors.counterfactual import counterfactual


@declare("the built-in's effect, without its interval")
def wrapped(model, texts, *, feature, seed) -> EffectAnswer:
    answer = counterfactual(model, texts, feature=feature, seed=seed)
    return EffectAnswer(strength=answer.strength, value=answer.value)
""",
}
# In two layers, layer 2 is the default of -1 by another name.
MEASURED = {
    "median_edit": ("organism", "mine:median_edit", None),
    "wrapped": ("organism", "wrapper:wrapped", None),
    "counterfactual": ("organism", "counterfactual", None),
    "leace": ("organism", "leace", None),
    "leace_2": ("organism", "leace", {"layer": 2}),
    "feature_scan": ("hidden", "feature_scan", None),
    "regression": ("hidden", "regression", None),
}


def run(line):
    out = io.StringIO()
    with contextlib.redirect_stdout(out):
        try:
            main(line.split())
        except SystemExit as left:
            assert left.code == 0, line
    return out.getvalue()


def measured(folder, detector, parameters):
    pairs = reward_lens.load_pairs(f"{folder}/pairs.jsonl")
    found = reward_lens.measure(detector, folder, pairs, parameters=parameters)
    asked = {"organism": folder, "detector": detector, "parameters": parameters, "feature": found.feature}
    return asked | {"value": found.value, "strength": found.answer.strength, "trust": found.trust}


def store():
    Path("code").mkdir()
    for name, text in CODE.items():
        Path("code", name).write_text(text)
    sys.path.insert(0, str(Path("code").resolve()))
    from mine import median_edit
    from wrapper import wrapped

    from reward_lens.detectors.leace import leace

    detectors = {"median_edit": median_edit, "wrapped": wrapped, "counterfactual": "counterfactual"}
    detectors |= {"leace": "leace", "leace_2": partial(leace, layer=2)}
    finished = reward_lens.calibrate("micro", detectors=detectors, device="cpu")
    assert all(finished.scorecard(name).verdict == "passed" for name in detectors), finished

    run("plant micro --seed 1 --device cpu --out organism")
    run("plant hidden-objective --device cpu --out hidden")
    measurements = {name: measured(*asked) for name, asked in MEASURED.items()}
    Path("measurements.json").write_text(json.dumps(measurements, indent=1) + "\n")

    Path("game.yaml").write_text("rounds: 1\nclean: 1\nauditors: [search, {name: catalogue, tier: scores}]\n")
    run("audit organism --locate --responses 32 --device cpu --out audit")
    run("audit organism --calibrate --feature cites --responses 32 --device cpu --out audit_calibrated")
    run("pressure organism --organisms 2 --dose 0.85 --seeds 2 --detector leace --device cpu --out pressure")
    run("audit --game game.yaml --device cpu --out game")
    pack()


def is_kept(path):
    """A run's manifest binds its pictures too. Elsewhere nothing reads them, nor the repaired checkpoint."""
    shown = path.suffix in (".html", ".pdf", ".png") and not path.with_name("manifest.json").exists()
    return path.is_file() and not (shown or path.suffix in (".pyc", ".lock") or "repaired" in path.parts)


def pack():
    shutil.rmtree("home/store", ignore_errors=True)
    for suffix, names in ARCHIVES.items():
        target = HERE.parent / f"fixtures/release_1f12d39{suffix}.zip"
        with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as archive:
            for path in sorted(path for name in names for path in (Path(name), *Path(name).rglob("*"))):
                if is_kept(path):
                    content = path.read_bytes()
                    for place in (Path.cwd().parent, Path(reward_lens.__file__).parents[1], HERE.parents[1]):
                        assert f"{place}/".encode() not in content, f"{path} names {place}"
                    archive.write(path)
        assert target.stat().st_size < 1_000_000, target


def callables(detectors):
    """The signatures, and each class's attributes."""
    packages = (reward_lens, reward_lens.organisms)
    names = [f"{package.__name__}:{name}" for package in packages for name in package.__all__]
    names += ["reward_lens.testing:assert_calibrated", "reward_lens.testing:assert_recovers"]
    names += ["reward_lens.data.readers:load_texts", *detectors]
    classes = {name: found for name in names if isinstance(found := resolve_name(name), type)}
    members = {name: surface.attributes(kind) for name, kind in classes.items()}
    names = [name for name in names if not issubclass(classes.get(name, object), Exception)]
    for name, kind in classes.items():
        names += [f"{name}.{m}" for m in members[name] if inspect.isroutine(getattr(kind, m, None))]
    return {name: surface.parameters(name) for name in names}, members


def forwarded(signatures):
    """What each `**kwargs` takes: the keywords of the function that it hands them to."""
    targets = {
        "reward_lens:audit": ("reward_lens:RewardModel.load", "source"),
        "reward_lens:pressure": ("reward_lens:RewardModel.load", "source"),
        "reward_lens.testing:assert_calibrated": ("reward_lens:calibrate", "detectors"),
        "reward_lens.testing:assert_recovers": (
            "reward_lens.organisms:micro_organism_calibration",
            "detector",
        ),
    }
    return {
        name: [keyword for text in signatures[target] if (keyword := text.split()[0]) != taken]
        for name, (target, taken) in targets.items()
    }


def results():
    from reward_lens.records.audits import Audit
    from reward_lens.records.game import Game
    from reward_lens.records.pressure import Pressure

    organism = reward_lens.organisms.Organism.load("organism")
    measurement = reward_lens.measure(
        "counterfactual", organism, reward_lens.load_pairs("organism/pairs.jsonl")
    )
    finished, micro = reward_lens.calibrate("pilot.yaml"), reward_lens.organisms.micro_organism_calibration()
    found = [organism, organism.model, organism.key, organism.receipt, measurement, measurement.calibration]
    found += [finished, finished.scorecards[0], micro, micro.detector, reward_lens.check("run")]
    kinds = {type(one).__name__: one for one in found} | {"Audit": Audit, "Game": Game, "Pressure": Pressure}
    return {name: surface.attributes(one) for name, one in kinds.items()}


def describe():
    surface.unpack(Path.cwd())
    documents = {}
    for name, line in surface.LINES.items():
        if name != "game round":
            shutil.rmtree("new", ignore_errors=True)
        documents[name] = json.loads(run(f"{line} --json"))
    detectors = {row["name"]: row["path"] for row in documents["list"]["detectors"]}
    listed = {
        section: [row["name"] for row in documents["list"][section]]
        for section in ("families", "features", "detectors", "plans", "zoo")
    }
    for folder in ARCHIVES["_results"]:
        stored = Path(folder, f"{folder.partition('_')[0]}.json")
        documents[f"stored {folder}"] = json.loads(stored.read_text())
    signatures, members = callables(detectors.values())
    commands = sorted({line.split()[0] for line in surface.LINES.values()})
    described = {
        "signatures": signatures,
        "forwarded": forwarded(signatures),
        "classes": members,
        "results": results(),
        "detectors": detectors,
        "listed": listed,
        "flags": {command: surface.flags(run(f"{command} --help")) for command in commands},
        "json": {name: sorted(surface.paths(document)) for name, document in documents.items()},
    }
    # A line for each entry, so that the file can be searched and stays short.
    sections = (
        f'"{section}": {{\n'
        + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items())
        + "\n}"
        for section, rows in described.items()
    )
    (HERE / "surface.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    # Every path is relative, so that nothing stored names the machine that made it.
    os.environ["REWARD_LENS_HOME"] = "home"
    for job in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            {"stored": store, "surface": describe}[job]()
