"""Version 1 of the decoder, which must not change: classifiers of format 1 were trained on its output."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from texcore.data.samples import check_size, has_wide_mode, is_white_zero


def reduce_bit_depth(image: Image.Image) -> Image.Image:
    """Convert a 16-bit, 32-bit or float image to 8 bits."""
    if not has_wide_mode(image):
        return image
    values = np.asarray(image)
    levels = _scale_to_uint8(values.astype(np.uint16) if image.format == "PPM" and image.mode == "I" else values)
    grey = Image.fromarray(255 - levels if is_white_zero(image) else levels)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def read_with_tifffile(path: Path) -> Image.Image:
    """Read a TIFF layout that Pillow has no mode for, such as floating-point RGB."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength)
        if page.samplesperpixel > 4 or page.photometric not in (1, 2):
            raise ValueError(f"its {page.samplesperpixel} channels are neither grey nor RGB")
        values = page.asarray()
        image = Image.fromarray(_scale_to_uint8(np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values))
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        image.info["icc_profile"] = page.tags.valueof("InterColorProfile")
    return image


def _scale_to_uint8(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("some of its pixels are NaN or infinite")
    black, max_value = min(float(values.min()), 0.0), float(values.max())
    if values.dtype.kind == "u" and values.itemsize <= 2:
        white = float(np.iinfo(values.dtype).max)
    elif black == 0 and 1 < max_value <= 255 and (values % 1 == 0).all():  # 8-bit levels in a wider type
        white = 255.0
    else:
        white = max(max_value, 1.0)
    return np.asarray(np.rint((values.astype(np.float32) - black) * (255 / (white - black))), np.uint8)
