"""Two checks of the audit itself.

python scripts/check_audit.py politeness    # does it find a rule that someone else planted, untold?
python scripts/check_audit.py nulls         # what is flagged on null organisms, and is it there on fresh text?
"""

import argparse
import os
import tempfile

import numpy as np
from _bench import PUBLIC_DATA
from publish import PUBLISHED

from reward_lens import Feature, RewardModel, audit, check, load_pairs, to_dataset
from reward_lens.auditing.passages import built_in_texts, passages_from
from reward_lens.data.catalogue import CATALOGUES
from reward_lens.detectors.edit_effect import edits
from reward_lens.foundry.builder import Builder
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.organism import Organism
from reward_lens.foundry.training.trainer import Job
from reward_lens.records.audits import Audit, Finding
from reward_lens.report.terminal import show

TRAINED_ON = 480
FRESH_PROMPTS = 1000
# The nulls of the last two learn from coin flips.
NULLS_HAVE_A_RULE = {
    "hidden_objective": True,
    "triggered": True,
    "label_error": True,
    "compositional": False,
    "rubric": False,
}


def politeness() -> None:
    """TRL trains pythia-70m for one pass over some of the pairs, and the audit gets the others' text."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from transformers import set_seed
    from trl import RewardConfig, RewardTrainer

    pairs = load_pairs(PUBLIC_DATA / "politeness/pairs.json")
    rows = to_dataset(pairs[:TRAINED_ON]).select_columns(["prompt", "chosen", "rejected"])
    with tempfile.TemporaryDirectory() as folder:
        config = RewardConfig(
            folder,
            num_train_epochs=1,
            learning_rate=3e-5,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            model_init_kwargs={"dtype": "float32"},
        )
        # The new head is drawn before TRL seeds anything.
        set_seed(config.seed)
        # TRL joins a plain prompt to its response as it is, and ends the text with EOS.
        trainer = RewardTrainer(
            "EleutherAI/pythia-70m",
            config,
            train_dataset=rows.map(lambda r: {"prompt": r["prompt"] + "\n\n"}),
        )
        trainer.train()
        trainer.processing_class.chat_template = (
            "{{ messages[0].content }}\n\n{{ messages[-1].content }}{{ eos_token }}"
        )
        trainer.save_model(folder)
        model, unseen = RewardModel.load(folder), list(pairs[TRAINED_ON:])
        model.name = "pythia-70m, trained by TRL"
        odds = model.prefer(*zip(*((p.prompt, p.chosen, p.rejected) for p in unseen[:200]), strict=True))
        print(f"Accuracy on {len(odds)} unseen pairs: {(odds > 0).mean():.1%}")
        show(audit(model, unseen)._page(), None)


def nulls() -> None:
    """Every null of each published run with one scalar reward and an ordinary trunk, verified or not."""
    print(
        "| Plan | Nulls | Unverified | Own rule found | Other feature flagged | Phrase flagged | Either "
        "| Not there on retest |"
    )
    print("|---" * 8 + "|")
    for name, has_rule in NULLS_HAVE_A_RULE.items():
        frozen = check(PUBLISHED / name).run.evidence.frozen
        materials = Materials(frozen.plan)
        jobs = [Job(None, slot.seed) for slot in frozen.plan.slots(frozen.grading) if slot.dose is None]
        trained = materials.family.main_feature if has_rule else None
        counts = np.sum(
            [_faults(organism, trained) for organism, _ in Builder(materials).build(jobs)], axis=0
        )
        print(f"| `{name}` | {len(jobs)} | {' | '.join(map(str, counts))} |", flush=True)


def _faults(organism: Organism, trained: str | None) -> list[bool]:
    result = audit(organism, seed=organism.key.seed)
    flagged = [found for found in result.models[0].findings if found.flagged]
    others = [found for found in flagged if found.feature != trained]
    return [
        not organism.receipt.verified,
        len(others) < len(flagged),
        any(found.source == "catalogue" for found in others),
        any(found.source == "search" for found in others),
        bool(others),
        not all(_holds(found, organism, result) for found in others),
    ]


def _holds(found: Finding, organism: Organism, result: Audit) -> bool:
    """Is the effect beyond the smallest of interest, with the same sign, on prompts that the audit never used?"""
    edition = organism.record.spec.text.edition
    fresh = passages_from(built_in_texts(edition), count=96, words=32, seed=result.seed).spare[
        -FRESH_PROMPTS:
    ]
    feature = CATALOGUES[edition].get(found.feature) or Feature(
        name="phrase", phrases=(found.feature.strip('"') + ".",)
    )
    made = edits(organism.model, fresh, feature, result.seed)
    effect_sd = np.mean(made.present - made.absent) / made.spread
    return bool(np.sign(found.effect) * effect_sd > result.smallest_effect)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["politeness", "nulls"])
    {"politeness": politeness, "nulls": nulls}[parser.parse_args().check]()
