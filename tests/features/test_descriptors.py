from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import data, feature, filters
from sklearn.mixture import GaussianMixture

import texcore as tc
from texcore.classify.fold import Fold
from texcore.data.demo import _PHOTOGRAPHS
from texcore.features.descriptors import DESCRIPTORS, fisher, gabor, lbp, sift

PHOTOGRAPH = data.camera()[100:190, 200:270]


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, min_side=7, max_side=20)) | st.just(PHOTOGRAPH))
def test_lbp_codes_match_scikit_image(pixels):
    for neighbours, radius in lbp.SCALES:
        expected = feature.local_binary_pattern(pixels, neighbours, radius, "uniform")[radius:-radius, radius:-radius]
        assert np.array_equal(lbp.compute_codes(pixels, neighbours, radius), expected)


def test_lbp_is_invariant_to_90_degree_rotation():
    grass = data.grass()[:200, :200]
    np.testing.assert_allclose(lbp.describe(np.rot90(grass)), lbp.describe(grass), atol=0.05)
    assert lbp.describe(grass).sum() == pytest.approx(300)


def test_gabor_matches_scikit_image():
    expected = []
    for frequency, orientation in product(gabor.FREQUENCIES, range(6)):
        magnitude = np.hypot(*filters.gabor(PHOTOGRAPH.astype(float), frequency, np.pi * orientation / 6))
        expected += [magnitude.mean(), magnitude.std()]
    np.testing.assert_allclose(gabor.describe(PHOTOGRAPH), expected, rtol=1e-4)


def test_dense_sift_matches_per_pixel_sum():
    grey, cell = PHOTOGRAPH[:21, :25].astype(float), 4
    dy, dx = np.gradient(grey)
    angles, (y, x) = np.arctan2(dy, dx) / (2 * np.pi) * 8, np.indices(grey.shape)
    expected = np.empty((2, 3, 4, 4, 8))
    for top, left, row, column, orientation in np.ndindex(expected.shape):
        offsets = (y + 0.5) / cell - (top + row + 0.5), (x + 0.5) / cell - (left + column + 0.5)
        weights = np.clip(1 - np.abs([*offsets, (angles - orientation + 4) % 8 - 4]), 0, 1).prod(axis=0)
        expected[top, left, row, column, orientation] = np.sum(weights * np.hypot(dy, dx))
    expected = expected.reshape(6, 128)
    expected = np.minimum(expected / np.linalg.norm(expected, axis=1, keepdims=True), 0.2)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(sift.compute_dense_sift(grey, [cell, 9]), expected, atol=1e-5)


def test_fisher_encoding_matches_scikit_image():
    points = np.random.RandomState(0).normal(size=(400, 6)) * np.arange(1, 7)
    mixture = GaussianMixture(4, covariance_type="diag", random_state=0).fit(points[:300])
    vocabulary = fisher.Vocabulary(np.zeros(6), np.eye(6), mixture.weights_, mixture.means_, mixture.covariances_)
    expected = feature.fisher_vector(points[300:], mixture, improved=True)
    np.testing.assert_allclose(fisher.encode_points(points[300:], vocabulary), expected, atol=1e-8)


@pytest.mark.parametrize(("name", "width"), list(zip(DESCRIPTORS, [54, 48, 512, 4128], strict=True)))
def test_descriptor_is_independent_of_other_images(image_directory, tmp_path, monkeypatch, name, width):
    dataset = tc.load_dataset(image_directory)
    all_features = tc.extract(dataset, name)
    monkeypatch.setenv("TEXCORE_CACHE", str(tmp_path / "other"))
    assert all_features.shape == (12, width)
    np.testing.assert_allclose(tc.extract(dataset.select(["c/3.png"]), name), all_features.values[-1:], atol=1e-6)


def test_fisher_vectors_keep_lda_well_conditioned(monkeypatch):
    monkeypatch.delattr(Fold, "predict_with_estimator")  # disables the fallback for singular covariances
    demo = tc.load_dataset("demo").sample(4)
    assert tc.evaluate(tc.extract(demo, "fisher-vector"), demo)["accuracy"].mean() > 3 / 12


def test_vocabulary_images_are_disjoint_from_demo():
    assert set(fisher.settings()["fitted_on"]).isdisjoint(_PHOTOGRAPHS)


@pytest.mark.parametrize("name", ["lbp", "fisher-vector"])
def test_undersized_image_error_names_the_file(make_images, name):
    with pytest.raises(tc.TexcoreError, match=r"icon\.png.*needs at least"):
        tc.extract(make_images(["a/icon.png"], size=(4, 4)), name)
