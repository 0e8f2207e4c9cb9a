"""Feature extraction as a step of a scikit-learn ``Pipeline``."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from texcore.data import Dataset
from texcore.data.images import needs_intensity_range
from texcore.data.intensity import IntensityRange, IntensityScale
from texcore.data.loading import load_images
from texcore.errors import TexcoreError, format_truncated_list
from texcore.features import ExtractionConfig, Extractor

_PROBE_SIDE = 224


@dataclass(eq=False, repr=False)
class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """Transform n images into an (n, d) array.

    ``X`` is a Dataset, or a list or one column of image files, PIL images or pixel arrays. An image's features do not
    depend on the others in ``X``. They are cached by content, so cross-validation computes each image once.

    Parameters
    ----------
    model, preprocess, pooling, weights, device
        As in :func:`texcore.extract`.
    intensity_range : (float, float), optional
        The sample values that decode as black and white in images with more than 8 bits. By default ``fit`` selects
        them from its images.

    Attributes
    ----------
    intensity_range_ : (float, float) or None
        The range that ``transform`` applies; None if it was not set and ``fit`` saw only 8-bit images.

    Examples
    --------
    >>> import texcore as tc
    >>> paths = tc.load_dataset("demo").paths[:3]
    >>> transformer = tc.TextureFeatures("rgb-histogram")
    >>> transformer.fit_transform(paths).shape
    (3, 512)
    >>> transformer.get_feature_names_out()[0]
    'texturefeatures0'
    """

    model: Any = "facebook/dinov2-small"
    _: KW_ONLY
    preprocess: str = "native"
    pooling: str = "default"
    weights: str = "pretrained"
    device: str = "auto"
    intensity_range: IntensityRange | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False  # unless the images have more than 8 bits
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.input_tags.string = False, True, True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters, and select the intensity range of the images ``X``. ``y`` is ignored."""
        extractor = self._create_extractor()
        extractor.check()
        intensity_range = IntensityScale((), self.intensity_range).override
        if intensity_range is None and X is not None:
            intensity_range = _load_rows(X)[0].intensity.get_range()
        self.config_, self.intensity_range_ = extractor.config, intensity_range
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the (n, d) float32 features of the n images in ``X``."""
        dataset, rows = _load_rows(X)
        intensity_range = getattr(self, "intensity_range_", self.intensity_range)
        if intensity_range is None and (wide_paths := list(filter(needs_intensity_range, dataset.paths))):
            raise TexcoreError(
                "intensity_range must be set, or fitted on images with more than 8 bits, to transform such images; "
                f"got {format_truncated_list(wide_paths, 3)}."
            )
        dataset = replace(dataset, intensity=IntensityScale(dataset.paths, intensity_range))
        return np.asarray(self._create_extractor()(dataset).values[rows])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the d column names ``texturefeatures0``, ``texturefeatures1``, ... ``input_features`` is ignored."""
        check_is_fitted(self, "config_")
        probe = load_images([Image.radial_gradient("L").resize((_PROBE_SIDE, _PROBE_SIDE))])
        width = self._create_extractor(progress=False)(probe).shape[1]
        return np.array([f"{type(self).__name__.lower()}{index}" for index in range(width)], dtype=object)

    def _create_extractor(self, *, progress: bool = True) -> Extractor:
        config = ExtractionConfig(self.model, self.preprocess, self.pooling, self.weights)
        return Extractor(config, self.device, progress=progress)


def _load_rows(images: Any) -> tuple[Dataset, np.ndarray]:
    """Return the distinct ``images`` as a data set, and the row of each in it."""
    if isinstance(images, Dataset):
        return images, np.arange(len(images))
    if isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise TexcoreError(f"X must be a list of images, such as load_dataset(directory).paths; got {images!r}.")
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise TexcoreError(f"X must have 1 column, of image files or PIL images; got shape {shape}.")
        images = np.asarray(images)[:, 0]
    items = list(map(_convert_item, images))
    dataset = load_images(items)
    ids = [item.as_posix() if isinstance(item, Path) else str(index) for index, item in enumerate(items)]
    rows = pd.Index(dataset.ids).get_indexer(ids)
    if (rows < 0).any():
        raise TexcoreError(f"Each item of X must be 1 image; got the directory or table {ids[rows.argmin()]}.")
    return dataset, rows


def _convert_item(item: object) -> Path | Image.Image:
    if isinstance(item, str | os.PathLike):
        return Path(item).expanduser().absolute()
    if isinstance(item, Image.Image):
        return item
    if not isinstance(item, np.ndarray):
        raise TexcoreError(f"Each item of X must be a path, a PIL image or a pixel array; got {type(item).__name__}.")
    if item.ndim == 2 and item.dtype.kind in "fiu":
        return Image.fromarray(item if item.dtype in (np.uint8, np.uint16) else item.astype(np.float32))
    if item.shape[2:] not in ((3,), (4,)) or item.dtype != np.uint8:
        raise TexcoreError(f"A pixel array must be (h, w) numbers or (h, w, 3) uint8; got {item.dtype} {item.shape}.")
    return Image.fromarray(item)
