"""Improved Fisher vectors (Perronnin, Sánchez and Mensink 2010) of dense SIFT descriptors."""

from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
from PIL import Image

from texcore.cache import Store, hash_values
from texcore.errors import TexcoreError
from texcore.features.descriptors.sift import CELLS, compute_dense_sift

MODE = "L"
CELL_SIZES = (4, 6, 8)
DIMENSIONS = 64
COMPONENTS = 32
#: Public-domain and CC0 photographs that ship with scikit-image. None is in a benchmark or a demo set.
VOCABULARY_IMAGES = ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket")
_VOCABULARY_SAMPLES = 40_000
#: Smaller values are zeroed: unused Gaussians give arbitrarily small ones, which make LDA's covariance singular.
NEGLIGIBLE = 1e-5
_SETTINGS = {"cells": CELL_SIZES, "pca": DIMENSIONS, "components": COMPONENTS, "fitted_on": VOCABULARY_IMAGES}


@dataclass(frozen=True)
class Vocabulary:
    """A PCA (``centre``, ``axes``), and a mixture of diagonal Gaussians in its space."""

    centre: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def project_descriptors(self, descriptors: np.ndarray) -> np.ndarray:
        return np.asarray(descriptors @ self.axes.T - self.centre @ self.axes.T)


def settings() -> dict[str, object]:
    return {**_SETTINGS, "negligible": NEGLIGIBLE, "weights_sha256": hash_values(*asdict(load_vocabulary()).values())}


def describe(pixels: np.ndarray) -> np.ndarray:
    """Return 32 × (1 + 2 × 64) = 4,128 values with unit L2 norm."""
    if min(pixels.shape) < (min_side := CELLS * CELL_SIZES[0]):
        raise TexcoreError(f"fisher-vector needs at least {min_side} pixels per side; got shape {pixels.shape}.")
    vocabulary = load_vocabulary()
    vector = encode_points(vocabulary.project_descriptors(compute_dense_sift(pixels, CELL_SIZES)), vocabulary)
    return np.where(np.abs(vector) < NEGLIGIBLE, 0, vector)


def encode_points(points: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Return the gradients for the weights, means and deviations, after a signed square root and L2 normalisation.

    The order and signs are those of ``skimage.feature.fisher_vector(improved=True)``.
    """
    means, variances = vocabulary.means, vocabulary.variances
    powers = np.concatenate([points, points * points], axis=1)
    bias = np.log(vocabulary.weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
    posterior = np.hstack([means / variances, -0.5 / variances]).astype(points.dtype) @ powers.T
    posterior += bias.astype(points.dtype)[:, None]
    posterior -= posterior.max(axis=0)
    np.exp(np.maximum(posterior, -60, out=posterior), out=posterior)  # smaller values would be slow denormals
    posterior /= posterior.sum(axis=0)

    mass = posterior.mean(axis=1, dtype=float, keepdims=True)
    first, second = np.hsplit((posterior @ powers).astype(float) / len(points), 2)
    root = np.sqrt(vocabulary.weights)[:, None]
    gradients = (
        (mass - root**2) / root,
        (first - mass * means) / (root * np.sqrt(variances)),
        (mass * (variances - means**2) + 2 * first * means - second) / (np.sqrt(2) * root * variances),
    )
    vector = np.concatenate([gradient.ravel() for gradient in gradients])
    return np.asarray(np.sign(vector) * np.sqrt(np.abs(vector) / np.abs(vector).sum()))


@cache
def load_vocabulary() -> Vocabulary:
    """Read the vocabulary from the cache, fitting it on first use."""
    store = Store("vocabulary", _SETTINGS)
    if not (arrays := store.get(Vocabulary.__annotations__)):
        store.put(arrays := asdict(_fit_vocabulary()))
    return Vocabulary(**arrays)


def _fit_vocabulary() -> Vocabulary:
    from skimage import data
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    photographs = (Image.fromarray(getattr(data, name)()).convert(MODE) for name in VOCABULARY_IMAGES)
    descriptors = np.concatenate([compute_dense_sift(np.asarray(photograph), CELL_SIZES) for photograph in photographs])
    sample = np.random.RandomState(0).permutation(descriptors)[:_VOCABULARY_SAMPLES].astype(float)
    pca = PCA(DIMENSIONS, svd_solver="covariance_eigh").fit(sample)
    mixture = GaussianMixture(COMPONENTS, covariance_type="diag", reg_covar=1e-4, tol=0.01, random_state=0)
    mixture.fit(pca.transform(sample))
    centre, axes = pca.mean_.astype(np.float32), pca.components_.astype(np.float32)
    return Vocabulary(centre, axes, mixture.weights_, mixture.means_, mixture.covariances_)
