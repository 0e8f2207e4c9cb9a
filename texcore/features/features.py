"""Feature rows with their image ids, and the feature file format."""

import json
import os
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from texcore.errors import TexcoreError, create_format_error
from texcore.features.encoder import ModelIdentity
from texcore.files import write_atomically

FORMAT = 1


class Provenance(ModelIdentity, total=False):
    """A model's identity, and the image and layer settings. Feature files store it, and may have other keys."""

    decoder: int
    view: str | None
    intensity_range: list[float]
    layer: str
    clip: float
    clip_per_layer: bool


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """One row per image. ``np.asarray(features)`` is the (n, d) array.

    Attributes
    ----------
    values : (n, d) float32 array
    ids, labels : (n,) arrays of str
    provenance : dict
        The model, the hash of its weights and every setting that determined the values.
    skipped : dict
        The error message of each omitted unreadable image, by id.
    """

    values: np.ndarray
    ids: np.ndarray
    labels: np.ndarray
    provenance: Provenance = field(default_factory=Provenance)
    skipped: dict[str, str] = field(default_factory=dict)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        suffix = f", {len(self.skipped)} unreadable left out" if self.skipped else ""
        return f"Features({self.provenance.get('model')!r}, {' × '.join(map(str, self.shape))}{suffix})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def take(self, rows: Any) -> "Features":
        """Select ``rows``, given as indices or as a boolean mask."""
        return replace(self, values=self.values[rows], ids=self.ids[rows], labels=self.labels[rows])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file, which can be read with NumPy alone."""
        metadata = json.dumps({"provenance": self.provenance, "skipped": self.skipped})
        with write_atomically(Path(path)) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, format=FORMAT, features=self.values, ids=self.ids, labels=self.labels, about=metadata)


def load_features(path: str | os.PathLike[str]) -> Features:
    """Read a file written by :meth:`Features.save` or ``texcore extract``.

    Parameters
    ----------
    path : str or path
        The ``.npz`` file.

    Returns
    -------
    Features
        Of shape (n_images, n_features). If the file has several layers, :class:`Layers` separates them.

    Examples
    --------
    >>> import texcore as tc
    >>> tc.extract(tc.load_dataset("demo").sample(2), "rgb-histogram").save("features.npz")
    >>> tc.load_features("features.npz").shape
    (24, 512)
    """
    with Path(path).open("rb") as file:
        try:
            stored = np.load(file, allow_pickle=False)
            if (version := int(stored["format"])) <= FORMAT:
                metadata = json.loads(stored["about"].item())
                return Features(stored["features"], stored["ids"], stored["labels"], **metadata)
        except (ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
            raise TexcoreError(f"{path} is damaged, or is not a texcore feature file: {error}") from error
    raise create_format_error(path, version, FORMAT)
