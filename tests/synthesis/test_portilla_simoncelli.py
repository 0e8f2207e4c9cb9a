"""The statistics and syntheses against plenoptic, and each projection against NumPy and SciPy."""

import numpy as np
import plenoptic
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats
from skimage import data

import texcore as tc
from texcore.synthesis.portilla_simoncelli import projections
from texcore.synthesis.portilla_simoncelli.pyramid import Pyramid, to_images, to_spectrum
from texcore.synthesis.portilla_simoncelli.statistics import compute_statistics

CPU = torch.device("cpu")
SEEDS = st.integers(0, 10_000)


def compute_plenoptic_statistics(pixels, *settings):
    image = torch.tensor(np.asarray(pixels) / 255)[None, None]
    model = plenoptic.models.PortillaSimoncelli(image.shape[2:], *settings).to(torch.float64)
    return {group: values[0, 0] for group, values in model.convert_to_dict(model(image)).items()}


def compute_group_errors(image, source):
    actual, target = (compute_plenoptic_statistics(pixels, 5, 4, 7) for pixels in (image, source))
    return {g: float((actual[g] - target[g]).nan_to_num().norm() / target[g].nan_to_num().norm()) for g in target}


@pytest.mark.parametrize(("scales", "orientations", "width"), [(4, 4, 7), (3, 3, 5)])
def test_statistics_match_plenoptic(scales, orientations, width):
    pixels, max_lag = data.camera()[100:228, 200:328], width // 2
    statistics = compute_statistics(
        torch.tensor(pixels / 255).float()[None], Pyramid(128, scales, orientations, CPU), max_lag
    )
    actual = {group: torch.stack([part[0] for part in parts], -1) for group, parts in vars(statistics).items()}
    # plenoptic gives correlations, and its amplitudes grow fourfold with each scale.
    lowpass, deviation = (
        actual["lowpass_autocovariance"],
        actual["magnitude_autocovariance"][:, max_lag, max_lag].sqrt(),
    )
    gain, inner = 4 ** torch.arange(scales + 1), deviation[:, None, :-1]
    converted = {
        "pixel_statistics": actual["pixels"][:, 0],
        "var_highpass_residual": actual["highpass_variance"][0],
        "skew_reconstructed": actual["lowpass_shape"][0],
        "kurtosis_reconstructed": actual["lowpass_shape"][1],
        "std_reconstructed": lowpass[max_lag, max_lag].sqrt() * gain,
        "auto_correlation_reconstructed": lowpass / lowpass[max_lag, max_lag],
        "magnitude_std": deviation * gain[:-1],
        "auto_correlation_magnitude": actual["magnitude_autocovariance"].movedim(0, 2) / deviation**2,
        "cross_orientation_correlation_magnitude": actual["magnitude_across_orientations"]
        / deviation
        / deviation[:, None],
        "cross_scale_correlation_magnitude": actual["magnitude_across_scales"] / inner / deviation[:, 1:],
    }
    reference = compute_plenoptic_statistics(pixels, scales, orientations, width)
    phase = reference.pop("cross_scale_correlation_real")
    assert reference.keys() == converted.keys()
    for group, values in reference.items():
        is_finite = values.isfinite()  # plenoptic masks the entries that symmetry duplicates
        np.testing.assert_allclose(
            converted[group][is_finite], values[is_finite], atol=3e-3 * values[is_finite].abs().max(), err_msg=group
        )
    # plenoptic divides the phase statistics by both signals' deviations: one positive factor per row and per column.
    ratio = (actual["phase_across_scales"] / phase).movedim(2, 0)
    assert (ratio > 0).all()
    np.testing.assert_allclose(ratio * ratio[:, :1, :1], ratio[:, :, :1] * ratio[:, :1], rtol=0.05)


