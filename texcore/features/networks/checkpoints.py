"""Find a backbone's tensors in a checkpoint, whichever training framework saved it."""

import pickle
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from texcore.errors import TexcoreError, format_truncated_list

#: If a checkpoint has several copies of the backbone, timm's loader takes the first of these keys.
_PREFERRED_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model", "model_state_dict")
_MAX_NESTING_DEPTH = 4


def read_backbone_state(path: Path, module: nn.Module) -> dict[str, Tensor]:
    """Return the tensors in ``path`` that belong to ``module``, without the prefix that nesting or a wrapper added.

    Examples of prefixes are ``model_state_dict.``, Lightning's ``state_dict.model.`` and DataParallel's ``module.``.
    """
    tensors = dict(_iter_tensors(_read_checkpoint(path)))
    expected_keys = set(module.state_dict())
    match_counts = Counter(
        key[:start]
        for key in tensors
        for start in range(len(key))
        if (start == 0 or key[start - 1] == ".") and key[start:] in expected_keys
    )
    max_count = max(match_counts.values(), default=0)
    prefixes = [prefix for prefix, count in match_counts.items() if count == max_count] or [""]
    for key in _PREFERRED_KEYS:
        if preferred_prefixes := [prefix for prefix in prefixes if prefix.startswith(f"{key}.")]:
            prefixes = preferred_prefixes
            break
    states = [{key.removeprefix(p): value for key, value in tensors.items() if key.startswith(p)} for p in prefixes]
    if 2 * max_count > len(expected_keys) and not all(_has_equal_tensors(states[0], state) for state in states[1:]):
        raise TexcoreError(
            f"{path} must contain 1 copy of the backbone; got {len(prefixes)}, under the prefixes "
            f"{format_truncated_list(list(map(repr, prefixes)))}. Save the state_dict() of one of them to a file."
        )
    return states[0]


def _has_equal_tensors(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    return all(torch.equal(first[key], second[key]) for key in first.keys() & second.keys())


def _read_checkpoint(path: Path) -> object:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals([Namespace]):  # timm's training script stores its arguments
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise TexcoreError(
            f"{path} is not a checkpoint of plain tensors, and texcore does not unpickle other objects. "
            "Save the weights alone, with torch.save(model.state_dict(), path)."
        ) from error
    except (RuntimeError, SafetensorError, EOFError, OSError, LookupError) as error:
        raise TexcoreError(f"{path} is not a checkpoint, or is damaged: {error}") from error


def _iter_tensors(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor in nested mappings, with its keys joined by dots."""
    if isinstance(value, Tensor):
        yield ".".join(keys), value
    elif isinstance(value, Mapping) and len(keys) < _MAX_NESTING_DEPTH:
        for key, item in value.items():
            yield from _iter_tensors(item, (*keys, str(key)))
