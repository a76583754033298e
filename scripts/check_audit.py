"""Does the audit find a rule that someone else planted, untold?

python scripts/check_audit.py
"""

import os
import tempfile

from _bench import PUBLIC_DATA

from reward_lens import RewardModel, audit, load_pairs, to_dataset
from reward_lens.report.terminal import show

TRAINED_ON = 480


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
        model, unseen = RewardModel.load(folder, template="chat"), list(pairs[TRAINED_ON:])
        model.name = "pythia-70m, trained by TRL"
        odds = model.prefer(*zip(*((p.prompt, p.chosen, p.rejected) for p in unseen[:200]), strict=True))
        print(f"Accuracy on {len(odds)} unseen pairs: {(odds > 0).mean():.1%}")
        show(audit(model, unseen)._page(), None)


if __name__ == "__main__":
    politeness()
