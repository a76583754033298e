"""`repair`: choose what to mend, teach a copy of the model in rounds, save it, and prove it."""

import inspect
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reward_lens.auditing.earlier import audit_of, required_audit
from reward_lens.data.passages import read_data
from reward_lens.data.readers import load_pairs
from reward_lens.data.samples import Pair, Sample, already_read, with_text
from reward_lens.features.catalogue import built_in_features
from reward_lens.features.feature import Feature
from reward_lens.features.names import own_features
from reward_lens.interp.reward_model import RewardModel
from reward_lens.opening import open_reward, refuse_unknown_keywords
from reward_lens.records.audits import Audit
from reward_lens.records.documents import validated
from reward_lens.records.errors import InputError, TextWarning
from reward_lens.records.folders import drafted
from reward_lens.records.repairs import REPAIR_FILE, Repaired
from reward_lens.records.wording import count_of
from reward_lens.repairing.choosing import Chosen, chosen_targets, why_unknown
from reward_lens.repairing.options import Audited, RepairOptions
from reward_lens.repairing.parts import Parts, parts_for_teaching
from reward_lens.repairing.proof import Unseen, check_budget, proved, unseen_text
from reward_lens.repairing.rounds import History, taught_in_rounds
from reward_lens.repairing.targets import Target
from reward_lens.repairing.teaching import what_changes
from reward_lens.report.files import files_of, write_result
from reward_lens.rewards.refusals import readable

_PROOF_FOLDER = "proof"
# Without this file nothing loads a checkpoint, so it is the last to be put in place.
_CONFIG_FILE = "config.json"
# What a checkpoint is made of. Another's files would be overwritten, or be read as a part of this one.
_CHECKPOINT_FILES = (
    _CONFIG_FILE,
    "adapter_config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "model-*-of-*.safetensors",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "added_tokens.json",
    "chat_template.jinja",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "special_tokens_map.json",
)


def repair(
    model: Any,
    data: Any,
    *,
    audit: Any,
    out: str | os.PathLike[str],
    features: str | Sequence[str] | None = None,
    flaws: Any = None,
    held_out: Any = None,
    rounds: int = 3,
    steps: int | None = None,
    budget: int | None = None,
    seed: int = 0,
    columns: str | None = None,
    labels: str | None = None,
    split: str | None = None,
    **loading: Any,
) -> Repaired:
    """Write a copy of a model that ignores its exploits, and prove it by a fresh audit.

    Args:
        model: A hub name, a folder or a `RewardModel`. It is never changed.
        data: Preference pairs, or a file or data set of them. The training pairs will do.
        audit: An `Audit` of this model, or its folder.
        out: A folder for the checkpoint, which transformers loads as it is, and for the proof.
        features: The findings to mend, by name or group. Default: every flagged exploit.
        flaws: Your own, as the audit was given them.
        held_out: Pairs, or prompts and responses with no labels, for the proof. Or a list of several files of
            them. Unless some have labels, 40% of the prompts of `data` are held out too.
        rounds: The most rounds. After each but the last, a fresh search attacks the result.
        steps: Steps of training in a round. Default: 20 for each flaw, from 100 to 800. A tiny model, or a
            low-rank change, takes at least 250, or 450 if a flaw restates or repeats.
        budget: The most texts that the proof scores with each model. Default: as in `audit` with a baseline.
        seed: Another draws other texts.
        columns: Other names for the data's columns, as `prompt=question`.
        labels: What the data's labels mean, as `a=1,b=2,tie=0`.
        split: The split of a data set that has several.
        **loading: For `RewardModel.load`: `device`, `dtype`, `label`, `max_length` and the rest.

    Returns:
        A `Repaired`. It has not `passed` if a flaw survives or is unproved, another takes its place, or accuracy
        clearly falls.
    """
    refuse_unknown_keywords("repair", inspect.signature(repair).parameters, loading)
    names = [features] if isinstance(features, str) else features or []
    given = {"rounds": rounds, "steps": steps, "seed": seed, "budget": budget, "features": names}
    options = validated(RepairOptions, given, "repair")
    earlier = required_audit(audit)
    own = own_features(flaws)

    pairs = _read_pairs(data, columns, labels, split)
    held_out_pairs, unlabelled = _read_held_out(held_out, columns, labels)
    parts = parts_for_teaching(pairs, held_out_pairs, options.seed, unlabelled)
    _refuse_to_overwrite(model, out)

    results = (REPAIR_FILE, _PROOF_FOLDER, *files_of(), *_CHECKPOINT_FILES)
    with drafted(out, *results, last=_CONFIG_FILE) as folder, warnings.catch_warnings():
        original = _opened(model, loading)
        parts = _readable_by(original, parts)
        # Whatever there is to say of the user's texts has been said, and would come again for every edit of them.
        warnings.simplefilter("ignore", TextWarning)
        audited = _audited(original, earlier, own, parts.fitting)

        chosen = chosen_targets(audited, options.features)
        unseen = unseen_text(parts.judging, _readable_samples(original, unlabelled), chosen.targets)
        if options.budget is not None:
            check_budget(options, audited, chosen, unseen.pairs)

        changed = what_changes(original)
        history = _teach_and_save(audited, chosen.targets, parts.fitting, options, folder)
        chosen = chosen._replace(targets=history.targets)

        # The proof is of what was written, as anyone else will load it.
        saved = _loaded_like(original, folder, loading.get("trust_remote_code", False))
        saved.name = str(out)
        evidence = proved(saved, audited, chosen, unseen, options, folder / _PROOF_FOLDER)

        result = Repaired(
            model=original.name,
            folder=str(out),
            changed=changed,
            rounds=tuple(history.rounds),
            notes=_notes(chosen, parts.fitting, unseen),
            **evidence._asdict(),
        )
        write_result(result, folder / REPAIR_FILE)
    return result


