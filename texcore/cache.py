"""The cache of computed arrays: atomic, checksummed shards that concurrent processes can share."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from texcore.files import get_cache_directory, write_atomically
from texcore.versions import get_versions

FORMAT = 1


def hash_values(*values: object) -> str:
    """Return the SHA-256 of ``values``, each an array or a JSON-serializable object."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
        else:
            digest.update(json.dumps(value, sort_keys=True, default=str).encode())
    return digest.hexdigest()


def get_cache_path(kind: str, *settings: object) -> Path:
    """Return the cache path of the algorithm ``kind`` with these ``settings``, at the installed versions."""
    return get_cache_directory() / f"v{FORMAT}" / kind / hash_values(get_versions(kind), *settings)[:32]


def read_png_info(path: Path) -> dict[Any, Any] | None:
    """Return a cached PNG file's metadata, or None if the file is missing or fails its checksums."""
    with suppress(OSError, SyntaxError, ValueError), Image.open(path, formats=["PNG"]) as image:
        image.verify()
        return image.info
    return None


class Store:
    """A key-value store of the arrays that the algorithm ``kind`` computes with ``settings``.

    A shard is a safetensors file named by its SHA-256, so writers never conflict and readers detect corruption.
    A corrupt shard is deleted, and its keys count as missing.
    """

    def __init__(self, kind: str, settings: object) -> None:
        self.directory = get_cache_path(kind, settings)

    def put(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Write ``arrays`` as one shard."""
        content = save({key: np.ascontiguousarray(array) for key, array in arrays.items()})
        with write_atomically(self.directory / f"{hashlib.sha256(content).hexdigest()}.safetensors") as temporary_path:
            temporary_path.write_bytes(content)

    def get(self, keys: Collection[str]) -> dict[str, np.ndarray]:
        """Return the array of each of ``keys`` that is stored."""
        return dict(self.items(keys))

    def items(self, keys: Collection[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Yield (key, array) for each of ``keys`` that is stored, with one shard in memory at a time."""
        remaining_keys = set(keys)
        for shard, shard_keys in self._iter_shards():
            if matching_keys := remaining_keys.intersection(shard_keys):
                with suppress(FileNotFoundError):  # another process deleted the shard as corrupt
                    if hashlib.sha256(content := shard.read_bytes()).hexdigest() != shard.stem:
                        shard.unlink()
                        continue
                    arrays = load(content)
                    yield from ((key, arrays[key]) for key in matching_keys)
                    remaining_keys -= matching_keys

    def list_keys(self) -> set[str]:
        """Return the keys in the shard headers, without verifying the checksums."""
        return {key for _, shard_keys in self._iter_shards() for key in shard_keys}

    def _iter_shards(self) -> Iterator[tuple[Path, list[str]]]:
        for shard in sorted(self.directory.glob("[!.]*.safetensors")):
            try:
                with safe_open(shard, framework="numpy") as header:
                    shard_keys = header.keys()
            except (SafetensorError, FileNotFoundError):
                shard.unlink(missing_ok=True)
            else:
                yield shard, shard_keys


def get_or_compute(kind: str, settings: object, compute: Callable[[], np.ndarray], key: str = "values") -> np.ndarray:
    """Return the cached array ``key``; on a cache miss, store and return ``compute()``."""
    store = Store(kind, settings)
    if not (arrays := store.get([key])):
        store.put(arrays := {key: compute()})
    return arrays[key]


def get_or_compute_json(kind: str, settings: object, compute: Callable[[], Any]) -> Any:
    """Like :func:`get_or_compute`, for a JSON-serializable value."""
    encoded = get_or_compute(kind, settings, lambda: np.frombuffer(json.dumps(compute()).encode(), np.uint8))
    return json.loads(encoded.tobytes())
