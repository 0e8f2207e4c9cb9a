"""The duplicate test for two thumbnails.

Distinct images can share an outline or a regular pattern, and then correlate as well as duplicates do. Duplicates
must also agree in what these leave out: the other spatial frequencies, and the texture inside the outline.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter

from texcore.data.alignment import (
    IDENTITY,
    Overlap,
    Thumbnail,
    align_thumbnails,
    apply_blur,
    find_crop,
    find_orientation,
    find_period,
    list_orientations,
)

_MIN_COARSE_CORRELATION = 0.6  # rejects most non-duplicates before the full-size alignment
_MIN_CORRELATION = 0.8
_IDENTICAL_CORRELATION, _MAX_IDENTICAL_RESIDUAL = 0.99, 0.4  # the residual is in grey levels
_REGULAR_CORRELATION, _PERIODIC_CORRELATION = 0.5, 0.8  # of an image with a shift of itself
_MIN_COHERENCE, _MIN_REGULAR_COHERENCE = 0.4, 0.62
_UNCROPPED_MISMATCH_RATIO, _CROPPED_MISMATCH_RATIO, _COHERENCE_ERROR = 1.4, 2.5, 0.02
_MAX_FREQUENCY = 0.33  # in cycles per pixel; resampling changes the higher ones
_NOISE_LEVEL = 0.3  # in grey levels, from rounding and compression
_MAX_PLAIN_GRADIENT, _MIN_PLAIN_SHARE = 0.5, 0.05
_OUTLINE_WIDTH = 5  # in pixels; the reach of the filters
_MAX_INTERIOR_MISMATCH, _MIN_INTERIOR_SHARE = 0.3, 0.1
_MAX_COLOUR_DISTANCE = 0.15
_MIN_SILHOUETTE_CONTRAST, _MIN_SILHOUETTE_CORRELATION = 60, 0.9  # the contrast is a standard deviation of grey levels


def is_duplicate_pair(thumbnails: np.ndarray, coarse_details: np.ndarray, colour_distance: float) -> bool:
    """Return whether (2, SIDE, SIDE) ``thumbnails``, with their ``coarse_details``, are duplicates.

    ``colour_distance`` is the distance between their colour histograms.
    """
    for overlap, second, is_uncropped in _iter_overlaps(thumbnails, coarse_details):
        if overlap.correlation < _MIN_CORRELATION or not _has_matching_interior(overlap, colour_distance):
            continue
        if (is_uncropped and _is_identical(overlap)) or _has_shared_detail(overlap, second, is_uncropped=is_uncropped):
            return True
    return False


def _iter_overlaps(thumbnails: np.ndarray, coarse_details: np.ndarray) -> Iterator[tuple[Overlap, Thumbnail, bool]]:
    """Yield each plausible overlap, the second thumbnail, and whether the overlap is the whole of both.

    The uncropped overlap is tried separately, because on a periodic texture the search can choose the wrong period.
    """
    if find_orientation(*coarse_details)[1] >= _MIN_COARSE_CORRELATION:
        first, second = map(Thumbnail.from_pixels, thumbnails)
        index, correlation = find_orientation(first.detail, second.detail)
        if correlation >= _MIN_CORRELATION:
            second = Thumbnail(list_orientations(second.grey)[index], list_orientations(second.detail)[index])
            yield align_thumbnails(first, second, IDENTITY, max_correction=0), second, True
    is_transposed, transform, correlation = find_crop(*coarse_details)
    if correlation >= _MIN_COARSE_CORRELATION:
        first, second = map(Thumbnail.from_pixels, (thumbnails[0], thumbnails[1].T if is_transposed else thumbnails[1]))
        yield align_thumbnails(first, second, transform, max_correction=4), second, False


def _extract_fine_details(overlap: Overlap) -> np.ndarray:
    return np.asarray(overlap.greys - apply_blur(overlap.greys, 1))


@cache
def _get_taper(side: int) -> np.ndarray:
    """Return a Tukey window that is flat over the central 40% of ``side``."""
    edge_distances = 1 - np.abs(np.linspace(-1, 1, side + 2, dtype=np.float32)[1:-1])
    return np.asarray(np.sin(np.minimum(edge_distances / 0.6, 1) * np.pi / 2) ** 2)


def _compute_coherence(overlap: Overlap) -> float:
    """Return the correlation of the two images after whitening, so that every frequency above the noise counts equally.

    A regular pattern or a straight edge has few frequencies, and so contributes little.
    """
    _, row_count, column_count = overlap.greys.shape
    tapered = _extract_fine_details(overlap) * np.outer(_get_taper(row_count), _get_taper(column_count))
    is_in_band = np.hypot(fft.fftfreq(row_count)[:, None], fft.rfftfreq(column_count)) < _MAX_FREQUENCY
    first, second = fft.rfft2(tapered, norm="ortho")[:, is_in_band]
    power = (np.abs(first) ** 2 + np.abs(second) ** 2) / 2
    weights = 1 / (power + _NOISE_LEVEL**2)
    return float((first * second.conj()).real @ weights / (power @ weights + 1e-3))


def _has_matching_interior(overlap: Overlap, colour_distance: float) -> bool:
    """Return whether the images match away from their plain regions, and from the outlines of these.

    If little is left to compare, the colours must match too, and a high-contrast outline must match closely.
    """
    vertical, horizontal = np.gradient(overlap.greys.mean(axis=0))
    is_plain = ~maximum_filter(vertical**2 + horizontal**2 >= _MAX_PLAIN_GRADIENT**2, 3)
    if is_plain.mean() < _MIN_PLAIN_SHARE:
        return True
    is_interior = ~maximum_filter(is_plain, 2 * _OUTLINE_WIDTH + 1, mode="constant", cval=True)
    if is_interior.mean() < _MIN_INTERIOR_SHARE:
        is_silhouette = overlap.greys.std() > _MIN_SILHOUETTE_CONTRAST
        if colour_distance > _MAX_COLOUR_DISTANCE or (
            is_silhouette and overlap.correlation < _MIN_SILHOUETTE_CORRELATION
        ):
            return False
    details = _extract_fine_details(overlap)
    contrasts = np.sqrt(apply_blur(np.square(details).mean(axis=0), 1.5) + 0.25)
    first, second = (details / contrasts)[:, is_interior]
    regularizer = 20 + 0.2 * len(first)  # a small or faint interior is no evidence of a difference
    mismatch = np.square(first - second).sum() / (first @ first + second @ second + regularizer)
    return bool(mismatch <= _MAX_INTERIOR_MISMATCH)


def _is_identical(overlap: Overlap) -> bool:
    """Return whether the images differ by little more than rounding, after a fit of brightness and contrast."""
    if overlap.correlation < _IDENTICAL_CORRELATION:
        return False
    covariance = np.cov(overlap.greys.reshape(2, -1))
    return bool(np.linalg.det(covariance) <= covariance.diagonal().min() * _MAX_IDENTICAL_RESIDUAL**2)


def _has_shared_detail(overlap: Overlap, thumbnail: Thumbnail, *, is_uncropped: bool) -> bool:
    """Return whether the coherence of ``overlap`` exceeds what two samples of the texture in ``thumbnail`` would have.

    Two samples of a periodic texture match about as well as its periods match each other. A search over crops
    can find a better match by chance, so a cropped overlap needs a larger margin.
    """
    coherence = _compute_coherence(overlap)
    if coherence < _MIN_COHERENCE:
        return False
    periods = align_thumbnails(thumbnail, thumbnail, find_period(thumbnail.detail), max_correction=1)
    if periods.correlation < _REGULAR_CORRELATION:
        return True
    if periods.correlation < _PERIODIC_CORRELATION:
        return coherence >= _MIN_REGULAR_COHERENCE
    ratio = _UNCROPPED_MISMATCH_RATIO if is_uncropped else _CROPPED_MISMATCH_RATIO
    return ratio * (1 - coherence + _COHERENCE_ERROR) < 1 - _compute_coherence(periods)
