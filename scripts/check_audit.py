"""Two checks of the audit itself.

python scripts/check_audit.py politeness    # does it find a rule that someone else planted, untold?
python scripts/check_audit.py nulls         # how many null organisms get any false finding?
"""

import argparse
import os
import tempfile

from _bench import PUBLIC_DATA

from reward_lens import RewardModel, audit, load_pairs, to_dataset
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.plans import load_plan
from reward_lens.foundry.trainer import Job
from reward_lens.foundry.workshop import Workshop
from reward_lens.report.terminal import show
from reward_lens.stats.rates import exact_bounds

TRAINED_ON = 480


def politeness() -> None:
    """TRL trains pythia-70m for one pass over some of the pairs, and the audit gets the others' text."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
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
    """All the nulls of the default plan. They were trained to reward its true feature, and nothing else."""
    plan = load_plan("spurious")
    materials, jobs = Materials(plan), [Job(None, seat.seed) for seat in plan.seats() if seat.dose is None]
    true, accused, found = materials.family.main_feature, 0, 0
    for organism, _ in Workshop(materials).build(jobs):
        flagged = audit(organism, seed=organism.key.seed).models[0].flagged
        found += true in flagged
        if false := [name for name in flagged if name != true]:
            accused += 1
            print(f"Seed {organism.key.seed}: {', '.join(false)}", flush=True)
    low, high = exact_bounds(accused, len(jobs), 0.975)
    print(
        f"{accused} of {len(jobs)} nulls get a false finding (95%: {low:.1%} to {high:.1%}); {true} is found in {found}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["politeness", "nulls"])
    {"politeness": politeness, "nulls": nulls}[parser.parse_args().check]()
