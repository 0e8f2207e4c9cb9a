"""The texture model's statistics (Portilla and Simoncelli 2000, section 2.2). Images have about unit variance."""

from dataclasses import dataclass, field
from functools import cache
from math import pi

import torch
from torch import Tensor

from texcore.synthesis.portilla_simoncelli.pyramid import Pyramid, apply_filters, to_images, to_spectrum

#: Variances below this are treated as zero. Quantization to 8 bits leaves more in any image.
MIN_VARIANCE = 1e-8


@dataclass(frozen=True)
class Statistics:
    """Groups of statistics. Each is a list of tensors, one per scale if it has scales, whose first axis is the image.

    ``pixels`` holds the mean, variance, skewness, kurtosis, minimum and maximum, and ``lowpass_shape`` the skewness
    and kurtosis.
    """

    pixels: list[Tensor] = field(default_factory=list)
    highpass_variance: list[Tensor] = field(default_factory=list)
    lowpass_shape: list[Tensor] = field(default_factory=list)
    lowpass_autocovariance: list[Tensor] = field(default_factory=list)
    magnitude_mean: list[Tensor] = field(default_factory=list)
    magnitude_autocovariance: list[Tensor] = field(default_factory=list)
    magnitude_across_orientations: list[Tensor] = field(default_factory=list)
    magnitude_across_scales: list[Tensor] = field(default_factory=list)
    phase_across_scales: list[Tensor] = field(default_factory=list)

    def compute_error(self, target: "Statistics") -> Tensor:
        """Return each image's mean, over the groups, of ‖self − target‖ / ‖target‖."""
        errors = []
        for groups in zip(vars(self).values(), vars(target).values(), strict=True):
            if all(groups):
                actual, expected = (torch.cat([part.flatten(1) for part in group], 1) for group in groups)
                errors.append((actual - expected).norm(dim=1) / expected.norm(dim=1).clamp_min(1e-3))
        return torch.stack(errors).float().mean(0)


def compute_statistics(images: Tensor, pyramid: Pyramid, max_lag: int) -> Statistics:
    """Return the statistics of (n, size, size) images, with autocovariances up to lags of ±``max_lag``."""
    statistics, spectrum, pixels = Statistics(), to_spectrum(images), images.flatten(1)
    statistics.pixels.append(torch.stack([*_compute_moments(pixels), pixels.amin(1), pixels.amax(1)], 1))
    statistics.highpass_variance.append(compute_autocovariance(spectrum * pyramid.high, 0)[:, 0])
    for scale in range(pyramid.scales + 1):
        lowpass = pyramid.apply_lowpass(spectrum, scale)
        statistics.lowpass_autocovariance.append(compute_autocovariance(lowpass, max_lag))
        statistics.lowpass_shape.append(torch.stack(_compute_moments(to_images(lowpass).flatten(1))[2:], 1))
    for scale in range(pyramid.scales):
        bands, side = apply_filters(spectrum, pyramid.oriented[scale]), pyramid.size >> scale
        mean = (magnitudes := compute_magnitude(bands)).mean(-1, keepdim=True)
        magnitudes -= mean
        statistics.magnitude_mean.append(mean)
        magnitude_spectrum = to_spectrum(magnitudes.unflatten(-1, (side, side)))
        statistics.magnitude_autocovariance.append(compute_autocovariance(magnitude_spectrum, max_lag))
        statistics.magnitude_across_orientations.append(compute_covariance(magnitudes, magnitudes))
        if scale + 1 < pyramid.scales:
            parent_magnitudes, doubled = compute_parent_signals(apply_filters(spectrum, pyramid.parents[scale]))
            statistics.magnitude_across_scales.append(compute_covariance(magnitudes, parent_magnitudes))
            statistics.phase_across_scales.append(compute_covariance(bands[:, 0], doubled))
    return statistics


def compute_magnitude(bands: Tensor) -> Tensor:
    """Return the magnitudes of complex ``bands``, clamped above zero so that they can be divisors."""
    return torch.addcmul(bands[:, 0].square(), bands[:, 1], bands[:, 1]).sqrt_().clamp_min_(1e-12)


def compute_parent_signals(bands: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centred magnitudes of ``bands``, and the real and imaginary parts of the phase-doubled z² / |z|.

    For z = x + iy with magnitude r and phase φ, 2 x² / r = r cos 2φ + r, and 2 x y / r = r sin 2φ.
    """
    magnitudes = compute_magnitude(bands)
    doubled = bands * (2 * bands[:, 0]).div_(magnitudes)[:, None]
    doubled[:, 0] -= magnitudes
    return magnitudes.sub_(magnitudes.mean(-1, keepdim=True)), doubled.flatten(1, 2)


def compute_covariance(first: Tensor, second: Tensor) -> Tensor:
    """Return the (..., j, k) mean products of (..., j, pixels) and (..., k, pixels) signals."""
    return first @ second.mT / first.shape[-1]


def compute_autocovariance(spectrum: Tensor, max_lag: int) -> Tensor:
    """Return the circular autocovariance at lags from −``max_lag`` to ``max_lag``, from the power spectrum."""
    power = torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)
    row_basis, column_basis, counts = get_fourier_basis(spectrum.shape[-2], max_lag, spectrum.device)
    parts: Tensor = power @ (column_basis * counts).mT
    return torch.matmul(row_basis.mT, parts.unflatten(-1, (2, -1)).movedim(-2, -3).flatten(-3, -2)).contiguous()


@cache
def get_fourier_basis(side: int, max_lag: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the factors of cos(u + v) = cos u cos v − sin u sin v, for each frequency and lag.

    Their shapes are (2 × rows, lags) and (2 × lags, columns). The third tensor is the number of columns of the full
    spectrum that each column of the half spectrum represents.
    """
    angles = 2 * pi * torch.outer(torch.arange(side), torch.arange(-max_lag, max_lag + 1)).double() / side
    half = angles[: side // 2 + 1].T
    counts = torch.tensor([1.0, *[2.0] * (side // 2 - 1), 1.0])
    row_basis, column_basis = torch.cat([angles.cos(), -angles.sin()]), torch.cat([half.cos(), half.sin()])
    return row_basis.float().to(device), column_basis.float().to(device), counts.to(device)


def _compute_moments(signals: Tensor) -> list[Tensor]:
    """Return the mean, variance, skewness and kurtosis. A constant signal gets a Gaussian's skewness and kurtosis."""
    mean = signals.mean(-1)
    centred = signals - mean[:, None]
    variance = (squares := centred.square()).mean(-1)
    skewness = torch.where(variance > MIN_VARIANCE, (squares * centred).mean(-1) / variance**1.5, 0)
    return [mean, variance, skewness, torch.where(variance > MIN_VARIANCE, squares.square().mean(-1) / variance**2, 3)]
