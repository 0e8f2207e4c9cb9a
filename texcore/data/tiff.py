"""TIFF layouts that Pillow misreads or cannot read: wide or signed samples, bands, and channels on separate pages."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffFileError, TiffPage

from texcore.data.samples import Samples, check_size, get_grey_samples, has_wide_mode, read_16_bit_colour

_GREY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def is_wide_tiff(path: Path) -> bool:
    """Return whether the samples of a TIFF file need an intensity range, from its header."""
    with TiffFile(path) as tiff:
        return _is_wide(tiff.pages.first)


def is_misread_by_pillow(path: Path, image: Image.Image) -> bool:
    """Return whether Pillow, which has opened the TIFF file ``path`` as ``image``, would lose bits or channels."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(ExifTags.Base.PhotometricInterpretation) == PHOTOMETRIC.RGB:
        return bool(max(tags[ExifTags.Base.BitsPerSample]) > 8)
    with suppress(TiffFileError), TiffFile(path) as tiff:  # Pillow tolerates some defects that tifffile does not
        return _is_wide(tiff.pages.first) or (tiff.pages.first.photometric in _GREY and _count_bands(tiff) > 1)
    return False


def apply_8_bit_palette(image: Image.Image) -> Image.Image:
    """Apply a colour map with 8-bit entries, which some programs write. The format specifies 16 bits."""
    colour_map = getattr(image, "tag_v2", {}).get(ExifTags.Base.ColorMap)
    if image.mode in ("P", "PA") and colour_map and max(colour_map) < 256:
        image.putpalette(np.array(colour_map, np.uint8).reshape(3, -1).T.tobytes())
    return image


def read_samples(path: Path) -> Samples:
    """Read the first frame of a grey or RGB TIFF file. Two or three bands are red, green and blue."""
    with TiffFile(path) as tiff:
        if not tiff.pages:
            raise ValueError("it is damaged: its TIFF header lists no image")
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength)
        if page.photometric not in (*_GREY, PHOTOMETRIC.RGB) or page.dtype is None or page.dtype.kind == "c":
            raise ValueError(f"its {page.dtype} samples are neither grey nor RGB; convert it to one of those")
        if (band_count := _count_bands(tiff)) > 3:
            raise ValueError(f"it has {band_count} bands, which are neither grey nor RGB; save 1 or 3 of them")
        has_codec = _has_codec(page)
        read_page = partial(_read_page, tiff) if has_codec else partial(_read_with_pillow, path, page)
        bands = np.dstack([read_page(index) for index in _list_channel_pages(tiff)])
        values = bands[..., :band_count]
        if "GDAL_NODATA" in page.tags and _is_wide(page) and (is_no_data := values == page.nodata).any():
            values = np.where(is_no_data, np.nan, values)
        return Samples(
            values[..., 0] if band_count == 1 else values,
            alpha=bands[..., -1] if _has_alpha(page) else None,
            icc_profile=page.tags.valueof("InterColorProfile"),
            orientation=int(page.tags.valueof("Orientation", 1)) if has_codec else 1,  # Pillow applies it
            is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
            is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        )


def _has_alpha(page: TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA


def _count_bands(tiff: TiffFile) -> int:
    """Count the bands of the first frame, without alpha and without the extra samples of an RGB image."""
    page = tiff.pages.first
    return (
        len(_list_channel_pages(tiff)) * (page.samplesperpixel - _has_alpha(page)) if page.photometric in _GREY else 3
    )


def _is_wide(page: TiffPage) -> bool:
    return page.photometric in (*_GREY, PHOTOMETRIC.RGB) and page.dtype not in (np.uint8, np.bool_)


def _list_channel_pages(tiff: TiffFile) -> list[int]:
    """Return the page index of each channel of the first frame, as ImageJ, OME or tifffile metadata declare them."""
    page = tiff.pages.first
    if page.samplesperpixel > 1 or page.photometric not in _GREY or not page.description:
        return [0]
    series = tiff.series[0]
    if (axis := series.axes.find("C")) < 0 or axis > series.axes.find("Y"):
        return [0]
    stride = int(np.prod(series.shape[axis + 1 :])) // page.size
    return [channel * stride for channel in range(series.shape[axis])]


def _has_codec(page: TiffPage) -> bool:
    """Return whether tifffile can decode ``page``. Without imagecodecs it lacks LZW, and packed 12-bit samples."""
    is_byte_aligned = page.bitspersample in (8, 16, 32, 64)
    return is_byte_aligned and page.compression in TIFF.DECOMPRESSORS and page.predictor in (1, 2)


def _read_page(tiff: TiffFile, index: int) -> np.ndarray:
    page = tiff.pages.first
    values = tiff.asarray(key=index, series=0) if index else page.asarray()
    separate, _, height, width, contiguous = page.shaped
    return np.moveaxis(values.reshape(separate, -1, height, width, contiguous)[:, 0], 0, -1).reshape(height, width, -1)


def _read_with_pillow(path: Path, page: TiffPage, index: int) -> np.ndarray:
    """Return the upright samples of page ``index``, which has the layout of ``page``."""
    is_grey = page.samplesperpixel == 1
    is_16_bit_colour = page.photometric == PHOTOMETRIC.RGB and page.dtype == np.uint16 and page.planarconfig == 1
    try:
        if is_16_bit_colour:
            return read_16_bit_colour(path)
        if is_grey:
            with Image.open(path, formats=["TIFF"]) as image:
                image.seek(index)
                return (
                    get_grey_samples(image).values
                    if has_wide_mode(image)
                    else np.asarray(image).view(page.dtype or np.uint8)
                )
    except UnidentifiedImageError:
        pass
    raise ValueError(f"its compression cannot be decoded for {page.dtype} samples; save it with ZIP or no compression")
