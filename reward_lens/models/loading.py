"""From a hub name, a folder, an adapter or a live object to a classifier and its tokenizer."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from reward_lens.records.errors import HardwareError, InputError, RewardLensError, unknown_name

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_ADAPTER_CONFIG = "adapter_config.json"


def resolve_device(device: str | torch.device | None) -> torch.device:
    """The device named; a CUDA GPU if there is one and none is named."""
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise InputError(f"{device!r} is not a device: try cpu, cuda or cuda:1") from None
    if chosen.type != "cpu":
        present = torch.accelerator.current_accelerator(check_available=True)
        if (
            not present
            or present.type != chosen.type
            or (chosen.index or 0) >= torch.accelerator.device_count()
        ):
            raise HardwareError(f"device {chosen} was asked for, and this machine has none")
    return chosen


def resolve_dtype(dtype: str | torch.dtype | None) -> torch.dtype | None:
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise unknown_name("dtype", name, _DTYPES)
    return _DTYPES[name]


def load_checkpoint(
    source: str, device: torch.device, dtype: torch.dtype | None, trust_remote_code: bool
) -> Any:
    """A classifier whose every weight came from `source`, or from the adapter there and its base."""
    _refuse_absent_folder(source)
    # Half precision is slow and coarse on a CPU. On a GPU the checkpoint's own precision is what fits.
    options = {
        "dtype": dtype or (torch.float32 if device.type == "cpu" else "auto"),
        "trust_remote_code": trust_remote_code,
    }
    with _explained(f"cannot load model {source}"), quiet_transformers():
        if _is_adapter(source):
            module = _load_adapter(source, options)
        else:
            module, missing = _load_classifier(source, options)
            _refuse_missing(source, missing)
    try:
        return module.to(device).eval()
    except torch.OutOfMemoryError:
        raise HardwareError(f"{source} does not fit in the memory of {device}") from None


def outline(source: str, trust_remote_code: bool) -> Any:
    """The classifier at `source`, or an adapter's base, with its shapes and no weights."""
    from transformers import AutoConfig, AutoModelForSequenceClassification

    _refuse_absent_folder(source)
    with _explained(f"cannot load model {source}"), quiet_transformers():
        if _is_adapter(source):
            from peft import PeftConfig

            source = PeftConfig.from_pretrained(source).base_model_name_or_path or source
        _refuse_unreadable(source, trust_remote_code)
        config = AutoConfig.from_pretrained(source, trust_remote_code=trust_remote_code)
        with torch.device("meta"):
            return AutoModelForSequenceClassification.from_config(config, trust_remote_code=trust_remote_code)


def load_trunk(source: str) -> Any:
    """A pretrained model as a one-output classifier in float32, whose head is still to be trained."""
    from transformers import AutoModelForSequenceClassification

    _refuse_absent_folder(source)
    with _explained(f"cannot load trunk {source}"), quiet_transformers(), torch.random.fork_rng(devices=[]):
        return AutoModelForSequenceClassification.from_pretrained(
            source, num_labels=1, ignore_mismatched_sizes=True, dtype=torch.float32, trust_remote_code=False
        )


def _refuse_absent_folder(source: str) -> None:
    if (source.startswith((".", "/", "~")) or source.count("/") > 1) and not Path(source).is_dir():
        raise InputError(f"no model folder at {source}")


def load_tokenizer(source: str, trust_remote_code: bool) -> Any:
    """The tokenizer at `source`. An adapter that was saved without one uses its base's."""
    from transformers import AutoTokenizer

    with _explained(f"cannot load a tokenizer from {source}"), quiet_transformers():
        if _is_adapter(source) and not _has_file(source, "tokenizer_config.json"):
            from peft import PeftConfig

            source = PeftConfig.from_pretrained(source).base_model_name_or_path
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=trust_remote_code)
    # With no tokenizer files, transformers builds one that holds only special tokens.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"{source} has no tokenizer: save one there, or pass tokenizer=")
    return tokenizer


