"""The joint (3-D) histogram of red, green and blue."""

import numpy as np

MODE = "RGB"
BITS = 3


def settings() -> dict[str, int]:
    return {"bins": 2**BITS}


def describe(pixels: np.ndarray) -> np.ndarray:
    """Return the percentage of pixels in each of 8 × 8 × 8 bins, with blue varying fastest."""
    levels = pixels >> (8 - BITS)
    bins = levels[..., 0].astype(np.uint16) << 2 * BITS | levels[..., 1] << BITS | levels[..., 2]
    return np.bincount(bins.ravel(), minlength=2 ** (3 * BITS)) * (100 / bins.size)
