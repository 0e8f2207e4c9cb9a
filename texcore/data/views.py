"""Transforms applied to images as they are read. Rotation, scale and illuminant each vary only that property."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import ClassVar

import numpy as np
from PIL import Image, ImageOps

from texcore.cache import hash_values
from texcore.data.image_file import View
from texcore.errors import TexcoreError

_LANCZOS = Image.Resampling.LANCZOS
_DOWNSAMPLING = 1.5  # minimum source pixels per output pixel, so that no view is upsampled or left unfiltered
_OVERSAMPLING = 2  # rotating at twice the source resolution makes interpolation blur negligible
_ROTATION_SIDE = 0.6  # the window's corners and the filter's support stay inside the image at any angle
SMALLEST_SOURCE, _LARGEST_SOURCE = 64, 768
_XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])


@dataclass(frozen=True, repr=False)
class _KeyedView:
    """A view whose ``repr``, which cache keys and stored provenance contain, is independent of its Python names.

    ``KEY_NAMES`` is the stored name of the class, then that of each field in order. It must never change. A subclass
    that does not define it gets its own class name, so that it does not share its parent's cache entries.
    """

    KEY_NAMES: ClassVar[tuple[str, ...]]

    def __repr__(self) -> str:
        name = self.KEY_NAMES[0] if "KEY_NAMES" in vars(type(self)) else type(self).__qualname__
        arguments = (f"{key}={value!r}" for key, value in zip(self.KEY_NAMES[1:], astuple(self), strict=True))
        return f"{name}({', '.join(arguments)})"


@dataclass(frozen=True, repr=False)
class Window(_KeyedView):
    """The central square, rotated anticlockwise by ``degrees``.

    ``side`` is the side of the square and ``resolution`` that of the output, as fractions of the shorter image side.
    """

    KEY_NAMES = ("Window", "side", "resolution", "degrees")
    side: float
    resolution: float
    degrees: float = 0.0

    def __call__(self, image: Image.Image) -> Image.Image:
        width, height = image.size
        if (min_side := min(width, height)) < SMALLEST_SOURCE:
            raise TexcoreError(f"rotation and scale need at least {SMALLEST_SOURCE} pixels a side.")
        source_side = min(min_side, _LARGEST_SOURCE)
        size = source_side * _OVERSAMPLING
        box = ((width - min_side) / 2, (height - min_side) / 2, (width + min_side) / 2, (height + min_side) / 2)
        rotated = image.resize((size, size), _LANCZOS, box).rotate(self.degrees, Image.Resampling.BICUBIC)
        start, end = size * (1 - self.side) / 2, size * (1 + self.side) / 2
        output_side = max(1, int(source_side * self.resolution))
        return rotated.resize((output_side, output_side), _LANCZOS, (start, start, end, end))


@dataclass(frozen=True, repr=False)
class Illuminant(_KeyedView):
    """The image relit by a black body at ``kelvin`` instead of 6500 K.

    The channels are scaled in linear light with a maximum gain of 1, so that no value clips.
    """

    KEY_NAMES = ("Illuminant", "kelvin")
    kelvin: float

    def __call__(self, image: Image.Image) -> Image.Image:
        gains = _compute_black_body_rgb(self.kelvin) / _compute_black_body_rgb(6500)
        encoded = np.arange(256) / 255
        linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
        scaled = np.outer(gains / gains.max(), linear)
        lookup_table = np.where(scaled <= 0.0031308, 12.92 * scaled, 1.055 * scaled ** (1 / 2.4) - 0.055)
        return image.point(np.rint(255 * lookup_table).astype(int).ravel().tolist())


@dataclass(frozen=True, repr=False)
class GreyDisc(_KeyedView):
    """The central disc in greyscale on mid-grey, ``size`` pixels wide, as in the perception paper's experiment."""

    KEY_NAMES = ("GreyDisc", "size")
    size: int = 256

    def __call__(self, image: Image.Image) -> Image.Image:
        grey = np.asarray(ImageOps.fit(image.convert("L"), (self.size, self.size), _LANCZOS), dtype=float)
        offsets = np.arange(self.size) - (self.size - 1) / 2
        mask = (self.size / 2 + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1)
        return Image.fromarray(np.rint(128 + mask * (grey - 128)).astype(np.uint8)).convert("RGB")


@dataclass(frozen=True, repr=False)
class Augmented(_KeyedView):
    """The batik paper's augmentation: a resize to ``size`` square, a random flip, and a rotation of up to ``degrees``.

    The pixels and ``number`` determine the flip and the angle, so the view can be cached. Consecutive values of
    ``number`` alternate the flip.
    """

    KEY_NAMES = ("Augmented", "number", "degrees", "size")
    number: int
    degrees: float
    size: int = 224

    def __call__(self, image: Image.Image) -> Image.Image:
        resized = image.resize((self.size, self.size), Image.Resampling.BILINEAR)
        rng = np.random.RandomState(int(hash_values(np.asarray(resized))[:8], 16))
        parity, angles = rng.randint(2), rng.uniform(-self.degrees, self.degrees, self.number + 1)
        return (ImageOps.mirror(resized) if (parity + self.number) % 2 else resized).rotate(angles[-1])


def resize_to_image(patches: np.ndarray, image: Image.Image) -> np.ndarray:
    """Upsample a (rows, columns) array of patch values to the size of ``image``, by nearest neighbour."""
    return np.asarray(Image.fromarray(patches).resize(image.size, Image.Resampling.NEAREST))


def _compute_black_body_rgb(kelvin: float) -> np.ndarray:
    """Return linear sRGB on the Planckian locus, by Krystek's (1985) approximation in CIE 1960 (u, v)."""
    powers = float(kelvin) ** np.arange(3)
    u = powers @ (0.860117757, 1.54118254e-4, 1.28641212e-7) / (powers @ (1, 8.42420235e-4, 7.08145163e-7))
    v = powers @ (0.317398726, 4.22806245e-5, 4.20481691e-8) / (powers @ (1, -2.89741816e-5, 1.61456053e-7))
    return np.asarray(_XYZ_TO_SRGB @ (1.5 * u / v, 1, (2 - u / 2 - 5 * v) / v))


@dataclass(frozen=True)
class Change:
    """A varied image property: its ``base`` (training) level, and the ``limits`` of its levels.

    ``create_view`` takes one level and the sorted list of all levels.
    """

    base: float
    limits: tuple[float, float]
    create_view: Callable[[float, Sequence[float]], View]

    def create_views(self, levels: Sequence[float]) -> dict[float, View]:
        """Return the view of ``base`` and of each of ``levels``, in ascending order."""
        low, high = self.limits
        is_list = np.iterable(levels) and not isinstance(levels, str)
        if not is_list or not all(isinstance(level, int | float) and low <= level <= high for level in levels):
            raise TexcoreError(f"levels must be a list of numbers from {low} to {high}; got {levels!r}.")
        levels = sorted({float(level) for level in (self.base, *levels)})
        return {level: self.create_view(level, levels) for level in levels}


CHANGES = {
    "rotation": Change(0, (-360, 360), lambda angle, _: Window(_ROTATION_SIDE, _ROTATION_SIDE / _DOWNSAMPLING, angle)),
    "scale": Change(1, (0.25, 4), lambda zoom, zooms: Window(zooms[0] / zoom, zooms[0] / zooms[-1] / _DOWNSAMPLING)),
    "illuminant": Change(6500, (2000, 15000), lambda kelvin, _: Illuminant(kelvin)),
}
