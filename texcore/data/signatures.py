"""An image's signature for duplicate detection: histograms and a grey thumbnail, with and without a plain margin."""

import numpy as np
from PIL import Image

SIDE = 64
_COLOUR_BYTES, _HISTOGRAM_BYTES = 64, 128
_MIN_BACKGROUND_SHARE = 0.45  # of the border pixels; bars on two opposite sides exceed it
_BACKGROUND_TOLERANCE, _FOREGROUND_THRESHOLD = 0.03, 0.15  # fractions of the largest difference from the background
_SMALL_CONTENT_AREA, _LARGE_CONTENT_AREA = 0.35, 0.8  # fractions of the image's area
_MAX_BACKGROUND_NOISE, _MAX_OUTLIER_SHARE = 2.5, 0.02  # grey levels, and the share of pixels that may exceed them
_MIN_CONTENT_PIXELS = 16
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)

type Box = tuple[float, float, float, float]


def compute_signature(image: Image.Image) -> np.ndarray:
    """Return one uint8 row for each region of ``image`` to compare: the whole image, its content box, or both.

    Small content is compared alone, since the whole thumbnail shows little but its outline. Large content has both
    rows, since a crop or recompression can move the content box of a photograph.
    """
    whole_box = (0.0, 0.0, float(image.width), float(image.height))
    whole = _create_thumbnail(image, whole_box)
    background = _find_background_colour(whole)
    if background is None or not _is_plain_outside(whole, background):
        return _encode_thumbnail(whole)[None]
    box = _find_content_box(whole, whole_box, background, margin=1)
    # The second pass is more precise. Its negative margin leaves out the pixels that mix with the background.
    box = _find_content_box(_create_thumbnail(image, box), box, background, margin=-2)
    width, height = box[2] - box[0], box[3] - box[1]
    area = width * height / (image.width * image.height)
    if area > _LARGE_CONTENT_AREA or min(width, height) < _MIN_CONTENT_PIXELS:
        return _encode_thumbnail(whole)[None]
    content = _create_thumbnail(image, box)
    thumbnails = [content] if area < _SMALL_CONTENT_AREA else [whole, content]
    return np.stack([_encode_thumbnail(thumbnail) for thumbnail in thumbnails])


def split_signatures(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 128) histograms and the (n, SIDE, SIDE) thumbnails of n signature ``rows``."""
    return rows[:, :_HISTOGRAM_BYTES], rows[:, _HISTOGRAM_BYTES:].reshape(-1, SIDE, SIDE)


def measure_colour_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distances, from 0 to sqrt(2), between the colour parts of two (n, 128) arrays of histograms."""
    return np.asarray(np.linalg.norm((first / 255 - second / 255)[:, :_COLOUR_BYTES], axis=1))


def _create_thumbnail(image: Image.Image, box: Box) -> Image.Image:
    return image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box, reducing_gap=3)


def _measure_differences(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Return each pixel's absolute difference from ``colour``, summed over the channels."""
    return np.asarray(np.abs(pixels - colour) @ np.ones(3, np.float32))


def _find_background_colour(thumbnail: Image.Image) -> np.ndarray | None:
    """Return the colour of the border of ``thumbnail``, or None if the border is not plain."""
    pixels = np.asarray(thumbnail, np.float32)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour: np.ndarray = np.sort(border, axis=0)[len(border) // 2]
    tolerance = _BACKGROUND_TOLERANCE * _measure_differences(pixels, colour).max()
    return colour if (_measure_differences(border, colour) < tolerance).mean() >= _MIN_BACKGROUND_SHARE else None


def _is_plain_outside(thumbnail: Image.Image, background: np.ndarray) -> bool:
    """Return whether ``thumbnail`` is ``background`` outside its content box.

    It is not if the box holds only a caption or a scale bar, beside an image of much lower contrast.
    """
    left, top, right, bottom = map(round, _find_content_box(thumbnail, (0, 0, SIDE, SIDE), background, margin=3))
    differences = np.abs((np.asarray(thumbnail, np.float32) - background) @ _LUMA_WEIGHTS)
    differences[top:bottom, left:right] = 0
    return bool((differences > _MAX_BACKGROUND_NOISE).mean() <= _MAX_OUTLIER_SHARE)


def _find_content_box(thumbnail: Image.Image, box: Box, background: np.ndarray, *, margin: int) -> Box:
    """Return the part of ``box``, which ``thumbnail`` shows, that is not ``background``, plus ``margin`` pixels."""
    differences = _measure_differences(np.asarray(thumbnail, np.float32), background)
    rows, columns = np.nonzero(differences >= _FOREGROUND_THRESHOLD * differences.max())
    start = np.array([columns.min(), rows.min()]) - margin
    stop = np.array([columns.max(), rows.max()]) + 1 + margin
    fractions = np.clip([start, stop], 0, SIDE) / SIDE
    left, top, right, bottom = ((1 - fractions) * box[:2] + fractions * box[2:]).ravel().tolist()
    return left, top, right, bottom


def _encode_thumbnail(thumbnail: Image.Image) -> np.ndarray:
    """Return uint8 values: the square roots of a colour histogram and of a grey histogram, then the grey pixels."""
    grey = np.asarray(thumbnail.convert("L"))
    channels = np.asarray(thumbnail).reshape(-1, 3).T.astype(np.float32, order="C")
    # Linear interpolation between bins keeps recompression from moving a pixel across a bin edge.
    red, green, blue = (1 - np.abs(channels[:, None] / 85 - np.arange(4, dtype=np.float32)[:, None])).clip(0)
    colour_histogram = (red[:, None] * green).reshape(16, -1) @ blue.T
    grey_histogram = np.convolve(np.bincount(grey.ravel() // 4, minlength=64), [1, 2, 1], "same")
    roots = [np.sqrt(counts.ravel() / counts.sum()) * 255 for counts in (colour_histogram, grey_histogram)]
    return np.concatenate([*roots, grey.ravel()]).round().astype(np.uint8)
