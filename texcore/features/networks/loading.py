"""Load a frozen network from timm, from Hugging Face or from a user's module."""

import copy
import json
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from texcore.cache import hash_values
from texcore.errors import TexcoreError, format_suggestion
from texcore.features.catalogue import NAMES
from texcore.features.config import ExtractionConfig
from texcore.features.descriptors import DESCRIPTORS
from texcore.features.networks.backbone import Backbone
from texcore.features.networks.devices import use_inference_mode
from texcore.features.networks.layer_hooks import copy_shared_modules
from texcore.features.networks.module_hash import OperatorTrace, hash_methods
from texcore.features.networks.timm_models import count_input_channels, create_backbone, load_timm, remove_head


def load_backbone(config: ExtractionConfig) -> Backbone:
    """Load the network that ``config`` names, without modifying the caller's random state or module."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        backbone = find_loader(config)(config)
    backbone.module.eval().requires_grad_(False)
    return backbone


def find_loader(config: ExtractionConfig) -> Callable[[ExtractionConfig], Backbone]:
    """Return the loader for the model's library, without network access. Raise ``TexcoreError`` if it is unknown."""
    if not isinstance(config.model, str):
        return _load_module
    name, config_path = config.model, Path(config.model, "config.json")
    if Path(name).is_file():
        raise TexcoreError(f"{name} is a weights file. Pass it as `weights`, and its timm architecture as `model`.")
    if config_path.is_file():
        is_timm = "architecture" in json.loads(config_path.read_text(encoding="utf-8"))
    elif Path(name).is_absolute() or name.startswith("."):
        raise TexcoreError(f"{name} is not a saved model: it has no config.json.")
    else:
        timm_names = [*timm.list_pretrained(), *timm.list_models()]
        is_timm = name in timm_names or name.startswith("hf-hub:")
        short_names = [*NAMES, *DESCRIPTORS]
        # The survey's names have slashes too, so a near miss of one is not treated as a hub id.
        is_hub_id = re.fullmatch(r"[\w.-]+/[\w.-]+", name) and not get_close_matches(name, short_names, cutoff=0.8)
        if not is_timm and not is_hub_id:
            raise TexcoreError(f"Unknown model {name!r}. {format_suggestion(name, short_names + timm_names)}".strip())
    if is_timm:
        return load_timm
    from texcore.features.networks.huggingface import load_huggingface

    return load_huggingface


def _load_module(config: ExtractionConfig) -> Backbone:
    if config.weights != "pretrained":
        raise TexcoreError(f"weights must be left unset for a torch.nn.Module; got {config.weights!r}.")
    if hasattr(config.model, "save_pretrained") and hasattr(config.model, "config"):
        raise TexcoreError(
            "A Hugging Face model needs its image processor. Pass its id, or the directory to which "
            "save_pretrained wrote both."
        )
    module = config.model
    while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel) or hasattr(module, "_orig_mod"):
        (module,) = module.children()  # torch.compile's wrapper has `_orig_mod`
    module = copy.deepcopy(module).cpu()
    remove_head(module)
    module = module.float().eval()
    if config.layers:
        copy_shared_modules(module)
    try:
        return _trace_module(module, 3)
    except (RuntimeError, AssertionError) as error:
        # RGB comes first because a module whose first convolution has 1 input channel may convert to grey itself.
        if (channel_count := count_input_channels(module)) != 3:
            return _trace_module(module, channel_count)
        raise TexcoreError(
            f"{type(module).__name__} must accept a batch of RGB or grey images; got: {error}"
        ) from error


def _trace_module(module: nn.Module, channel_count: int) -> Backbone:
    """The weights do not determine ``forward``, so hash the attributes, the bytecode and a traced forward pass too."""
    value_types = (bool, int, float, str, tuple)
    settings = [{k: v for k, v in vars(part).items() if isinstance(v, value_types)} for part in module.modules()]
    backbone = create_backbone(type(module).__name__, module, {"layers": [repr(module), settings]}, (), channel_count)
    with use_inference_mode(torch.device("cpu")), OperatorTrace() as trace:
        output = module(torch.randn(1, channel_count, backbone.size, backbone.size))
    if not isinstance(output, Tensor):
        raise TexcoreError(f"{backbone.name} must return one tensor; got a {type(output).__name__}.")
    backbone.config["computation"] = hash_values(output.numpy(), trace.calls, hash_methods(module))
    return backbone
