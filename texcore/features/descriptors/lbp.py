"""Multi-scale, rotation-invariant uniform local binary patterns (Ojala, Pietikäinen and Mäenpää 2002)."""

import numpy as np

from texcore.errors import TexcoreError

MODE = "L"
#: (neighbours, radius) of each scale.
SCALES = ((8, 1), (16, 2), (24, 3))


def settings() -> dict[str, tuple[tuple[int, int], ...]]:
    return {"scales": SCALES}


def describe(pixels: np.ndarray) -> np.ndarray:
    """Return, for each scale, the percentage of pixels with each of its ``neighbours + 2`` codes: 54 values."""
    if min(pixels.shape) < (min_side := 2 * SCALES[-1][1] + 1):
        raise TexcoreError(f"lbp needs at least {min_side} pixels per side; got shape {pixels.shape}.")
    scales = [(compute_codes(pixels, *scale), scale[0] + 2) for scale in SCALES]
    return np.concatenate([np.bincount(codes.ravel(), minlength=bins) * (100 / codes.size) for codes, bins in scales])


def compute_codes(pixels: np.ndarray, neighbours: int, radius: int) -> np.ndarray:
    """Return the code of each pixel whose circle lies inside the image.

    The code is the number of neighbours at least as bright as the pixel if they form one arc, and ``neighbours + 1``
    otherwise.
    """
    grey = pixels.astype(float)
    centre = np.ascontiguousarray(grey[radius:-radius, radius:-radius])
    angles = 2 * np.pi * np.arange(neighbours) / neighbours
    y_offsets, x_offsets = np.round(-radius * np.sin(angles), 5), np.round(radius * np.cos(angles), 5)
    brighter = np.empty((neighbours, *centre.shape), dtype=bool)
    for x_offset in np.unique(x_offsets):  # neighbours with one x offset share the horizontal interpolation
        columns = _shift_rows(grey.T, x_offset, radius).T
        for point in np.flatnonzero(x_offsets == x_offset):
            np.greater_equal(_shift_rows(columns, y_offsets[point], radius), centre, out=brighter[point])
    transitions = (brighter[1:] != brighter[:-1]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return np.where(transitions <= 2, brighter.view(np.uint8).sum(axis=0, dtype=np.uint8), np.uint8(neighbours + 1))


def _shift_rows(values: np.ndarray, offset: float, margin: int) -> np.ndarray:
    """Return the rows inside ``margin``, linearly interpolated at ``offset``.

    In flat regions rounding decides the comparison, so the arithmetic follows scikit-image's order.
    """
    start, count = margin + int(np.floor(offset)), len(values) - 2 * margin
    if offset % 1 == 0:
        return values[start : start + count]
    fraction = ((np.arange(margin, margin + count) + offset) % 1)[:, None]
    result: np.ndarray = (1 - fraction) * values[start : start + count]
    result += fraction * values[start + 1 : start + 1 + count]
    return result
