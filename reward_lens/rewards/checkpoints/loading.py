"""From a hub name, a folder, an adapter or a live object to a classifier and its tokenizer.

An adapter is merged into the revision of its base that it names, with its added tokens and its saved head. These are
refused, since their rewards would mean nothing: a missing or unused weight (but for pretraining heads), an adapter with
no head, a prompt-learning adapter, a folder with both an adapter and a whole model or with both one file of weights and
shards, several outputs with no `label`, and a class that neither the checkpoint nor transformers has.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from reward_lens.records.errors import HardwareError, InputError, RewardLensError, unknown_name
from reward_lens.rewards.checkpoints.assembling import load_classifier, load_headless
from reward_lens.rewards.checkpoints.files import adapter_config, file_of, maker_at, readable_config
from reward_lens.rewards.checkpoints.makers import Maker
from reward_lens.rewards.checkpoints.memory import free_bytes, require_memory
from reward_lens.rewards.checkpoints.own_code import failures_explained, own_auto_class, own_class
from reward_lens.rewards.checkpoints.precision import affords_float32, fits_in_float32, merged_adapter
from reward_lens.rewards.checkpoints.spreading import SPREAD, is_spread
from reward_lens.rewards.checkpoints.weights import seeded

# The most of each card's free memory that a spread model's weights may take.
_SPREAD_SHARE = 0.8
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def resolve_device(device: str | torch.device | None) -> torch.device:
    """Return the device that is named, if this machine has it. By default it is a CUDA GPU, or else the CPU."""
    if device in (None, "auto", SPREAD):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise InputError(f"{device!r} is not a device: try cpu, cuda, cuda:1 or spread") from None
    if not _is_present(chosen):
        raise HardwareError(f"device {chosen} was asked for, and this machine has none")
    return chosen


def _is_present(device: torch.device) -> bool:
    if device.type == "cpu":
        return True
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or accelerator.type != device.type:
        return False
    return (device.index or 0) < torch.accelerator.device_count()


def resolve_dtype(dtype: str | torch.dtype | None) -> torch.dtype | None:
    """Return the dtype that is named, or None if none is. Only those that a trunk may have are accepted."""
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise unknown_name("dtype", name, _DTYPES)
    return _DTYPES[name]


def load_checkpoint(
    source: str,
    device: torch.device,
    dtype: torch.dtype | None,
    trust_remote_code: bool,
    *,
    spread: bool = False,
    label: Any = None,
) -> Any:
    """Return a classifier whose every weight came from `source`, or from the adapter there and its base.

    A `label` such as `token:0` makes that logit of a language model its one output.
    """
    if device.type == "cpu":
        _refuse_too_large(source, dtype or torch.float32, trust_remote_code)
    _refuse_absent_folder(source)
    with explained(f"cannot load model {source}"), quiet_transformers():
        precision = dtype or default_dtype(source, device, trust_remote_code, spread=spread) or "auto"
        options = {"dtype": precision, "trust_remote_code": trust_remote_code}
        module = load_classifier(source, options, label)
    if spread and device.type == "cuda":
        return _spread(module, source).eval()
    return moved(module, device, source).eval()


def default_dtype(
    source: str, device: torch.device, trust_remote_code: bool, *, spread: bool = False
) -> torch.dtype | None:
    """Return the precision to load in when none is asked for, or None for the checkpoint's own.

    It is float32 wherever that is affordable, so that a card gives the rewards that a CPU does. In half precision,
    a small model's rounding can be a good part of the spread between responses.
    """
    if device.type == "cpu":
        return torch.float32
    if spread:
        return None
    module = outline(source, trust_remote_code)
    if getattr(module.config, "quantization_config", None):
        return None
    # Half precision rounds away much of an adapter that is merged into it, so there any size that fits is worth it.
    suits = fits_in_float32 if adapter_config(source) else affords_float32
    return torch.float32 if suits(module, device) else None


def _spread(module: Any, name: str) -> Any:
    """Spread a model evenly over every card, and into the host's memory if they are not enough."""
    from accelerate import dispatch_model, infer_auto_device_map
    from accelerate.utils import get_balanced_memory

    memory: dict[int | str, int] = {}
    for card in range(torch.cuda.device_count()):
        memory[card] = int(_SPREAD_SHARE * free_bytes(torch.device("cuda", card)))
    memory["cpu"] = module.get_memory_footprint()
    kept_whole = list(module._no_split_modules or ())
    balanced = get_balanced_memory(module, memory, no_split_module_classes=kept_whole)
    try:
        device_map = infer_auto_device_map(module, balanced, no_split_module_classes=kept_whole)
        return dispatch_model(module, device_map)
    except (torch.OutOfMemoryError, ValueError):
        raise HardwareError(f"{name} does not fit in the memory of these cards and their host") from None


