"""SIFT descriptors (Lowe 2004) on a dense, upright grid."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

ORIENTATIONS = 8
CELLS = 4
#: Gradients weaker than this (in grey levels per pixel) are not amplified to unit length.
_CONTRAST_FLOOR = 1e-3


def compute_dense_sift(grey: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Return (n, 128) descriptors of 4 × 4 cells, at a stride of one cell, for each of the cell ``sizes`` that fits.

    Each gradient is interpolated linearly between two orientations and between neighbouring cells, with no
    Gaussian window. A descriptor is scaled to unit length, clipped at 0.2, and scaled again.
    """
    height, width = grey.shape
    planes, scales = _compute_orientation_planes(grey), []
    for cell in (size for size in sizes if CELLS * size <= min(height, width)):
        rows = (_get_cell_weights(height, cell) @ planes.reshape(height, -1)).reshape(-1, width, ORIENTATIONS)
        cells = _get_cell_weights(width, cell) @ rows.swapaxes(0, 1).reshape(width, -1)
        cells = np.ascontiguousarray(cells.reshape(-1, len(rows), ORIENTATIONS).swapaxes(0, 1))
        windows = sliding_window_view(cells, (CELLS, CELLS, ORIENTATIONS))
        scales.append(windows.reshape(-1, CELLS * CELLS * ORIENTATIONS))
    descriptors = _normalize_rows(np.concatenate(scales))
    return _normalize_rows(np.minimum(descriptors, np.float32(0.2), out=descriptors))


def _compute_orientation_planes(grey: np.ndarray) -> np.ndarray:
    """Return each pixel's gradient magnitude, split between its two nearest orientations."""
    dy, dx = np.gradient(grey.astype(np.float32))
    magnitude = np.sqrt(dy * dy + dx * dx).ravel()
    position = (np.arctan2(dy, dx) * np.float32(ORIENTATIONS / (2 * np.pi))).ravel()
    lower = np.floor(position)
    upper_share = magnitude * (position - lower)
    bins, offsets = lower.astype(np.intp), np.arange(0, grey.size * ORIENTATIONS, ORIENTATIONS)
    planes = np.zeros(grey.size * ORIENTATIONS, np.float32)
    planes[offsets + (bins & (ORIENTATIONS - 1))] = magnitude - upper_share
    planes[offsets + ((bins + 1) & (ORIENTATIONS - 1))] = upper_share
    return planes


@lru_cache(maxsize=16)
def _get_cell_weights(length: int, cell: int) -> csr_array:
    """Return the (cells, length) triangular weights of cells on pixels. A row sums to one, except at the edges."""
    centres = (np.arange(length // cell) + 0.5) * cell - 0.5
    return csr_array(np.maximum(1 - np.abs(np.arange(length) - centres[:, None]) / cell, 0) / cell, dtype=np.float32)


def _normalize_rows(rows: np.ndarray) -> np.ndarray:
    rows /= np.maximum(np.sqrt(np.einsum("nd,nd->n", rows, rows)), np.float32(_CONTRAST_FLOOR))[:, None]
    return rows
