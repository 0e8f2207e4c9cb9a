"""Binary textures, against the definitions and the theory of Victor and Conte (2012)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy.stats import chisquare
from skimage import data

import texcore as tc
from texcore.synthesis.victor_conte import COORDINATES, measure, sample

BETAS, THETAS = ([name for name in COORDINATES if name.startswith(kind)] for kind in ("beta", "theta"))


def compute_reference_coordinates(white):
    spins = np.where(white, 1, -1)
    windows = np.lib.stride_tricks.sliding_window_view(spins, (2, 2)).reshape(-1, 4).T
    a, b, c, d = windows
    products = [a, a * b, a * c, a * d, b * c, b * c * d, a * b * c, a * b * d, a * c * d, a * b * c * d]
    return dict(zip(["gamma", *BETAS, *THETAS, "alpha"], np.mean(products, axis=1), strict=True))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=2)).filter(lambda a: a.any() != a.all()))
def test_measure_matches_definition_on_binary_images(white):
    assert measure(white * 200 + 20) == pytest.approx(compute_reference_coordinates(white))


def test_measure_thresholds_at_median_after_block_averaging():
    grey = data.gravel()[:101, :90] + np.random.RandomState(0).uniform(size=(101, 90))
    blocks = (grey[:100:2, ::2] + grey[1::2, ::2] + grey[:100:2, 1::2] + grey[1::2, 1::2]) / 4
    assert measure(grey, block=2) == pytest.approx(compute_reference_coordinates(blocks > np.median(blocks)))


def test_whitening_removes_pink_noise_correlations():
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(256)] * 2))
    frequency[0, 0] = np.inf
    pink = np.fft.ifft2(np.fft.fft2(np.random.RandomState(0).normal(size=(256, 256))) / frequency).real
    assert measure(pink)["beta-horizontal"] > 0.5
    assert list(measure(pink, whiten=True).values()) == pytest.approx([0] * 10, abs=0.02)


@pytest.mark.parametrize("value", [-0.7, 0, 0.3, 0.8])
@pytest.mark.parametrize("name", COORDINATES)
def test_sample_coordinates_match_maximum_entropy_theory(name, value):
    expected = dict.fromkeys(COORDINATES, 0) | {name: value}
    if name == "gamma":  # independent pixels
        expected |= dict.fromkeys(BETAS, value**2) | dict.fromkeys(THETAS, value**3) | {"alpha": value**4}
    elif name in ("beta-horizontal", "beta-vertical"):  # a window holds two independent pairs
        expected["alpha"] = value**2
    actual = compute_reference_coordinates(sample(name, value, size=1024) > 0)
    assert actual == pytest.approx(expected, abs=0.012)  # four deviations of gamma along beta = 0.8
    assert actual[name] == pytest.approx(value, abs=4 / 1024)


@pytest.mark.parametrize("name", ["beta-antidiagonal", "theta-acd", "alpha"])
def test_corner_window_has_stationary_distribution(name):
    """Each of the 16 blocks has probability (1 + value × product) / 16."""
    rng = np.random.RandomState(0)
    blocks = [sample(name, 0.5, size=4, seed=rng)[:2, :2].ravel() // 255 @ [8, 4, 2, 1] for _ in range(3200)]
    products = [
        compute_reference_coordinates(np.reshape([n >> 3, n >> 2 & 1, n >> 1 & 1, n & 1], (2, 2)))[name]
        for n in range(16)
    ]
    assert chisquare(np.bincount(blocks, minlength=16), 200 * (1 + 0.5 * np.array(products))).pvalue > 0.001


@given(st.sampled_from(list(COORDINATES)), st.sampled_from([-1, 1]), st.integers(1, 5), st.integers(10, 40))
def test_checks_are_square_and_extreme_values_are_exact(name, value, check, size):
    pixels = sample(name, value, size=size, check=check)
    checks = pixels[::check, ::check]
    assert np.array_equal(pixels, np.kron(checks, np.ones((check, check)))[:size, :size])
    assert compute_reference_coordinates(checks > 0)[name] == value


def test_synthesis_matches_largest_source_coordinate():
    result = tc.synthesize(Image.fromarray(sample("theta-abc", -0.6)), "victor-conte")
    assert result.info["coordinate"] == "theta-abc"
    assert compute_reference_coordinates(np.asarray(result) > 0)["theta-abc"] == pytest.approx(-0.6, abs=0.02)


@pytest.mark.parametrize(
    ("coordinate", "value", "options", "message"),
    [
        ("alfa", 0, {}, "Did you mean 'alpha'"),
        ("alpha", 1.1, {}, "value must be from −1 to 1; got 1.1"),
        ("alpha", np.nan, {}, "value must be from −1 to 1; got nan"),
        ("alpha", 0, {"size": 8, "check": 9}, "check ≤ size .* got 9 and 8"),
    ],
)
def test_sample_rejects_invalid_arguments(coordinate, value, options, message):
    with pytest.raises(tc.TexcoreError, match=message):
        sample(coordinate, value, **options)
