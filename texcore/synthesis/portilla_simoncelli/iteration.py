"""Synthesis by repeated projection (Portilla and Simoncelli 2000, section 3)."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from texcore.features.networks.devices import limit_torch_threads, reuse_memory, select_device, use_float32
from texcore.synthesis.portilla_simoncelli import PortillaSimoncelli, projections, statistics
from texcore.synthesis.portilla_simoncelli.pyramid import Pyramid, add_spectrum, apply_filters, to_images, to_spectrum
from texcore.synthesis.portilla_simoncelli.statistics import MIN_VARIANCE, Statistics, compute_statistics
from texcore.synthesis.synthesizer import Batch, Result, Synthesizer, crop_central_square


def load_synthesizer(settings: PortillaSimoncelli, device: str) -> Synthesizer:
    """Return the synthesizer. On the CPU, each image runs in a single thread.

    The iterations amplify rounding error, which depends on batching and on the division of work among threads. One
    thread per image makes the result bit-identical, whatever runs concurrently.
    """
    torch_device = select_device(device)
    pyramid = Pyramid(settings.size, settings.scales, settings.orientations, torch_device)
    make = partial(_synthesize_batch, settings, pyramid)
    prepare = partial(crop_central_square, size=settings.size, mode="L")
    if torch_device.type == "cpu":
        reuse_memory()
        return Synthesizer(prepare, make, threads=torch.get_num_threads(), context=lambda _: limit_torch_threads(1))
    return Synthesizer(prepare, make, batch_size=max(1, 2**22 // settings.size**2))


@torch.inference_mode()
def _synthesize_batch(settings: PortillaSimoncelli, pyramid: Pyramid, batch: Batch) -> list[Result]:
    noise = [rng.standard_normal((settings.size, settings.size)) for rng in batch.randoms]
    sources, start = torch.from_numpy(np.array([batch.sources, noise], np.float32)).to(pyramid.high.device)
    deviation, mean = torch.std_mean(sources, dim=(1, 2), correction=0, keepdim=True)
    measure = partial(compute_statistics, pyramid=pyramid, max_lag=settings.neighbourhood // 2)
    with use_float32(sources.device):
        target = measure((sources - mean) / deviation)
        standardized = extrapolated = _project_images(start, target, pyramid)
        for _ in range(settings.iterations - 1):
            previous, standardized = standardized, _project_images(extrapolated, target, pyramid)
            extrapolated = standardized + settings.acceleration * (standardized - previous)
        images = (standardized * deviation + mean).round()
        errors = measure((images - mean) / deviation).compute_error(target)
    return [(image, {"error": error}) for image, error in zip(images.cpu().numpy(), errors.tolist(), strict=True)]


def _project_images(images: Tensor, target: Statistics, pyramid: Pyramid) -> Tensor:
    """Run one coarse-to-fine pass over (n, size, size) images. Each projection starts from the last one's output."""
    spectrum = to_spectrum(images)
    _match_lowpass(spectrum, target, pyramid, pyramid.scales)
    for scale in reversed(range(pyramid.scales)):
        _match_bands(spectrum, target, pyramid, scale)
        _match_lowpass(spectrum, target, pyramid, scale)
    variance = statistics.compute_autocovariance(spectrum * pyramid.high, 0)
    ratio = (target.highpass_variance[0][..., None] + MIN_VARIANCE) / (variance + MIN_VARIANCE)
    spectrum *= 1 + (ratio.sqrt().clamp_max(2) - 1) * pyramid.high**2
    return _match_pixels(to_images(spectrum).flatten(1), target).view_as(images)


def _match_lowpass(spectrum: Tensor, target: Statistics, pyramid: Pyramid, scale: int) -> None:
    lowpass = pyramid.apply_lowpass(spectrum, scale)
    images = to_images(projections.match_autocovariance(lowpass, target.lowpass_autocovariance[scale]))
    shaped = projections.match_shape(images.flatten(1), *target.lowpass_shape[scale].T)
    add_spectrum(spectrum, to_spectrum(shaped.view_as(images)) - lowpass)


def _match_bands(spectrum: Tensor, target: Statistics, pyramid: Pyramid, scale: int) -> None:
    bands, side = apply_filters(spectrum, pyramid.oriented[scale]), pyramid.size >> scale
    has_parents = scale + 1 < pyramid.scales
    magnitudes = statistics.compute_magnitude(bands)
    centred = magnitudes - magnitudes.mean(-1, keepdim=True)
    covariance = target.magnitude_across_orientations[scale]
    if has_parents:
        parents, doubled = statistics.compute_parent_signals(apply_filters(spectrum, pyramid.parents[scale]))
        matched = projections.match_covariances(centred, covariance, parents, target.magnitude_across_scales[scale])
    else:
        matched = projections.match_covariances(centred, covariance)
    matched = to_spectrum(matched.unflatten(-1, (side, side)))
    matched = projections.match_autocovariance(matched, target.magnitude_autocovariance[scale])
    matched = to_images(matched).flatten(-2).add_(target.magnitude_mean[scale]).clamp_min_(0)
    real = matched.div_(magnitudes).mul_(bands[:, 0])
    if has_parents:
        real_covariance = statistics.compute_covariance(real, real)
        real = projections.match_covariances(real, real_covariance, doubled, target.phase_across_scales[scale])
    pyramid.add_bands(spectrum, real.sub_(bands[:, 0]), scale)


def _match_pixels(pixels: Tensor, target: Statistics) -> Tensor:
    mean, variance, skewness, kurtosis, minimum, maximum = target.pixels[0][..., None].unbind(1)
    pixels -= pixels.mean(1, keepdim=True)
    pixels *= (variance / pixels.square().mean(1, keepdim=True).clamp_min(MIN_VARIANCE)).sqrt()
    return torch.clamp(projections.match_shape(pixels.add_(mean), skewness[:, 0], kurtosis[:, 0]), minimum, maximum)
