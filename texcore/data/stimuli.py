"""The stimulus set format: PNG files, and a manifest with the ids, labels and splits of their source images."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from texcore.data.dataset import Dataset
from texcore.data.splits import ListedSplits, StratifiedFolds, get_splits_or_empty
from texcore.errors import TexcoreError, create_format_error
from texcore.files import write_atomically

FORMAT = 1
MANIFEST = "stimuli.json"
_ADVICE = "Choose another output directory."


class _Manifest(NamedTuple):
    """``columns`` has the id, label, group and file of the images; ``splits`` has (training ids, test ids)."""

    provenance: object
    columns: dict[str, np.ndarray]
    splits: list[tuple[np.ndarray, np.ndarray]]


def check_destination(directory: Path, provenance: Mapping[str, object]) -> None:
    """Raise ``TexcoreError`` unless ``directory`` is empty or contains stimuli with the same ``provenance``."""
    if (directory / MANIFEST).exists():
        if _read_manifest(directory).provenance != provenance:
            raise TexcoreError(f"{directory} contains stimuli of another method, seed or settings. {_ADVICE}")
    elif any(directory.glob("[!.]*")):
        raise TexcoreError(f"{directory} is not empty, and contains no {MANIFEST}. {_ADVICE}")


def save_stimuli(
    directory: Path,
    dataset: Dataset,
    provenance: Mapping[str, object],
    details: Sequence[Mapping[str, object]],
    skipped: Mapping[str, str],
) -> None:
    """Write the manifest, then the images, so that an interrupted call leaves missing files and can be repeated."""
    check_destination(directory, provenance)
    ids = dataset.ids.tolist()
    if (directory / MANIFEST).exists() and (extra_ids := set(_read_manifest(directory).columns["id"]) - set(ids)):
        raise TexcoreError(f"{directory} contains stimuli that this set lacks, such as {min(extra_ids)}. {_ADVICE}")
    files = _assign_file_names(ids)
    rows = zip(details, dataset.labels.tolist(), dataset.groups.tolist(), files, strict=True)
    images = [{**row, "label": label, "group": group, "file": file} for row, label, group, file in rows]
    splits = [[train.tolist(), test.tolist()] for train, test in get_splits_or_empty(dataset)]
    manifest = {"format": FORMAT, "provenance": provenance, "skipped": skipped, "images": images, "splits": splits}
    with write_atomically(directory / MANIFEST) as temporary_path:
        temporary_path.write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")
    for path, file in zip(dataset.paths, files, strict=True):
        with write_atomically(directory / file) as temporary_path:
            shutil.copyfile(path, temporary_path)


def _assign_file_names(ids: list[str]) -> list[str]:
    """Return each id with the suffix .png, numbered where names would collide on a case-insensitive file system."""
    names, counts = [], Counter[str]()
    for id_ in ids:
        stem = name = str(PurePosixPath(*_list_relative_parts(id_)).with_suffix(""))
        while counts[name.casefold()]:
            counts[stem.casefold()] += 1
            name = f"{stem}-{counts[stem.casefold()]}"
        counts[name.casefold()] += 1
        names.append(f"{name}.png")
    return names


def _list_relative_parts(id_: str) -> list[str]:
    """Return the components of ``id_`` without a root, a drive or "..", which a label table's paths may have."""
    return [part for part in id_.split("/") if part not in ("", "..") and not part.endswith(":")]


def _validate_relative_path(name: str) -> PurePosixPath:
    if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
        raise TexcoreError(f"{name} lies outside the stimulus directory.")
    return path


def load_stimuli(directory: Path, name: str) -> Dataset:
    """Load a directory that :func:`save_stimuli` wrote."""
    _, columns, splits = _read_manifest(directory)
    paths = tuple(directory / _validate_relative_path(file) for file in columns["file"])
    protocol = ListedSplits(splits) if splits else StratifiedFolds(5)
    return Dataset(name, columns["id"], columns["label"], paths, protocol, columns["group"])


def _read_manifest(directory: Path) -> _Manifest:
    path = directory / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if (version := int(manifest["format"])) <= FORMAT:
            keys = "id", "label", "group", "file"
            columns = {key: np.array([row[key] for row in manifest["images"]], dtype=str) for key in keys}
            splits = [(columns["id"][train], columns["id"][test]) for train, test in manifest["splits"]]
            return _Manifest(manifest["provenance"], columns, splits)
    except (ValueError, LookupError, TypeError) as error:
        raise TexcoreError(f"{path} is damaged, or is not a texcore stimulus manifest: {error!r}") from error
    raise create_format_error(path, version, FORMAT)
