"""Caches each config's model identity, so that cached results can be looked up without loading the model.

An entry is valid only while the weight files, and the libraries that read them, are unchanged. Only named networks have
entries: a module in memory can change at any time, and a descriptor loads instantly.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from texcore.cache import get_cache_path, hash_values
from texcore.features.config import ExtractionConfig
from texcore.features.encoder import ModelIdentity
from texcore.files import write_atomically


def load_identity(config: ExtractionConfig, purpose: object = "features") -> ModelIdentity | None:
    """Return the identity last saved for ``config`` and ``purpose``, or None if it is missing, corrupt or stale."""
    if config.is_named_network:
        with suppress(OSError, ValueError, KeyError, TypeError):
            entry = json.loads(_get_entry_path(config, purpose).read_bytes())
            identity: ModelIdentity = entry["identity"]
            return identity if entry["check"] == _compute_checksum(identity, entry["sources"]) else None
    return None


def save_identity(
    config: ExtractionConfig, identity: object, files: Iterable[Path], purpose: object = "features"
) -> None:
    """Save the JSON-serialisable ``identity``, to remain valid until one of ``files`` changes."""
    if config.is_named_network:
        sources = list(map(str, files))
        entry = {"identity": identity, "sources": sources, "check": _compute_checksum(identity, sources)}
        with write_atomically(_get_entry_path(config, purpose)) as temporary_path:
            temporary_path.write_text(json.dumps(entry), encoding="utf-8")


def _get_entry_path(config: ExtractionConfig, purpose: object) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    local_paths = [path.resolve() for name in (config.model, config.weights) if (path := Path(name)).exists()]
    settings = asdict(config) | {"name": ""}
    return get_cache_path("identities", purpose, settings, local_paths, HF_HUB_CACHE).with_suffix(".json")


def _compute_checksum(identity: object, sources: Iterable[str]) -> str:
    files = [file for source in map(Path, sources) for file in (source, *sorted(source.rglob("*")))]
    stats = [(file, file.stat()) for file in files if file.is_file()]
    return hash_values(identity, [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats])
