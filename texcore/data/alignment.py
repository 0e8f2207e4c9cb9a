"""Alignment of two thumbnails: a coarse search over crops and orientations, then a subpixel refinement.

Cropping is separable in rows and columns, so every resampling is a pair of small matrix products.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from texcore.data.signatures import SIDE

_COARSE_SIDE, _COARSE_WINDOW_SIDE = 24, 17  # the second image's central window is searched for in the first
_MAX_EDGE_SHIFT = 0.175  # a fraction of the side
#: Each row is a (shift, scale) along one axis. The shift is a fraction of the side, and a negative scale is a flip.
_TRANSFORMS = np.array(
    [
        (shift, sign * scale)
        for sign in (1, -1)
        for shift in np.arange(-4, 5) * 0.03
        for scale in 1.1 ** np.arange(-3, 4)
        if abs(shift) + abs(scale - 1) / 2 <= _MAX_EDGE_SHIFT
    ]
)
IDENTITY = np.array([[0.0, 1.0], [0.0, 1.0]])
_MAX_POSITION = SIDE / 2 - 1.5  # in pixels from the centre; the outermost pixels depend on the padding
_SAMPLING_SIGMA = 0.65
_MAX_ITERATIONS, _MIN_STEP = 8, 0.03
_MIN_CORRELATION_GAIN = 0.1  # per iteration; the refinement stops early on images that do not match
_MIN_PERIOD, _MAX_PERIOD = 8, 36


@dataclass(frozen=True)
class Thumbnail:
    """A thumbnail's float32 ``grey`` levels and their high-pass ``detail``."""

    grey: np.ndarray
    detail: np.ndarray

    @classmethod
    def from_pixels(cls, pixels: np.ndarray) -> Self:
        grey = pixels.astype(np.float32)
        return cls(grey, _extract_detail(apply_blur(grey, 0.5)))


@dataclass(frozen=True)
class Overlap:
    """The (2, rows, columns) aligned ``greys`` of two thumbnails, and the ``correlation`` of their detail."""

    greys: np.ndarray
    correlation: float


@cache
def _get_blur_matrix(side: int, sigma: float) -> np.ndarray:
    return np.asarray(gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0))


@cache
def _get_gradient_matrix(side: int) -> np.ndarray:
    return np.asarray(np.gradient(np.eye(side, dtype=np.float32), axis=0))


