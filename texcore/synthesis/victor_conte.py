"""Binary textures with specified correlations in 2 × 2 windows (Victor and Conte 2012).

White is +1 and black −1. In a window [a b; c d], a coordinate is the mean product of some of the cells.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field, model_validator

from texcore.data.images import convert_to_srgb
from texcore.errors import TexcoreError, check_choice
from texcore.execution import count_cores
from texcore.synthesis.synthesizer import MAX_SIZE, Batch, Result, Settings, Size, Synthesizer, crop_central_square

#: For each coordinate: the cells whose product it averages; the cells that determine d when sampling; and the
#: reflection that maps that sample to the coordinate's orientation.
COORDINATES: dict[str, tuple[str, str, Callable[[np.ndarray], np.ndarray]]] = {
    "gamma": ("a", "", np.asarray),
    "beta-horizontal": ("ab", "b", np.transpose),
    "beta-vertical": ("ac", "b", np.asarray),
    "beta-diagonal": ("ad", "a", np.asarray),
    "beta-antidiagonal": ("bc", "a", np.fliplr),
    "theta-bcd": ("bcd", "ab", np.flipud),
    "theta-abc": ("abc", "ab", np.fliplr),
    "theta-abd": ("abd", "ab", np.asarray),
    "theta-acd": ("acd", "ab", np.flip),
    "alpha": ("abcd", "abc", np.asarray),
}
_CELLS = {"a": np.s_[:-1, :-1], "b": np.s_[:-1, 1:], "c": np.s_[1:, :-1], "d": np.s_[1:, 1:]}


def measure(image: Image.Image | np.ndarray, *, block: int = 1, whiten: bool = False) -> dict[str, float]:
    """Return the ten coordinates of ``image``, thresholded at its median, over all its windows and at its size.

    Parameters
    ----------
    image : PIL image or (h, w) array
    block : int, default 1
        First average blocks of this side, as Hermundstad et al. (2014) do.
    whiten : bool, default False
        Then flatten the 1 / f amplitude spectrum of natural images. Without this, neighbouring pixels are so
        correlated that a horizontal or vertical β is nearly always the largest coordinate.

    Returns
    -------
    dict
        A value from −1 to 1 for each name in ``COORDINATES``.

    Examples
    --------
    >>> from texcore.synthesis import victor_conte
    >>> float(victor_conte.measure(victor_conte.sample("alpha", 1, size=32))["alpha"])
    1.0
    """
    if isinstance(image, Image.Image):
        image = np.asarray(convert_to_srgb(image).convert("L"))
    grey = np.asarray(image, dtype=float)
    if grey.ndim != 2 or not 1 <= block <= min(grey.shape) // 2 or not np.isfinite(grey).all():
        raise TexcoreError(f"image must be finite, grey and at least 2 × 2 blocks of {block}; got shape {grey.shape}.")
    rows, columns = (side // block for side in grey.shape)
    grey = grey[: rows * block, : columns * block].reshape(rows, block, columns, block).mean((1, 3))
    black = ~_split_at_median(_whiten_spectrum(grey) if whiten else grey)
    coordinates = {}
    for name, (cells, _, _) in COORDINATES.items():
        parity = np.logical_xor.reduce([black[_CELLS[cell]] for cell in cells])
        coordinates[name] = 1 - 2 * np.count_nonzero(parity) / parity.size
    return coordinates


def _whiten_spectrum(grey: np.ndarray) -> np.ndarray:
    """Multiply the spectrum by the frequency. The cosine transform mirrors the image, so edges add no contrast."""
    from scipy import fft

    rows, columns = np.ogrid[: grey.shape[0], : grey.shape[1]]
    frequency = np.hypot(rows / grey.shape[0], columns / grey.shape[1])
    return np.asarray(fft.idctn(fft.dctn(grey) * frequency)).round(9)  # the threshold must ignore rounding error


def _split_at_median(grey: np.ndarray) -> np.ndarray:
    """Return the mask of white pixels. Pixels equal to the median join the side that best balances the two."""
    median = np.median(grey)
    masks: list[np.ndarray] = [grey > median, grey >= median]
    return min(masks, key=lambda white: abs(2 * np.count_nonzero(white) - grey.size))


def sample(
    coordinate: str, value: float, size: int = 256, check: int = 1, seed: int | np.random.RandomState = 0
) -> np.ndarray:
    """Sample a maximum-entropy texture with one coordinate specified.

    The border cells are independent and uniform. Each further cell makes its window's product +1 with probability
    (1 + value) / 2.

    Parameters
    ----------
    coordinate : str
        A name in ``COORDINATES``.
    value : float
        From −1 to 1.
    size : int, default 256
        The side of the image, in pixels.
    check : int, default 1
        The side of one cell, in pixels.
    seed : int or RandomState, default 0

    Returns
    -------
    (size, size) uint8 array
        The values are 0 and 255.

    Examples
    --------
    >>> from texcore.synthesis import victor_conte
    >>> victor_conte.sample("theta-abc", 0.6, size=144, check=9).shape
    (144, 144)
    """
    check_choice("coordinate", coordinate, COORDINATES)
    if not -1 <= value <= 1:
        raise TexcoreError(f"value must be from −1 to 1; got {value}.")
    if not 1 <= check <= size <= 4 * MAX_SIZE:
        raise TexcoreError(f"check and size must satisfy 1 ≤ check ≤ size ≤ {4 * MAX_SIZE}; got {check} and {size}.")
    rng = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
    side = -(-size // check) + 1
    black = rng.random_sample((side, side)) < (1 - value) / 2  # initially, the windows whose product is −1
    black[0], black[:, 0] = rng.random_sample((2, side)) < 0.5
    if coordinate == "alpha":
        checks = np.logical_xor.accumulate(np.logical_xor.accumulate(black, axis=0), axis=1)[1:, 1:]
    else:
        _, parent_cells, reflect = COORDINATES[coordinate]
        parent_rows = [black[_CELLS[cell]] for cell in parent_cells]
        for row, *parents in zip(black[1:, 1:], *parent_rows, strict=True):  # views: updates reach the next row
            for parent in parents:
                row ^= parent
        checks = reflect(black[1:, 1:])
    pixels = (~checks).astype(np.uint8, order="C") * np.uint8(255)
    return pixels if check == 1 else pixels.repeat(check, 0).repeat(check, 1)[:size, :size]


class VictorConte(Settings):
    """Measures the source and samples its largest coordinate. The defaults follow de Paolis et al. (2026)."""

    size: Size = 256
    block: Annotated[int, Field(ge=1)] = 1
    whiten: bool = False
    check: Annotated[int, Field(ge=1)] = 1

    @model_validator(mode="after")
    def _check_sizes(self) -> "VictorConte":
        if 2 * max(self.block, self.check) > self.size:
            raise ValueError(f"block and check must be at most half of size; got {self.block} and {self.check}")
        return self

    def load(self, device: str) -> Synthesizer:
        def match_batch(batch: Batch) -> list[Result]:
            return list(map(self._match_source, batch.sources, batch.randoms))

        return Synthesizer(lambda image: crop_central_square(image, self.size, "L"), match_batch, threads=count_cores())

    def _match_source(self, source: np.ndarray, rng: np.random.RandomState) -> Result:
        coordinates = measure(source, block=self.block, whiten=self.whiten)
        name = max(coordinates, key=lambda coordinate: abs(coordinates[coordinate]))
        pixels = sample(name, coordinates[name], size=self.size, check=self.check, seed=rng)
        error = abs(measure(pixels[:: self.check, :: self.check])[name] - coordinates[name])
        return pixels, {"error": error, "coordinate": name, "value": coordinates[name]}