def live_classifier(module: Any) -> Any:
    """The module itself, or for a PEFT model a merged copy."""
    if hasattr(module, "get_base_model"):
        if module.active_peft_config.is_prompt_learning:
            raise InputError("prompt-learning adapters are not supported, only those that merge, like LoRA")
        module = copy.deepcopy(module).merge_and_unload()
    name = type(module).__name__
    if not isinstance(module, torch.nn.Module) or not hasattr(module, "config"):
        raise InputError(f"{name} is not a transformers model")
    if type(module).__module__.startswith("transformers.") and not name.endswith("SequenceClassification"):
        raise InputError(f"{name} has no reward head: a reward model is a sequence classifier")
    return module


def placed(module: Any, device: torch.device | None, dtype: torch.dtype | None) -> Any:
    """The module on that device and in that precision: a copy, if the caller's is not."""
    here = module.device
    moves = device is not None and (device.type != here.type or device.index not in (None, here.index))
    if not moves and dtype in (None, module.dtype):
        return module
    module = copy.deepcopy(module).to(device or here)
    # Parameters only: rotary frequencies are buffers, and lose too much in half precision.
    for parameter in module.parameters():
        parameter.data = parameter.data.to(dtype or parameter.dtype)
    return module


def _refuse_unreadable(source: str, trust_remote_code: bool) -> None:
    from transformers import PreTrainedConfig

    config, _ = PreTrainedConfig.get_config_dict(source)
    if not config:
        raise InputError(f"{source} holds no model: it has no config.json")
    # transformers would otherwise swap in its own class of the same model type, without a word.
    if "AutoModelForSequenceClassification" in config.get("auto_map", {}) and not trust_remote_code:
        raise InputError(
            f"{source} comes with code of its own: read it, then allow it with --trust-remote-code, "
            "or trust_remote_code=True in Python"
        )


def _load_classifier(source: str, options: dict[str, Any]) -> tuple[Any, set[str]]:
    from transformers import AutoModelForSequenceClassification

    _refuse_unreadable(source, options["trust_remote_code"])
    module, report = AutoModelForSequenceClassification.from_pretrained(
        source, output_loading_info=True, **options
    )
    return module, set(report["missing_keys"]) | {key[0] for key in report["mismatched_keys"]}


def _load_adapter(source: str, options: dict[str, Any]) -> Any:
    from peft import PeftConfig, PeftModel, load_peft_weights

    config = PeftConfig.from_pretrained(source)
    if config.is_prompt_learning:
        raise InputError(f"{source} is a prompt-learning adapter: only those that merge, like LoRA, load")
    if not config.base_model_name_or_path:
        raise InputError(f"adapter {source} does not name its base model in {_ADAPTER_CONFIG}")
    saved = {k.removeprefix("base_model.model."): v for k, v in load_peft_weights(source, "cpu").items()}
    heads = [
        saved[k] for k in ("score.weight", "classifier.weight", "classifier.out_proj.weight") if k in saved
    ]
    if heads:
        options = options | {"num_labels": len(heads[0]), "ignore_mismatched_sizes": True}
    base, missing = _load_classifier(config.base_model_name_or_path, options)
    if lost := sorted(missing - saved.keys()):
        raise InputError(
            f"adapter {source} was saved without its head, and its base has none ({lost[0]} is in neither): "
            'train it with task_type="SEQ_CLS", or list the head in modules_to_save'
        )
    if not heads and config.task_type == "SEQ_CLS":
        raise InputError(f"adapter {source} was saved without its head")
    return PeftModel.from_pretrained(base, source, torch_device="cpu").merge_and_unload()


def _refuse_missing(source: str, missing: set[str]) -> None:
    if missing:
        names = ", ".join(sorted(missing)[:3])
        raise InputError(f"{source} is not a trained reward model: it lacks {names}, which would be random")


def _is_adapter(source: str) -> bool:
    return _has_file(source, _ADAPTER_CONFIG)


def _has_file(source: str, name: str) -> bool:
    from transformers.utils import cached_file

    found = cached_file(
        source,
        name,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return found is not None


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """A bad checkpoint fails in many libraries' many ways; the user gets one line."""
    try:
        yield
    except (RewardLensError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{what}: {cause}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """No progress bars or loading reports, and the caller's settings back afterwards."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
