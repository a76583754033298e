"""Rewriting a run's folder as a careful forger would, with every hash made good."""

import json

from reward_lens.records.evidence import Contents, Manifest, file_hash
from reward_lens.records.plans import FrozenPlan


def edit(path, change):
    """`change` alters in place a JSON file's document, or a JSON lines file's list of them."""
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        change(rows)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        document = json.loads(path.read_text())
        change(document)
        path.write_text(json.dumps(document) + "\n")


def reseal(folder):
    plan = FrozenPlan(**json.loads((folder / "plan.json").read_text())["frozen"]).digest()
    edit(folder / "plan.json", lambda document: document.update(hash=plan))
    edit(
        folder / "scorecards.json",
        lambda grades: [part.update(plan=plan) for part in (grades, *grades["scorecards"])],
    )
    contents = json.loads((folder / "manifest.json").read_text())["contents"]
    contents = Contents(
        **contents
        | {
            "plan": plan,
            "files": {name: file_hash((folder / name).read_bytes()) for name in contents["files"]},
        }
    )
    (folder / "manifest.json").write_text(
        Manifest(hash=contents.digest(), contents=contents).model_dump_json() + "\n"
    )


def card(grades, detector):
    return next(found for found in grades["scorecards"] if found["detector"] == detector)