def moved(module: Any, device: torch.device, name: str) -> Any:
    """Move a model to a device in place, and return it. `name` is for the error if it does not fit."""
    try:
        return module.to(device)
    except torch.OutOfMemoryError:
        raise HardwareError(f"{name} does not fit in the memory of {device}: try --device spread") from None


def outline(source: str, trust_remote_code: bool) -> Any:
    """Return the classifier at `source`, or an adapter's base, with its shapes and no weights."""
    from transformers import AutoConfig, AutoModelForSequenceClassification

    _refuse_absent_folder(source)
    with explained(f"cannot load model {source}"), quiet_transformers():
        base, revision = _base_of(source)
        auto_class = own_auto_class(readable_config(base, trust_remote_code, revision))
        if auto_class:
            with failures_explained(base):
                model_class, config = own_class(
                    base, auto_class, {"trust_remote_code": True, "revision": revision}
                )
                with torch.device("meta"):
                    return model_class._from_config(config)
        config = AutoConfig.from_pretrained(base, trust_remote_code=trust_remote_code, revision=revision)
        with torch.device("meta"):
            return AutoModelForSequenceClassification.from_config(config, trust_remote_code=trust_remote_code)


def _base_of(source: str) -> tuple[str, str | None]:
    """Return the name and revision of an adapter's base. A whole model is its own."""
    config = adapter_config(source)
    if config is None:
        return source, None
    return config.base_model_name_or_path, config.revision


def _weight_bytes(source: str, dtype: torch.dtype, trust_remote_code: bool) -> int:
    return dtype.itemsize * sum(weight.numel() for weight in outline(source, trust_remote_code).parameters())


def _refuse_too_large(source: str, dtype: torch.dtype, trust_remote_code: bool) -> None:
    """Refuse a model that the host's memory cannot hold, before any of its weights are read."""
    size = _weight_bytes(source, dtype, trust_remote_code)
    require_memory(size, torch.device("cpu"), source, "use a smaller model, or a machine with more")


def load_trunk(source: str, *, as_stored: bool = False) -> Any:
    """Return a pretrained model as a one-output classifier whose head is still to be trained.

    It is in float32, or with `as_stored` in the checkpoint's own precision.
    """
    _refuse_too_large(source, torch.bfloat16 if as_stored else torch.float32, trust_remote_code=False)
    options = {"dtype": "auto" if as_stored else torch.float32, "trust_remote_code": False}
    with explained(f"cannot load trunk {source}"), quiet_transformers(), seeded(0):
        return load_headless(source, options)


def stored_maker(source: str) -> Maker:
    """Return the maker of the checkpoint at `source`, as far as that shows without its weights."""
    with explained(f"cannot load model {source}"):
        return maker_at(source)


