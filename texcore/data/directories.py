"""Loading a directory of class directories as a data set."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from texcore.data.dataset import Dataset, Split
from texcore.data.groups import ClassPath, GroupBy, compute_specimen_keys
from texcore.data.images import is_image
from texcore.data.layouts import check_class_level, count_enclosing_directories, locate_directories
from texcore.data.splits import create_protocol
from texcore.errors import TexcoreError, format_truncated_list

_IGNORED_NAMES = {"__macosx", "__pycache__", "thumbs.db", "@eadir", "$recycle.bin", "system volume information"}
#: Document and instrument formats that hold images, which are reported and not loaded.
_UNREAD_SUFFIXES = {".pdf", ".eps", ".svg", ".dcm", ".dicom", ".nii", ".czi", ".lif", ".nd2", ".fits", ".dm3", ".dm4"}


def find_images(root: Path, ignored: dict[str, str] | None = None) -> dict[str, Path]:
    """Map the id of each non-hidden image below ``root`` to its path, sorted by code point.

    An id is the relative path with forward slashes, in Unicode NFC, so that it is the same on every platform.
    ``ignored`` receives the reason for each dangling link, directory without images and image of another format.
    """
    images: dict[str, Path] = {}
    reasons: dict[str, str] = {}
    for name, path in _walk_images(root, "", (root.resolve(),), reasons):
        if images.setdefault(id_ := create_id(name), path) != path:
            raise TexcoreError(f"{path} and {images[id_]} have the same name after Unicode normalization. Rename one.")
    if ignored is not None:
        ignored.update(sorted((create_id(name), reason) for name, reason in reasons.items()))
    return dict(sorted(images.items()))


def create_id(relative_path: str) -> str:
    """Return ``relative_path`` in Unicode NFC, with undecodable bytes escaped."""
    if relative_path.isascii():
        return relative_path
    return unicodedata.normalize("NFC", os.fsencode(relative_path).decode(errors="backslashreplace"))


def _walk_images(
    directory: Path, prefix: str, ancestors: tuple[Path, ...], ignored: dict[str, str]
) -> Iterator[tuple[str, Path]]:
    reasons: dict[str, str] = {}
    suffixes, has_images = set(), False
    for entry in list(os.scandir(directory)):
        if entry.name.startswith(".") or entry.name.lower() in _IGNORED_NAMES:
            continue
        path, name = Path(entry.path), prefix + entry.name
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            if (target := path.resolve()) not in ancestors:  # a symbolic link to an ancestor is a cycle
                for image in _walk_images(path, f"{name}/", (*ancestors, target), reasons):
                    has_images = True
                    yield image
        elif is_image(path):
            has_images = True
            yield name, path
        elif not path.exists():
            reasons[name] = f"it is a link to {path.readlink()}, which does not exist"
        else:
            suffixes.add(suffix := path.suffix.lower() or "extensionless")
            if prefix and suffix in _UNREAD_SUFFIXES:
                reasons[name] = f"texcore does not read {suffix} files; convert it to PNG, JPEG or TIFF"
    if prefix and not has_images:
        content = f", only {format_truncated_list(sorted(suffixes))} files" if suffixes else ""
        reasons = {prefix: f"it contains no image that texcore reads{content}"}
    ignored.update(reasons)


def create_dataset(
    name: str, images: Mapping[str, Path], protocol: Callable[[Dataset], list[Split]], sources: np.ndarray | None = None
) -> Dataset:
    """Return a data set of ``images`` (id to path), labelled by the first component of each id."""
    labels = np.array([id_.partition("/")[0] for id_ in images])
    return Dataset(name, np.array(list(images)), labels, tuple(images.values()), protocol, sources)


def load_directory(root: Path, name: str, group_by: GroupBy | None = None) -> Dataset:
    """Load ``root/class/[specimen/]image``, with optional partition directories above or below the classes.

    Enclosing directories that all images share, as left by extracting an archive, are stripped from the ids.
    Images without any class directory form a data set of one class.
    """
    ignored: dict[str, str] = {}
    if not (images := find_images(root, ignored)):
        reasons = format_truncated_list([f"{id_} ({reason})" for id_, reason in ignored.items()])
        raise TexcoreError(f"{root} contains no images{': ' if reasons else ''}{reasons}.")
    directories = [tuple(id_.split("/")[:-1]) for id_ in images]
    if count := count_enclosing_directories(set(directories)):
        images = {id_.split("/", count)[count]: path for id_, path in images.items()}
        directories = [directory[count:] for directory in directories]
    ids, protocol = list(images), create_protocol({})
    class_paths: list[ClassPath] = [(name, ())] * len(ids)
    if any(directories):
        locations = locate_directories(root, dict(zip(directories, images.values(), strict=True)))
        class_paths = [locations[directory].class_path for directory in directories]
        partitions = (locations[directory].partition for directory in directories)
        protocol = create_protocol(
            {id_: partition for id_, partition in zip(ids, partitions, strict=True) if partition}
        )
    if group_by is None:
        check_class_level(root, set(class_paths))
    specimens = compute_specimen_keys(ids, class_paths, group_by, root)
    return Dataset(
        name,
        np.array(ids),
        np.array([label for label, _ in class_paths]),
        tuple(images.values()),
        protocol,
        group_keys=() if specimens is None else (specimens,),
        near_copies=True,
        ignored=ignored,
    )