@pytest.mark.parametrize("name", ["brick", "grass", "gravel"])
def test_synthesis_matches_every_group_without_copying_source(name):
    source = getattr(data, name)()[:256, :256]
    result = np.asarray(tc.synthesize(Image.fromarray(source), "portilla-simoncelli"))
    group_errors = compute_group_errors(result, source)
    assert max(group_errors.values()) < 0.2, group_errors
    assert abs(np.corrcoef(result.ravel(), source.ravel())[0, 1]) < 0.3

    # A phase-scrambled image with the source's spectrum and histogram does far worse on phase-dependent groups.
    phases = np.exp(1j * np.angle(np.fft.fft2(np.random.RandomState(0).normal(size=source.shape))))
    ranks = np.fft.ifft2(np.abs(np.fft.fft2(source)) * phases).real.ravel().argsort().argsort()
    scrambled_errors = compute_group_errors(np.sort(source.ravel())[ranks].reshape(source.shape), source)
    for group in ("cross_scale_correlation_real", "cross_scale_correlation_magnitude", "auto_correlation_magnitude"):
        assert group_errors[group] < scrambled_errors[group] / 2, group


def test_error_decreases_with_iterations():
    source = Image.fromarray(data.brick())
    runs = [tc.synthesize(source, "portilla-simoncelli", size=64, scales=3, iterations=n) for n in (1, 5, 40)]
    assert runs[0].info["error"] > runs[1].info["error"] > runs[2].info["error"]


def test_batch_size_changes_only_rounding(tmp_path, monkeypatch):
    sources, settings = [Image.fromarray(data.grass()), Image.fromarray(data.gravel())], {"size": 64, "scales": 3}
    unbatched = tc.synthesize(sources, "portilla-simoncelli", **settings)
    monkeypatch.setenv("TEXCORE_CACHE", str(tmp_path / "other"))
    batched = tc.synthesize(sources, "portilla-simoncelli", batch_size=2, **settings)
    assert np.abs(np.array(unbatched, float) - np.array(batched, float)).mean() < 0.2


@given(SEEDS, st.floats(-0.8, 0.8), st.floats(2.6, 6))
def test_match_shape_sets_skewness_and_kurtosis(seed, skewness, kurtosis):
    signal = torch.tensor(np.random.RandomState(seed).normal(3, 2, (1, 4096))).float()
    shaped = signal
    for _ in range(6):  # setting one moment slightly perturbs the other
        shaped = projections.match_shape(shaped, torch.tensor([skewness]), torch.tensor([kurtosis + skewness**2]))
    before, after = stats.describe(signal[0]), stats.describe(shaped[0])
    assert (after.mean, after.variance) == pytest.approx((before.mean, before.variance), rel=1e-3)
    assert (after.skewness, after.kurtosis + 3) == pytest.approx((skewness, kurtosis + skewness**2), abs=0.05)


@given(SEEDS)
def test_match_covariances_reaches_target(seed):
    rng = np.random.RandomState(seed)
    target_signals = (np.eye(6) + 0.15 * rng.normal(size=(6, 6))) @ rng.normal(size=(6, 2000))
    moments = torch.tensor(target_signals @ target_signals.T / 2000).float()[None]
    signals, fixed = (torch.tensor(rows).float()[None] for rows in (rng.normal(size=(4, 2000)), target_signals[4:]))
    mixed = projections.match_covariances(signals, moments[:, :4, :4], fixed, moments[:, :4, 4:])
    both = np.vstack([mixed[0], target_signals[4:]])
    np.testing.assert_allclose(both @ both.T / 2000, moments[0], atol=0.01)


@given(SEEDS)
def test_match_autocovariance_reaches_target(seed):
    def compute_central_autocovariance(image):
        return np.array([[np.mean(image * np.roll(image, (y, x), (0, 1))) for x in (-1, 0, 1)] for y in (-1, 0, 1)])

    rng = np.random.RandomState(seed)
    kernel = rng.uniform(-0.05, 0.05, (3, 3)) + np.pad([[1]], 1)
    target = compute_central_autocovariance(3 * ndimage.convolve(rng.normal(size=(32, 32)), kernel, mode="wrap"))
    spectrum = to_spectrum(torch.tensor(rng.normal(size=(1, 32, 32))).float())
    result = to_images(projections.match_autocovariance(spectrum, torch.tensor(target).float()[None]))
    np.testing.assert_allclose(compute_central_autocovariance(result[0].numpy()), target, atol=0.01)