def take_adapters_padding(module: Any, source: str, tokenizer: Any) -> None:
    """Give an adapter's model the pad id of the tokenizer that was saved with it.

    Trainers put that id in the config, where it decides the read-out token, and an adapter saves no config.
    """
    with explained(f"cannot load model {source}"):
        has_own_tokenizer = adapter_config(source) and file_of(source, "tokenizer_config.json")
    if has_own_tokenizer and hasattr(module, "score") and tokenizer.pad_token_id is not None:
        module.config.get_text_config().pad_token_id = tokenizer.pad_token_id


def _refuse_absent_folder(source: str) -> None:
    """Refuse a source that cannot be a hub name and is no folder, so that the hub is not asked for it."""
    looks_like_path = source.startswith((".", "/", "~")) or source.count("/") > 1
    if looks_like_path and not Path(source).is_dir():
        raise InputError(f"no model folder at {source}")


def load_language_model(source: str, trust_remote_code: bool) -> Any:
    """Return the causal language model at `source`, in float32."""
    from transformers import AutoModelForCausalLM

    _refuse_absent_folder(source)
    with explained(f"cannot load a language model from {source}"), quiet_transformers():
        module, report = AutoModelForCausalLM.from_pretrained(
            source, dtype=torch.float32, trust_remote_code=trust_remote_code, output_loading_info=True
        )
    if report["missing_keys"]:
        raise InputError(f"{source} is no language model: it has no {min(report['missing_keys'])}")
    return module


def load_tokenizer(source: str, trust_remote_code: bool) -> Any:
    """Return the tokenizer at `source`. An adapter that was saved without one uses its base's."""
    from transformers import AutoTokenizer

    with explained(f"cannot load a tokenizer from {source}"), quiet_transformers():
        has_own = file_of(source, "tokenizer_config.json")
        place, revision = (source, None) if has_own else _base_of(source)
        tokenizer = AutoTokenizer.from_pretrained(
            place, trust_remote_code=trust_remote_code, revision=revision
        )
    # With no tokenizer files, transformers builds one that holds only special tokens.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"{source} has no tokenizer: save one there, or pass tokenizer=")
    return tokenizer


def live_classifier(module: Any, dtype: torch.dtype | None = None) -> Any:
    """Return a caller's module if it is a sequence classifier. Refuse all else.

    For a PEFT model it is a copy, with the adapter merged in `dtype` if one is given.
    """
    if hasattr(module, "get_base_model"):
        if module.active_peft_config.is_prompt_learning:
            raise InputError("prompt-learning adapters are not supported, only those that merge, like LoRA")
        converted = placed(module, None, dtype)
        module = merged_adapter(copy.deepcopy(module) if converted is module else converted)
    name = type(module).__name__
    if not isinstance(module, torch.nn.Module) or not hasattr(module, "config"):
        raise InputError(f"{name} is not a transformers model")
    if type(module).__module__.startswith("transformers.") and not name.endswith("SequenceClassification"):
        raise InputError(f"{name} has no reward head: a reward model is a sequence classifier")
    return module


def placed(module: Any, device: torch.device | None, dtype: torch.dtype | None) -> Any:
    """Return a caller's module on this device and in this precision. It is copied if either must change."""
    changes_dtype = dtype not in (None, module.dtype)
    if is_spread(module):
        if changes_dtype:
            raise InputError(
                "a model that is spread over devices keeps its precision: load it in the one that you want"
            )
        return module
    here = module.device
    moves = device is not None and (device.type != here.type or device.index not in (None, here.index))
    if not moves and not changes_dtype:
        return module
    module = copy.deepcopy(module).to(device or here)
    # Parameters only: rotary frequencies are buffers, and lose too much in half precision.
    for parameter in module.parameters():
        parameter.data = parameter.data.to(dtype or parameter.dtype)
    return module


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Turn any library's failure into a one-line error of ours that starts with `what`."""
    try:
        yield
    except RewardLensError:
        raise
    except MemoryError:
        raise HardwareError(f"{what}: it does not fit in memory") from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{what}: {cause}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' progress bars and loading reports, and restore the caller's settings afterwards."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
