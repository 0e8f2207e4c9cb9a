"""A labelled set of image files, with its split protocol."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypedDict, runtime_checkable

import numpy as np
from PIL import Image

from texcore.cache import hash_values
from texcore.data.duplicates import group_duplicates
from texcore.data.groups import merge_groups
from texcore.data.image_file import ImageFile, View, try_hash_file
from texcore.data.images import ImageError, read_image
from texcore.data.intensity import IntensityScale
from texcore.errors import TexcoreError, format_truncated_list
from texcore.execution import map_in_threads

#: Row indices of the training and the test images.
Split = tuple[np.ndarray, np.ndarray]

_MAX_SEED = 2**32 - 1
_UNSET_INTENSITY = IntensityScale(())


@runtime_checkable
class _SeededProtocol(Protocol):
    """A split protocol that draws its splits at random."""

    def with_seed(self, seed: int) -> Callable[["Dataset"], list[Split]]: ...


class DatasetSummary(TypedDict):
    """A data set's record in a manifest: its image count, its class count and a hash of its content."""

    images: int
    classes: int
    sha256: str


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled images in a fixed order. Create one with :func:`texcore.load_dataset`.

    Attributes
    ----------
    name : str
        Equals a benchmark's name only for the complete benchmark.
    ids, labels : (n,) arrays of str
        Each image's path relative to the root directory, and its class.
    paths : tuple of Path
    protocol : callable
        Returns the splits of this data set, or of a subset of it.
    sources : (n,) array of str, optional
        The complete groups, where they are known: a benchmark's physical samples, or the groups of stimuli's sources.
    view : callable, optional
        Applied to each image as it is read.
    group_keys : tuple of (n,) arrays of str
        Images that share a non-empty key in one array, such as a specimen directory or a table's group, are dependent.
    near_copies : bool
        Whether ``groups`` also merges resized, turned, flipped and cropped copies. True for a user's images.
    intensity : IntensityScale
        The intensity range of the complete data set, which its subsets and views share.
    ignored : mapping
        By relative path, why a link, directory or file gave no image.
    parent_name : str
        For a subset, the name of the complete data set.
    parent_size : int
        For a subset, the number of images in the complete data set.
    """

    name: str
    ids: np.ndarray
    labels: np.ndarray
    paths: tuple[Path, ...]
    protocol: Callable[["Dataset"], list[Split]]
    sources: np.ndarray | None = None
    view: View | None = field(default=None, kw_only=True)
    group_keys: tuple[np.ndarray, ...] = field(default=(), kw_only=True)
    near_copies: bool = field(default=False, kw_only=True)
    intensity: IntensityScale = field(default_factory=lambda: _UNSET_INTENSITY, kw_only=True)
    ignored: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    parent_name: str = field(default="", kw_only=True)
    parent_size: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        if self.intensity is _UNSET_INTENSITY:
            object.__setattr__(self, "intensity", IntensityScale(self.paths))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} images, {len(self.classes)} classes)"

    @property
    def whole_name(self) -> str:
        """The name of the complete data set, of which this may be a subset."""
        return self.parent_name or self.name

    @property
    def classes(self) -> list[str]:
        """The distinct labels, sorted."""
        return sorted(set(self.labels.tolist()))

    @cached_property
    def splits(self) -> list[Split]:
        """The (train, test) row indices of each split."""
        return self.protocol(self)

    @cached_property
    def groups(self) -> np.ndarray:
        """(n,) keys that are equal for dependent images: the union of copies, specimens and a table's groups."""
        return merge_groups(self.copy_groups, *self.group_keys)

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """(n,) keys that are equal for copies of one image, or ``sources`` if those are known."""
        if self.sources is not None:
            return self.sources
        if self.near_copies:
            return group_duplicates(self.paths, self.digests())[0]
        return np.array([digest or id_ for digest, id_ in zip(self.digests(), self.ids, strict=True)])

    def with_seed(self, seed: int) -> "Dataset":
        """Return this data set with its cross-validation folds drawn from ``seed``. Fixed splits do not change."""
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed <= _MAX_SEED:
            raise TexcoreError(f"seed must be an integer from 0 to {_MAX_SEED}; got {seed!r}.")
        protocol = self.protocol.with_seed(seed) if isinstance(self.protocol, _SeededProtocol) else self.protocol
        return self if protocol == self.protocol else replace(self, protocol=protocol)

    def image(self, row: int) -> Image.Image:
        """Return the decoded image at index ``row``, with ``view`` applied."""
        return ImageFile(self.paths[row], self.view, "", self.intensity.get_range()).read()

    def file(self, row: int, digest: str) -> ImageFile:
        """Return a reference to the image at index ``row``, whose content must have the SHA-256 ``digest``."""
        return ImageFile(self.paths[row].absolute(), self.view, digest, self.intensity.get_range())

    def unreadable(self) -> dict[int, str]:
        """Decode every image, and return the reason for each row index that fails."""

        def find_failure(path: Path) -> str:
            try:
                read_image(path)
            except ImageError as error:
                return error.reason
            return ""

        return {row: reason for row, reason in enumerate(map_in_threads(find_failure, self.paths)) if reason}

    def digests(self) -> list[str]:
        """Return the current SHA-256 of each file, or an empty string for a file that cannot be opened."""
        return list(map(try_hash_file, self.paths))

    def describe(self) -> DatasetSummary:
        """Return the record of this data set for a manifest."""
        content_hash = hash_values(self.ids.tolist(), self.labels.tolist(), self.digests())
        return {"images": len(self), "classes": len(self.classes), "sha256": content_hash}

    def select(self, ids: Iterable[str]) -> "Dataset":
        """Return the subset with these ``ids``, in the original order. Its name includes its size."""
        selected_ids = set(ids)
        if unknown_ids := selected_ids.difference(self.ids):
            raise TexcoreError(f"{self.name} has no image with the id {format_truncated_list(sorted(unknown_ids))}.")
        rows = [row for row, id_ in enumerate(self.ids) if id_ in selected_ids]
        if len(rows) == len(self):
            return self
        base_name = self.name.removesuffix(f" ({len(self)} of {self.parent_size} images)")
        parent_size = self.parent_size or len(self)
        return replace(
            self,
            name=f"{base_name} ({len(rows)} of {parent_size} images)",
            parent_name=self.whole_name,
            parent_size=parent_size,
            ids=self.ids[rows],
            labels=self.labels[rows],
            paths=tuple(self.paths[row] for row in rows),
            sources=None if self.sources is None else self.sources[rows],
            group_keys=tuple(keys[rows] for keys in self.group_keys),
        )

    def first_classes(self, count: int | None) -> "Dataset":
        """Return the images of the first ``count`` classes, or all images if ``count`` is None."""
        return self.select(self.ids[np.isin(self.labels, self.classes[:count])])

    def sample(self, per_class: int | None, seed: int = 0) -> "Dataset":
        """Return a seeded sample of at most ``per_class`` images of each class, or all images for None."""
        if per_class is None:
            return self
        if per_class < 1:
            raise TexcoreError(f"The sample size must be at least 1; got {per_class}.")
        ids: list[str] = []
        for label in self.classes:
            ids += sorted(self.ids[self.labels == label], key=lambda id_: hash_values(seed, id_))[:per_class]
        return self.select(ids)

    def draw(self, count: int | None, seed: int = 0) -> "Dataset":
        """Return a seeded, unstratified sample of at most ``count`` images, or all images for None."""
        return self.select(replace(self, labels=np.full(len(self), "")).sample(count, seed).ids)