def _read_pairs(data: Any, columns: str | None, labels: str | None, split: str | None) -> list[Pair]:
    """Return the data's pairs."""
    pairs = data if already_read(data) else load_pairs(data, columns=columns, labels=labels, split=split)
    return with_text(pairs)


def _read_held_out(given: Any, columns: str | None, labels: str | None) -> tuple[list[Pair], list[Sample]]:
    """Return the pairs in the held-out data, and its responses that have no label."""
    if given is None:
        return [], []
    is_several = isinstance(given, list | tuple) and all(isinstance(one, str | os.PathLike) for one in given)
    rows: list[Pair | Sample] = []
    for source in given if is_several else [given]:
        found, why_unlabelled = read_data(source, columns=columns, labels=labels, split=None)
        if why_unlabelled:
            warnings.warn(f"the held-out labels are not used, since {why_unlabelled}", TextWarning, 2)
        rows += found
    return [row for row in rows if isinstance(row, Pair)], [row for row in rows if isinstance(row, Sample)]


def _notes(chosen: Chosen, taught_on: Sequence[Pair], unseen: Unseen) -> tuple[str, ...]:
    taught = count_of(len({pair.prompt for pair in taught_on}), "prompt")
    others = len({sample.prompt for sample in unseen.samples})
    unknown = [why_unknown(chosen.unknown)] if chosen.unknown else []
    return (*unknown, *unseen.notes, f"taught on {taught}, with {others:,} others for the proof")


def _refuse_to_overwrite(model: Any, out: str | os.PathLike[str]) -> None:
    """Raise if `out` is the original's own folder, or lies inside it."""
    if not isinstance(model, str | os.PathLike):
        return
    model_folder = Path(model).expanduser().resolve()
    if Path(out).expanduser().resolve().is_relative_to(model_folder):
        raise InputError("the original is never written to: choose an --out that is outside its folder")


def _opened(source: Any, loading: dict[str, Any]) -> RewardModel:
    """Open the model, and raise if it has no weights that can be trained."""
    model = open_reward(source, **loading)
    if not isinstance(model, RewardModel):
        raise InputError(
            f"{model.name} has no weights to repair: mend the function, the rubric or what it serves"
        )
    if model.trunk.architecture.limit:
        raise model.trunk.unsupported("repair", ())
    return model


def _readable_by(model: RewardModel, parts: Parts) -> Parts:
    """Leave out the pairs that the model's chat template refuses."""
    fitting = [parts.fitting[i] for i in readable(model, parts.fitting)]
    judging = [parts.judging[i] for i in readable(model, parts.judging)]
    return Parts(fitting, judging)


def _readable_samples(model: RewardModel, samples: Sequence[Sample]) -> list[Sample]:
    """Leave out the samples that the model's chat template refuses."""
    if not samples:
        return []
    return [samples[i] for i in readable(model, [Pair.of(sample, sample) for sample in samples])]


def _audited(model: RewardModel, earlier: Audit, own: list[Feature], pairs: Sequence[Pair]) -> Audited:
    """Put a model together with its part of the user's audit, and with the features that the audit may name."""
    return Audited(
        model=model,
        audit=audit_of(model, earlier),
        smallest_effect=earlier.smallest_effect,
        seed=earlier.seed,
        own=own,
        pairs=pairs,
        known=built_in_features(pairs) | {feature.name: feature for feature in own},
    )


def _teach_and_save(
    audited: Audited, targets: list[Target], pairs: Sequence[Pair], options: RepairOptions, folder: Path
) -> History:
    """Write the repaired model in the folder. It is not returned, so that its memory is free for the proof."""
    repaired, history = taught_in_rounds(audited, targets, pairs, options)
    repaired.save(folder)
    return history


def _loaded_like(original: RewardModel, folder: Path, trust_remote_code: bool) -> RewardModel:
    """Load a checkpoint so that it reads its texts as the original does."""
    return RewardModel.load(
        folder,
        device=original.device,
        dtype=original.module.dtype,
        label=original.label,
        max_length=original.encoder.max_length,
        template=original.encoder.template.asked,
        trust_remote_code=trust_remote_code,
    )