def apply_blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian filter to the last two axes. On thumbnails, matrix products are faster than a convolution."""
    row_count, column_count = images.shape[-2:]
    return np.asarray(_get_blur_matrix(row_count, sigma) @ images @ _get_blur_matrix(column_count, sigma).T)


def _extract_detail(images: np.ndarray) -> np.ndarray:
    """High-pass filter the last two axes, and compress strong edges so that they do not dominate a correlation."""
    detail = images - apply_blur(images, 2)
    return np.asarray(np.tanh(detail / (np.abs(detail).mean(axis=(-2, -1), keepdims=True) + 0.3)))


def _build_sampler(positions: np.ndarray, side: int, sigma: float) -> np.ndarray:
    """Return (..., positions, side) Gaussian weights that sample at ``positions``, in pixels from the centre."""
    offsets = positions.astype(np.float32)[..., None] - (np.arange(side, dtype=np.float32) - (side - 1) / 2)
    weights = np.exp(np.maximum(offsets**2 * (-0.5 / sigma**2), -20))  # subnormal weights would be slow
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


_DOWNSAMPLER = _build_sampler(((np.arange(_COARSE_SIDE) + 0.5) / _COARSE_SIDE - 0.5) * SIDE, SIDE, 1.8)
_WINDOW_POSITIONS = np.arange(_COARSE_WINDOW_SIDE) - _COARSE_WINDOW_SIDE // 2
_WINDOW_SAMPLER = _build_sampler(_WINDOW_POSITIONS, _COARSE_SIDE, 0.5)
_CROP_SAMPLERS = _build_sampler(
    _WINDOW_POSITIONS * _TRANSFORMS[:, 1:] + _TRANSFORMS[:, :1] * _COARSE_SIDE, _COARSE_SIDE, 0.5
)


def compute_coarse_details(thumbnails: np.ndarray) -> np.ndarray:
    """Downsample (n, SIDE, SIDE) ``thumbnails`` with a Gaussian kernel, and return their high-pass detail."""
    return _extract_detail(_DOWNSAMPLER @ thumbnails.astype(np.float32) @ _DOWNSAMPLER.T)


def _correlate_details(first: np.ndarray, second: np.ndarray) -> float:
    """The regularizer gives a uniform image, whose detail is rounding noise, a correlation near zero."""
    energy = np.vdot(first, first) * np.vdot(second, second)
    return float(np.vdot(first, second) / np.sqrt(energy + first.size**2 * 1e-4))


def list_orientations(image: np.ndarray) -> list[np.ndarray]:
    """Return the eight flips and quarter turns of ``image``, as views."""
    return [
        base[::row_step, ::column_step] for base in (image, image.T) for row_step in (1, -1) for column_step in (1, -1)
    ]


def find_orientation(first: np.ndarray, second: np.ndarray) -> tuple[int, float]:
    """Return the index of the orientation of the detail ``second`` that best matches ``first``, and its correlation."""
    orientations = np.array(list_orientations(second))
    index = int((orientations.reshape(8, -1) @ first.ravel()).argmax())
    return index, _correlate_details(first, orientations[index])


def find_crop(first: np.ndarray, second: np.ndarray) -> tuple[bool, np.ndarray, float]:
    """Search two coarse details for the best crop in any orientation.

    Return whether to transpose ``second``, the (shift, scale) of its rows and columns in ``first``, and the
    correlation.
    """
    count = len(_CROP_SAMPLERS)
    window = _WINDOW_SAMPLER @ second @ _WINDOW_SAMPLER.T
    windows = np.array([window, window.T])
    row_factors = (_CROP_SAMPLERS.reshape(-1, _COARSE_SIDE) @ first).reshape(count, -1)
    column_factors = (windows[:, None] @ _CROP_SAMPLERS).reshape(2 * count, -1)
    row, is_transposed, column = np.unravel_index((row_factors @ column_factors.T).argmax(), (count, 2, count))
    crop = _CROP_SAMPLERS[row] @ first @ _CROP_SAMPLERS[column].T
    return bool(is_transposed), _TRANSFORMS[[row, column]], _correlate_details(crop, windows[is_transposed])


def find_period(detail: np.ndarray) -> np.ndarray:
    """Return the transform that shifts ``detail`` by the whole number of pixels with the highest autocorrelation."""
    spectrum = fft.rfft2(detail, (SIDE + _MAX_PERIOD,) * 2)
    shifts = np.arange(-_MAX_PERIOD, _MAX_PERIOD + 1)
    overlap_sides = SIDE - np.abs(shifts)
    products = fft.irfft2(spectrum * spectrum.conj())[np.ix_(shifts, shifts)] / np.outer(overlap_sides, overlap_sides)
    products[np.hypot(shifts, shifts[:, None]) < _MIN_PERIOD] = -np.inf
    row, column = np.unravel_index(products.argmax(), products.shape)
    return np.array([[shifts[row] / SIDE, 1], [shifts[column] / SIDE, 1]])


def _list_shared_positions(shift: float, scale: float) -> np.ndarray:
    """Return the positions, one pixel apart, on an axis of the second thumbnail that the first also shows."""
    limits = sorted((limit - shift * SIDE) / scale for limit in (-_MAX_POSITION, _MAX_POSITION))
    return np.arange(max(limits[0], -_MAX_POSITION), min(limits[1], _MAX_POSITION) + 1e-6)


def align_thumbnails(first: Thumbnail, second: Thumbnail, transform: np.ndarray, *, max_correction: float) -> Overlap:
    """Refine ``transform`` by Gauss-Newton steps, and return the overlap of the thumbnails.

    Each shift, and each scale's effect at the edge, changes by at most ``max_correction`` pixels.
    """
    grids = [_list_shared_positions(shift, scale) for shift, scale in transform]
    target_rows, target_columns = (_build_sampler(grid, SIDE, _SAMPLING_SIGMA) for grid in grids)
    target = target_rows @ second.detail @ target_columns.T
    ramps = [np.linspace(-1, 1, len(grid), dtype=np.float32) for grid in grids]
    corrections = np.zeros((2, 2))
    for iteration in range(_MAX_ITERATIONS):
        rows, columns = (
            _build_sampler(shift * SIDE + scale * (grid + offset + slope * ramp), SIDE, _SAMPLING_SIGMA)
            for (shift, scale), grid, (offset, slope), ramp in zip(transform, grids, corrections, ramps, strict=True)
        )
        warped = rows @ first.detail @ columns.T
        correlation = _correlate_details(warped, target)
        if max_correction == 0 or correlation < _MIN_CORRELATION_GAIN * iteration:
            break
        previous = corrections
        corrections = (previous + _solve_step(warped, target, *ramps)).clip(-max_correction, max_correction)
        if np.abs(corrections - previous).max() < _MIN_STEP:
            break
    greys = np.array([rows @ first.grey @ columns.T, target_rows @ second.grey @ target_columns.T])
    return Overlap(greys, correlation)


def _solve_step(warped: np.ndarray, target: np.ndarray, row_ramp: np.ndarray, column_ramp: np.ndarray) -> np.ndarray:
    """Return each axis's least-squares (offset, slope) from ``warped`` to ``target``.

    The centre has more weight, because an error of scale misaligns it least.
    """
    mean = (warped + target) / 2
    vertical, horizontal = _get_gradient_matrix(len(row_ramp)) @ mean, mean @ _get_gradient_matrix(len(column_ramp)).T
    jacobian = np.array([vertical, vertical * row_ramp[:, None], horizontal, horizontal * column_ramp]).reshape(4, -1)
    weighted = jacobian * np.outer(np.cos(1.3 * row_ramp), np.cos(1.3 * column_ramp)).ravel()
    damping = 0.1 * np.eye(4)  # stripes have no gradient along one axis
    return np.linalg.solve(weighted @ jacobian.T + damping, weighted @ (target - warped).ravel()).reshape(2, 2)
