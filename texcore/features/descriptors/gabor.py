"""The energy of a bank of Gabor filters, after Manjunath and Ma (1996)."""

from functools import lru_cache
from itertools import starmap

import numpy as np
from scipy import fft
from skimage.filters import gabor_kernel

MODE = "L"
#: In cycles per pixel, one octave apart.
FREQUENCIES = (0.05, 0.1, 0.2, 0.4)
ORIENTATIONS = 6

_PARAMETERS = [(frequency, np.pi * index / ORIENTATIONS) for frequency in FREQUENCIES for index in range(ORIENTATIONS)]
_KERNELS = list(starmap(gabor_kernel, _PARAMETERS))
_MARGIN = max(side for kernel in _KERNELS for side in kernel.shape) // 2


def settings() -> dict[str, object]:
    return {"frequencies": FREQUENCIES, "orientations": ORIENTATIONS}


def describe(pixels: np.ndarray) -> np.ndarray:
    """Return each filter magnitude's mean and standard deviation, in grey levels: 48 values. Edges are mirrored."""
    padded = np.pad(pixels.astype(np.float32), _MARGIN, mode="symmetric")
    shape = tuple(fft.next_fast_len(side, real=True) for side in padded.shape)
    spectrum = fft.fft2(padded, shape)
    height, width = pixels.shape
    values = []
    for gain in _compute_transfer_functions(shape):
        columns = fft.ifft(spectrum * gain, axis=0, overwrite_x=True)[_MARGIN : _MARGIN + height]
        magnitude = np.abs(fft.ifft(columns, axis=1, overwrite_x=True)[:, _MARGIN : _MARGIN + width])
        values += [magnitude.mean(), magnitude.std()]
    return np.array(values)


@lru_cache(maxsize=2)
def _compute_transfer_functions(shape: tuple[int, int]) -> list[np.ndarray]:
    """Return each kernel's spectrum. It is real, because a Gabor kernel is Hermitian about its centre."""
    gains = []
    for kernel in _KERNELS:
        centred = np.zeros(shape, np.complex64)
        centred[np.ix_(*(np.arange(side) - side // 2 for side in kernel.shape))] = kernel
        gains.append(np.ascontiguousarray(fft.fft2(centred, overwrite_x=True).real))
    return gains
