"""Images with more than 8 bits per sample, before an intensity range is applied."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from texcore.data.ranges import (
    NO_DATA_REASON,
    UINT16_RANGE,
    UNIT_RANGE,
    IntensityRange,
    compute_statistics,
    is_bit_depth_range,
    scale_samples,
    select_range,
)

MAX_PIXELS = 175_000_000
_OPAQUE_VALUES = (1, 255, 1023, 4095, 16383, 65535)
_UNSIGNED_FORMAT = (1,)  # of the TIFF tag SampleFormat
_WHITE_IS_ZERO = 0  # of the TIFF tag PhotometricInterpretation


@dataclass(frozen=True, eq=False)
class Samples:
    """The (height, width) or (height, width, bands) ``values`` of an image as stored, and how to display them."""

    values: np.ndarray
    alpha: np.ndarray | None = None
    icc_profile: bytes | None = None
    orientation: int = 1
    is_inverted: bool = False
    is_premultiplied: bool = False

    def convert_to_image(self, intensity_range: IntensityRange | None) -> Image.Image:
        """Return the upright 8-bit image. If ``intensity_range`` is None, it is selected from ``values``."""
        levels = self._compute_levels(intensity_range)
        levels = 255 - levels if self.is_inverted else levels
        if levels.shape[2:] == (2,):  # red and green
            levels = np.dstack([levels, np.zeros_like(levels[..., 0])])
        image = Image.fromarray(levels)
        if self.alpha is not None:
            max_alpha = float(np.nanmax(self.alpha))
            opaque_value = next((value for value in _OPAQUE_VALUES if max_alpha <= value), max_alpha)
            bands = [*image.convert("RGB").split(), Image.fromarray(scale_samples(self.alpha, (0, opaque_value)))]
            if self.is_premultiplied:
                image = Image.merge("RGBa", bands).convert("RGBA")
            else:
                image.putalpha(bands[-1])
        image.info["icc_profile"] = self.icc_profile
        image.getexif()[ExifTags.Base.Orientation] = self.orientation
        return ImageOps.exif_transpose(image)

    def _compute_levels(self, intensity_range: IntensityRange | None) -> np.ndarray:
        values = self.values
        if values.dtype == np.uint8:
            return values
        if intensity_range is None:
            intensity_range = select_range([compute_statistics(values)])
        elif values.dtype.kind == "f":
            if not np.isfinite(values).any():
                raise ValueError(NO_DATA_REASON)
            if is_bit_depth_range(intensity_range) and compute_statistics(values).is_normalized:
                intensity_range = UNIT_RANGE
        if intensity_range == UINT16_RANGE and values.ndim == 3 and values.dtype.str[1:] == "u2":
            return (values >> 8).astype(np.uint8)  # as Pillow reduces 16-bit colour
        return scale_samples(values, intensity_range)


def check_size(width: int, height: int) -> None:
    """Raise ``ValueError`` if an image of this size exceeds ``MAX_PIXELS``."""
    if width * height > MAX_PIXELS:
        raise ValueError(format_size_error(f"{width:,} × {height:,}"))


def format_size_error(size: str) -> str:
    return f"it has {size} pixels, over the limit of {MAX_PIXELS:,} pixels; shrink it, or cut it into tiles"


def has_wide_mode(image: Image.Image) -> bool:
    """Return whether Pillow holds ``image`` with more than 8 bits per sample."""
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def is_white_zero(image: Image.Image) -> bool:
    return bool(getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO)


def get_grey_samples(image: Image.Image) -> Samples:
    """Return the samples of a Pillow image that has a wide mode."""
    values = np.asarray(ImageOps.exif_transpose(image))
    if image.mode == "I" and image.format == "TIFF":
        sample_format = getattr(image, "tag_v2", {}).get(ExifTags.Base.SampleFormat, _UNSIGNED_FORMAT)
        values = values.view(np.uint32) if sample_format == _UNSIGNED_FORMAT else values  # mode I is always signed
    alpha = values != image.info["transparency"] if "transparency" in image.info else None
    return Samples(values, alpha, image.info.get("icc_profile"), is_inverted=is_white_zero(image))


def get_raw_mode(image: Image.Image) -> str:
    """Return the name of the stored pixel layout of an ``image`` that is opened and not loaded."""
    arguments = getattr(image, "tile", [])[0].args
    return str(arguments if isinstance(arguments, str) else arguments[0])


def read_16_bit_colour(path: Path) -> np.ndarray:
    """Return the upright (height, width, channels) samples of a 16-bit PNG or TIFF file with several channels.

    Pillow keeps only the high byte of such samples. Decoding them again in the opposite byte order gives the low byte.
    """

    def decode_as(raw_mode: str) -> np.ndarray:
        with Image.open(path, formats=("PNG", "TIFF")) as image:
            image.tile = [
                tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *(tile.args or ())[1:]))
                for tile in image.tile
            ]
            return np.asarray(ImageOps.exif_transpose(image))

    with Image.open(path, formats=("PNG", "TIFF")) as header:
        raw_mode = get_raw_mode(header)
    if raw_mode == "LA;16B":  # it has no opposite, but its four bytes fit in one RGBA pixel
        return decode_as("RGBA").view(">u2").astype(np.uint16)
    raw_mode = raw_mode.replace("RGBa", "RGBA")
    is_big_endian = raw_mode.endswith("B") or (raw_mode.endswith("N") and not np.little_endian)
    return decode_as(raw_mode).astype(np.uint16) << 8 | decode_as(raw_mode[:-1] + ("L" if is_big_endian else "B"))


def read_16_bit_png(path: Path, header: Image.Image) -> Samples:
    """Return the samples of a 16-bit PNG file with colour or alpha, which Pillow has opened as ``header``."""
    values = read_16_bit_colour(path)
    alpha = values[..., -1] if header.mode == "RGBA" else None
    if "transparency" in header.info:
        alpha = (values != header.info["transparency"]).any(axis=-1)
    return Samples(values[..., 0] if values.shape[-1] == 2 else values[..., :3], alpha, header.info.get("icc_profile"))
