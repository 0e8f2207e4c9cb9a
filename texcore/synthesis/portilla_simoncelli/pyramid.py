"""The complex steerable pyramid (Simoncelli and Freeman 1995), as filters on a real-input spectrum.

A spectrum is ``rfft2(norm="forward")`` of square images. With that norm, cropping it subsamples and padding it
interpolates, and neither changes the amplitude.
"""

from collections.abc import Callable
from functools import partial
from math import comb, pi, sqrt

import torch
from torch import Tensor

to_spectrum: Callable[[Tensor], Tensor] = partial(torch.fft.rfft2, norm="forward")
to_images: Callable[[Tensor], Tensor] = partial(torch.fft.irfft2, norm="forward")


def crop_spectrum(spectrum: Tensor, side: int) -> Tensor:
    """Return the frequencies that an image of ``side`` pixels can represent."""
    if side == spectrum.shape[-2]:
        return spectrum
    half = side // 2
    return torch.cat([spectrum[..., :half, : half + 1], spectrum[..., -half:, : half + 1]], dim=-2)


def apply_filters(spectrum: Tensor, filters: Tensor) -> Tensor:
    """Return the real and imaginary parts of one scale's bands, with shape (n, 2, orientations, pixels)."""
    return to_images(crop_spectrum(spectrum, filters.shape[-2])[:, None, None] * filters).flatten(-2)


def add_spectrum(spectrum: Tensor, coarser: Tensor) -> None:
    """Add a smaller image's spectrum in place, without its Nyquist frequencies, whose sign is ambiguous."""
    half = coarser.shape[-2] // 2
    spectrum[..., :half, :half] += coarser[..., :half, :half]
    spectrum[..., 1 - half :, :half] += coarser[..., 1 - half :, :half]


class Pyramid:
    """The filters for images of one size. Scale s has ``size / 2**s`` pixels a side.

    Attributes
    ----------
    high : tensor
        The high-pass residual's filter.
    low : list of tensors
        For each scale and one more, the filter that passes that scale and all coarser ones, without the mean.
    oriented : list of (2, orientations, side, side / 2 + 1) tensors
        For each scale, the filters of the bands' real and imaginary parts.
    parents : list of tensors
        For each scale but the coarsest, the next coarser scale's ``oriented`` filters on this scale's grid.
    """

    def __init__(self, size: int, scales: int, orientations: int, device: torch.device) -> None:
        self.size, self.scales = size, scales
        rows, columns = torch.meshgrid(torch.fft.fftfreq(size), torch.fft.rfftfreq(size), indexing="ij")
        octave = torch.log2(2 * torch.hypot(rows, columns))  # 0 at the Nyquist frequency
        order = orientations - 1
        angles = pi * torch.arange(orientations) / orientations
        cosine = torch.cos(torch.atan2(rows, columns) - angles[:, None, None])
        real = (-1j) ** order * 2**order / sqrt(orientations * comb(2 * order, order)) * cosine**order
        angular = torch.stack([real, -1j * cosine.sign() * real])

        def crop_filter(scale: int, gain: Tensor) -> Tensor:
            return crop_spectrum(gain, size >> scale).to(device, torch.complex64).contiguous()

        highpass_gains = [torch.sin(pi / 2 * (octave + scale + 1).clamp(0, 1)) for scale in range(scales + 1)]
        lowpass_gains = [(1 - gain**2).sqrt() * octave.isfinite() for gain in highpass_gains]
        gains = [angular * lowpass_gains[scale] * highpass_gains[scale + 1] for scale in range(scales)]
        self.high = highpass_gains[0].to(device)
        self.low = [crop_filter(scale, gain**2) for scale, gain in enumerate(lowpass_gains)]
        self.oriented = [crop_filter(scale, gain) for scale, gain in enumerate(gains)]
        self.parents = [crop_filter(scale, gain) for scale, gain in enumerate(gains[1:])]
        self._inverse = [gain[0].conj().resolve_conj() for gain in self.oriented]

    def apply_lowpass(self, spectrum: Tensor, scale: int) -> Tensor:
        """Return the spectrum of the image reconstructed from ``scale`` and the coarser scales."""
        return crop_spectrum(spectrum, self.size >> scale) * self.low[scale]

    def add_bands(self, spectrum: Tensor, real: Tensor, scale: int) -> None:
        """Add the reconstruction of (n, orientations, pixels) real coefficients to ``spectrum``, in place."""
        side = self.size >> scale
        add_spectrum(spectrum, (to_spectrum(real.unflatten(-1, (side, side))) * self._inverse[scale]).sum(1))
